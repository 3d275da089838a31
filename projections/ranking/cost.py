"""What a run spent, and each model's quality against its speed and price."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.scores.coded import Floats, Mask, codes
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import figure
from peerjury.projections.tables import Tables

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
_FACTS = ("usd", "latency_s", "reserved_usd", *_TOKENS)


@dataclass(frozen=True)
class Spend:
    """Some requests. Retries count, and latency is that of the ones that were answered."""

    usd: float | None
    """None if any request's cost is unknown."""
    known_usd: float
    calls: int
    """Requests to models."""
    searches: int
    faults: int
    unpriced_calls: int
    unconfirmed_calls: int
    """Requests that broke off, and that the provider may still have billed."""
    unconfirmed_usd: float | None
    """The most that those can add to `usd`."""
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    median_latency_s: float | None
    p95_latency_s: float | None


@dataclass(frozen=True)
class ModelSpend(Spend):
    model: str


@dataclass(frozen=True)
class StepSpend(Spend):
    step: str


@dataclass(frozen=True)
class Cost(Spend):
    by_model: list[ModelSpend]
    by_step: list[StepSpend]


@dataclass(frozen=True)
class Tradeoff:
    """A model is on a front if no other in its group is at least as good and better in one way."""

    model: str
    group: int
    quality: Estimate
    latency_s: float | None
    """The mean for an answer."""
    usd_per_answer: float | None
    pareto: bool | None
    """On quality, cost and latency together, or on whichever of them is known."""
    pareto_cost: bool | None
    pareto_latency: bool | None


class _Calls:
    def __init__(self, tables: Tables) -> None:
        self.table = tables.read(
            "calls", ["model", "step", "fault", "unconfirmed", "price", *_FACTS]
        )
        self.facts = {name: _numbers(self.table[name]) for name in _FACTS}
        self.fault, priced = (pc.is_valid(self.table[n]).to_numpy() for n in ("fault", "price"))
        self.broken = self.fault & priced & self.table["unconfirmed"].to_numpy()
        self.search = self.named("step", "search")

    def named(self, column: str, name: str) -> Mask:
        found: Mask = codes(self.table[column], [name]) == 0
        return found

    def split(self, column: str) -> list[tuple[str, Mask]]:
        names = sorted(pc.unique(self.table[column]).to_pylist())
        coded = codes(self.table[column], names)
        return [(name, coded == code) for code, name in enumerate(names)]

    def spend(self, rows: Mask) -> Spend:
        usd = self.facts["usd"][rows & ~self.broken]
        known, unpriced = _total(usd) or 0.0, int(np.isnan(usd).sum())
        latency = self.facts["latency_s"][rows & ~self.fault]
        latency = latency[~np.isnan(latency)]
        median, p95 = np.percentile(latency, [50, 95]) if len(latency) else (np.nan, np.nan)
        return Spend(
            usd=None if unpriced else known,
            known_usd=known,
            calls=int((rows & ~self.search).sum()),
            searches=int((rows & self.search).sum()),
            faults=int((rows & self.fault).sum()),
            unpriced_calls=unpriced,
            unconfirmed_calls=int((rows & self.broken).sum()),
            unconfirmed_usd=figure(math.fsum(self.facts["reserved_usd"][rows & self.broken])),
            median_latency_s=figure(median),
            p95_latency_s=figure(p95),
            **{name: _count(self.facts[name][rows]) for name in _TOKENS},
        )


def _count(tokens: Floats) -> int | None:
    return None if (total := _total(tokens)) is None else int(total)


def _numbers(column: pa.ChunkedArray) -> Floats:
    return np.asarray(column.to_numpy(), np.float64)


def _total(values: Floats) -> float | None:
    """Add up the known values exactly, so that their order changes nothing."""
    known = values[~np.isnan(values)]
    return figure(math.fsum(known)) if len(known) else None


def cost(tables: Tables) -> Cost:
    """Add up the run's own requests. An import made none, and what it cost others is unknown."""
    calls = _Calls(tables)
    total = asdict(calls.spend(np.ones(len(calls.table), np.bool_)))
    if not len(calls.table) and len(tables.read("imports", ["seq"])):
        total["usd"] = None
    return Cost(
        **total,
        by_model=[
            ModelSpend(**asdict(calls.spend(rows & ~calls.search)), model=name)
            for name, rows in calls.split("model")
            if (rows & ~calls.search).any()
        ],
        by_step=[
            StepSpend(**asdict(calls.spend(rows)), step=name) for name, rows in calls.split("step")
        ],
    )


def tradeoffs(tables: Tables, table: Sequence[Standing], ranked_by: Figure) -> list[Tradeoff]:
    """Set each rated model's figure against what an answer of its costs. Judging is left out."""
    rated = [row for row in table if row.group]
    names = [row.model for row in rated]
    calls = _Calls(tables)
    given = tables.read("answers", ["model", "latency_s", "cost_usd", "work_id"])
    caller, author = codes(calls.table["model"], names), codes(given["model"], names)
    replied = calls.named("step", "answer") & ~calls.fault

    # A question with turns takes several calls to answer once.
    turns = tables.read("turns", ["work_id"])["work_id"]
    works = tables.read("calls", ["work_id"])["work_id"]
    last = ~pc.is_in(works, turns).to_numpy()
    # Where a simulated user ended the conversation, the answer's last call was that user's.
    ended = author[pc.is_in(given["work_id"], works.filter(calls.named("step", "user"))).to_numpy()]

    def means(from_calls: str, from_answers: str) -> Floats:
        own, imported = calls.facts[from_calls], _numbers(given[from_answers])
        found = np.full(len(names), np.nan)
        for code in range(len(names)):
            stated = imported[(author == code) & ~np.isnan(imported)]
            called = replied & (caller == code)
            if not called.any() and 2 * len(stated) < np.count_nonzero(author == code):
                continue  # The few answers that state it may be nothing like the rest.
            if answers := np.count_nonzero(called & last) + len(stated) + (ended == code).sum():
                found[code] = math.fsum(np.append(own[called], stated)) / answers
        return found

    latency, usd = means("latency_s", "latency_s"), means("usd", "cost_usd")
    burdens = [burden for burden in (usd, latency) if not np.isnan(burden).all()]
    if not burdens:
        return []
    fronts = (_front(rated, each) for each in (burdens, [usd], [latency]))
    return [
        Tradeoff(
            row.model, row.group or 0, getattr(row, ranked_by), figure(wait), figure(price), *on
        )
        for row, wait, price, *on in zip(rated, latency, usd, *fronts, strict=True)
    ]


def _front(rated: Sequence[Standing], burdens: Sequence[Floats]) -> list[bool | None]:
    points = np.array([[row.rank for row in rated], *burdens], np.float64).T.round(12)
    group = np.array([row.group for row in rated])
    known = np.isnan(points).sum(axis=1) == 0
    beaten = (points[:, None] <= points).all(axis=2) & (points[:, None] < points).any(axis=2)
    beaten &= group[:, None] == group
    return [not beaten[:, code].any() if known[code] else None for code in range(len(rated))]
