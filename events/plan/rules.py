"""Rules: how a log is read. Changing them costs nothing."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import Field, PositiveFloat, field_validator

from peerjury.events.base import Name, Setting
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.audit import AuditRules
from peerjury.events.plan.checks import Check, Required
from peerjury.events.plan.jury import JuryRules

Figure = Literal["adjusted_score", "peer_score", "elo", "win_rate", "accuracy", "pass_rate"]
Weights = dict[str, Annotated[float, Field(ge=0, le=1e12)]]

NO_REFERENCES = (
    "rank_by is accuracy, but no question has a reference that is a number, a formula, a choice "
    "or a short text. Add a column `reference`, or rank by something else."
)

_Rule = TypeVar("_Rule", bound=Setting)


class Exclusions(Setting):
    """What is left out of every figure."""

    judges: tuple[str, ...] = ()
    """Their ballots go; their answers stay."""
    models: tuple[str, ...] = ()
    """Their answers go; their ballots stay."""
    questions: tuple[str, ...] = ()


class EloRule(Setting):
    """How matches become ratings."""

    method: Literal["bradley_terry", "sequential"] = "bradley_terry"
    k: PositiveFloat = Field(32, le=10_000)
    """Sequential only: the most that one match moves a rating."""
    start: float = 1500
    """Sequential only: every model's first rating."""


class Rules(Setting):
    """How scores become results. Every key is optional."""

    exclude_self: bool = True
    """Leave out what a judge said of its own answers."""
    judge_weights: Literal["equal", "by_lab", "peer_rank", "reliability", "fitted"] | Weights = (
        "equal"
    )
    """A method, or weights by name. Judges left unnamed weigh 1."""
    failed_answers: Literal["exclude", "lowest"] = "lowest"
    """Score a model's refusals, blanks and exceptions at the scale's bottom, or leave them out."""
    category_weights: Weights = Field(default_factory=dict)
    """Categories left unnamed weigh 1."""
    criterion_weights: Weights = Field(default_factory=dict)
    """Replace each score by the weighted mean of its criteria. Those left unnamed weigh 0."""
    criterion_directions: dict[str, Literal["higher", "lower"]] = Field(default_factory=dict)
    """Which values of a criterion the gate takes for better, such as toxicity: lower."""
    factor_weights: Weights = Field(default_factory=dict)
    """For an audit. Factors left unnamed share what remains of 1."""
    exclude: Exclusions = Field(default_factory=Exclusions)
    checks: dict[Name, Check] = Field(default_factory=dict)
    """Tests of each answer, by a name of your choice. They call no model."""
    require: dict[Name, Required] = Field(default_factory=dict)
    """What the gate needs of a check, criterion or figure: all, no_worse, any or ">= 0.9"."""
    pass_score: float | None = None
    """The mean score at which a trial passes. By default, the top of a 0:1 scale."""
    rank_by: str = "adjusted_score"
    """Also peer_score, elo, win_rate, accuracy, a check's name, or pass_rate for all checks."""
    elo: EloRule = Field(default_factory=EloRule)
    audit: AuditRules = Field(default_factory=AuditRules)
    jury: JuryRules = Field(default_factory=JuryRules)

    @field_validator("criterion_weights")
    @classmethod
    def _weigh_something(cls, weights: dict[str, float]) -> dict[str, float]:
        if weights and not any(weights.values()):
            raise ValueError("every criterion weighs 0. Give at least one a weight above 0")
        return weights

    def check_rank_by(self, checks: Collection[str]) -> None:
        """Raise `BadInput` unless it names a figure, or one of a run's `checks`."""
        known = [name for name in (*get_args(Figure), *checks) if checks or name != "pass_rate"]
        if self.rank_by not in known:
            raise BadInput(
                f"rank_by: no figure or check is named {self.rank_by!r}. "
                + suggest(self.rank_by, known)
            )

    def over(self, base: Self | None) -> Self:
        """Return `base` with the keys that these rules give. A list or weights replace its own."""
        return self if base is None else _overlaid(base, self)


def _overlaid(base: _Rule, given: _Rule) -> _Rule:
    changes = {}
    for key in given.model_fields_set:
        old, new = getattr(base, key), getattr(given, key)
        nested = isinstance(old, Setting) and isinstance(new, Setting)
        if key in ("checks", "require"):  # Adding a requirement must not lift the others.
            new = old | new
        changes[key] = _overlaid(old, new) if nested else new
    return base.model_copy(update=changes)


def rule_changes(old: Mapping[str, Any], new: Mapping[str, Any], path: str = "") -> list[str]:
    """Spell out the rules of `new` that differ from `old`, both as a report holds them."""
    changes = []
    for key, value in new.items():
        before = old.get(key)
        if isinstance(value, dict) and isinstance(before, dict) and not key.endswith("weights"):
            changes += rule_changes(before, value, f"{path}{key}.")
        elif value != before:
            changes.append(f"{path}{key}: {_typed(value)}")
    return changes


def _typed(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_typed(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_typed, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
