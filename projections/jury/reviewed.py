"""A jury's ranking once people's decisions replace the jurors' scores of those items."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peerjury.events.schema import AnswerId
from peerjury.projections.jury.verdicts import Verdict
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.weighted import WeightedScores


def with_decisions(fits: Fits, verdicts: Sequence[Verdict]) -> Fits:
    """Return `fits` itself if no decision applies. An item that no juror scored stays unscored."""
    decisions = {each.id: each.decision.score for each in verdicts if each.decision}
    scores, marks = fits.counted.scores, fits.counted.scores.marks
    if not decisions or fits.graded_by:
        return fits
    rows = np.flatnonzero(marks.blind & (marks.question < len(scores.questions)))
    codes = np.column_stack([marks.question, marks.model, marks.trial])[rows].tolist()
    items = ((scores.questions[q], scores.models[m], scores.trials[t]) for q, m, t in codes)
    decided = np.array([decisions.get(AnswerId(*item), np.nan) for item in items])
    if not (known := ~np.isnan(decided)).any():
        return fits
    score = marks.score.copy()
    score[rows[known]] = decided[known]
    reviewed = replace(scores, marks=replace(marks, score=score))
    return Fits(WeightedScores.of(reviewed, fits.counted.judge_weight[:-1]))
