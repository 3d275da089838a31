"""The scores that a judge failed to give one model in particular.

Another judge may have scored those answers, so they do not look unscored. But an answer that breaks
the strict judge must not be rated by the kind one alone.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import Record
from peerjury.projections.scores.coded import Scores, codes
from peerjury.projections.statistics.arrays import Codes, Floats, Mask
from peerjury.projections.statistics.grouped import lookup, sums
from peerjury.projections.statistics.uncertainty import compact

_CHANCE = 0.01
_MOST_JUDGES = 50
"""More are a crowd, of whom nobody was meant to score every answer."""


def is_selective(
    lost: ArrayLike, tried: ArrayLike, all_lost: ArrayLike, all_tried: ArrayLike
) -> Mask:
    """Tell where more of a judge's lost scores are one model's than chance would make them."""
    share = np.divide(tried, np.maximum(all_tried, 1))
    p = bdtrc(np.subtract(lost, 1), np.asarray(all_lost, np.int64), share)
    selective: Mask = np.greater(lost, 0) & (p < _CHANCE)
    return selective


class JudgeLosses:
    """A row for each answer and each judge who was to score it. None at all if nothing was lost."""

    def __init__(self, scores: Scores, judged: Codes) -> None:
        """`judged` has the answer of each counted mark, and then of each side of the battles."""
        self._scores, failed = scores, _on_failed_ballots(scores)
        failing = sorted({*failed["judge"].to_pylist()} - {*scores.judges})
        self._names = ("", *scores.judges, *failing)
        width, marks, battles = len(self._names), scores.counted_marks, scores.counted_battles
        lost = np.append(
            _blank(scores, width),
            scores.keys_in(failed) * width + codes(failed["judge"], self._names),
        )
        lost = np.append(lost[lost >= 0], _absent(scores, width))
        if isinstance(weights := scores.rules.judge_weights, dict):
            lost = lost[np.array([weights.get(name, 1) > 0 for name in self._names])[lost % width]]
        valid = lost[:0]
        if len(lost):
            judge = np.concatenate([marks.judge, battles.judge, battles.judge]) + 1
            valid, lost = compact(judged * width + judge)[0], np.unique(lost)
            lost = lost[lookup(valid, lost) < 0]
        self._answer, self._judge = np.divmod(np.append(lost, valid), width)
        self._lost = np.arange(len(self._answer)) < len(lost)
        self._model = scores.split_keys(self._answer)[2]

    def selective(self) -> Codes:
        """Return an answer's key once for each judge who lost it, and its model's in particular."""
        totals = []
        for group in (self._judge * len(self._scores.models) + self._model, self._judge):
            groups, at = compact(group)
            totals += [sums(at, each, len(groups))[at] for each in (self._lost, None)]
        found: Codes = self._answer[self._lost][is_selective(*(t[self._lost] for t in totals))]
        return found

    def shares(self, model: int, judges: Collection[str] | None = None) -> tuple[Codes, Floats]:
        """Return a model's scored answers that lack a score by `judges`, and the share lacking."""
        named = np.array([judges is None or name in judges for name in self._names])
        own = (self._model == model) & (named[self._judge] | ~self._lost)
        answers, at = compact(self._answer[own])
        share = sums(at, self._lost[own], len(answers)) / sums(at, None, len(answers))
        partly = (share > 0) & (share < 1)
        return answers[partly], share[partly]

    def counts(self, model: int) -> dict[str, tuple[float, float]]:
        """Return how many of a model's answers each judge lost, and how many it scored."""
        size, marks = len(self._names), self._scores.counted_marks
        lost = sums(self._judge[self._lost & (self._model == model)], None, size)
        scored = sums(marks.judge[marks.model == model] + 1, None, size)
        return dict(zip(self._names, zip(lost, scored, strict=True), strict=True))


def _blank(scores: Scores, width: int) -> Codes:
    """Leave out the marks that lack only a criterion, and those below the scale."""
    if not len(invalid := scores.unscored[scores.counts(scores.unscored)]):
        return np.zeros(0, np.int64)
    rows = scores.tables.read("marks", ["score", "rejected"]).take(invalid.row)
    below = np.array(list(map(scores.scale.is_above, rows["rejected"].to_pylist())), np.bool_)
    blank = invalid[rows["score"].is_null().to_numpy() & ~below]
    return scores.keys_of(blank) * width + blank.judge + 1


def _absent(scores: Scores, width: int) -> Codes:
    """Return the rows that an import lacks, on answers with fewer judges than their model's have.

    The judge scored the same model elsewhere, and any rival here.
    """
    none, marks = np.zeros(0, np.int64), scores.counted_marks
    if scores.tables.kind != "import" or not (2 < width <= _MOST_JUDGES and len(marks)):
        return none
    answers, at = compact(scores.keys_of(marks))
    if np.ptp(count := np.bincount(at)) == 0:
        return none
    blank = scores.unscored[scores.counts(scores.unscored)]
    blank = blank[np.isin(scores.keys_of(blank), answers)]
    has = np.zeros((len(answers), width), np.bool_)
    has[at, marks.judge + 1] = True
    has[np.searchsorted(answers, scores.keys_of(blank)), blank.judge + 1] = True
    count, (asked, model) = has.sum(axis=1), np.divmod(answers, len(scores.models))
    starts = np.flatnonzero(np.diff(asked, prepend=-1))
    at_work = np.logical_or.reduceat(has, starts)[compact(asked)[1]] | (len(scores.models) == 1)
    absent = ~has & at_work
    for own in (model == each for each in np.unique(model)):
        is_short = count[own] < np.quantile(count[own], 0.9, method="lower")
        absent[own] &= is_short[:, None] & has[own].any(axis=0)
    rows, judge = np.nonzero(absent)
    return answers[rows] * width + judge


def counted_authors(failure: Record, rules: Rules) -> list[str]:
    """Return the authors on a failed ballot whose scores the rules would have counted."""
    judge, authors = failure["model"], failure["subjects"] or ()
    if judge in rules.exclude.judges:
        return []
    return [author for author in authors if author != judge or not rules.exclude_self]


def _on_failed_ballots(scores: Scores) -> pa.Table:
    """Return each answer on a failed ballot that would have counted, with the ballot's judge."""
    blind = (pc.field("mode") == "blind") & pc.field("role").isin(["peer", "juror"])
    rows = [
        row | {"judge": row["model"], "model": author}
        for row in scores.tables.read("failures").filter(blind).to_pylist()
        for author in counted_authors(row, scores.rules)
    ]
    texts = dict.fromkeys(("question", "model", "judge"), pa.string())
    return pa.Table.from_pylist(rows, pa.schema(texts | {"trial": pa.int64()}))
