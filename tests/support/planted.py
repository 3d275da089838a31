"""Fresh simulated scores for a fixed set of ballots, and the product's fit of them."""

from dataclasses import dataclass, replace

import numpy as np

from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.truth.weights import judge_weights

QUALITY_SD, QUESTION_SD, ANSWER_SD, LENIENCY_SD, NOISE_SD = 0.7, 0.7, 1.0, 0.4, 0.6


@dataclass(frozen=True)
class World:
    """Models that also judge, and their answers. Scores are normal, unrounded and unbounded."""

    quality: np.ndarray
    leniency: np.ndarray
    answers: np.ndarray
    """The quality of each answer, by question and model."""

    @classmethod
    def draw(cls, quality: np.ndarray, questions: int, chance: np.random.Generator) -> "World":
        answers = (
            quality
            + chance.normal(0, QUESTION_SD, (questions, 1))
            + chance.normal(0, ANSWER_SD, (questions, len(quality)))
        )
        return cls(quality, chance.normal(0, LENIENCY_SD, len(quality)), answers)

    @property
    def truth(self) -> np.ndarray:
        """What this panel would give each model over endless questions."""
        return self.quality + self.leniency.mean()

    def given(self, question, judge, model, chance: np.random.Generator) -> np.ndarray:
        score = self.answers[question, model] + self.leniency[judge]
        return score + chance.normal(0, NOISE_SD, score.shape)

    def scored(self, scores: Scores, chance: np.random.Generator) -> Scores:
        """Return the same ballots with this world's scores on them."""
        marks = scores.marks
        given = self.given(marks.question, marks.judge, marks.model, chance)
        return replace(scores, marks=replace(marks, score=given))


def fits_of(scores: Scores) -> Fits:
    return Fits(WeightedScores.of(scores, judge_weights(scores)))


def misses(scores: Scores, world: World) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each adjusted score's error, whether its interval covers, and its rank.

    The error is net of the level that all models share, which would flatter any design.
    """
    fit = fits_of(scores).adjusted_score
    error = fit.value - world.truth
    estimates = map(fit.estimate, range(len(error)))
    covers = [e.low <= truth <= e.high for e, truth in zip(estimates, world.truth, strict=True)]
    return error - error.mean(), np.array(covers), fit.rank
