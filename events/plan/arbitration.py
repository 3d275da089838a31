"""The `arbitration:` section of a plan."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field, PositiveInt

from peerjury.events.base import Name
from peerjury.events.errors import suggest
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.section import Section

Pattern = Literal["independent", "chair", "deliberation", "debate"]


class ArbitrationSpec(Section):
    """Models from outside the ranked set reconcile what the panel said."""

    may_grow: ClassVar[frozenset[str]] = frozenset({"disputes", "rounds"})
    may_change: ClassVar[frozenset[str]] = frozenset({"chair"})
    """A resume compares who chairs, whether by name or by default."""

    name: Name = "default"
    """The name of the experiment."""
    pattern: Pattern = "independent"
    """Arbiters rule alone, under a chair or after reading each other; or two argue before one."""
    chair: Name | None = None
    """The arbiter who chairs, or who rules on a debate. By default, the last one."""
    rounds: int = Field(3, ge=1, le=10)
    """The most rounds of deliberation, the first included. A debate's last is its ruling."""
    disputes: PositiveInt | None = None
    """The most answers to rule on. By default 20, or for a jury all that require review."""
    tolerance: float = Field(0.05, ge=0, lt=1)
    """Rulings further apart than this share of the scale differ."""

    def chair_among(self, arbiters: Sequence[str]) -> str | None:
        """Name who chairs or rules on a debate, if the pattern has such an arbiter."""
        return (self.chair or arbiters[-1]) if self.pattern in ("chair", "debate") else None

    def bench(self, arbiters: Sequence[str]) -> tuple[list[str], str | None]:
        """Split the arbiters into those who rule on everything, and the chair if there is one."""
        chair = self.chair_among(arbiters)
        if chair and self.pattern == "debate":
            return [chair], None
        return [name for name in arbiters if name != chair], chair

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        for model in models:
            if {"arbiter", "answer"} <= set(model.roles):
                raise ValueError(
                    f"the arbiter {model.name!r} also answers, so it is ranked. An arbiter stands "
                    "outside the ranked set: give it `roles: [arbiter]`"
                )
        names = [model.name for model in models if "arbiter" in model.roles]
        fewest = {"independent": 1, "deliberation": 2, "chair": 3, "debate": 3}[self.pattern]
        if len(names) < fewest:
            raise ValueError(
                f"the pattern {self.pattern} needs {fewest} or more arbiters, and there are "
                f"{len(names)}. Add a model with `roles: [arbiter]`"
            )
        if self.chair and self.pattern not in ("chair", "debate"):
            raise ValueError(
                "`chair` needs `pattern: chair` or `pattern: debate`. Add that, or remove it"
            )
        if self.chair and self.chair not in names:
            raise ValueError(
                f"the chair {self.chair!r} is no arbiter. {suggest(self.chair, names)}"
            )
        needed = names if self.pattern == "debate" else [self.bench(names)[1]]
        for name in (model.name for model in models if model.retired and model.name in needed):
            raise ValueError(
                f"{name} is retired, and the pattern {self.pattern} cannot go on without it. Put "
                "another arbiter in its place, and give the arbitration a new `name`"
            )
        if self.pattern == "debate" and len(names) > fewest:
            raise ValueError(
                f"a debate has two arbiters who argue and one who rules, and there are "
                f"{len(names)}. Keep three"
            )
        if self.pattern == "debate" and self.rounds < 2:
            raise ValueError("a debate's last round is its ruling. Set `rounds` to 2 or more")
