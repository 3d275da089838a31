"""A figure for every model with its covariance, and what follows: intervals and ranks."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import (
    ALPHA,
    UNBOUNDED,
    estimate,
    p_value,
    ratio,
    t_quantile,
)

FEWEST_QUESTIONS = 6
"""To separate two models. One of two equals wins five questions of five in one run of 16."""

_MOST_UNSEEN = 1 / 24
"""Of the way to the scale's end. With fewer questions, Student's t is cautious enough itself."""
_TIE = 1e-7
_FEW_MODELS = 64
"""Up to here, a power of the matrix takes less time than importing SciPy's graph routines."""
_DENSE_CELLS = 1 << 19
"""The most cells of a sparse matrix that are made dense at once: 4 MB."""


@dataclass(frozen=True)
class Fit:
    """One figure. An unrated model has a NaN value and the group `NOBODY`."""

    value: Floats
    covariance: Floats
    questions: Codes
    """How many clusters each model was seen in."""
    group: Codes
    """Values can be compared only where this is the same."""
    floor: Floats
    """The variance to assume where every question gave the same result, which is luck."""
    within: tuple[float, float] = UNBOUNDED
    confounded: Mask | None = None
    """The pairs whose gap could be anything, since it cannot be told from judges' leniency."""

    @property
    def rated(self) -> Mask:
        return ~np.isnan(self.value)

    @cached_property
    def error(self) -> Floats:
        return standard_error(self.covariance.diagonal(), self.floor)

    @cached_property
    def _unseen(self) -> Floats:
        """The variance below and above each value from extreme answers too rare to have come up."""
        value = np.clip(self.value, *self.within)
        share = np.minimum(0.5 / (self.questions + 1), _MOST_UNSEEN)
        room = share * np.abs(np.subtract.outer(self.within, value))
        return np.where(np.isfinite(room), room**2, 0)

    def estimate(self, model: int) -> Estimate:
        value = float(np.clip(self.value[model], *self.within))
        below, above = np.sqrt(self.error[model] ** 2 + self._unseen[:, model])
        return _lopsided(value, below, above, self.questions[model] - 1, self.within)

    @cached_property
    def rivals(self) -> Mask:
        """Which pairs may be compared."""
        same: Mask = (self.group[:, None] == self.group) & self.rated & self.rated[:, None]
        np.fill_diagonal(same, False)
        return same

    @cached_property
    def gaps(self) -> tuple[Floats, Floats, Codes]:
        """Each row's lead over each column, its standard error and its degrees of freedom.

        The error is that of the lead's lower side. The upper side's is in the mirrored cell.
        """
        own = self.covariance.diagonal()
        error = standard_error(
            own[:, None] + own - 2 * self.covariance, self.floor[:, None] + self.floor
        )
        below, above = self._unseen
        error = np.sqrt(error**2 + below[:, None] + above)
        if self.confounded is not None:
            error[self.confounded] = np.inf
        lead = self.value[:, None] - self.value
        lead[np.abs(lead) < _TIE] = 0
        return lead, error, np.minimum.outer(self.questions, self.questions) - 1

    @cached_property
    def provisional(self) -> Mask:
        """Which models have too few questions to be ranked among rivals that have far more.

        One lucky question would otherwise take first place.
        """
        others = np.sort(np.where(self.rivals, self.questions, 0), axis=1)
        second_most = others[:, -2] if len(others) > 1 else 0
        few: Mask = (self.questions < FEWEST_QUESTIONS) & (2 * self.questions < second_most)
        return few

    @cached_property
    def rank(self) -> Codes:
        """The place within the group; ties share the better one. The provisional come last."""
        few = self.provisional
        behind = np.where(few[:, None] == few, self.gaps[0] < 0, few[:, None])
        rank: Codes = 1 + (self.rivals & behind).sum(axis=1)
        return rank

    @cached_property
    def surely_better(self) -> Mask:
        """Which rows beat which columns, all of a group's claims holding together at 95%.

        This is Tukey and Kramer's procedure on each gap's own clustered error. It needs no
        random draws, so neither a seed nor the models' names can move it.
        """
        lead, error, df = self.gaps
        critical = np.full(lead.shape, np.nan)
        sizes = self.rivals.sum(axis=1) + 1
        for size in np.unique(sizes[sizes > 1]):
            distinct, place = np.unique(df[sizes == size], return_inverse=True)
            critical[sizes == size] = t_quantile(distinct, _pairwise_alpha(int(size)))[place]
        sure: Mask = self.rivals & (lead > critical * error) & (df + 1 >= FEWEST_QUESTIONS)
        return sure

    def rank_interval(self, model: int, sure: Mask | None = None) -> tuple[int, int]:
        sure = self.surely_better if sure is None else sure
        return 1 + int(sure[:, model].sum()), 1 + int(self.rivals[model].sum() - sure[model].sum())

    def lead(self, model: int, rival: int) -> Estimate:
        lead, error, df = self.gaps
        sides = error[model, rival], error[rival, model]
        return _lopsided(lead[model, rival], *sides, df[model, rival])

    def p_ahead(self, model: int) -> Floats:
        """Test a model's lead over each rival, two-sided. It is 1 where there is no lead."""
        lead, error, df = (part[model] for part in self.gaps)
        p = np.where((lead > 0) & (df + 1 >= FEWEST_QUESTIONS), p_value(lead, error, df), 1)
        return np.where(self.rivals[model], p, np.nan)


def _lopsided(
    value: float, below: float, above: float, df: float, within: tuple[float, float] = UNBOUNDED
) -> Estimate:
    """Return a value with an interval that has an error of its own on each side."""
    return replace(estimate(value, below, df, within), high=estimate(value, above, df, within).high)


def standard_error(variance: Floats, floor: Floats) -> Floats:
    return np.sqrt(np.where(variance > 1e-6 * floor, variance, floor))


@cache
def _pairwise_alpha(models: int) -> float:
    """Return the two-sided level for one gap at which the range of normal means holds `ALPHA`.

    This is the studentized range. Importing SciPy's takes about as long as a whole report.
    """
    z, step = np.linspace(-8, 8, 321, retstep=True)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * step
    low, high = 0.0, 16.0
    for _ in range(40):
        width = (low + high) / 2
        inside = models * np.sum(density * (ndtr(z) - ndtr(z - width)) ** (models - 1))
        low, high = (width, high) if inside < 1 - ALPHA else (low, width)
    return float(2 * ndtr(-high / np.sqrt(2)))


def gram(rows: csr_array, weights: Floats | None = None) -> Floats:
    """Return `rowsᵀ · diag(weights) · rows`, in bounded memory however many rows there are."""
    count, width = rows.shape
    if weights is not None:
        data = rows.data * np.repeat(np.sqrt(weights), np.diff(rows.indptr))
        rows = csr_array((data, rows.indices, rows.indptr), rows.shape)
    if rows.nnz * 16 < count * width:
        return np.asarray((rows.T @ rows).toarray(), np.float64)
    total = np.zeros((width, width))
    step = _DENSE_CELLS // max(width, 1) + 1
    for start in range(0, count, step):
        block = (rows if count <= step else rows[start : start + step]).toarray()
        total += block.T @ block
    return total


def scatter(
    question: Codes, parameter: Codes, gradient: Floats, mass: Floats, parameters: int
) -> tuple[Floats, Codes]:
    """Return the middle of a clustered sandwich, and how many questions bear on each parameter.

    There is one entry for each question and parameter, sorted by question. Each gradient is
    raised as leaving its question out would raise it, judging by its share of the `mass`; for a
    plain mean that is exactly the jackknife.
    """
    count = np.bincount(parameter[mass > 0], minlength=parameters)
    total = np.bincount(parameter, mass, parameters)
    shrink = np.sqrt(ratio(count - 1, count)) * total
    raised = np.nan_to_num(ratio(gradient * shrink[parameter], total[parameter] - mass))
    ends = np.append(np.flatnonzero(np.diff(question, prepend=-1)), len(question))
    return gram(csr_array((raised, parameter, ends), (len(ends) - 1, parameters))), count


def mean_fit(
    question: Codes, model: Codes, sums: Floats, mass: Floats, models: int
) -> tuple[Floats, Floats, Codes]:
    """Return weighted means, their covariance and their questions, from sums by question."""
    total = np.bincount(model, mass, models)
    mean = ratio(np.bincount(model, sums, models), total)
    middle, count = scatter(question, model, sums - mass * np.nan_to_num(mean)[model], mass, models)
    return mean, ratio(middle, np.outer(total, total)), count


def components(links: Mask, present: Mask) -> Codes:
    """Label each strongly connected set of models by its first member."""
    if 0 < (models := len(links)) <= _FEW_MODELS:
        reached = np.linalg.matrix_power(np.logical_or(links, np.eye(models)), models)
        return np.where(present, (reached & reached.T).argmax(axis=1), NOBODY)
    from scipy.sparse.csgraph import connected_components

    _, label = connected_components(links, connection="strong")
    _, first = np.unique(label, return_index=True)
    return np.where(present, first[label], NOBODY)


def linked(met: Mask) -> Codes:
    """Label the connected sets of models. A model that met no other is in none."""
    met = met | met.T
    return components(met, met.sum(axis=0) > 0)


def centring(group: Codes, share: Floats) -> Floats:
    """Return the matrix that gives each model its group's mean, weighted by `share`."""
    same = (group[:, None] == group) * share
    return np.nan_to_num(ratio(same, same.sum(axis=1, keepdims=True)))
