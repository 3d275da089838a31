"""A measured bias, and the test that a family of them shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from peerjury.projections.scores.coded import Codes, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import centred, sums
from peerjury.projections.statistics.uncertainty import (
    ALPHA,
    Means,
    clustered_means,
    compact,
    figure,
    holm,
    p_value,
    ratio,
    t_quantile,
)

_NEGLIGIBLE = 0.002
"""This share of the scale is within what the corrections themselves may leave behind."""


@dataclass(frozen=True)
class Effect:
    """`raw` is the plain difference, and `value` the corrected one with its 95% interval."""

    raw: float | None
    value: float | None
    low: float | None
    high: float | None
    p: float | None
    """After Holm's correction within the family; None where no test could be made."""
    significant: bool
    questions: int
    """How many independent clusters lie behind `value`."""
    untested: str | None = field(default=None, kw_only=True)
    """Why `p` is None, so that this is not taken for a bias that was looked for and not found."""

    @property
    def subject(self) -> str:
        return "all judges"


@dataclass(frozen=True)
class ModelEffect(Effect):
    model: str

    @property
    def subject(self) -> str:
        return self.model


@dataclass(frozen=True)
class JudgeEffect(Effect):
    judge: str

    @property
    def subject(self) -> str:
        return self.judge


_Row = TypeVar("_Row", bound=Effect)


def chance(found: Means, span: float, df: Floats | None = None) -> Floats:
    """Return two-sided p-values for effects on a scale that is `span` wide."""
    size = np.where(np.abs(found.value) < _NEGLIGIBLE * span, 0, found.value)
    p = p_value(size, found.error, found.df if df is None else df)
    # Whole scores often agree exactly on a few questions: that is worth a sign test, no more.
    return np.where(found.error < 1e-9, np.maximum(p, 0.5 ** np.maximum(found.df, 0)), p)


def tested(
    kind: type[_Row],
    raw: Floats,
    found: Means,
    span: float,
    *labels: Sequence[Any],
    df: Floats | None = None,
) -> list[_Row]:
    """Test a family together. `labels` fill the further fields; a row without `raw` is left out."""
    listed: Mask = ~np.isnan(raw)
    p = holm(np.where(listed, chance(found, span, df), np.nan))
    reach = t_quantile(found.df if df is None else df) * found.error
    # A few questions that agree exactly rule little out; the rule of three says how little.
    exact = (found.error < 1e-9) & (p >= ALPHA)
    reach = np.where(exact, span * np.minimum(ratio(3, found.clusters), 1), reach)
    columns = (raw, found.value, found.value - reach, found.value + reach, p)

    def fields(row: int) -> Iterator[Any]:
        yield from (figure(column[row]) for column in columns)
        yield from (bool(p[row] < ALPHA), int(found.clusters[row]))
        yield from (label[row] for label in labels)

    def untested(row: int) -> str | None:
        if np.isnan(found.value[row]):
            return "the ballots cannot tell it from quality"
        return "too few questions" if np.isnan(p[row]) else None

    return [kind(*fields(row), untested=untested(row)) for row in np.flatnonzero(listed).tolist()]


def average(effects: Sequence[Effect]) -> Estimate:
    """Return the mean of the effects that were tested, if there are several.

    Their intervals are added in squares (Banerjee's method), which errs on the wide side.
    """
    known = [(e.value, e.high) for e in effects if e.high is not None]
    if len(known) < 2:
        return Estimate()
    value, high = np.array(known, np.float64).T
    mean, reach = float(value.mean()), float(np.linalg.norm(high - value)) / len(known)
    return Estimate(mean, mean - reach, mean + reach)


def unknown(count: int) -> Means:
    return Means(np.full(count, np.nan), np.full(count, np.nan), np.zeros(count, np.int64))


def slopes(
    x: Floats,
    y: Floats,
    stratum: Codes,
    cluster: Codes,
    group: Codes | None = None,
    groups: int = 1,
) -> Means:
    """Estimate each group's slope of `y` on `x` within strata, which lie inside groups."""
    stratum = compact(stratum)[1].astype(np.intp)
    x, y = centred(x, stratum), centred(y, stratum)
    rows = np.abs(x) > 1e-9
    x, y, stratum, cluster = x[rows], y[rows], stratum[rows], cluster[rows]
    group = np.zeros(len(x), np.intp) if group is None else group[rows]
    value = ratio(sums(group, x * y, groups), sums(group, x * x, groups))
    slope = value[group]
    # Centring hides part of a stratum's noise, unless one cluster holds all of it.
    size = sums(stratum)[stratum]
    spans = sums(stratum, centred(cluster.astype(np.float64), stratum) ** 2)[stratum] > 0
    raised = np.where(spans, np.sqrt(size / np.maximum(size - 1, 1)), 1)
    found = clustered_means(slope + (y / x - slope) * raised, cluster, group, groups, x * x)
    spare = sums(group, 1 - 1 / size, groups) > 1 + 1e-9
    return Means(value, np.where(spare, found.error, np.nan), found.clusters)
