"""The pairs of models whose gap cannot be told from the judges' taste for a position."""

from dataclasses import replace

import numpy as np

from peerjury.projections.ranking.matches import Matches
from peerjury.projections.scores.coded import Battles, Mask
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS, Fit

WIDEST_ORDER_GAP, FEWEST_BATTLES = 0.5, 20
"""One side is first in over three quarters of their battles, which chance seldom gives in 20."""
_SLIGHT_GAP = 0.01


def one_sided_pairs(battles: Battles, matches: Matches) -> Mask | None:
    """Compare how often each model was shown first. A match between two scores favours neither."""
    if not len(battles):
        return None
    totals = matches.totals
    met, models = totals.wins + totals.wins.T + totals.ties, len(totals.wins)
    first = np.bincount(battles.first * np.int64(models) + battles.second, minlength=models**2)
    net = first.reshape(met.shape) - first.reshape(met.shape).T
    played = met.sum(axis=1)
    share = net.sum(axis=1) / np.maximum(2 * played, 1)
    gap, enough = np.abs(share[:, None] - share), played >= FEWEST_BATTLES
    # Where no pair was ever swapped, neighbours in the list are confounded too.
    fixed = (np.abs(net) == met).all(axis=1)
    never_swapped = np.outer(fixed, fixed) & (met >= FEWEST_QUESTIONS) & (gap > _SLIGHT_GAP)
    pairs: Mask = never_swapped | (np.outer(enough, enough) & (gap > WIDEST_ORDER_GAP))
    return pairs if pairs.any() else None


def with_confounded(fit: Fit, pairs: Mask | None) -> Fit:
    return fit if pairs is None else replace(fit, confounded=pairs)
