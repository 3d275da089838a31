"""Whom a judge's scores favour: itself, its own lab, or a model that returns the favour."""

from dataclasses import dataclass

import numpy as np

from peerjury.projections.bias.effects import JudgeEffect, ModelEffect, chance, tested
from peerjury.projections.judging.calibration import calibrate
from peerjury.projections.judging.opinions import Opinions
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import means, offsets, paired, sums
from peerjury.projections.statistics.uncertainty import ALPHA, holm, ratio


@dataclass(frozen=True)
class Affinity:
    """Two models that each score the other above expectation. Scores cannot show intent."""

    model_a: str
    model_b: str
    a_gives_b: Estimate
    b_gives_a: Estimate
    p: float
    same_lab: bool


def self_bias(panel: Panel, span: float) -> list[ModelEffect]:
    """Estimate how much more a judge gives its own answers than others that are as good.

    It takes a third judge: between two, one's self bias cannot be told from the other's.
    """
    scores, ratings = panel.scores, panel.ratings
    if not ratings.own.any():
        return []
    everyone = np.arange(len(scores.judges))
    found = panel.calibration.favour(ratings, ratings.own, ratings.judge, everyone)
    raw = _plain_gap(ratings, ratings.own, ~ratings.own, len(everyone))
    return tested(ModelEffect, raw, found, span, scores.judges)


def lab_bias(panel: Panel, span: float) -> list[JudgeEffect]:
    """Estimate the same for the other models of a judge's lab, with outsiders as the reference."""
    scores, ratings = panel.scores, panel.ratings
    if not scores.labs:
        return []
    lab = scores.judge_lab[ratings.judge]
    kin = (lab != NOBODY) & (lab == scores.model_lab[ratings.subject]) & ~ratings.own
    if not kin.any():
        return []
    everyone, outside = np.arange(len(scores.judges)), ~kin & ~ratings.own
    neutral = ratings[outside]
    leniency = offsets(neutral.value, neutral.judge, len(everyone), neutral.item)
    fit = calibrate(ratings, outside, leniency, scores.scale)
    found = fit.favour(ratings, kin, ratings.judge, everyone)
    raw = _plain_gap(ratings, kin, outside, len(everyone))
    return tested(JudgeEffect, raw, found, span, scores.judges)


def _plain_gap(ratings: Opinions, rows: Mask, reference: Mask, judges: int) -> Floats:
    """Return each judge's mean over `rows`, less the mean that the same answers had from others."""
    judge, item = ratings.judge[rows], ratings.item[rows]
    theirs = (
        sums(judge, sums(ratings.item, column)[item], judges)
        for column in (ratings.value * reference, reference)
    )
    return means(judge, ratings.value[rows], judges) - ratio(*theirs)


def affinities(panel: Panel, span: float) -> tuple[list[Affinity], int]:
    """Return the pairs whose weaker direction is significant (Holm), and the number tested."""
    scores, ratings, models = panel.scores, panel.ratings, len(panel.scores.models)
    author = scores.judge_model[ratings.judge]
    rows = (author != NOBODY) & ~ratings.own
    if not rows.any():
        return [], 0
    judge_of = np.zeros(models + 1, np.intp)
    judge_of[scores.judge_model] = np.arange(len(scores.judges))
    pair = paired(author, ratings.subject, models)
    found = panel.calibration.favour(ratings, rows, pair, np.repeat(judge_of[:-1], models))
    half = chance(found, span) / 2
    one_way = np.where(found.value > 0, half, 1 - half).reshape(models, models)
    first, second = np.triu_indices(models, 1)
    p = holm(np.maximum(one_way, one_way.T)[first, second])
    lab = scores.model_lab
    pairs = [
        Affinity(
            scores.models[a],
            scores.models[b],
            found.estimate(a * models + b),
            found.estimate(b * models + a),
            round(float(each), 12),
            bool(lab[a] == lab[b] != NOBODY),
        )
        for a, b, each in zip(first[p < ALPHA], second[p < ALPHA], p[p < ALPHA], strict=True)
    ]
    return pairs, int(np.count_nonzero(~np.isnan(p)))
