"""What `verify` found."""

from dataclasses import dataclass, field

_MOST_PROBLEMS = 50


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str


@dataclass
class Verification:
    kind: str
    """run or package."""
    ok: bool = True
    events: int = 0
    head: str | None = None
    """The last event's hash, which stands for the whole log."""
    files: int | None = None
    figures: int | None = None
    """The numbers of report.json that were recomputed and agree."""
    tolerance: float | None = None
    problems: list[Problem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """What could be neither confirmed nor faulted, and why."""
    corrected: list[str] = field(default_factory=list)
    """What differs because its method was corrected after the package was made."""

    def fault(self, file: str, line: int | None, message: str) -> None:
        self.ok = False
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(file, line, message))
