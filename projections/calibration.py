"""What each judge should have given each answer, going by the other judges.

The model is `score = leniency + scale × quality + noise`. Without the scale, a good model that
uses more of the range seems to favour itself, and every other good model too.
"""

from dataclasses import dataclass, replace

import numpy as np

from peerjury.projections.grouped import means, offsets, paired, sums
from peerjury.projections.opinions import Opinions
from peerjury.projections.scores import Codes, Floats, Mask
from peerjury.projections.uncertainty import Means, clustered_means, compact, ratio

_SCALE_VARIANCE = 0.25
"""How far judges' scales are taken to stray from 1 until their scores say more."""
_LEAST_WITNESS = 0.1
_LEAST_SIGNAL = 0.25


@dataclass(frozen=True)
class Calibration:
    """Rows line up with the ratings. Each is set beside the neutral ratings of its sitting.

    A sitting is one judge on one question, so a lenient mood or an easy question cancels out.
    """

    scale: Floats
    """For each judge, its points for one point of the panel's; NaN where nothing tells."""
    scale_variance: Floats
    standing: Floats
    """How far above the sitting the other judges put this answer."""
    surplus: Floats
    """How much more than `scale × standing` the judge gave; NaN where nothing compares."""

    def favour(self, ratings: Opinions, rows: Mask, group: Codes, judge: Codes) -> Means:
        """Estimate the mean surplus of `rows` by `group`, each of which has one `judge`.

        The error is clustered by question, and includes the doubt about the judge's scale.
        """
        rows = rows & ~np.isnan(self.surplus)
        group = group[rows]
        found = clustered_means(self.surplus[rows], ratings.question[rows], group, len(judge))
        doubt = means(group, self.standing[rows], len(judge)) ** 2 * self.scale_variance[judge]
        return replace(found, error=np.sqrt(found.error**2 + doubt))


def calibrate(ratings: Opinions, neutral: Mask, leniency: Floats) -> Calibration:
    """Learn from the `neutral` ratings alone. No judge is part of its own reference."""
    judges = len(leniency)
    values = ratings.value - (ratings.value.mean() if len(ratings) else 0)
    sitting = compact(paired(ratings.question, ratings.judge, judges))[1].astype(np.intp)
    # A judge that scores one answer to a question is compared across questions instead.
    alone = sums(sitting)[sitting] == 1
    sitting[alone] = sitting.max(initial=0) + 1 + ratings.judge[alone]

    first = _compare(ratings, values, neutral, sitting, leniency, np.ones(judges))
    known = first.scale[~np.isnan(first.scale)]
    if not len(known) or known.mean() < 0.5:
        return first  # The judges hardly agree, so there is no scale to tell apart.
    scale = np.nan_to_num(first.scale / known.mean(), nan=1)
    judge = ratings.judge[neutral]
    leniency = offsets(values[neutral], judge, judges, ratings.item[neutral], scale[judge])
    return _compare(ratings, values, neutral, sitting, leniency, scale)


def _compare(
    ratings: Opinions, values: Floats, neutral: Mask, sitting: Codes, offset: Floats, scale: Floats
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
    size = sums(sitting, base)
    divisor = np.maximum(size, 1)
    standing = reference - (sums(sitting, reference * base) / divisor)[sitting]
    given = values - (sums(sitting, values * base) / divisor)[sitting]
    freedom = base * (1 - 1 / divisor)[sitting]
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
    surplus[~seen | (size[sitting] - base < 1)] = np.nan
    return Calibration(np.where(xx > 1e-9, slope, np.nan), variance, standing, surplus)
