"""What answers are judged by, in a tournament and in a jury alike."""

import re
from typing import Any

from pydantic import Field, PositiveInt, field_validator

from peerjury.events.base import Name
from peerjury.events.plan.section import Section


def spelling(name: str) -> str:
    """Spell a key one way, so that a judge's `Tool use` is the plan's `tool_use`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


class JudgedSection(Section):
    """A section whose answers go before judges."""

    rubric: str | None = None
    """What the judges are to judge by."""
    rubric_file: str | None = Field(None, exclude=True)
    """A file that holds the rubric instead."""
    criteria: dict[Name, str] = Field(default_factory=dict, max_length=30)
    """What is scored besides the whole: a list of names, or names with descriptions."""
    scale: tuple[float, float] = (1.0, 10.0)
    """The lowest and the highest score."""
    flags: tuple[Name, ...] = ()
    """The faults that a judge may name."""
    repeats: PositiveInt = 1
    """How many times each ballot is cast."""
    show_references: bool = False
    """Whether judges see a question's reference answer."""

    @field_validator("rubric_file")
    @classmethod
    def _was_read(cls, file: str | None) -> None:
        """Loading a plan puts the file's text in `rubric`, so that a log replays without it."""
        if file is not None:
            raise ValueError("rubric_file is read only from a plan; give the rubric itself")

    @field_validator("rubric")
    @classmethod
    def _is_not_blank(cls, rubric: str | None) -> str | None:
        if rubric is not None and not rubric.strip():
            raise ValueError("the rubric is empty. Write what to judge by, or name a rubric_file")
        return rubric and rubric.strip()

    @field_validator("criteria", mode="before")
    @classmethod
    def _are_described(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
            given = dict.fromkeys(given)
        if not isinstance(given, dict):
            raise ValueError("write names, as [grounded, tone], or {tone: Polite and brief}")
        return {name: "" if text is None else text for name, text in given.items()}

    @field_validator("criteria")
    @classmethod
    def _differ(cls, criteria: dict[str, str]) -> dict[str, str]:
        seen: dict[str, str] = {}
        for name in criteria:
            if seen.setdefault(spelling(name), name) != name:
                raise ValueError(f"{seen[spelling(name)]!r} and {name!r} read alike; rename one")
        return {name: " ".join(text.split()) for name, text in criteria.items()}

    @field_validator("scale", mode="before")
    @classmethod
    def _has_two_ends(cls, scale: Any) -> Any:
        ends = scale.split(":") if isinstance(scale, str) else scale
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise ValueError("write the lowest and the highest score, such as [1, 5]")
        return ends

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float]) -> tuple[float, float]:
        if not -1e5 <= scale[0] < scale[1] <= 1e5:
            raise ValueError("give the lowest score first, as in [1, 5], and none beyond 100,000")
        return scale

    @field_validator("flags")
    @classmethod
    def _once_each(cls, flags: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(flags))
