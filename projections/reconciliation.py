"""What the arbiters of each experiment ruled, where they agree, and what they changed."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Ranked:
    model: str
    rank: int
    score: float


@dataclass(frozen=True)
class Bench:
    """One arbiter. A model that it did not rule on is absent from its ranking."""

    arbiter: str
    chair: bool
    """A chair sees only what the others differ on, so it has no ranking."""
    rulings: int
    ranking: list[Ranked]


@dataclass(frozen=True)
class Difference:
    """How far apart the arbiters' totals for a model lie. With one total there is no gap."""

    model: str
    scores: dict[str, float | None]
    gap: float | None
    ruled_by: list[str]
    factor: str | None
    """The factor, criterion or category that holds most of the gap."""
    factor_gap: float | None


@dataclass(frozen=True)
class Opinion:
    arbiter: str
    round: int
    value: float
    reason: str | None
    seq: int


@dataclass(frozen=True)
class Ruling:
    """One cell of a matrix, or one disputed answer, with each arbiter's last word on it."""

    model: str
    matter: str
    """The metric or the question."""
    against: str | None
    """The other side of a battle."""
    panel: float | None
    value: float
    """The chair's ruling if it gave one, and otherwise the mean of the others'."""
    differ: bool
    changed: bool
    opinions: list[Opinion]


@dataclass(frozen=True)
class Experiment:
    name: str
    pattern: str
    basis: Literal["matrix", "amended_scores", "amended_battles", "scores", "battles"]
    """What a total is: see `BASES`."""
    rounds: int
    arbiters: list[Bench]
    blend: list[Ranked]
    agreed_places: list[str]
    """The leading places that every arbiter fills alike, in order."""
    differences: list[Difference]
    """The widest gap first."""
    widest_gap: Difference | None
    ruled_by_one: list[str]
    agreement: float | None
    """Of the matters that several ruled on, the share on which they do not differ."""
    changes: int
    """The matters on which the blend differs from the panel."""
    rulings: list[Ruling]
    calls: int
    failed: int
    usd: float | None


@dataclass(frozen=True)
class Reconciliation:
    experiments: list[Experiment]
