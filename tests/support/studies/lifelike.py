"""Simulated scores shaped like published ones: tastes, scales, a ceiling, and failures.

The deviations are Multivac's, and the spread of scales is the same in HANNA.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from peerjury.projections.scores.coded import Scores

QUALITY_SD, QUESTION_SD, ANSWER_SD = 0.79, 1.03, 0.84
LENIENCY_SD, TASTE_SD, MOOD_SD, NOISE_SD, LOG_SCALE_SD = 0.55, 0.24, 0.46, 0.73, 0.4
LEVEL, ENDS = 8.4, (1, 10)
FAILS, WORST_FAILS = 0.01, 0.3
"""The share of its answers that a model fails, and that the one most prone to it does."""
_TRUTH_QUESTIONS = 20_000


def skewed(sd: float, shape: tuple[int, ...], chance: np.random.Generator) -> np.ndarray:
    """Return deviations that are mostly a little above 0, and now and then far below."""
    return sd * (0.5 - chance.gamma(0.5, size=shape)) / np.sqrt(0.5)


@dataclass(frozen=True)
class Lineup:
    """Models that also judge: all that stays the same from one question to the next."""

    quality: np.ndarray
    leniency: np.ndarray
    scale: np.ndarray
    taste: np.ndarray
    """By judge and model."""
    fails: np.ndarray

    @classmethod
    def of(cls, quality: np.ndarray, chance: np.random.Generator, taste: float = TASTE_SD):
        """Only the differences in `quality` are kept."""
        count = len(quality)
        scale, fails = chance.lognormal(0, LOG_SCALE_SD, count), np.full(count, FAILS)
        fails[count // 2] = WORST_FAILS
        leniency, liking = (
            chance.normal(0, LENIENCY_SD, count),
            chance.normal(0, taste, (count, count)),
        )
        return cls(
            quality - quality.mean(),
            leniency - leniency.mean(),
            scale / scale.mean(),
            liking,
            fails,
        )

    def draw(self, questions: int, chance: np.random.Generator) -> "Sample":
        shape = questions, len(self.quality)
        ease = skewed(QUESTION_SD, (questions, 1), chance)
        # A question's chance of being failed rises with its place among the hard ones.
        hardness = ((-ease).argsort(axis=0).argsort(axis=0) + 0.5) / questions
        failed = chance.random(shape) < 3 * self.fails * hardness**2
        answers = self.quality + ease + skewed(ANSWER_SD, shape, chance)
        return Sample(self, answers, failed, chance.normal(0, MOOD_SD, shape))

    @cached_property
    def truth(self) -> np.ndarray:
        """What all of these judges would give each model's answers over endless questions."""
        chance, models = np.random.default_rng(0), np.arange(len(self.quality))
        sample, rows = self.draw(_TRUTH_QUESTIONS, chance), np.arange(_TRUTH_QUESTIONS)[:, None]
        given = sum(sample.given(rows, judge, models, chance) for judge in models) / len(models)
        return np.average(given, axis=0, weights=~sample.failed)


@dataclass(frozen=True)
class Sample:
    """A line-up's answers to some questions. Each table is by question, and model or judge."""

    lineup: Lineup
    answers: np.ndarray
    failed: np.ndarray
    mood: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        return self.lineup.truth

    def given(self, question, judge, model, chance: np.random.Generator) -> np.ndarray:
        return self.opinion(question, judge, model, chance).clip(*ENDS)

    def opinion(self, question, judge, model, chance: np.random.Generator) -> np.ndarray:
        panel = self.lineup
        score = LEVEL + panel.scale[judge] * self.answers[question, model]
        score = (
            score + panel.leniency[judge] + panel.taste[judge, model] + self.mood[question, judge]
        )
        return score + chance.normal(0, NOISE_SD, score.shape)

    def scored(self, scores: Scores, chance: np.random.Generator) -> Scores:
        """Return the same ballots with these scores on them, less the answers that failed."""
        marks = scores.marks[~self.failed[scores.marks.question, scores.marks.model]]
        given = self.given(marks.question, marks.judge, marks.model, chance)
        return replace(scores, marks=replace(marks, score=given))
