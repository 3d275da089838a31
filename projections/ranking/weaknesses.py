"""Each system's usual faults: the judges' flags, failed checks and its own failures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from peerjury.events.plan.jury import NO_FAULT, category_name
from peerjury.projections.checks.results import check_results
from peerjury.projections.ranking.ratings import rate_estimate
from peerjury.projections.scores.coded import NOBODY, Codes, Mask, Scores, codes
from peerjury.projections.scores.failures import answered_keys, failed_tries, own_failures
from peerjury.projections.scores.unscored import judged_answers
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import Fit, mean_fit
from peerjury.projections.statistics.grouped import paired, sums
from peerjury.projections.statistics.uncertainty import compact

Source = Literal["flag", "check", "failure"]

_MOST_FLAGS = 50
"""An imported table's flags may be free text, with a new one in every row."""


@dataclass(frozen=True)
class Weakness:
    """One fault that some of a model's answers have."""

    model: str
    kind: str
    """The flag, the check's name, or the reason for the failure."""
    source: Source
    count: int
    answers: int
    """Those that could show the fault. One that nobody judged or checked is not among them."""
    share: Estimate


@dataclass(frozen=True)
class Fault:
    """Which answers have one fault, among those that could show it."""

    kind: str
    source: Source
    keys: Codes
    found: Mask


def weaknesses(counted: WeightedScores) -> list[Weakness]:
    """List every fault that a model has at least once, the largest share first."""
    rows = [row for fault in faults(counted) for row in _shares(counted.scores, fault)]
    return sorted(rows, key=lambda row: (-(row.share.value or 0), row.model, row.kind))


def faults(counted: WeightedScores) -> Iterator[Fault]:
    counted = counted.judged or counted
    yield from _flags(counted)
    yield from _checks(counted.scores)
    yield from _failures(counted)


def _flags(counted: WeightedScores) -> Iterator[Fault]:
    """An answer has a flag that at least half of its judges gave.

    If one judge were enough, every share would grow with the size of the panel.
    """
    scores = counted.scores
    column = scores.tables.read("marks", ["flags"])["flags"]
    if not len(pc.list_flatten(column)):
        return
    # A function gives no flags, so it must not outvote the judges that do.
    functions = [each.name for each in scores.tables.plan.models if each.provider == "python"]
    can_flag = np.array([*(name not in functions for name in scores.judges), True])
    marks = counted.fresh[can_flag[counted.fresh.judge]]
    lists = column.take(marks.row)
    cited, citer = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    spellings = pc.unique(cited).to_pylist()
    names = np.array([category_name(each) for each in spellings], object)[codes(cited, spellings)]
    keys, answer = compact(scores.keys_of(marks))
    judges = len(scores.judges) + 1
    opinions = paired(answer, marks.judge + 1, judges)

    def judges_among(rows: Codes) -> Codes:
        return np.bincount(compact(rows)[0] // judges, minlength=len(keys))

    panel, tally = judges_among(opinions), Counter(names.tolist())
    for name in sorted(tally.keys() - NO_FAULT, key=lambda n: (-tally[n], n))[:_MOST_FLAGS]:
        yield Fault(name, "flag", keys, 2 * judges_among(opinions[citer[names == name]]) >= panel)


def _checks(scores: Scores) -> Iterator[Fault]:
    """Yield every check, whether or not anything failed it."""
    known = check_results(scores.tables, scores.rules).filter(pc.field("passed").is_valid())
    keys, failed = scores.keys_in(known), ~known["passed"].to_numpy()
    names = pc.unique(known["check"]).to_pylist()
    check = np.where(keys == NOBODY, NOBODY, codes(known["check"], names))
    for code, name in enumerate(names):
        yield Fault(name, "check", keys[check == code], failed[check == code])


def _failures(counted: WeightedScores) -> Iterator[Fault]:
    scores = counted.scores
    if not len(failed := own_failures(scores)):
        return
    tries = failed_tries(scores.tables)
    reason_of = dict(zip(scores.keys_in(tries).tolist(), tries["reason"].to_pylist(), strict=True))
    reasons = np.array([reason_of[key] for key in failed.tolist()])
    judged = judged_answers(scores, counted.marks, counted.battles)
    keys = compact(np.concatenate([failed, judged, answered_keys(scores)]))[0]
    for reason in np.unique(reasons).tolist():
        yield Fault(reason, "failure", keys, np.isin(keys, failed[reasons == reason]))


def _shares(scores: Scores, fault: Fault) -> Iterator[Weakness]:
    models = len(scores.models)
    question, _, model = scores.split_keys(fault.keys)
    cells, cell = compact(paired(question, model, models))
    totals = sums(cell, fault.found), sums(cell)
    value, covariance, questions = mean_fit(*np.divmod(cells, models), *totals, models)
    floor = 1 / (questions + 1.0) ** 2  # As for a win rate.
    fit = Fit(value, covariance, questions, np.full(models, NOBODY), floor, (0, 1))
    count, answers = (np.bincount(each, minlength=models) for each in (model[fault.found], model))
    for at in np.flatnonzero(count).tolist():
        sizes = int(count[at]), int(answers[at])
        yield Weakness(scores.models[at], fault.kind, fault.source, *sizes, rate_estimate(fit, at))
