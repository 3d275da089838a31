"""Choosing the cheapest set of judges that follows the truth as well as the best set does."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from peerjury.projections.scores.coded import Codes, Floats, Mask
from peerjury.projections.statistics.uncertainty import clustered_means, ratio
from peerjury.projections.truth.fidelity import Measure, correlates

MARGIN = 0.02
"""A cheaper set may agree this much less than the best one, or than the whole panel."""
_LEAST_COVER = 0.95
_SHORTLIST = 5
_SIZES = (2, 3, 4, 5, 6, 7, 9, 12, 16, 24, 32, 48, 64, 96)
_MOST_ROWS = 4000


@dataclass(frozen=True)
class Evidence:
    """A row for each case and a column for each judge, NaN where its opinion does not count."""

    said: Floats
    truth: Floats
    question: Codes
    measure: Measure
    neutral: float
    """The opinion that stands in where a whole set is silent: a tie, or the mean score."""
    price: Floats
    """For each judge; NaN where it is unknown."""
    may_judge: Mask
    """For each model and judge, whether the judge's ballots on that model count."""

    def on(self, rows: Mask) -> "Evidence":
        return replace(
            self, said=self.said[rows], truth=self.truth[rows], question=self.question[rows]
        )

    def opinions(self, sets: Mask) -> Floats:
        """Return each set's mean opinion of each case. `sets` has a row for each set."""
        members = sets.astype(np.float64)
        mean = ratio(members @ np.nan_to_num(self.said).T, members @ ~np.isnan(self.said).T)
        return np.nan_to_num(mean, nan=self.neutral)

    def parts(self, opinion: Floats) -> Floats:
        """Measure an opinion of each case. One that never varies has a correlation of 0.

        That is the mean opinion of a judge and its opposite.
        """
        parts = self.measure(opinion, self.truth)
        can_agree = self.measure is correlates and np.ptp(self.truth) > 0
        return np.nan_to_num(parts) if can_agree else parts


def choose(seen: Evidence) -> Mask:
    """Return which judges to keep. Where the cases tell nothing, that is all of them."""
    seen = seen.on(_at_most(seen.question, _MOST_ROWS))
    sets = _candidates(seen)
    parts = np.array([seen.parts(each) for each in seen.opinions(sets)])
    agreement = np.nan_to_num(parts.mean(axis=1), nan=-np.inf)
    best, whole = int(agreement.argmax()), int(sets.sum(axis=1).argmax())

    def is_as_good(at: int, other: int, errors: int) -> bool:
        # Too few labels to show a loss are no reason to save money, so the doubt counts against it.
        loss = clustered_means(parts[other] - parts[at], seen.question)
        return bool(loss.value[0] + errors * loss.error[0] <= MARGIN)

    near = agreement >= agreement[best] - MARGIN
    by_cost = (at for at in _by_cost(sets, seen.price, agreement) if near[at])
    # The best of many sets is partly lucky, so it too must be surely as good as the whole panel.
    good = (at for at in by_cost if is_as_good(at, best, 1) and is_as_good(at, whole, 2))
    chosen: Mask = sets[next(good, whole)]
    return chosen


def _at_most(question: Codes, rows: int) -> Mask:
    """Keep every nth question, so that the search takes no longer in a large run."""
    place = np.unique(question, return_inverse=True)[1]
    step = min(-(-len(question) // rows), max(int(place.max(initial=0)) // 50, 1))
    kept: Mask = place % max(step, 1) == 0
    return kept


def _candidates(seen: Evidence) -> Mask:
    """Return each judge alone, every set of the five best, the best n, and the cheapest n."""
    judges = len(seen.price)
    alone = np.eye(judges, dtype=np.bool_)
    own = [seen.parts(each).mean() for each in seen.opinions(alone)]
    best_first = np.argsort(-np.nan_to_num(own, nan=-np.inf), kind="stable")
    cheap_first = best_first[np.argsort(seen.price[best_first], kind="stable")]
    groups = [
        *(each for size in _SIZES for each in combinations(best_first[:_SHORTLIST], size)),
        *(order[:size] for order in (best_first, cheap_first) for size in (*_SIZES, judges)),
    ]
    sets = np.unique([*alone, *(alone[list(each)].any(axis=0) for each in groups)], axis=0)
    # A set that leaves answers or a whole model unjudged cannot replace the panel.
    members = sets.astype(np.float64).T
    covered = (~np.isnan(seen.said) @ members > 0).sum(axis=0)
    judged = (seen.may_judge @ members > 0).sum(axis=0)
    fit: Mask = sets[(covered >= _LEAST_COVER * covered.max()) & (judged == judged.max())]
    return fit


def _by_cost(sets: Mask, price: Floats, agreement: Floats) -> list[int]:
    """Order the sets, cheapest first. A judge of unknown price is taken to be the dearest."""
    unknown = np.isnan(price)
    assumed = np.where(unknown, price[~unknown].max(initial=0), price)
    keys = (-agreement, sets.sum(axis=1), (sets & unknown).sum(axis=1), (sets @ assumed).round(12))
    order: list[int] = np.lexsort(keys).tolist()
    return order
