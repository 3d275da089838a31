"""What each judge should have given each answer, going by the other judges.

The model is `score = leniency + scale × quality + noise`. Without the scale, a good model that
uses more of the range seems to favour itself, and every other good model too.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from peerjury.projections.judging.opinions import Opinions
from peerjury.projections.scores.coded import Codes, Floats, Mask
from peerjury.projections.scores.scale import Scale
from peerjury.projections.statistics.grouped import means, offsets, paired, sums
from peerjury.projections.statistics.uncertainty import Means, clustered_means, compact, ratio

_SCALE_VARIANCE = 0.25
"""How far judges' scales are taken to stray from 1 until their scores say more."""
_LEAST_WITNESS = 0.1
_LEAST_SIGNAL = 0.25
_FEW_AT_ENDS, _MOST_AT_ENDS = 0.005, 0.75
_MOST_ROUNDS = 30
_WORK = 1_000_000
"""Ratings times rounds. Large panels settle at once, since no one judge moves the reference."""
_SETTLED = 0.0005


@dataclass(frozen=True)
class Calibration:
    """Rows line up with the ratings. Each is set beside the neutral ratings of its block.

    A block is one judge on one question, so a lenient mood or an easy question cancels out.
    """

    scale: Floats
    """For each judge, its points for one point of the panel's; NaN where nothing tells."""
    scale_variance: Floats
    standing: Floats
    """How far above the block the other judges put this answer."""
    surplus: Floats
    """How much more than `scale × standing` the judge gave; NaN where nothing compares."""
    kept: Floats
    """For each judge, the share of a neutral score's lean that its block's mean leaves."""
    refined: Floats
    """How much of the surplus rests on the other judges' scales and on the scale's ends."""
    pass_or_fail: bool = False
    """Whether most scores are at the two ends of the scale."""

    def favour(self, ratings: Opinions, rows: Mask, group: Codes, judge: Codes) -> Means:
        """Estimate the mean surplus of `rows` by `group`, each of which has one `judge`.

        The error is clustered by question and never less than rounding leaves. It includes the
        doubt about the judge's scale, and half of whatever rests on the model's refinements.
        """
        rows = rows & ~np.isnan(self.surplus)
        group, groups = group[rows], len(judge)
        found = clustered_means(self.surplus[rows], ratings.question[rows], group, groups)
        variance = np.maximum(found.error**2, ratio(_step(ratings) ** 2 / 12, found.clusters))
        variance += means(group, self.standing[rows], groups) ** 2 * self.scale_variance[judge]
        variance += (means(group, self.refined[rows], groups) / 2) ** 2
        return replace(found, error=np.sqrt(variance))


def _step(ratings: Opinions) -> float:
    """Return 1 where judges round to whole points on a scale of several, else 0."""
    values = ratings.value
    return float(values.max() - values.min() > 1 and (values == values.round()).all())


def blocks(ratings: Opinions, judges: int) -> Codes:
    block = compact(paired(ratings.question, ratings.judge, judges))[1].astype(np.intp)
    # A judge that scores one answer to a question is compared across questions instead.
    alone = sums(block)[block] == 1
    block[alone] = block.max(initial=0) + 1 + ratings.judge[alone]
    return block


def calibrate(ratings: Opinions, neutral: Mask, leniency: Floats, ends: Scale) -> Calibration:
    """Learn from the `neutral` ratings alone. No judge is part of its own reference."""
    judges, values = len(leniency), ratings.value
    block = blocks(ratings, judges)
    at_end = np.flatnonzero((values == ends.low) | (values == ends.high))
    # Where most scores are at the ends, the scale is a pass or a fail, and has no beyond.
    pass_or_fail = len(at_end) >= _MOST_AT_ENDS * len(values)
    cut = _FEW_AT_ENDS * len(values) < len(at_end) and not pass_or_fail

    scale = np.ones(judges)
    first = fit = _compare(ratings, values, neutral, block, leniency, scale)
    judge, item = ratings.judge[neutral], ratings.item[neutral]
    for done in range(np.clip(_WORK // len(values), 2, _MOST_ROUNDS) if cut else 1):
        known = fit.scale[~np.isnan(fit.scale)]
        if not len(known) or known.mean() < 0.5:
            break  # The judges hardly agree, so there is no scale to tell apart.
        if cut:
            values = _beyond(ratings, values, neutral, fit, at_end, ends)
        if not done or len(known) > 3:  # Three judges' scales would chase each other for ever.
            scale = np.nan_to_num(fit.scale / known.mean(), nan=1)
        leniency = offsets(values[neutral], judge, judges, item, scale[judge])
        last, fit = fit, _compare(ratings, values, neutral, block, leniency, scale)
        if not (np.abs(fit.surplus - last.surplus) > _SETTLED * (ends.high - ends.low)).any():
            break
    refined = np.nan_to_num(fit.surplus - first.surplus)
    return replace(fit, refined=refined, pass_or_fail=pass_or_fail)


def _beyond(
    ratings: Opinions,
    values: Floats,
    neutral: Mask,
    fit: Calibration,
    rows: Codes,
    ends: Scale,
) -> Floats:
    """Add to each score at an end of the scale what a longer scale would have shown (Tobit).

    A lenient judge cannot give its own excellent answer 11, which is no modesty.
    """
    compared = neutral & ~np.isnan(fit.surplus)
    noise = means(ratings.judge[compared], fit.surplus[compared] ** 2, len(fit.scale))
    given, spread = ratings.value[rows], np.sqrt(noise[ratings.judge[rows]]) + 1e-6
    outward = np.where(given == ends.high, 1, -1)
    z = outward * (values[rows] - fit.surplus[rows] - given) / spread
    excess = spread * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    excess /= np.maximum(ndtr(z + _step(ratings) / 2 / spread), 1e-9)
    extended = ratings.value.copy()
    extended[rows] += outward * np.nan_to_num(excess)
    return extended


def _compare(
    ratings: Opinions, values: Floats, neutral: Mask, block: Codes, offset: Floats, scale: Floats
) -> Calibration:
    judge, item, judges = ratings.judge, ratings.item, len(scale)
    loading = scale[judge] * neutral
    said, mass = loading * (values - offset[judge]), loading**2
    witness = sums(item, mass)[item] - mass
    seen = witness > _LEAST_WITNESS
    witness[~seen] = np.inf
    reference = (sums(item, said)[item] - said) / witness
    del loading, said, mass

    base = (neutral & seen).astype(np.float64)
    size = sums(block, base)
    divisor = np.maximum(size, 1)
    standing = reference - (sums(block, reference * base) / divisor)[block]
    given = values - (sums(block, values * base) / divisor)[block]
    freedom = base * (1 - 1 / divisor)[block]
    xx, xy, yy = (
        sums(judge, base * a * b, judges)
        for a, b in ((standing, standing), (standing, given), (given, given))
    )

    # The reference is noisy too, which would flatten every slope: take its noise out.
    count, blur = sums(judge, freedom, judges), sums(judge, freedom / witness, judges)
    misfit = np.maximum(yy - 2 * scale * xy + scale**2 * xx, 0)
    noise = np.nan_to_num(ratio(misfit.sum(), (count + scale**2 * blur).sum()))
    signal = np.maximum(xx - noise * blur, _LEAST_SIGNAL * xx)
    scatter = (misfit + 2 * noise) / (count + 2)
    prior = scatter / _SCALE_VARIANCE + 1e-9
    slope = (xy + prior) / (signal + prior)
    variance = (scatter * xx + prior**2 * _SCALE_VARIANCE) / (signal + prior) ** 2

    surplus = given - slope[judge] * standing
    surplus[~seen | (size[block] - base < 1)] = np.nan
    known, kept = np.where(xx > 1e-9, slope, np.nan), ratio(count, sums(judge, base, judges))
    return Calibration(known, variance, standing, surplus, kept, np.zeros(0))
