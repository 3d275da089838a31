"""What the panel said of each answer or pair, arranged to predict what people would say."""

from dataclasses import dataclass

import numpy as np

from peerjury.projections.judging.opinions import busiest
from peerjury.projections.scores.coded import (
    NOBODY,
    PERSON,
    Battles,
    Codes,
    Floats,
    Marks,
    Scores,
)
from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import lookup, means, offsets, paired, sums
from peerjury.projections.statistics.prediction import Cases, Sample
from peerjury.projections.statistics.uncertainty import compact, ratio
from peerjury.projections.tables import written_answers
from peerjury.projections.truth.evidence import pair_keys, sides

SHARE = Scale(0.0, 1.0)
_MOST_JUDGES = 20
"""The busiest have a predictor each. All count in the panel's mean."""


@dataclass(frozen=True)
class _Items:
    """Answers or pairs by sorted key, with the panel's mean and each judge's distance from it."""

    key: Codes
    mean: Floats
    deviations: Floats


def from_scores(counted: WeightedScores, labels: Marks, scale: Scale) -> Sample:
    """Line up people's scores, on `scale`, with the answers that the panel judged."""
    keys, every = _answers(counted, scale)
    wanted = lookup(keys, counted.scores.keys_of(labels))
    answers, answer = compact(wanted[wanted >= 0])
    said = means(answer, labels.score[wanted >= 0])
    return Sample(every, every[answers], said, None, len(answer), len(keys) - len(answers))


def from_votes(counted: WeightedScores, labels: Battles) -> Sample:
    """Line up people's votes with the panel's battles, or else with the answers that it scored."""
    models = counted.models
    keys, vote = pair_keys(labels, counted.scores)
    pairs, pair = compact(keys)
    if len(counted.battles):
        known, every = _battles(counted)
        place = lookup(known, pairs)
        met, size = place >= 0, len(known)
        labelled = every[np.append(place[met], place[met] + size)]
    else:
        known, answers = _answers(counted, SHARE)
        first, second = (lookup(known, end) for end in sides(pairs, models))
        met = (first >= 0) & (second >= 0)
        one, other = np.append(first[met], second[met]), np.append(second[met], first[met])
        labelled = _against(answers[one], answers.predictors[other], 1)
        every, size = _against_the_rest(answers, known // models)
    result = (1 + means(pair, vote)[met]) / 2
    rival = np.roll(labelled.model, len(result))
    used = int(met[pair].sum())
    return Sample(every, labelled, np.append(result, 1 - result), rival, used, size - len(result))


def written_keys(scores: Scores) -> Codes:
    keys = scores.keys_in(written_answers(scores.tables))
    return np.unique(keys[keys != NOBODY])


def _labelled_keys(scores: Scores) -> Codes:
    """Return the answers that people scored or voted on, whose text the run may not have."""
    marks = scores.marks[scores.marks.role == PERSON]
    votes = scores.battles[scores.battles.role == PERSON]
    question = np.concatenate([marks.question, votes.question, votes.question])
    model = np.concatenate([marks.model, votes.first, votes.second])
    return paired(question, model, len(scores.models))


def judged_keys(counted: WeightedScores) -> Codes:
    """Return the answers that labels speak for: those judged, or all where there is no panel."""
    if not len(counted.questions):
        keys = np.union1d(written_keys(counted.scores), _labelled_keys(counted.scores))
        return keys[counted.scores.question_weight[counted.scores.split_keys(keys)[0]] > 0]
    if len(marks := counted.fresh):
        return np.unique(counted.scores.keys_of(marks))
    fought = counted.battles.both_ways()
    return np.unique(counted.scores.answer_keys(fought.question, fought.trial, fought.first))


def _items(counted: WeightedScores, rows: Marks | Battles, key: Codes, value: Floats) -> _Items:
    keys, item = compact(key)
    weight = counted.judge_weight[rows.judge]
    mean = ratio(sums(item, weight * value), sums(item, weight))
    chosen, column = busiest(rows.judge, len(counted.scores.judges), _MOST_JUDGES)
    is_chosen, shape = column >= 0, (len(keys), len(chosen))
    cell = paired(item[is_chosen], column[is_chosen], len(chosen))
    apart = means(cell, (value - mean[item])[is_chosen], shape[0] * shape[1])
    return _Items(keys, mean, np.nan_to_num(apart).reshape(shape))


def _answers(counted: WeightedScores, scale: Scale) -> tuple[Codes, Cases]:
    """Return each answer. Without scores, the panel's opinion of one is its share of wins."""
    scores, marks = counted.scores, counted.fresh
    if len(marks):
        key, value = scores.keys_of(marks), marks.score
        leniency = offsets(value, marks.judge + 1, len(scores.judges) + 1, compact(key)[1])
        value = scores.scale.convert(value - leniency[marks.judge + 1], scale)
        items = _items(counted, marks, key, value)
    elif not len(counted.battles):  # Nothing predicts the labels, which then stand alone.
        keys = judged_keys(counted)
        items = _Items(keys, np.zeros(len(keys)), np.zeros((len(keys), 0)))
    else:
        fought = counted.battles.both_ways()
        key = scores.answer_keys(fought.question, fought.trial, fought.first)
        items = _items(counted, fought, key, SHARE.convert(fought.result, scale))
    question, _, model = scores.split_keys(items.key)
    weight = scores.question_weight[question]
    usual = ratio(sums(model, weight * items.mean), sums(model, weight))[model]
    predictors = np.column_stack([usual, items.mean - usual, items.deviations])
    return items.key, Cases(question, model, weight, predictors)


def _battles(counted: WeightedScores) -> tuple[Codes, Cases]:
    """Return each pair from the side of its lower model, and then each from the other side."""
    models = counted.models
    key, vote = pair_keys(counted.battles, counted.scores)
    items = _items(counted, counted.battles, key, vote / 2)
    question = np.tile(counted.scores.split_keys(items.key // models)[0], 2)
    model = np.append(items.key // models % models, items.key % models)
    margin, weight = np.append(items.mean, -items.mean), counted.scores.question_weight[question]
    rate = ratio(sums(model, weight * margin), sums(model, weight))[model]
    usual = rate - np.roll(rate, len(items.key))
    deviations = np.vstack([items.deviations, -items.deviations])
    predictors = np.column_stack([usual, margin - usual, deviations])
    return items.key, Cases(question, model, weight, predictors)


def _against(answers: Cases, rivals: Floats, matches: Floats | int) -> Cases:
    weight = answers.weight * matches
    return Cases(answers.question, answers.model, weight, answers.predictors - rivals)


def _against_the_rest(answers: Cases, group: Codes) -> tuple[Cases, int]:
    """Return each answer against the others of its question and trial, and the count of pairs.

    Predictions are linear, so the others' mean stands for them all and no pair need be listed.
    """
    rivalled = sums(group)[group] > 1
    answers, group = answers[rivalled], group[rivalled]
    others = sums(group)[group] - 1
    totals = np.column_stack([sums(group, each)[group] for each in answers.predictors.T])
    rest = (totals - answers.predictors) / others[:, None]
    return _against(answers, rest, others), int(others.sum()) // 2
