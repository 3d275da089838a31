"""Rules: how a log is read. Changing them costs nothing."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from peerjury.events.base import Setting
from peerjury.events.plan.audit import AuditRules
from peerjury.events.plan.jury import JuryRules


class Exclusions(Setting):
    judges: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()


class EloRule(Setting):
    method: Literal["bradley_terry", "sequential"] = "bradley_terry"
    k: PositiveFloat = 32
    start: float = 1500


class Rules(Setting):
    """How scores become results. Every key is optional."""

    exclude_self: bool = True
    judge_weights: (
        Literal["equal", "by_lab", "peer_rank", "reliability"] | dict[str, NonNegativeFloat]
    ) = "equal"
    category_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    criterion_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    factor_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    exclude: Exclusions = Field(default_factory=Exclusions)
    rank_by: Literal["adjusted_score", "peer_score", "elo", "win_rate"] = "adjusted_score"
    elo: EloRule = Field(default_factory=EloRule)
    audit: AuditRules = Field(default_factory=AuditRules)
    jury: JuryRules = Field(default_factory=JuryRules)
