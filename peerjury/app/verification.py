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
    """The checks that could not be made, and why."""
    unconfirmed: list[str] = field(default_factory=list)
    """What differs from the log's result, where this installation cannot say which is right."""

    def leave_unconfirmed(self, message: str) -> None:
        self.ok = False
        self.unconfirmed.append(message)

    def fault(self, file: str, line: int | None, message: str) -> None:
        self.ok = False
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(file, line, message))
