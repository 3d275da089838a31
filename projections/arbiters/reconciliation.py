"""What the arbiters of each experiment ruled, where they agree, and what they changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import pyarrow.compute as pc

from peerjury.events.codec import stored_plan
from peerjury.events.plan.arbitration import ArbitrationSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.projections.arbiters.checks import Check, Rulings, Truths
from peerjury.projections.arbiters.rulings import (
    ArbiterOpinion,
    Basis,
    CellKey,
    Record,
    differ,
    read_records,
)
from peerjury.projections.audit.totals import places
from peerjury.projections.common.grouping import group_by
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.tables import Tables

BASES: dict[Basis, str] = {
    "matrix": "A total is recomputed from the arbiter's reconciled matrix.",
    "amended_scores": (
        "A total is the panel's mean score, with the arbiter's ruling in place of the scores of "
        "each disputed answer."
    ),
    "amended_battles": (
        "A total is the panel's win rate in percent, with the arbiter's ruling in place of the "
        "votes on each disputed battle."
    ),
    "scores": "A total is the mean of the arbiter's scores.",
    "battles": "A total is the win rate in the arbiter's battles, in percent.",
}


@dataclass(frozen=True)
class Ranked:
    """Models that never met are in different groups, and ranked within their own."""

    model: str
    group: int
    rank: int
    score: float


@dataclass(frozen=True)
class ArbiterRanking:
    """One arbiter. A model that it has no total for is absent from its ranking, never last."""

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
class CellRuling:
    """One cell of a matrix, or one disputed answer, with each arbiter's last word on it."""

    model: str
    matter: str
    """The metric or the question."""
    against: str | None
    """The other side of a battle."""
    trial: int
    panel: float | None
    value: float
    """The chair's ruling if it gave one, and otherwise the mean of the others'."""
    differ: bool
    changed: bool
    opinions: list[ArbiterOpinion]


@dataclass(frozen=True)
class Experiment:
    name: str
    pattern: str
    basis: Basis
    """What a total is: see `BASES`."""
    rounds: int
    arbiters: list[ArbiterRanking]
    blend: list[Ranked]
    panel: list[Ranked]
    """The panel's own totals, before any ruling. Empty where only arbiters judged."""
    agreed_places: list[str]
    """The leading places of the first group that every arbiter fills alike, in order."""
    differences: list[Difference]
    """The widest gap first."""
    widest_gap: Difference | None
    ruled_by_one: list[str]
    agreement: float | None
    """Of the cells that several ruled on, the share on which they do not differ."""
    changes: int
    """The cells on which the blend differs from the panel."""
    rulings: list[CellRuling]
    calls: int
    failed: int
    usd: float | None


@dataclass(frozen=True)
class Reconciliation:
    experiments: list[Experiment]
    checks: list[Check]
    """Against people's labels and references, where any bear on a dispute."""


def reconciliation(tables: Tables, rules: Rules) -> Reconciliation | None:
    """Compare the arbiters of each experiment, oldest first. None where no arbiter has ruled."""
    plans = {}
    for opening in tables.openings:
        if "experiment" in opening or any(
            "arbiter" in model.get("roles", ()) for model in opening["plan"].get("models", ())
        ):
            plan = stored_plan(opening)
            plans[opening.get("experiment") or (plan.arbitration or ArbitrationSpec()).name] = plan
    records = [(name, record) for name, record in read_records(tables, rules) if record.opinions]
    records.sort(key=lambda each: min(said[0].seq for said in each[1].opinions.values()))
    found = [_experiment(tables, name, plans.get(name, Plan()), record) for name, record in records]
    ballots = {
        each.name: (record, _by_arbiter(each))
        for each, (_, record) in zip(found, records, strict=True)
        if record.basis != "matrix"
    }
    checks = Truths(read_scores(tables, rules)).checks(ballots) if ballots else []
    return Reconciliation(found, checks) if found else None


def _by_arbiter(experiment: Experiment) -> Rulings:
    ruled: dict[str | None, dict[CellKey, float]] = {None: {}}
    for ruling in experiment.rulings:
        cell = CellKey(ruling.model, ruling.matter, ruling.against, ruling.trial)
        ruled[None][cell] = ruling.value
        # A lone arbiter is its own blend.
        for opinion in ruling.opinions if len(experiment.arbiters) > 1 else ():
            ruled.setdefault(opinion.arbiter, {})[cell] = opinion.value
    return ruled


def _experiment(tables: Tables, name: str, plan: Plan, record: Record) -> Experiment:
    spec = plan.arbitration or ArbitrationSpec()
    _, chair = spec.bench([model.name for model in plan.with_role("arbiter")])
    rulings = {
        cell: _ruling(record, cell, chair, spec.tolerance)
        for cell in sorted(record.opinions, key=str)
    }
    ruled: dict[str, dict[str, dict[CellKey, float]]] = defaultdict(lambda: defaultdict(dict))
    blended: dict[str, dict[CellKey, float]] = defaultdict(dict)
    for cell, ruling in rulings.items():
        blended[cell.model][cell] = ruling.value
        for opinion in ruling.opinions:
            ruled[opinion.arbiter][cell.model][cell] = opinion.value
    members = {arbiter: ruled[arbiter] for arbiter in sorted(ruled) if arbiter != chair}
    totals = {arbiter: _totals(record, own) for arbiter, own in members.items()}
    rankings = {arbiter: _ranking(record, found) for arbiter, found in totals.items()}
    differences = sorted(
        (_difference(record, model, members, totals) for model in record.models()),
        key=lambda each: (each.gap is None, -(each.gap or 0), each.model),
    )
    # A battle is a cell for each side, and counts once.
    cells = [r for r in rulings.values() if r.against is None or r.model < r.against]
    shared = [r for r in cells if sum(o.arbiter != chair for o in r.opinions) > 1]
    calls, failures = (
        table.filter(pc.equal(table["experiment"], name))
        for table in (
            tables.read("calls", ["experiment", "usd"]),
            tables.read("failures", ["experiment"]),
        )
    )
    return Experiment(
        name=name,
        pattern=spec.pattern,
        basis=record.basis,
        rounds=max(opinion.round for said in record.opinions.values() for opinion in said),
        arbiters=[
            ArbiterRanking(
                arbiter,
                chair=arbiter == chair,
                rulings=sum(o.arbiter == arbiter for ruling in cells for o in ruling.opinions),
                ranking=rankings.get(arbiter, []),
            )
            for arbiter in [*members, *(set(ruled) - set(members))]
        ],
        blend=_ranking(record, _totals(record, blended)),
        panel=_ranking(record, record.panel_totals()),
        agreed_places=list(_agreed_places(list(rankings.values()))),
        differences=differences,
        widest_gap=differences[0] if differences[0].gap else None,
        ruled_by_one=[d.model for d in differences if len(d.ruled_by) == 1 < len(members)],
        agreement=fmean(not ruling.differ for ruling in shared) if shared else None,
        changes=sum(ruling.changed for ruling in cells),
        rulings=cells,
        calls=len(calls),
        failed=len(failures),
        usd=None if calls["usd"].null_count else pc.sum(calls["usd"], min_count=0).as_py(),
    )


def _ruling(record: Record, cell: CellKey, chair: str | None, tolerance: float) -> CellRuling:
    last = {opinion.arbiter: opinion for opinion in record.opinions[cell]}
    members = [opinion for name, opinion in sorted(last.items()) if name != chair]
    # The run may have grown, and the others ruled afresh, since the chair spoke.
    settles = chair in last and record.opinions[cell][-1].arbiter == chair
    opinions = [*members, record.opinions[cell][-1]] if settles else members
    value = opinions[-1].value if settles else fmean(opinion.value for opinion in members)
    panel = record.panel(cell)

    def apart(values: Sequence[float]) -> bool:
        return differ([record.share(cell, each) for each in values], tolerance)

    return CellRuling(
        *cell,
        panel=panel,
        value=value,
        differ=apart([opinion.value for opinion in members]),
        changed=panel is not None and apart([panel, value]),
        opinions=opinions,
    )


def _totals(record: Record, ruled: Mapping[str, Mapping[CellKey, float]]) -> dict[str, float]:
    found = {model: record.total(model, ruled.get(model, {})) for model in record.models()}
    return {model: total for model, total in found.items() if total is not None}


def _ranking(record: Record, totals: Mapping[str, float]) -> list[Ranked]:
    groups = group_by(totals, lambda model: record.groups.get(model, 1))
    return [
        Ranked(model, group, rank, totals[model])
        for group in sorted(groups)
        for model, rank in places({name: totals[name] for name in groups[group]}).items()
    ]


def _agreed_places(rankings: Sequence[Sequence[Ranked]]) -> Iterator[str]:
    """One arbiter has nobody to agree with, and a tie that only some see is no agreement."""
    for place in zip(*rankings, strict=False) if len(rankings) > 1 else ():
        if len({(ranked.model, ranked.rank) for ranked in place}) > 1 or place[0].group > 1:
            return
        yield place[0].model


def _difference(
    record: Record,
    model: str,
    ruled: Mapping[str, Mapping[str, Mapping[CellKey, float]]],
    totals: Mapping[str, Mapping[str, float]],
) -> Difference:
    scores = {arbiter: found.get(model) for arbiter, found in totals.items()}
    ruled_by = [name for name in ruled if ruled[name].get(model) and model in totals[name]]
    if len(ruled_by) < 2:
        return Difference(model, scores, None, ruled_by, None, None)
    low, *_, high = sorted(ruled_by, key=lambda arbiter: totals[arbiter][model])
    gap = round(totals[high][model] - totals[low][model], 9)
    lower, upper = (record.parts(model, arbiter, ruled[arbiter][model]) for arbiter in (low, high))
    parts = {name: upper[name] - lower[name] for name in upper if name in lower}
    factor = max(parts, key=parts.__getitem__, default=None)
    if not gap or factor is None or parts[factor] <= 0:
        return Difference(model, scores, gap, ruled_by, None, None)
    return Difference(model, scores, gap, ruled_by, factor, parts[factor])
