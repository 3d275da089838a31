"""How far the judges agree: as a panel, in pairs, in blocs, and in what they find wrong."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.judging.graphs import Bloc, Cycle, blocs, cycles
from peerjury.projections.judging.opinions import Opinions, busiest, overlap, ratings_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import Codes, Floats, codes
from peerjury.projections.statistics.grouped import centred, paired, products, sums
from peerjury.projections.statistics.uncertainty import compact, figure

_MOST_FLAGS = 20


@dataclass(frozen=True)
class Pair:
    judge_a: str
    judge_b: str
    correlation: float | None
    """Pearson's, over the blind judgments of others that both made."""
    shared: int


@dataclass(frozen=True)
class FlagAgreement:
    flag: str
    alpha: float | None
    cited: int


@dataclass(frozen=True)
class Agreement:
    alpha: float | None
    """Krippendorff's, with the interval distance, on raw blind scores from others."""
    alpha_within_questions: float | None
    """The same, each judge's scores on a question centred: no leniency, no difficulty."""
    alpha_battles: float | None
    """The same on verdicts, each pair of answers a unit."""
    alpha_flags: float | None
    """With the nominal distance, on the set of failure categories cited."""
    flags: list[FlagAgreement]
    pairs: list[Pair]
    blocs: list[Bloc]
    cycles: list[Cycle]
    circular_triples: int
    """Triples of models whose head-to-head majorities go round, by however little."""


def interval_alpha(unit: Codes, value: Floats) -> float:
    """Return Krippendorff's alpha; NaN where no unit has two values, or all values are equal."""
    size = sums(unit)[unit]
    unit, value, size = unit[size > 1], value[size > 1], size[size > 1]
    if not len(value) or np.ptp(value) < 1e-9:
        return np.nan
    return float(1 - np.mean(centred(value, unit) ** 2 * size / (size - 1)) / value.var(ddof=1))


def nominal_alpha(unit: Codes, label: Codes) -> float:
    size = sums(unit)
    unit, label = unit[size[unit] > 1], label[size[unit] > 1]
    labels = int(label.max(initial=0)) + 1
    expected = len(label) ** 2 - np.sum(sums(label) ** 2)
    if not expected:
        return np.nan
    cell = compact(paired(unit, label, labels))[1]
    observed = np.sum((size[unit] - sums(cell)[cell]) / (size[unit] - 1))
    return float(1 - (len(label) - 1) * observed / expected)


def agreement_report(panel: Panel, wins: Codes | Floats | None = None) -> Agreement:
    """`wins` holds how often each model beat each other, and gives the cycles."""
    scores, peers = panel.scores, panel.peer_ratings
    votes = panel.votes[~panel.votes.own]
    block = compact(paired(peers.question, peers.judge, len(scores.judges)))[1].astype(np.intp)
    beside = sums(block)[block] > 1
    alpha_flags, flags = _flag_agreement(panel)
    pairs, found = _pairs(panel, peers if len(peers) else votes, signed=not len(peers))
    circles, triples = ([], 0) if wins is None else cycles(scores, np.asarray(wins, np.float64))
    return Agreement(
        alpha=figure(interval_alpha(peers.item, peers.value)),
        alpha_within_questions=figure(
            interval_alpha(peers.item[beside], centred(peers.value, block)[beside])
        ),
        alpha_battles=figure(_mirrored_alpha(votes)),
        alpha_flags=alpha_flags,
        flags=flags,
        pairs=pairs,
        blocs=found,
        cycles=circles,
        circular_triples=triples,
    )


def _mirrored_alpha(votes: Opinions) -> float:
    """Count each pair both ways round, or the models' names would decide its direction."""
    unit = np.append(2 * votes.item, 2 * votes.item + 1)
    return interval_alpha(unit, np.append(votes.value, -votes.value))


def _pairs(panel: Panel, said: Opinions, *, signed: bool) -> tuple[list[Pair], list[Bloc]]:
    said = said[sums(said.item)[said.item] > 1]
    if not len(said):
        return [], []
    chosen, judge = busiest(said.judge, len(panel.scores.judges))
    said, judge = said[judge >= 0], judge[judge >= 0]
    both = overlap(said.item, judge, said.value, len(chosen), signed=signed)
    names, correlation = [panel.scores.judges[each] for each in chosen], both.correlation
    pairs = [
        Pair(names[a], names[b], figure(correlation[a, b]), int(both.shared[a, b]))
        for a, b in zip(*np.nonzero(np.triu(both.shared, 1)), strict=True)
    ]
    sat = np.divmod(compact(paired(said.question, judge, len(chosen)))[0], len(chosen))
    questions = np.minimum(products(*sat, len(chosen), np.ones(len(sat[0]))), both.shared)
    scale = (
        np.ones(len(chosen)) if signed else np.nan_to_num(panel.calibration.scale[chosen], nan=1)
    )
    return pairs, blocs(names, both, scale, questions)


def _flag_agreement(panel: Panel) -> tuple[float | None, list[FlagAgreement]]:
    """Equal scores can hide different reasons. A judge cites what any of its repeats cited."""
    column = panel.scores.tables.read("marks", ["flags"])["flags"]
    if not len(pc.list_flatten(column)):
        return None, []
    marks = panel.marks[~panel.marks.own]
    ratings, cell = ratings_of(marks)
    lists = column.take(marks.row)
    cited = pc.list_flatten(lists)
    names = sorted(pc.unique(cited).to_pylist())
    if not names:
        return None, []
    citer = cell[pc.list_parent_indices(lists).to_numpy()]
    row, flag = np.divmod(compact(paired(citer, codes(cited, names), len(names)))[0], len(names))
    # Sums of random 64-bit numbers tell the sets apart.
    fingerprint = np.zeros(len(ratings), np.uint64)
    np.add.at(fingerprint, row, np.random.default_rng(0).bit_generator.random_raw(len(names))[flag])
    whole = nominal_alpha(ratings.item, np.unique(fingerprint, return_inverse=True)[1])
    count, each = np.bincount(flag), []
    for code in np.argsort(-count, kind="stable")[:_MOST_FLAGS]:
        alpha = nominal_alpha(ratings.item, np.bincount(row[flag == code], minlength=len(ratings)))
        each.append(FlagAgreement(names[code], figure(alpha), int(count[code])))
    return figure(whole), each
