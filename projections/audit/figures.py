"""What an audit reports. Targets are named by id, and points run from 0 to 100."""

from dataclasses import dataclass
from typing import Literal, get_args

from peerjury.events.schema import IdentityStatus

FlagKind = Literal[
    "identity_substituted",
    "identity_unresolved",
    "outlier",
    "denominator_mismatch",
    "availability_as_openness",
    "stale",
    "weak_source",
    "missing",
    "weights_changed",
    "arithmetic",
    "self_favour",
]
FLAG_KINDS: tuple[FlagKind, ...] = get_args(FlagKind)


@dataclass(frozen=True)
class Flag:
    """A fault in one cell, or, without a `metric`, in a whole report on one target."""

    kind: FlagKind
    evaluator: str
    target: str
    metric: str | None
    evidence: str
    """A sentence that names no evaluator, so that arbiters can be shown it."""
    seq: int | None
    """The event that holds the fault, if anything was said at all."""


@dataclass(frozen=True)
class CitedIdentity:
    """What an evaluator said it was rating, and what that name resolves to."""

    evaluator: str
    target: str
    requested: str
    reported: str | None
    status: IdentityStatus
    resolved: str | None


@dataclass(frozen=True)
class Placing:
    """A target's total: the weighted mean of the factors that it has a consensus for."""

    target: str
    name: str
    rank: int | None
    score: float | None
    factors: dict[str, float | None]
    coverage: float
    """The share of the total's weight that has a consensus behind it."""
    gaps: list[str]
    """The metrics without one."""
    score_range: tuple[float, float]
    """The totals if every gap turned out to be 0, and 100. Not a confidence interval."""
    win_share: float | None
    """How often it comes first as the weights vary."""


@dataclass(frozen=True)
class SourcedClaim:
    """One evaluator's entry in a cell: as typed, as read, and whether the consensus took it."""

    evaluator: str
    typed: str | None
    value: float | None
    cited: str | None
    denominator: str | None
    source: str | None
    source_type: str | None
    label: str | None
    as_of: str | None
    flags: list[FlagKind]
    counted: bool
    seq: int


@dataclass(frozen=True)
class Cell:
    """A target's metric. `value` is the median of the claims that are counted."""

    target: str
    factor: str
    metric: str
    value: float | None
    points: float | None
    claims: list[SourcedClaim]


@dataclass(frozen=True)
class Discipline:
    """An evaluator's record, kind by kind. The kinds are not added up, since they differ."""

    evaluator: str
    cells: int
    """How many it was to fill."""
    counted: int
    """How many of its claims the consensus took."""
    flags: dict[FlagKind, int]
    leniency: float | None
    """The median, over other targets, of its total less the consensus."""
    self_gap: float | None
    """The same for itself, net of that leniency. None where it is not a target."""


@dataclass(frozen=True)
class TippingPoint:
    """Moving one factor's weight past `at`, with the others in proportion, changes the winner."""

    factor: str
    weight: float
    direction: Literal["up", "down"]
    at: float
    winner: str
    past: float
    """The roundest weight just past `at` at which `winner` does win: most often a whole percent."""


@dataclass(frozen=True)
class Handover:
    """Where the win passes, on the straight way from the plan's weights to the rules'."""

    share: float
    """How much of the way has been gone."""
    weights: dict[str, float]
    loser: str
    winner: str


@dataclass(frozen=True)
class AuditReport:
    """`ranking`, `matrix` and the sensitivities follow the reading named in `identity`."""

    identity: Literal["strict", "as_substituted"]
    weights: dict[str, float]
    ranking: list[Placing]
    readings: dict[str, list[Placing]]
    """The rankings `strict` and `as_substituted`. Empty where nothing was substituted."""
    flags: list[Flag]
    identities: list[CitedIdentity]
    discipline: list[Discipline]
    matrix: list[Cell]
    tipping_points: list[TippingPoint]
    handovers: list[Handover]
    concentration: float
    """The win shares draw their weights from Dirichlet(concentration × weights)."""
    gap_treatment: str
    notes: list[str]
