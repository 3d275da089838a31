"""Whom a judge's scores favour: itself, its own lab, or a model that returns the favour."""

from dataclasses import dataclass

import numpy as np

from peerjury.projections.bias.effects import JudgeEffect, ModelEffect, chance, tested
from peerjury.projections.bias.taste import evenness, taste_of
from peerjury.projections.judging.calibration import Calibration, calibrate
from peerjury.projections.judging.opinions import Opinions
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import means, offsets, paired, sums
from peerjury.projections.statistics.uncertainty import ALPHA, Means, compact, estimate, holm, ratio

_USUAL_TASTE = 0.03
"""As a share of the scale. Published panels have from 2% to 6%."""
_MOST_TILT = 0.25
"""Taste adds no more variance than this to a judge's scale, however alike the models are."""


@dataclass(frozen=True)
class Affinity:
    """Two models that each score the other above expectation. Scores cannot show intent."""

    model_a: str
    model_b: str
    a_gives_b: Estimate
    b_gives_a: Estimate
    p: float
    same_lab: bool


def _favour(
    fit: Calibration, ratings: Opinions, neutral: Mask, rows: Mask, group: Codes, judge: Codes, span: float
) -> tuple[Means, Floats]:
    """Estimate the surplus of `rows` by `group`, with an error that allows for ordinary taste."""
    judges, groups, compared = len(fit.scale), len(judge), ~np.isnan(fit.surplus)
    neutral, rows = neutral & compared, rows & compared
    by, of, standing = ratings.judge[neutral], ratings.subject[neutral], fit.standing[neutral]
    taste = taste_of(
        fit.surplus[neutral], ratings.question[neutral], by, of, judges, _USUAL_TASTE * span
    )
    # A taste for the better models tilts the judge's scale, which tells most at the extremes.
    models = int(of.max(initial=0)) + 1
    cells, cell = compact(paired(by, of, models))
    tilt = sums(cells // models, sums(cell, standing) ** 2, judges)
    tilt = np.fmin(ratio(tilt, sums(by, standing**2, judges) ** 2), _MOST_TILT / taste.variance)
    lever = means(group[rows], fit.standing[rows], groups) ** 2 * tilt[judge]
    # Neutral leans are measured from their own mean, which hides some; others from outside it.
    others = taste.models[judge]
    outside = evenness(group[rows], ratings.subject[rows], groups) + 1 / others + lever
    times = np.where((rows & neutral).any(), 1, outside * others / (others - 1))
    return taste.allowed_for(fit.favour(ratings, rows, group, judge), judge, times)


def self_bias(panel: Panel, span: float) -> list[ModelEffect]:
    """Estimate how much more a judge gives its own answers than others that are as good.

    It takes a third judge: between two, one's self bias cannot be told from the other's.
    """
    scores, ratings = panel.scores, panel.ratings
    if not ratings.own.any():
        return []
    everyone = np.arange(len(scores.judges))
    own = ratings.own
    found, df = _favour(panel.calibration, ratings, ~own, own, ratings.judge, everyone, span)
    raw = _plain_gap(ratings, own, ~own, len(everyone))
    return tested(ModelEffect, raw, found, span, scores.judges, df=df)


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
    found, df = _favour(fit, ratings, outside, kin, ratings.judge, everyone, span)
    raw = _plain_gap(ratings, kin, outside, len(everyone))
    return tested(JudgeEffect, raw, found, span, scores.judges, df=df)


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
    judge = np.repeat(judge_of[:-1], models)
    found, df = _favour(panel.calibration, ratings, ~ratings.own, rows, pair, judge, span)
    half = chance(found, span, df) / 2
    one_way = np.where(found.value > 0, half, 1 - half).reshape(models, models)
    first, second = np.triu_indices(models, 1)
    p = holm(np.maximum(one_way, one_way.T)[first, second])
    lab = scores.model_lab

    def gives(giver: int, taker: int) -> Estimate:
        at = giver * models + taker
        return estimate(found.value[at], found.error[at], df[at])

    pairs = [
        Affinity(
            scores.models[a],
            scores.models[b],
            gives(a, b),
            gives(b, a),
            round(float(each), 12),
            bool(lab[a] == lab[b] != NOBODY),
        )
        for a, b, each in zip(first[p < ALPHA], second[p < ALPHA], p[p < ALPHA], strict=True)
    ]
    return pairs, int(np.count_nonzero(~np.isnan(p)))
