"""Biases that belong to an answer: it was long, or its author wrote the question."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.bias.effects import Effect, ModelEffect, slopes, tested
from peerjury.projections.bias.taste import FEWEST_QUESTIONS
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask, Scores
from peerjury.projections.statistics.grouped import centred, lookup, means, offsets, sums
from peerjury.projections.statistics.uncertainty import Means, compact, figure, ratio, welch_df

_MOST_LEVERAGE = 10
"""As a multiple of the mean question's. Under 0.2% of questions with normal lengths exceed it."""


@dataclass(frozen=True)
class AtEqualLength:
    model: str
    characters: float | None
    """The geometric mean of its answers' lengths."""
    raw: float | None
    value: float | None
    """Its mean score had its answers been as long as the others' to the same questions."""


def _answers(panel: Panel, *, by_trial: bool) -> tuple[Codes, Floats]:
    """Return the key and the mean score, net of leniency, of each answer or of all its trials."""
    peers = panel.peer_ratings
    trial = peers.trial if by_trial else np.zeros_like(peers.trial)
    keys = panel.scores.answer_keys(peers.question, trial, peers.subject)
    keys, answer = compact(keys)
    return keys, means(answer, peers.value - panel.leniency[peers.judge])


def home_advantage(panel: Panel, span: float) -> list[ModelEffect]:
    """Compare a model's lead over the others on its own questions with its lead elsewhere.

    The asker is never among those others, so one model's advantage is not another's handicap.
    The test is Welch's, with a few own questions taken to vary at least as much as the rest.
    """
    scores, peers, models = panel.scores, panel.peer_ratings, len(panel.scores.models)
    if not len(peers) or (scores.asker == NOBODY).all():
        return []
    side = 2 * peers.subject + (scores.asker[peers.question] == peers.subject)
    raw = np.diff(means(side, peers.value, 2 * models).reshape(models, 2))[:, 0]

    keys, value = _answers(panel, by_trial=False)
    question, _, model = scores.split_keys(keys)
    away = scores.asker[question] != model
    value = value - offsets(value[away], model[away], models, question[away])[model]
    total, count = (sums(question, x * away)[question] - x * away for x in (value, 1.0))
    lead, side = (value - ratio(total, count))[count > 0], (2 * model + ~away)[count > 0]
    size, mean = sums(side, None, 2 * models), means(side, lead, 2 * models)
    variance = ratio(sums(side, (lead - mean[side]) ** 2, 2 * models), np.maximum(size - 1, 0))
    size, mean, variance = (column.reshape(models, 2).T for column in (size, mean, variance))
    parts = ratio([variance[0], variance.max(axis=0)], size)
    df = welch_df(parts, size)
    found = Means(mean[1] - mean[0], np.sqrt(parts.sum(axis=0)), size[1].astype(np.int64))
    return tested(ModelEffect, raw, found, span, scores.models, df=np.fmax(df, found.df))


def _lengths(scores: Scores, wanted: Codes) -> Floats:
    """Return the binary logarithm of each answer's characters; NaN where its text is unknown."""
    answers = scores.tables.read("answers", ["question", "model", "trial", "text"])
    keys = scores.keys_in(answers)
    length = pc.utf8_length(answers["text"]).to_numpy()
    known = (keys != NOBODY) & (length > 0)
    keys, answer = compact(keys[known])
    logarithm = np.append(means(answer, np.log2(length[known])), np.nan)
    return logarithm[lookup(keys, wanted)]


def _ordinary(length: Floats, question: Codes) -> Mask:
    """Return the rows of the questions whose centred lengths are not outliers.

    One runaway answer would otherwise set the slope for all. Scores play no part in the choice.
    """
    cluster = compact(question)[1]
    leverage = sums(cluster, length**2)
    kept: Mask = (leverage * len(leverage) <= _MOST_LEVERAGE * leverage.sum() + 1e-9)[cluster]
    return kept


def _length_slope(length: Floats, value: Floats, stratum: Codes, question: Codes) -> Means:
    """Return the slope, with no error if the lengths differ on too few questions to test it."""
    found = slopes(length, value, stratum, question)
    leverage = sums(question, centred(length, stratum) ** 2)
    # Kish's effective number: questions count by how much their lengths differ.
    if leverage.sum() ** 2 < (FEWEST_QUESTIONS - 1e-9) * (leverage @ leverage):
        return replace(found, error=np.full(1, np.nan))
    return found


def _slope_net_of_authors(length: Floats, value: Floats, question: Codes, model: Codes) -> Means:
    models = int(model.max(initial=0)) + 1

    def net(column: Floats, rows: Mask) -> Floats:
        author = offsets(column[rows], model[rows], models, question[rows])
        return np.round(centred(column[rows] - author[model[rows]], question[rows]), 7)

    kept = _ordinary(net(length, np.ones(len(length), np.bool_)), question)
    found = _length_slope(net(length, kept), net(value, kept), question[kept], question[kept])
    free = int(kept.sum()) - len(np.unique(question[kept]))
    spent = np.sqrt(ratio(free, max(free - len(np.unique(model[kept])), 0)))
    return replace(found, error=found.error * spent)


def length_bias(panel: Panel, span: float) -> tuple[Effect | None, list[AtEqualLength]]:
    """Estimate the points for an answer twice as long, to the same question by the same author.

    `raw` leaves the authors out of it. Neither can tell a bias from longer answers being better.
    """
    scores, models = panel.scores, len(panel.scores.models)
    keys, value = _answers(panel, by_trial=True)
    (question, _, model), length = scores.split_keys(keys), _lengths(scores, keys)
    known = ~np.isnan(length)
    question, model, value, length = question[known], model[known], value[known], length[known]
    raw = slopes(length, value, question, question).value
    if np.isnan(raw[0]):
        return None, []
    found = _slope_net_of_authors(length, value, question, model)

    score = means(model, value, models)
    slope = np.where(np.isnan(found.error), np.nan, found.value)
    equal = score - slope * means(model, centred(length, question), models)
    columns = (2 ** means(model, length, models), score, equal)
    rows = [
        AtEqualLength(scores.models[each], *(figure(column[each]) for column in columns))
        for each in np.unique(model)
    ]
    return tested(Effect, raw, found, span)[0], rows


def length_bias_in_battles(panel: Panel) -> Effect | None:
    """Estimate the win rate gained by being twice as long, between the same two models."""
    scores, battles = panel.scores, panel.battles
    if not len(scores.tables.read("answers", ["seq"])):
        return None
    battles = battles[~battles.own]
    sides = np.sort([battles.first, battles.second], axis=0)
    longer = np.subtract(
        *_lengths(scores, scores.answer_keys(battles.question, battles.trial, sides))
    )
    known = ~np.isnan(longer)
    battles, longer = battles[known], longer[known]
    pair, result = battles.oriented(len(scores.models))
    raw = ratio([longer @ (result - 0.5)], longer @ longer)
    kept = _ordinary(centred(longer, pair), battles.question)
    found = _length_slope(longer[kept], result[kept], pair[kept], battles.question[kept])
    return next(iter(tested(Effect, raw, found, 1)), None)
