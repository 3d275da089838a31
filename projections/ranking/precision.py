"""How wide a model's interval will be with some number of questions and judges."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.grouped import centred, means
from peerjury.projections.statistics.uncertainty import compact, t_quantile

if TYPE_CHECKING:
    from peerjury.projections.ranking.standings import Fits
    from peerjury.projections.scores.coded import Marks

_SWEEPS = 20
"""Of taking out judges' and answers' means in turn, which a sparse design needs."""


@dataclass(frozen=True)
class Spread:
    """The variances behind a typical model's adjusted score, on a scale one point long."""

    question: float
    """From question to question, however many judge."""
    judge: float
    """Among the judges of one answer, leniency aside."""

    def margin(self, questions: float, judges: float, scale: tuple[float, float]) -> float:
        """Return half the width of its 95% interval."""
        variance = (self.question + self.judge / judges) / questions
        # As in `Fit.estimate`, for a score in the middle of the scale.
        unseen = (0.5 / (4 * (questions + 1))) ** 2
        return float(t_quantile(questions - 1) * np.sqrt(variance + unseen) * (scale[1] - scale[0]))

    @classmethod
    def of(cls, fits: "Fits", models: list[int]) -> Self:
        """Measure it on some of the `measurable` models."""
        fit, (low, high) = fits.adjusted_score, fits.rows.scores.scale
        among = _among_judges(fits.rows.fresh, fits.rows.models)
        judge, share = (float(np.median(each[models])) for each in among)
        whole = float(np.median((fit.error**2 * fit.questions)[models]))
        question = max(whole - judge * share, 0)
        return cls(question / (high - low) ** 2, judge / (high - low) ** 2)


TYPICAL = Spread(question=0.1**2, judge=0.1**2)
"""A little above what published judgments show; see docs/evidence/savings.md."""


def measurable(fits: "Fits") -> list[int]:
    fit = fits.adjusted_score
    return np.flatnonzero(fit.rated & (fit.questions >= FEWEST_QUESTIONS)).tolist()


def _among_judges(marks: "Marks", models: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each model's variance among an answer's judges, and its mean of 1 / their number."""
    answers, answer = compact(marks.question * np.int64(models) + marks.model)
    judge = compact(marks.judge + 1)[1]
    # A judge's repeats on one answer count as one opinion.
    _, first, opinion = np.unique(
        answer * np.int64(len(marks)) + judge, return_index=True, return_inverse=True
    )
    left, answer, judge = means(opinion, marks.score), answer[first], judge[first]
    for _ in range(_SWEEPS):
        left = centred(centred(left, judge), answer)
    model, count = answers % models, np.bincount(answer)
    squares = np.bincount(model[answer], left**2, models)
    answered = np.maximum(np.bincount(model, minlength=models), 1)
    return (
        squares / np.maximum(np.bincount(model, count - 1, models), 1),
        np.bincount(model, 1 / count, models) / answered,
    )
