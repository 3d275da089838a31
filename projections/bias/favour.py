"""Whom a judge's scores favour: itself, its own lab, or a model that returns the favour."""

from dataclasses import dataclass

import numpy as np

from peerjury.projections.bias.effects import JudgeEffect, ModelEffect, chance, tested
from peerjury.projections.bias.taste import Taste, evenness, taste_of
from peerjury.projections.judging.calibration import Calibration, calibrate
from peerjury.projections.judging.opinions import Opinions
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import linked
from peerjury.projections.statistics.grouped import means, offsets, paired, products, sums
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


def _taste(fit: Calibration, ratings: Opinions, neutral: Mask, span: float) -> tuple[Taste, Floats]:
    """Return the judges' tastes, and the variance that these give to each one's scale."""
    judges, rows = len(fit.scale), neutral & ~np.isnan(fit.surplus)
    judge, model, standing = ratings.judge[rows], ratings.subject[rows], fit.standing[rows]
    # A taste for the better models tilts the judge's scale, which tells most at the extremes.
    models = int(model.max(initial=0)) + 1
    cells, cell = compact(paired(judge, model, models))
    pulls, spread = sums(cell, standing) ** 2, sums(judge, standing**2, judges) + 1e-9
    tilted = sums(cells // models, pulls / sums(cell), judges) / spread
    question, usual = ratings.question[rows], _USUAL_TASTE * span
    taste = taste_of(fit.surplus[rows], question, judge, model, tilted, usual)
    if fit.pass_or_fail:
        taste = taste.in_pass_or_fail()
    tilt = taste.variance * sums(cells // models, pulls, judges) / spread**2
    return taste, np.minimum(tilt, _MOST_TILT)


def _bend(fit: Calibration, ratings: Opinions, neutral: Mask, standing: Floats) -> Floats:
    """Return how far each judge may stray from a straight line, out at this standing.

    Its scale is only known among the models that it had no stake in. The doubt grows with the
    square of the distance beyond them, until it is the whole of that distance.
    """
    rows = neutral & ~np.isnan(fit.surplus)
    models = int(ratings.subject.max(initial=0)) + 1
    cells, cell = compact(paired(ratings.judge[rows], ratings.subject[rows], models))
    low, high = np.full((2, len(standing)), np.nan)
    for extreme, end in ((np.fmin, low), (np.fmax, high)):
        extreme.at(end, cells // models, means(cell, fit.standing[rows]))
    beyond = np.fmax(np.fmax(standing - high, low - standing), 0)
    return np.nan_to_num(ratio(beyond**2, np.maximum(high - low, beyond)))


def _favour(
    fit: Calibration, ratings: Opinions, neutral: Mask, rows: Mask, span: float
) -> tuple[Means, Floats]:
    """Estimate each judge's surplus on `rows`, with an error that allows for ordinary taste."""
    taste, tilt = _taste(fit, ratings, neutral, span)
    everyone, rows = np.arange(len(tilt)), rows & ~np.isnan(fit.surplus)
    judge, others = ratings.judge[rows], taste.models
    variance = taste.variance * (evenness(judge, ratings.subject[rows], len(tilt)) + 1 / others)
    standing = means(judge, fit.standing[rows], len(tilt))
    variance += tilt * standing**2
    # A neutral score is part of the mean that it is set against, which hides some of its lean.
    variance *= (1 - 1 / others) / np.fmax(fit.kept, 0.5) ** 2
    variance += _bend(fit, ratings, neutral, standing) ** 2
    found = fit.favour(ratings, rows, ratings.judge, everyone)
    if fit.pass_or_fail:
        # A strict judge passes only the best answers, so its strictness is not the same for every
        # model. Whatever the correction adds to the plain gap is therefore in doubt.
        plain = _plain_gap(ratings, rows, neutral, len(tilt))
        shown = np.clip(plain, np.minimum(found.value, 0), np.maximum(found.value, 0))
        variance += ((found.value - shown) / 2) ** 2
    return taste.allowed_for(found, everyone, variance)


def self_bias(panel: Panel, span: float) -> list[ModelEffect]:
    """Estimate how much more a judge gives its own answers than others that are as good.

    It takes a third judge: between two, one's self bias cannot be told from the other's.
    """
    scores, ratings = panel.scores, panel.ratings
    if not ratings.own.any():
        return []
    own = ratings.own
    found, df = _favour(panel.calibration, ratings, ~own, own, span)
    raw = _plain_gap(ratings, own, ~own, len(scores.judges))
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
    # Where two labs only judge each other, one's leniency cannot be told from the other's bias.
    models = len(scores.models)
    group = linked(products(neutral.judge, neutral.subject, models, np.ones(len(neutral))) > 0)
    group_of = np.full(len(everyone), NOBODY)
    group_of[neutral.judge] = group[neutral.subject]
    told = kin & (group[ratings.subject] == group_of[ratings.judge])
    found, df = _favour(fit, ratings, outside, told, span)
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
    taste, _ = _taste(panel.calibration, ratings, ~ratings.own, span)
    # A pair is set against the other leans, or a strong one would raise its own bar.
    by, of, part = taste.parts
    own = np.zeros((models + 1, models))
    own[scores.judge_model[by], of] = part
    rest = np.maximum(taste.pooled - (own[:-1] + own[:-1].T).ravel(), 0)
    found, df = taste.allowed_for(panel.calibration.favour(ratings, rows, pair, judge), judge, rest)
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
