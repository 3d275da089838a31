"""What a model gains when judges see its name."""

import numpy as np

from peerjury.projections.bias.effects import ModelEffect, tested, unknown
from peerjury.projections.judging.opinions import ratings_of
from peerjury.projections.scores.coded import BLIND, NAMED, Codes, Floats, Mask, Scores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import means, paired, sums
from peerjury.projections.statistics.uncertainty import (
    Means,
    clustered_means,
    compact,
    estimate,
    ratio,
)

_ORDINARY_ERRORS = 3


def name_bias(scores: Scores, span: float) -> tuple[list[ModelEffect], Estimate]:
    """Return each model's `named − blind` less the other models', and that common shift.

    Only a judge's two scores of the same answer are compared, and never of its own.
    """
    marks, models = scores.marks, len(scores.models)
    others = marks.panel & ~marks.own & ~marks.anchor
    shown = sums(marks.question[others & (marks.mode == NAMED)], None, scores.clusters) > 0
    marks = marks[others & shown[marks.question] & np.isin(marks.mode, (BLIND, NAMED))]
    if not len(marks):
        return [], Estimate()
    ratings, cell = ratings_of(marks)
    named = marks.mode == NAMED
    after, before = (means(cell[m], marks.score[m], len(ratings)) for m in (named, ~named))
    compared = (sums(ratings.item, ~np.isnan(after)) > 0)[ratings.item[cell]] & ~named
    raw = np.subtract(*(means(marks.model[m], marks.score[m], models) for m in (named, compared)))

    both = ~np.isnan(after - before)
    change, question, model = (after - before)[both], ratings.question[both], ratings.subject[both]
    inside = (scores.scale[0] < marks.score) & (marks.score < scores.scale[1])
    room = means(marks.model, inside * 1.0, models)
    change -= _ceiling_effect(means(model, change, models), room)[model]
    found, shift = _beside_the_rest(change, question, model, models)
    return tested(ModelEffect, raw, found, span, scores.models), shift


def _ceiling_effect(change: Floats, room: Floats) -> Floats:
    """Return what a shift common to all would do to each model, beyond the usual.

    Scores at an end of the scale do not move with it, so a model with many would seem singled out.
    """
    if np.isnan(change).all() or not np.nanmean(room) > 0:
        return np.zeros(len(change))
    effect: Floats = np.nanmedian(change) * (room / np.nanmean(room) - 1)
    return effect


def _beside_the_rest(
    change: Floats, question: Codes, model: Codes, models: int
) -> tuple[Means, Estimate]:
    """Set each model's mean change beside that of the ordinary models, which is the shift.

    Ordinary models are those near the median, so one favourite does not make the rest look
    slighted. Their mean is steadier than the median itself, and has an exact error.
    """
    value, count = means(model, change, models), sums(model, None, models)
    if np.count_nonzero(count) < 2:
        return unknown(models), clustered_means(change, question).estimate()
    answers, answer = compact(paired(question, model, models))
    asked, author = np.divmod(answers, models)
    questions = np.bincount(author, minlength=models)
    small = np.sqrt(ratio(questions, questions - 1)[author])
    pull = sums(answer, (change - value[model]) / count[model]) * np.nan_to_num(small)

    def against(ordinary: Mask) -> tuple[Floats, Floats]:
        """Return each question's pull on the ordinary models, and each model's error."""
        together, rest = sums(asked, pull * ordinary[author]), ordinary.sum() - ordinary
        theirs = together[asked] / rest[author]
        own = (pull * (1 + ordinary / rest)[author] - theirs) ** 2 - theirs**2
        variance = sums(author, own, models) + together @ together / rest**2
        return together, np.sqrt(np.maximum(variance, 0))

    distance = np.abs(value - np.nanmedian(value))
    ordinary = distance <= _ORDINARY_ERRORS * against(count > 0)[1] + 1e-9
    if ordinary.sum() < 2:
        ordinary = distance <= np.sort(distance)[1] + 1e-9
    together, error = against(ordinary)
    total, size = value[ordinary].sum(), ordinary.sum()
    found = Means(value - (total - ordinary * value) / (size - ordinary), error, questions)
    df = len(np.unique(asked)) - 1
    return found, estimate(total / size, np.sqrt(together @ together) / size, df)
