"""Judges whose verdicts have nothing in common with the others'."""

from collections.abc import Iterator

import numpy as np

from peerjury.projections.judging.calibration import blocks
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import bounded, first_of
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.statistics.grouped import centred, means, sums
from peerjury.projections.statistics.uncertainty import Means, clustered_means, t_quantile

_FEWEST_QUESTIONS = 10
_USEFUL = 0.3
"""A judge is named only if a correlation this high is ruled out, never for want of data."""
_MOST_NAMED = 4


def at_chance(panel: Panel) -> tuple[list[int], Means]:
    """Return the judges that are no better than chance, and each one's correlation with the rest.

    Scores are compared between answers to one question; battles count where there are no scores.
    """
    judges, ratings = len(panel.scores.judges), panel.ratings
    if len(ratings):
        rows = ~ratings.own & ~np.isnan(panel.calibration.surplus)
        given = centred(ratings.value[rows], blocks(ratings, judges)[rows])
        judge, question = ratings.judge[rows], ratings.question[rows]
        found = _correlations(judge, question, given, panel.calibration.standing[rows], judges)
    else:
        votes = panel.votes[~panel.votes.own]
        votes = votes[sums(votes.item)[votes.item] > 1]
        rest = sums(votes.item, votes.value)[votes.item] - votes.value
        rest /= sums(votes.item)[votes.item] - 1
        found = _correlations(votes.judge, votes.question, votes.value, rest, judges)
    reach = t_quantile(found.df) * found.error
    named = (found.value - reach <= 0) & (found.value + reach < _USEFUL)
    return np.flatnonzero(named & (found.clusters >= _FEWEST_QUESTIONS)).tolist(), found


def _correlations(judge: Codes, question: Codes, own: Floats, rest: Floats, judges: int) -> Means:
    """A judge that never varies has 0. Where the rest never do, there was nothing to tell apart."""
    mine, theirs = (np.sqrt(means(judge, x**2, judges)) for x in (own, rest))
    spread = np.maximum(mine, 1e-6) * np.where(theirs > 1e-6, theirs, np.nan)
    return clustered_means(own * rest / spread[judge], question, judge, max(judges, 1))


def chance_warnings(panel: Panel) -> Iterator[str]:
    named, found = at_chance(panel)
    sizes = [
        f"judge “{panel.scores.judges[judge]}” (r = {bounded(found.estimate(judge, (-1, 1)))})"
        for judge in sorted(named, key=lambda judge: round(float(found.value[judge]), 9))
    ]
    if sizes:
        # Only judges that a plan can call can be tried again.
        planned = {spec.name for spec in panel.scores.tables.plan.with_role("judge")}
        known = planned.intersection(panel.scores.judges[judge] for judge in named)
        trial = "Try them with `check PLAN --judges`. " if known else ""
        yield (
            "By their correlation with the rest, these judges tell answers apart no better than "
            f"chance: {first_of(sizes, _MOST_NAMED)}. Either they or the others are unfit, or the "
            f"answers hardly differ. {trial}The rule `exclude: {{judges: [NAME]}}` leaves one out."
        )
