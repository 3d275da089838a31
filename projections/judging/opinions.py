"""What each judge made of each item, as the figures about judges need it.

Repeated ballots are averaged, so that nobody speaks twice on one item. Weights play
no part here: a judge's habits are the same however much the rules listen to it.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from peerjury.projections.scores.coded import NOBODY, Battles, Codes, Floats, Marks, Mask
from peerjury.projections.statistics.arrays import Columns
from peerjury.projections.statistics.fits import gram
from peerjury.projections.statistics.grouped import counts, means, paired
from peerjury.projections.statistics.uncertainty import compact, ratio

MOST_JUDGES = 150
"""Figures for pairs of judges cover this many, the busiest."""
_BATCH = 1 << 17


@dataclass(frozen=True)
class Opinions(Columns):
    """A row for each judge and item, sorted by item."""

    item: Codes
    question: Codes
    trial: Codes
    judge: Codes
    subject: Codes
    """A score's author; for a battle, the two models as `lower × models + higher`."""
    own: Mask
    value: Floats
    """A score; for a battle, the result of the model with the lower code."""


def items_of(rows: Marks | Battles, subject: Codes) -> Codes:
    """Number what was judged. Each trial is an item of its own, since its text differs."""
    asked = paired(rows.question, rows.trial, int(rows.trial.max(initial=0)) + 1)
    return compact(paired(asked, subject, int(subject.max(initial=0)) + 1))[1]


def _opinions(rows: Marks | Battles, subject: Codes, value: Floats) -> tuple[Opinions, Codes]:
    """Return the opinions, and each row's place among them."""
    judges = int(rows.judge.max(initial=0)) + 2
    item = items_of(rows, subject)
    cells, cell = compact(paired(item, rows.judge + 1, judges))
    one = np.empty(len(cells), np.intp)
    one[cell] = np.arange(len(cell))
    # NumPy converts narrower codes at every look-up, which costs more than the look-up.
    columns = (item, rows.question, rows.trial, rows.judge, subject)
    item, question, trial, judge, subject = (column[one].astype(np.intp) for column in columns)
    return Opinions(item, question, trial, judge, subject, rows.own[one], means(cell, value)), cell


def votes_of(battles: Battles, models: int) -> Opinions:
    """Return each judge's verdict on each pair of answers, over both orders, from -0.5 to 0.5."""
    pair, result = battles.oriented(models)
    return _opinions(battles, pair, result - 0.5)[0]


def ratings_of(marks: Marks) -> tuple[Opinions, Codes]:
    """Return each judge's score of each answer, and each mark's place among them."""
    return _opinions(marks, marks.model, marks.score)


@dataclass(frozen=True)
class Overlap:
    """For each two judges, moments over the items that both judged."""

    shared: Floats
    variance: Floats
    """Of the row's judge, on what it shares with the column's."""
    covariance: Floats

    @property
    def correlation(self) -> Floats:
        """NaN below three shared items, or where either judge never varied."""
        varied = (self.shared >= 3) & (np.minimum(self.variance, self.variance.T) > 1e-9)
        spread = np.sqrt(np.where(varied, self.variance * self.variance.T, 0))
        return np.clip(ratio(self.covariance, spread), -1, 1)


def overlap(item: Codes, judge: Codes, value: Floats, judges: int, *, signed: bool) -> Overlap:
    """Measure every pair, from rows sorted by item. `signed` values point either way: mean 0."""
    value = value if signed else value - means(judge, value, judges)[judge]
    moments = np.zeros((3 * judges, 3 * judges))
    edges = np.unique([0, *np.searchsorted(item, item[::_BATCH]), len(item)])
    for part in (slice(*ends) for ends in pairwise(edges)):
        powers = np.vander(value[part], 3, increasing=True).ravel()
        columns = (3 * judge[part, None] + np.arange(3)).ravel()
        ends = np.append(3 * np.flatnonzero(np.diff(item[part], prepend=-1)), len(powers))
        moments += gram(csr_array((powers, columns, ends), (len(ends) - 1, 3 * judges)))
    shared = moments[::3, ::3]
    mean = np.zeros_like(shared) if signed else ratio(moments[1::3, ::3], shared)
    variance = ratio(moments[2::3, ::3], shared) - mean**2
    return Overlap(shared, variance, ratio(moments[1::3, 1::3], shared) - mean * mean.T)


def busiest(judge: Codes, judges: int, most: int = MOST_JUDGES) -> tuple[Codes, Codes]:
    """Return the judges with the most rows, and each row's place among them or `NOBODY`."""
    count = counts(judge, judges)
    chosen = np.sort(np.argsort(-count, kind="stable")[: min(most, np.count_nonzero(count))])
    place = np.full(judges + 1, NOBODY)
    place[chosen] = np.arange(len(chosen))
    return chosen, place[judge]
