"""Standard errors clustered by question, t intervals, and Holm's correction.

Inside arrays, what cannot be computed is NaN. `figure` and `estimate` turn that into None.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr, stdtrit

from peerjury.projections.statistics.arrays import Codes, Floats
from peerjury.projections.statistics.estimate import Estimate

ALPHA = 0.05
UNBOUNDED = (-math.inf, math.inf)

_DECIMALS = 12


def figure(value: float | np.floating[Any]) -> float | None:
    """Return a number fit for a result: None unless finite, and free of rounding dust."""
    return round(float(value), _DECIMALS) + 0.0 if math.isfinite(value) else None


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide, giving NaN where the divisor is 0."""
    divisor = np.asarray(bottom, np.float64)
    return np.asarray(np.divide(top, np.where(divisor == 0, np.nan, divisor)), np.float64)


def t_quantile(df: ArrayLike, alpha: float = ALPHA) -> Floats:
    """Return the two-sided critical value; NaN without a degree of freedom."""
    return np.asarray(stdtrit(np.asarray(df, np.float64), 1 - alpha / 2), np.float64)


def p_value(value: ArrayLike, error: ArrayLike, df: ArrayLike) -> Floats:
    """Test against 0, two-sided. Rounding dust over an error of 0 is no effect."""
    size = np.abs(np.asarray(value, np.float64))
    t = np.where(size < 1e-9, 0.0, size) / np.maximum(error, 1e-12)
    return np.asarray(2 * stdtr(np.asarray(df, np.float64), -t), np.float64)


def holm(p: ArrayLike) -> Floats:
    """Adjust a family's p-values. A NaN is no test: it stays NaN and costs the others nothing."""
    raw = np.asarray(p, np.float64)
    order = np.argsort(raw, axis=None)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = np.full(raw.size, np.nan)
    steps = raw.ravel()[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted.reshape(raw.shape)


def estimate(
    value: float, error: float, df: float, within: tuple[float, float] = UNBOUNDED
) -> Estimate:
    """Return a value with its 95% t interval, cut to what is possible."""
    reach = float(t_quantile(df)) * error
    if not math.isfinite(value + reach):
        return Estimate(figure(value))
    low, high = max(value - reach, min(within[0], value)), min(value + reach, max(within[1], value))
    return Estimate(figure(value), figure(low), figure(high))


def welch_df(variances: Floats, counts: ArrayLike) -> Floats:
    """Return the degrees of freedom of a sum of independent means, which are given as rows."""
    return ratio(
        variances.sum(axis=0) ** 2, ratio(variances**2, np.subtract(counts, 1)).sum(axis=0)
    )


def compact(keys: Codes) -> tuple[Codes, Codes]:
    """Return the distinct keys, sorted, and each key's place among them. Keys are not negative."""
    span = int(keys.max(initial=0)) + 1
    if span > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(span, np.bool_)
    present[keys] = True
    distinct = np.flatnonzero(present)
    place = np.empty(span, np.int32)
    place[distinct] = np.arange(len(distinct), dtype=np.int32)
    return distinct, place[keys]


@dataclass(frozen=True)
class Means:
    """A mean for each group, with its standard error and the clusters behind it."""

    value: Floats
    error: Floats
    clusters: Codes

    @property
    def df(self) -> Codes:
        return self.clusters - 1

    @property
    def p(self) -> Floats:
        return p_value(self.value, self.error, self.df)

    def estimate(self, group: int = 0, within: tuple[float, float] = UNBOUNDED) -> Estimate:
        return estimate(self.value[group], self.error[group], self.clusters[group] - 1, within)


def clustered_means(
    values: ArrayLike,
    cluster: Codes,
    group: Codes | None = None,
    groups: int = 1,
    weights: Floats | None = None,
) -> Means:
    """Estimate each group's mean, taking only whole clusters as independent.

    The error is the jackknife's over clusters, which stays honest when they are few or unequal.
    A group with no rows has a NaN mean, and one with a single cluster a NaN error.
    """
    cells, cell = compact(cluster if group is None else cluster * np.int64(groups) + group)
    owner = cells % groups
    mass = np.bincount(cell, weights, len(cells))
    weighted = np.asarray(values, np.float64) * (1 if weights is None else weights)
    sums = np.bincount(cell, weighted, len(cells))
    total = np.bincount(owner, mass, groups)
    mean = ratio(np.bincount(owner, sums, groups), total)
    count = np.bincount(owner[mass > 0], minlength=groups)
    shift = ratio(sums - mass * mean[owner], total[owner] - mass)
    variance = np.bincount(owner, shift**2, groups) * ratio(count - 1, count)
    return Means(mean, np.where(count > 1, np.sqrt(variance), np.nan), count)


def wilson(share: float, questions: float, alpha: float = ALPHA) -> Estimate:
    """Return a rate with Wilson's interval. Trials of a question are not independent cases."""
    z = float(ndtri(1 - alpha / 2))
    middle = (share * questions + z**2 / 2) / (questions + z**2)
    reach = z * np.sqrt(questions * share * (1 - share) + z**2 / 4) / (questions + z**2)
    return Estimate(*map(figure, (share, middle - reach, middle + reach)))
