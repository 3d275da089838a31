"""The judges' opinions beside something better: a reference answer, or people's votes."""

from dataclasses import dataclass, replace

import numpy as np

from peerjury.projections.judging.opinions import busiest, ratings_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import (
    Battles,
    Codes,
    Floats,
    Mask,
    Scores,
)
from peerjury.projections.statistics.grouped import lookup, means, paired, sums
from peerjury.projections.statistics.uncertainty import compact
from peerjury.projections.truth.labels import Labels

_MOST_PAIRS = 20_000
"""Of answers that people scored; beyond it, whole questions are left out."""


@dataclass(frozen=True)
class CheckedOpinions:
    """A row for each case and a column for each judge, NaN where it said nothing.

    A case is an answer with its scores, or two answers with votes from 1 (the first is better)
    to -1. Such a pair comes twice, in rows 2n and 2n + 1, once for each order of showing.
    """

    judges: Codes
    question: Codes
    truth: Floats
    said: Floats
    own: Mask
    in_pairs: bool
    keys: Codes
    """Each case's answer or pair, once."""

    def without_order(self) -> "CheckedOpinions":
        """Return the votes with position taken out: each judge's mean over both orders."""
        mean = (self.said[::2] - self.said[1::2]) / 2
        return replace(self, said=_mirrored(mean, -mean))


def _mirrored(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=1).reshape(2 * len(first), *first.shape[1:])


def _table(case: Codes, judge: Codes, value: Floats, shape: tuple[int, int]) -> Floats:
    known = judge >= 0
    cell = paired(case[known], judge[known], shape[1])
    return means(cell, value[known], shape[0] * shape[1]).reshape(shape)


def _scores_of(panel: Panel, answers: Codes) -> tuple[Codes, Codes, Floats]:
    """Return which of the answers were scored, by which judges, and the scores."""
    scores, ratings = panel.scores, panel.ratings
    place = lookup(answers, scores.answer_keys(ratings.question, ratings.trial, ratings.subject))
    ratings = ratings[place >= 0]
    cases, case = compact(place[place >= 0])
    chosen, judge = busiest(ratings.judge, len(scores.judges))
    return cases, chosen, _table(case, judge, ratings.value, (len(cases), len(chosen)))


def on_answers(panel: Panel, answers: Codes, truth: Floats) -> CheckedOpinions:
    """Line up the scores of `answers`, which are sorted `Scores.answer_keys`."""
    cases, chosen, said = _scores_of(panel, answers)
    question, _, model = panel.scores.split_keys(answers[cases])
    own = model[:, None] == panel.scores.judge_model[chosen]
    return CheckedOpinions(chosen, question, truth[cases], said, own, False, answers[cases])


def pair_keys(battles: Battles, scores: Scores) -> tuple[Codes, Floats]:
    """Return each battle's question, trial and pair as one key, and the lower model's vote."""
    models = len(scores.models)
    pair, result = battles.oriented(models)
    asked = scores.question_trials(battles.question, battles.trial)
    return paired(asked, pair, models**2), 2 * result - 1


def on_pairs(panel: Panel, pairs: Codes, truth: Floats) -> CheckedOpinions:
    """Line up the votes on `pairs`, which are sorted `pair_keys`.

    A judge that saw one order only votes the same way in the other. Without battles, a judge
    votes for the answer that it scored higher.
    """
    scores, models = panel.scores, max(len(panel.scores.models), 1)
    battles = panel.battles[panel.battles.judge >= 0]
    (question, _, lower), higher = scores.split_keys(pairs // models), pairs % models
    keys, vote = pair_keys(battles, scores)
    place = lookup(pairs, keys)
    if (met := place >= 0).any():
        kept, case = compact(place[met])
        chosen, judge = busiest(battles.judge[met], len(scores.judges))
        case = 2 * case + (battles.first > battles.second)[met]
        votes = _table(case, judge, vote[met], (2 * len(kept), len(chosen)))
        votes = np.where(np.isnan(votes), _mirrored(votes[1::2], votes[::2]), votes)
        votes[1::2] *= -1
    else:
        ends = sides(pairs, models)
        answers = np.unique(ends)
        cases, chosen, said = _scores_of(panel, answers)
        first, second = (lookup(answers[cases], end) for end in ends)
        kept = np.flatnonzero((first >= 0) & (second >= 0))
        vote = np.sign(np.round(said[first[kept]] - said[second[kept]], 9))
        votes = _mirrored(vote, -vote)
    author = scores.judge_model[chosen]
    own = (lower[kept, None] == author) | (higher[kept, None] == author)
    both = _mirrored(truth[kept], -truth[kept])
    return CheckedOpinions(
        chosen, np.repeat(question[kept], 2), both, votes, _mirrored(own, own), True, pairs[kept]
    )


def sides(pairs: Codes, models: int) -> tuple[Codes, Codes]:
    """Return the keys of each pair's two answers, the lower model's first."""
    return pairs // models, paired(pairs // models**2, pairs % models, models)


def right_and_wrong(
    pairs: Codes, answers: Codes, right: Floats, models: int
) -> tuple[Codes, Floats]:
    """Return the pairs of a right and a wrong answer, and 1 or -1 for the lower model."""
    ends = (np.append(right, np.nan)[lookup(answers, end)] for end in sides(pairs, models))
    better = np.subtract(*ends)
    return pairs[np.abs(better) == 1], better[np.abs(better) == 1]


def peoples_scores(scores: Scores, labels: Labels) -> tuple[Codes, Floats]:
    """Return the answers that people scored, and each one's mean score."""
    ratings = ratings_of(labels.marks)[0]
    answers, answer = compact(scores.answer_keys(ratings.question, ratings.trial, ratings.subject))
    return answers, means(answer, ratings.value)


def peoples_verdicts(scores: Scores, labels: Labels) -> tuple[Codes, Floats]:
    """Return the pairs that people voted on, or else scored, and the sign of their mean."""
    models = max(len(scores.models), 1)
    battles = labels.battles[labels.battles.question < len(scores.questions)]
    keys, vote = pair_keys(battles, scores)
    if not len(keys):
        answers, score = peoples_scores(scores, labels)
        asked, model = np.divmod(answers, models)
        later = np.searchsorted(asked, asked, "right") - np.arange(len(answers)) - 1
        later *= (np.cumsum(sums(asked, later)) <= _MOST_PAIRS)[asked]
        first = np.repeat(np.arange(len(answers)), later)
        second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
        keys, vote = paired(answers[first], model[second], models), score[first] - score[second]
    pairs, pair = compact(keys)
    return pairs, np.sign(np.round(means(pair, vote), 9))
