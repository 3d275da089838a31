"""Whether a judge's verdict on a pair survives swapping the two answers."""

import numpy as np

from peerjury.projections.judging.opinions import items_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import Floats
from peerjury.projections.statistics.grouped import means, paired, sums
from peerjury.projections.statistics.uncertainty import compact


def consistency(panel: Panel, judges: int) -> tuple[Floats, Floats]:
    """Return each judge's share of pairs with one verdict in both orders, and those pairs' count.

    With repeats, a pair counts by the chance that one ballot from each order agree.
    """
    battles, models = panel.battles, len(panel.scores.models)
    battles = battles[(battles.question < len(panel.scores.questions)) & (battles.judge >= 0)]
    if not len(battles):
        return np.full(judges, np.nan), np.zeros(judges)
    pair, result = battles.oriented(models)
    item = items_of(battles, pair)
    cells, cell = compact(paired(item, battles.judge, judges))
    outcome = 3 * (battles.first < battles.second) + (2 * result).astype(np.int64)
    cast = sums(paired(cell, outcome, 6), None, 6 * len(cells)).reshape(-1, 2, 3)
    crossed = cast.sum(axis=2).prod(axis=1)
    both = crossed > 0
    judge, agreed = cells[both] % judges, cast[both].prod(axis=1).sum(axis=1) / crossed[both]
    return means(judge, agreed, judges), sums(judge, None, judges)
