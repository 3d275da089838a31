"""The `jury:` section of a plan, and the rules that turn jurors' scores into verdicts."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
)

from peerjury.events.base import Name, Setting
from peerjury.events.errors import suggest
from peerjury.events.plan.judging import JudgedSection
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.table import TableFile, stored_as

SCALE = (0.0, 100.0)

TAXONOMY = {
    "logic": "faulty reasoning, arithmetic or conclusions",
    "sequencing": "steps in the wrong order, or a needed step skipped",
    "documentation": "missing, unclear or misleading explanation",
    "tool_calls": "the wrong tool, bad arguments, or a result ignored",
    "factual": "false or invented statements",
    "instructions": "part of the request ignored or disobeyed",
    "other": "any other fault",
}
FAILURE_WEIGHTS = {"logic": 1.0, "sequencing": 0.9, "documentation": 0.8, "tool_calls": 0.7}

_Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


NO_FAULT = frozenset(("", "none", "n/a", "null"))
"""What judges write in place of a category when they find nothing wrong."""


def category_name(text: str) -> str:
    """Spell a category one way, so that `Tool calls` and `tool_calls` do not diverge."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


class Juror(Setting):
    """How much one juror counts."""

    weight: NonNegativeFloat = 1
    expertise: _Names = ()
    """Task types and failure categories on which it counts for more."""


class JurySpec(JudgedSection):
    """Jurors score outputs or traces against a rubric. Every model that may judge is a juror."""

    may_change: ClassVar[frozenset[str]] = frozenset({"items", "jurors", "on_divergence"})
    may_grow: ClassVar[frozenset[str]] = frozenset({"repeats"})

    rubric: str = Field("", validate_default=True)
    """What the jurors are to judge by."""
    scale: tuple[float, float] = SCALE
    """The lowest and the highest score."""
    flags: tuple[Name, ...] = tuple(TAXONOMY)
    """The failure categories that jurors may cite, before `failure_categories` adds any."""
    show_references: bool = True
    """Whether jurors see a question's reference answer."""
    items: TableFile | None = None
    """An earlier run, or a table with question, model, answer and optionally question_text."""
    jurors: dict[Name, Juror] = Field(default_factory=dict)
    """Weights and expertise, by model name. A juror left unnamed weighs 1."""
    failure_categories: dict[Name, str] = Field(default_factory=dict)
    """Further categories that jurors may cite: a list of names, or names with descriptions."""
    on_divergence: Literal["review", "arbiter", "fallback"] = "review"
    """What a disputed verdict leads to."""

    @field_validator("failure_categories", mode="before")
    @classmethod
    def _described(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
            given = dict.fromkeys(given)
        if isinstance(given, dict):
            return {category_name(str(name)): text or "" for name, text in given.items()}
        return given

    @field_serializer("items")
    def _without_folders(self, items: TableFile | None) -> str | dict[str, Any] | None:
        if items is None:
            return None
        return stored_as(items, lambda f: PurePath(f).name if PurePath(f).is_absolute() else f)

    @property
    def taxonomy(self) -> dict[str, str]:
        added = dict.fromkeys(map(category_name, self.flags), "") | self.failure_categories
        return {name: text or TAXONOMY.get(name, "") for name, text in added.items()}

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        judges = [model.name for model in models if "judge" in model.roles]
        if not any("judge" in model.roles and not model.retired for model in models):
            raise ValueError("a jury needs jurors. Add models with the role judge, not retired")
        for name in self.jurors:
            if name not in judges:
                raise ValueError(
                    f"jurors names {name!r}, which is not a model with the role judge. "
                    + suggest(name, judges)
                )
        if self.on_divergence == "arbiter" and not any("arbiter" in m.roles for m in models):
            raise ValueError("on_divergence is arbiter. Add a model with `roles: [arbiter]`")


class JuryRules(Setting):
    """The weights and thresholds behind a verdict."""

    score_variance: NonNegativeFloat = 10
    """A higher variance needs review. Meant for 0–100, and rescaled for any other scale."""
    reasoning_consensus: float = Field(0.7, ge=0, le=1)
    """A lower consensus needs review."""
    max_divergent_categories: NonNegativeInt = 2
    min_jurors: PositiveInt | None = None
    """Fewer scores need review. Unless set: a majority of the jurors, and at least two."""
    failure_weights: dict[Name, NonNegativeFloat] = Field(default_factory=dict)
    """Changes or adds to logic 1.0, sequencing 0.9, documentation 0.8 and tool_calls 0.7."""
    default_failure_weight: NonNegativeFloat = 0.5
    """For any other category, and for a juror who cites none."""
    expertise_boost: PositiveFloat = 1.5
    """Multiplies a juror's weight where its expertise names the task or a category it cited."""
    jurors: dict[Name, Juror] = Field(default_factory=dict)
    """Replaces the weights or expertise that the plan gives."""
