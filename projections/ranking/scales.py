"""How much of the scale each judge uses, and what undoes that.

Nobody is judged by itself, so a judge that squeezes its scores pulls every rival towards the
middle and spares itself, and one that stretches them does the opposite.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats
from peerjury.projections.statistics.fits import centring
from peerjury.projections.statistics.grouped import paired, sums
from peerjury.projections.statistics.uncertainty import compact, ratio

_ALPHA = 0.01
_SLOPE_VARIANCE = 0.25
"""How far slopes are taken to stray from 1 until the scores say more."""
_FEWEST_QUESTIONS = 4
"""For a slope of a judge's own. On fewer, one bad answer would set it."""
_ROUNDS = 50
_MOST_CELLS = 250_000
_LEAST_GAIN = 0.25


@dataclass(frozen=True)
class Scales:
    """Judges that differ in how far apart they put the same models."""

    judge: Codes
    slope: Floats
    """For each of `judge`, its points for one point of the average judge's."""
    error: Floats
    """Infinite for a slope that was not fitted, or is only the other side of another judge's."""
    excess: Floats
    """For each mark, what its judge's slope added to it."""
    gain: Floats
    """For each model, the mean slope of its judges."""


def judge_scales(
    counted: WeightedScores, effects: Floats, residual: Floats, group: Codes
) -> Scales | None:
    """Fit `leniency + slope × model` to each judge's mean for each model.

    `effects` and `residual` are those of the fit without slopes. Returns None where no judge is a
    contestant, or where slopes explain no more than chance would.
    """
    marks, models = counted.marks, counted.models
    judges, judge = compact(marks.judge + 1)
    authors = np.append(NOBODY, counted.scores.judge_model)[judges]
    if len(judges) < 3 or len(judges) * models > _MOST_CELLS or (authors == NOBODY).all():
        return None
    cell, shape = paired(judge, marks.model, models), (len(judges), models)
    count, total, squares, mass = (
        sums(cell, values, len(judges) * models).reshape(shape)
        for values in (None, residual, residual**2, counted.mark_weight)
    )
    misfit = total / np.maximum(count, 1)
    scatter = np.maximum(squares - total * misfit, 0).sum(axis=1)
    spare = np.maximum(count - 1, 0).sum(axis=1)
    if spare.sum() < len(judges):
        return None
    noise = scatter.sum() / spare.sum() + 1e-6 * counted.scores.scale.span**2

    table, even = effects + misfit, np.ones(len(judges))
    starts = marks.ballots[0]
    blocks = compact(paired(marks.question[starts], judge[starts], len(judges)))[0]
    free = sums(blocks % len(judges)) >= _FEWEST_QUESTIONS
    spread = _spreads(cell, marks.score, count)
    prior = np.where(free, 1, 1e9) * noise / _SLOPE_VARIANCE
    plain = _misfit(table, count, even, effects) / noise
    if chdtrc(len(judges) - 1, plain) > _ALPHA:
        return None
    # With three models the means cannot say whose slope is off, but the scores' spread can.
    # Its cube is a second start, for where the first settles with the wrong judge flat.
    open_question = (count > 0).sum(axis=1).max() < 3
    firsts = (spread, spread**3) if open_question else (even,)
    tries = [_fit(table, count, effects, first, prior) for first in firsts]
    left = [_misfit(table, count, *each[:2]) / noise for each in tries]
    slope, quality, error = tries[-1] if left[-1] < left[0] - 1 else tries[0]
    if chdtrc(len(judges) - 1, max(plain - min(left), 0)) > _ALPHA:
        return None
    error[~free] = np.inf
    if open_question:
        oddness = np.abs(np.log(spread / np.median(spread)))
        error[oddness < oddness.max()] = np.inf

    share = mass.sum(axis=0)
    group_mean = centring(group, share)
    received = np.nan_to_num(ratio(slope @ mass, share))
    usual = group_mean @ received
    excess = (slope[:, None] - usual) * (quality - group_mean @ quality)
    gain = np.maximum(np.nan_to_num(ratio(received, usual), nan=1), _LEAST_GAIN)
    return Scales(judges - 1, slope, error * np.sqrt(noise), excess.ravel()[cell], gain)


def _spreads(cell: Codes, score: Floats, count: Floats) -> Floats:
    """Return each judge's standard deviation about its own mean for each model."""
    total, squares = (sums(cell, x, count.size).reshape(count.shape) for x in (score, score**2))
    scatter = np.maximum(squares - total**2 / np.maximum(count, 1), 0).sum(axis=1)
    spread: Floats = np.sqrt(scatter / count.sum(axis=1)) + 1e-6
    return spread


def _centred(values: Floats, count: Floats) -> Floats:
    """Return each judge's row less its mean."""
    centred: Floats = values - ((values * count).sum(axis=1) / count.sum(axis=1))[:, None]
    return centred


def _misfit(table: Floats, count: Floats, slope: Floats, quality: Floats) -> float:
    return float((count * _centred(table - np.outer(slope, quality), count) ** 2).sum())


def _fit(
    table: Floats, count: Floats, effects: Floats, slope: Floats, prior: Floats
) -> tuple[Floats, Floats, Floats]:
    """Fit qualities and slopes in turn. Returns both, and the slopes' errors for a noise of 1."""
    given, scored = _centred(table, count), count.sum(axis=1)
    slope = slope / np.average(slope, weights=scored)
    # The plain fit counts as one more score, and so says what only flat judges were asked.
    hold = np.eye(len(effects))
    for _ in range(_ROUNDS):
        weight = count * slope[:, None]
        normal = np.diag(slope @ weight) - weight.T @ (weight / scored[:, None])
        quality = np.linalg.solve(normal + hold, (weight * given).sum(axis=0) + effects)
        apart = _centred(np.broadcast_to(quality, count.shape), count)
        evidence = (count * apart**2).sum(axis=1) + prior
        last, slope = slope, np.maximum(((count * apart * given).sum(axis=1) + prior) / evidence, 0)
        mean = max(float(np.average(slope, weights=scored)), 1e-9)
        slope, quality = slope / mean, quality * mean
        if np.abs(slope - last).max() < 1e-4:
            break
    return slope, quality, evidence**-0.5
