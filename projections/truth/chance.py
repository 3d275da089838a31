"""Judges whose verdicts have nothing in common with the truth, or else with the others'."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from peerjury.projections.judging.calibration import blocks
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import bounded, first_of
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.statistics.grouped import centred, means, sums
from peerjury.projections.statistics.uncertainty import Means, clustered_means, t_quantile
from peerjury.projections.truth.fidelity import Fidelity, as_correlation, beats_chance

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


def chance_warnings(panel: Panel, truths: Mapping[str, Fidelity] | None = None) -> Iterator[str]:
    """People's labels or references decide, where they can. Otherwise the other judges do."""
    against, truth = max((truths or {}).items(), key=lambda x: x[1].questions, default=("", None))
    fit: set[str] = set()
    if truth:
        fit = {row.judge for row in truth.judges if beats_chance(row.agreement, truth.measure)}
        if unfit := _unfit(truth):
            sizes = [f"judge “{judge}” ({size})" for judge, size in unfit.items()]
            yield (
                f"By their agreement with {against}, these judges tell answers apart no better "
                f"than chance: {first_of(sizes, _MOST_NAMED)}. {_remedy(panel, [*unfit])}"
            )
            panel = _without(panel, [*unfit])  # To differ from those is no fault.
    yield from _among_themselves(panel, fit)


def _unfit(truth: Fidelity) -> dict[str, str]:
    """Return the judges that the truth shows to be no better than chance, worst first."""
    measure, found = truth.measure, {}
    for row in sorted(truth.judges, key=lambda row: row.agreement.value or 0):
        high, size = row.agreement.high, row.agreement
        if high is None or min(truth.questions, row.cases) < _FEWEST_QUESTIONS:
            continue
        if as_correlation(high, measure) < _USEFUL and not beats_chance(size, measure):
            by_scores = measure == "correlation"
            found[row.judge] = f"r = {bounded(size)}" if by_scores else bounded(size, ".0%")
    return found


def _without(panel: Panel, names: list[str]) -> Panel:
    scores = panel.scores
    gone = [scores.judges.index(name) for name in names]
    marks, battles = scores.marks, scores.battles
    marks, battles = marks[~np.isin(marks.judge, gone)], battles[~np.isin(battles.judge, gone)]
    return Panel(replace(scores, marks=marks, battles=battles))


def _remedy(panel: Panel, names: list[str]) -> str:
    # Only judges that a plan can call can be tried again.
    planned = {spec.name for spec in panel.scores.tables.plan.with_role("judge")}
    trial = "Try them with `check PLAN --judges`. " if planned.intersection(names) else ""
    return f"{trial}The rule `exclude: {{judges: [NAME]}}` leaves one out."


def _among_themselves(panel: Panel, fit: set[str]) -> Iterator[str]:
    (named, found), names = at_chance(panel), panel.scores.judges
    named = [judge for judge in named if names[judge] not in fit]
    sizes = [
        f"judge “{names[judge]}” (r = {bounded(found.estimate(judge, (-1, 1)))})"
        for judge in sorted(named, key=lambda judge: round(float(found.value[judge]), 9))
    ]
    if sizes:
        yield (
            "By their correlation with the rest, these judges tell answers apart no better than "
            f"chance: {first_of(sizes, _MOST_NAMED)}. Either they or the others are unfit, or the "
            f"answers hardly differ. {_remedy(panel, [names[judge] for judge in named])}"
        )
