"""The `audit:` section of a plan, and the rules that read an audit."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from peerjury.events.base import Name, Setting
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.section import Section

_ROUNDING = 0.002
"""How far typed weights may miss 1, so that three of 0.333 pass."""


class Target(Setting):
    """A model that is audited."""

    id: Name
    """The canonical id, which evaluators are given and must cite."""
    name: Name | None = None
    url: str | None = None
    aliases: tuple[Name, ...] = ()
    release_date: date | None = None
    """Claims dated before it are stale. Taken from the catalogue where it is absent."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases) if self.name else self.aliases


class KnownModel(Setting):
    """A row of the catalogue. The optional facts are kept as they were typed."""

    id: Name
    name: str | None = None
    release_date: str | None = None
    open_weights: str | bool | None = None
    context: str | None = None


class Factor(Setting):
    """A part of the total, worth the mean of its metrics' points."""

    weight: float = Field(ge=0, le=1)
    metrics: tuple[Name, ...] = Field(min_length=1)
    anchor: PositiveFloat | None = None
    """The value worth 100 points. Without one, a value is already on 0-100."""
    better: Literal["higher", "lower"] = "higher"
    denominator: Name | None = None
    """What a value must be measured per, such as `input` for a price."""
    description: str | None = None
    """What evaluators are told to report."""

    def points(self, value: float) -> float:
        """Put a value on 0-100, against the anchor and never against the other targets."""
        if self.anchor is None:
            return value if self.better == "higher" else 100 - value
        if self.better == "higher":
            return 100 * min(value / self.anchor, 1)
        return 100.0 if value <= self.anchor else 100 * self.anchor / value


_FRAMEWORK: dict[str, dict[str, Any]] = {
    "intelligence": {
        "weight": 0.25,
        "metrics": ("hle", "mmlu_pro", "arc_agi"),
        "description": "percent on Humanity's Last Exam, MMLU-Pro and ARC-AGI",
    },
    "reasoning": {
        "weight": 0.20,
        "metrics": ("aime", "gpqa", "swe_bench_pro"),
        "description": "percent on AIME, GPQA and SWE-Bench Pro",
    },
    "openness": {
        "weight": 0.15,
        "metrics": ("openness",),
        "description": "100 for open weights under a permissive licence, 0 for API only",
    },
    "ecosystem": {
        "weight": 0.10,
        "metrics": ("ecosystem",),
        "description": "your judgment of its tooling, hosting and community, from 0 to 100",
    },
    "context": {
        "weight": 0.10,
        "metrics": ("context",),
        "anchor": 2_000_000,
        "description": "the context window in tokens",
    },
    "speed": {
        "weight": 0.10,
        "metrics": ("speed",),
        "anchor": 200,
        "description": "output tokens per second",
    },
    "price": {
        "weight": 0.10,
        "metrics": ("price",),
        "anchor": 0.30,
        "better": "lower",
        "denominator": "input",
        "description": "USD per million input tokens",
    },
}


@lru_cache(maxsize=1024)
def metric_key(name: str) -> str:
    """Reduce a metric's name so that `MMLU-Pro` and `mmlu_pro` meet."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


class AuditSpec(Section):
    """Evaluators rate targets on a fixed framework."""

    may_change: ClassVar[frozenset[str]] = frozenset({"catalogue"})
    may_grow: ClassVar[frozenset[str]] = frozenset({"targets"})

    targets: tuple[Target, ...] = ()
    """The models to rate. An import takes any others from its table."""
    catalogue: tuple[KnownModel, ...] = ()
    """A table of other known models, with the columns id and name."""
    factors: dict[Name, Factor] = Field(
        default_factory=lambda: {name: Factor(**keys) for name, keys in _FRAMEWORK.items()},
        min_length=1,
    )
    """The framework. A built-in factor named without `metrics` keeps its other keys."""

    @field_validator("targets", mode="before", json_schema_input_type=list[Target | str])
    @classmethod
    def _from_ids(cls, targets: object) -> object:
        if not isinstance(targets, list | tuple):
            return targets
        return [{"id": target} if isinstance(target, str) else target for target in targets]

    @field_validator("targets")
    @classmethod
    def _differ(cls, targets: tuple[Target, ...]) -> tuple[Target, ...]:
        names = Counter(n for t in targets for n in {x.casefold() for x in (t.id, *t.aliases)})
        for name in (name for name, count in names.items() if count > 1):
            raise ValueError(f"{name!r} is the id or alias of two targets. Keep one of them")
        return targets

    @field_validator("catalogue", mode="before", json_schema_input_type=str | list[KnownModel])
    @classmethod
    def _may_be_empty(cls, catalogue: object) -> object:
        """Loading a plan puts a file's rows here, so that a log replays without the file."""
        return catalogue or ()

    @field_validator("factors", mode="before", json_schema_input_type=dict[str, Factor | Any])
    @classmethod
    def _completed(cls, factors: object) -> object:
        if not isinstance(factors, dict):
            return factors
        return {
            name: _FRAMEWORK.get(name, {"metrics": (name,)}) | keys
            if isinstance(keys, dict) and "metrics" not in keys
            else keys
            for name, keys in factors.items()
        }

    @field_validator("factors")
    @classmethod
    def _sum_to_one(cls, factors: dict[str, Factor]) -> dict[str, Factor]:
        total = math.fsum(factor.weight for factor in factors.values())
        if abs(total - 1) > _ROUNDING:
            raise ValueError(f"the factors' weights sum to {total:g}. Change them to sum to 1")
        return factors

    @model_validator(mode="after")
    def _metrics_differ(self) -> Self:
        keys = Counter(metric_key(m) for factor in self.factors.values() for m in factor.metrics)
        for metric in (metric for metric in self.metrics if keys[metric_key(metric)] > 1):
            raise ValueError(f"the metric {metric!r} is listed twice. Keep it in one factor")
        return self

    @property
    def metrics(self) -> dict[str, Factor]:
        """Every metric, in order, with the factor that it belongs to."""
        return {metric: factor for factor in self.factors.values() for metric in factor.metrics}

    def weights(self, changed: Mapping[str, float] | None = None) -> dict[str, float]:
        """Return weights that sum to 1. Factors not in `changed` share what it leaves."""
        changed = changed or {}
        for name in (name for name in changed if name not in self.factors):
            hint = suggest(name, self.factors)
            raise BadInput(f"factor_weights: there is no factor {name!r}. {hint}")
        named = math.fsum(changed.values())
        rest = math.fsum(f.weight for name, f in self.factors.items() if name not in changed)
        if named > 1 + _ROUNDING:
            raise BadInput(
                f"factor_weights sum to {named:g}, and the weights must sum to 1. Lower them; "
                "factors left unnamed share what remains."
            )
        if not rest and named < 1 - _ROUNDING:
            raise BadInput(
                f"factor_weights sum to {named:g}, and no other factor has a weight to make up "
                "the rest. Change them to sum to 1."
            )
        share = max(1 - named, 0) / rest if rest else 0
        weights = {name: changed.get(name, f.weight * share) for name, f in self.factors.items()}
        total = math.fsum(weights.values())
        return {name: round(weight / total, 14) for name, weight in weights.items()}

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        if not self.targets:
            raise ValueError("an audit needs `targets`. List each as {id: lab/model, name: ...}")
        for model in evaluators(models):
            if model.retired:
                raise ValueError(
                    f"{model.name} is retired, but an audit's evaluators cannot retire. Start a "
                    "new audit without it"
                )
        if not evaluators(models):
            raise ValueError("an audit needs an evaluator. Add a model that is not an arbiter")


def evaluators(models: Sequence[ModelSpec]) -> list[ModelSpec]:
    return [m for m in models if "arbiter" not in m.roles and {"judge", "answer"} & set(m.roles)]


class AuditRules(Setting):
    """The thresholds behind an audit's flags."""

    identity: Literal["strict", "as_substituted"] = "strict"
    """Whether figures that belong to a look-alike count in `ranking`."""
    set_aside: tuple[Literal["outlier", "stale", "weak_source"], ...] = ("outlier", "stale")
    """Flags that keep a claim out of the consensus, wherever its cell has a claim without them."""
    outlier_share: PositiveFloat = 0.2
    """How far an outlier lies from the median of the other valid claims, as a share of it."""
    outlier_others: PositiveInt = 3
    """The fewest other valid claims that can make one an outlier."""
    outlier_spread: NonNegativeFloat = 2
    """How many interquartile ranges an outlier lies beyond the others' quartiles."""
    stale_days: PositiveInt = 180
    self_favour_points: NonNegativeFloat = 5
    arithmetic_points: NonNegativeFloat = 1
    """How far a stated total may lie from the recomputed one."""
    aggregators: tuple[Name, ...] = (
        "openrouter.ai",
        "llm-stats.com",
        "models.dev",
        "wikipedia.org",
        "reddit.com",
    )
    """Hosts that repeat others' figures, whatever an evaluator calls them."""
    concentration: PositiveFloat = 50
    """How close to the weights in force the draws behind `win_share` stay."""
