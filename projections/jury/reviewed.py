"""A jury's ranking once people's decisions replace the jurors' scores of those items."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peerjury.projections.jury.cases import JuryCase, read_cases
from peerjury.projections.jury.verdicts import Verdict, has_jury
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.weighted import WeightedScores


def decided_cases(fits: Fits) -> list[JuryCase]:
    """Return the items that people decided, without the cost of working out every verdict."""
    scores = fits.judged.counted.scores
    return [case for case in read_cases(scores) if case.decision] if has_jury(scores.tables) else []


def with_decisions(fits: Fits, items: Sequence[Verdict | JuryCase]) -> Fits:
    """Return `fits` itself if no decision applies. An item that no juror scored stays unscored."""
    decisions = {(e.question, e.model, e.trial): e.decision.score for e in items if e.decision}
    scores, marks = fits.counted.scores, fits.counted.scores.marks
    if not decisions or fits.graded_by:
        return fits
    rows = np.flatnonzero(marks.blind & (marks.question < len(scores.questions)))
    codes = np.column_stack([marks.question, marks.model, marks.trial])[rows].tolist()
    marked = ((scores.questions[q], scores.models[m], scores.trials[t]) for q, m, t in codes)
    decided = np.array([decisions.get(item, np.nan) for item in marked])
    if not (known := ~np.isnan(decided)).any():
        return fits
    score = marks.score.copy()
    score[rows[known]] = decided[known]
    reviewed = replace(scores, marks=replace(marks, score=score))
    return Fits(WeightedScores.of(reviewed, fits.counted.judge_weight[:-1]))
