"""The marks and battles that feed the standings, each with its weight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from peerjury.projections.scores.coded import Battles, Codes, Floats, Marks, Mask, Scores
from peerjury.projections.scores.failures import (
    FailedTrials,
    Unanswered,
    with_failed_trials,
    with_failure_marks,
    with_lost_battles,
)
from peerjury.projections.scores.selective import JudgeLosses
from peerjury.projections.scores.unscored import Unscored, judged_answers, unscored_answers
from peerjury.projections.statistics.uncertainty import UNBOUNDED, compact


@dataclass(frozen=True)
class WeightedScores:
    """Rows that count. None has a weight of 0, and a ballot's rows weigh the same."""

    scores: Scores
    judge_weight: Floats
    """For each judge, and last for a judge who is unknown."""
    marks: Marks
    battles: Battles
    failed: Unanswered
    """The models' own failures, which have no rows until `with_failures` gives them some."""
    unscored: Unscored
    """The answers that lack a score for any other cause. They never get rows."""
    failed_trials: FailedTrials
    judged: "WeightedScores | None" = None
    """Where these rows are grades, the judges' own rows of the whole run."""

    @classmethod
    def of(cls, scores: Scores, judge_weights: Floats) -> "WeightedScores":
        given = judge_weights[judge_weights > 0]
        # Weights by name are on the user's scale, where the unnamed weigh 1.
        usual = (
            1 if isinstance(scores.rules.judge_weights, dict) or not len(given) else given.mean()
        )
        weights = np.append(judge_weights / usual, 1)
        lacking, trials = unscored_answers(scores)
        whole = trials[trials.share == 1]
        failed = Unanswered(whole.question, whole.model)
        rows = scores.counted_marks, scores.counted_battles
        every = cls(scores, weights, *rows, failed, lacking, trials)
        return every.where(every.weight(every.marks) > 0, every.weight(every.battles) > 0)

    def where(self, marks: Mask | Codes, battles: Mask | Codes) -> "WeightedScores":
        return replace(self, marks=self.marks[marks], battles=self.battles[battles])

    def with_failures(self) -> "WeightedScores":
        """Count each failure as the lowest score, and as lost battles."""
        failed, partly = self.failed, self.failed_trials[self.failed_trials.share < 1]
        if len(marks := self.marks) and len(self.failed_trials):
            scored = compact(self.scores.keys_of(marks))[0]
            each = round(len(marks) / len(scored))
            marks = with_failed_trials(self.scores, marks, partly)
            marks = with_failure_marks(self.scores, marks, self.failed_trials, each)
        return replace(self, marks=marks, battles=with_lost_battles(self.battles, failed, partly))

    def weight(self, rows: Marks | Battles) -> Floats:
        return self.judge_weight[rows.judge] * self.scores.question_weight[rows.question]

    @property
    def models(self) -> int:
        return len(self.scores.models)

    @cached_property
    def judge_losses(self) -> JudgeLosses:
        scores = self.scores
        return JudgeLosses(
            scores, judged_answers(scores, scores.counted_marks, scores.counted_battles)
        )

    @cached_property
    def fresh(self) -> Marks:
        """The marks without the anchors, which repeat a judgment already counted."""
        return self.marks[~self.marks.anchor]

    @cached_property
    def cells(self) -> tuple[Codes, Codes, Codes]:
        """Each question and model that was scored, over all trials, and each mark's place."""
        models = np.int64(max(self.models, 1))
        answers, answer = compact(self.marks.question * models + self.marks.model)
        return answers // models, answers % models, answer.astype(np.int64, copy=False)

    @cached_property
    def mark_weight(self) -> Floats:
        return self.weight(self.marks)

    @cached_property
    def questions(self) -> Codes:
        """The clusters that anything counts in."""
        return compact(np.append(self.marks.question, self.battles.question))[0]

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The scale, unless the scores were moved off it by criteria or a scoring function."""
        scale = self.scores.scale
        return scale if scale.holds(self.marks.score) else UNBOUNDED
