"""Self and lab bias where judges pick a winner.

A decisive judge gives a strong model more wins than a wavering panel does, which is no bias when
that model is itself. So disinterested battles are fitted first, as

    logit P(first wins) = lean[judge] + decisiveness[judge] × (strength[first] − strength[second])

and the bias is the win rate that a judge gave its own side, less what that fit expects.
"""

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from peerjury.projections.bias.effects import JudgeEffect, ModelEffect, tested, unknown
from peerjury.projections.bias.taste import evenness, taste_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Battles, Codes, Floats, Mask, Scores
from peerjury.projections.statistics.fits import gram, linked
from peerjury.projections.statistics.grouped import means, paired, sums
from peerjury.projections.statistics.uncertainty import Means, compact, ratio

_PRECISION = (0.01, 0.1, 4.0)
"""Of weak priors on strength, lean and log decisiveness, which keep every fit finite."""
_MOST_STEPS = 50
_USUAL_TASTE = 0.04
"""In win rate."""
_LEAST_SPREAD = 0.1
"""In squared logits. Among models closer than this, the prior holds decisiveness in place."""


def self_bias_in_battles(panel: Panel) -> list[ModelEffect]:
    scores, battles = panel.scores, panel.battles
    if not battles.own.any():
        return []
    author = np.append(scores.judge_model, NOBODY)[battles.judge]
    side = (battles.first == author) * 1.0 - (battles.second == author)
    raw, found, df = _favour(scores, battles, side, ~battles.own)
    return tested(ModelEffect, raw, found, 1, scores.judges, df=df)


def lab_bias_in_battles(panel: Panel) -> list[JudgeEffect]:
    scores, battles = panel.scores, panel.battles
    if not scores.labs:
        return []
    lab = np.append(scores.judge_lab, NOBODY)[battles.judge]
    first, second = (
        (lab != NOBODY) & (scores.model_lab[model] == lab)
        for model in (battles.first, battles.second)
    )
    side = (first * 1.0 - second) * ~battles.own
    if not side.any():
        return []
    neutral = ~(first | second | battles.own)
    raw, found, df = _favour(scores, battles, side, neutral)
    return tested(JudgeEffect, raw, found, 1, scores.judges, df=df)


def _favour(
    scores: Scores, battles: Battles, side: Floats, neutral: Mask
) -> tuple[Floats, Means, Floats]:
    """Return each judge's raw and corrected favour, and the degrees of freedom of the latter.

    `side` is 1 or -1 where the judge has a stake.
    """
    judges, models = len(scores.judges), len(scores.models)
    staked, sign, fair = battles[side != 0], side[side != 0], battles[neutral]
    sides, results = np.append(fair.first, fair.second), np.append(fair.result, 1 - fair.result)
    usual = means(sides, results, models)[np.where(sign > 0, staked.first, staked.second)]
    raw = means(staked.judge, 0.5 + sign * (staked.result - 0.5) - usual, judges)

    met = sums(paired(fair.first, fair.second, models), None, models**2).reshape(models, models) > 0
    group = linked(met)
    joined = (group[staked.first] == group[staked.second]) & (group[staked.first] != NOBODY)
    if not joined.any():
        return raw, unknown(judges), np.zeros(judges)
    staked, sign = staked[joined], sign[joined]
    suspects, suspect = compact(staked.judge)
    slot = np.full(judges + 1, len(suspects))  # Judges with no stake share one slot.
    slot[suspects] = np.arange(len(suspects))
    fit = _Fit(models, len(suspects) + 1, slot[fair.judge], fair)

    expected, design = fit.predict(suspect, staked.first, staked.second)
    count, excess = sums(suspect), sign * (staked.result - expected)
    value = means(suspect, excess)
    clusters = np.bincount(compact(paired(staked.question, suspect, judges))[0] % judges)

    def by_suspect(row: Codes, rows: int, values: Floats) -> csr_array:
        return csr_array((values / count[suspect], (row, suspect)), (rows, len(suspects)))

    # A question moves the figure itself, and moves what was expected through the fit.
    slope = by_suspect(np.arange(len(staked)), len(staked), sign * expected * (1 - expected))
    through = np.linalg.solve(fit.curvature, (design.T @ slope).toarray())
    direct = by_suspect(staked.question, scores.clusters, excess - value[suspect])
    middle = gram(csr_array(hstack([direct, fit.pulls(scores.clusters)], format="csr")))
    bread = np.vstack([np.eye(len(suspects)), -through])
    variance = np.sum(middle @ bread * bread, axis=0) + fit.prior @ through**2
    # A model that won every battle shows no spread, but its chance of losing was not nil.
    variance = np.maximum(variance, sums(suspect, expected * (1 - expected)) / count**2 / 2)
    found = unknown(judges)
    found.value[suspects], found.clusters[suspects] = value, clusters
    found.error[suspects] = np.sqrt(variance * ratio(clusters, clusters - 1))

    favoured = np.where(sign > 0, staked.first, staked.second)
    return raw, *_beyond_taste(found, fit, slot, fair, staked.judge, favoured)


def _beyond_taste(
    found: Means, fit: "_Fit", slot: Codes, fair: Battles, judge: Codes, favoured: Codes
) -> tuple[Means, Floats]:
    """Add to the error what an ordinary taste for the `favoured` models would give."""
    judges, peers = len(found.value), max(len(np.unique(fair.judge)) - 1, 2)
    # Only suspects have a decisiveness of their own, without which it would pass for taste.
    fair = fair[slot[fair.judge] < slot[NOBODY]]
    beyond = fair.result - fit.predict(slot[fair.judge], fair.first, fair.second)[0]
    excess, both = np.append(beyond, -beyond), fair.both_ways()
    taste = taste_of(excess, both.question, both.judge, both.first, np.ones(judges), _USUAL_TASTE)
    # A taste for the stronger models passes for decisiveness, which tells most at the extremes.
    strength = fit.strength[both.first]
    middle = means(both.judge, strength, judges)
    spread = means(both.judge, (strength - middle[both.judge]) ** 2, judges) * taste.models
    lever = (means(judge, fit.strength[favoured], judges) - middle) ** 2 / (spread + _LEAST_SPREAD)
    times = evenness(judge, favoured, judges) + 1 / taste.models + np.nan_to_num(lever)
    # The strengths absorb part of each lean that they are fitted to, and pass it on to the rest.
    times *= (peers + 1) / (peers - 1)
    return taste.allowed_for(found, np.arange(judges), times * taste.variance)


class _Fit:
    """The penalised likelihood's maximum, by Fisher scoring on battles summed by kind."""

    def __init__(self, models: int, slots: int, slot: Codes, battles: Battles) -> None:
        self._models, self._slots, self._battles = models, slots, battles
        self.prior = np.repeat(_PRECISION, [models, slots, slots])
        self._estimate = np.zeros(len(self.prior))
        kinds, self._kind = compact(
            paired(paired(slot, battles.first, models), battles.second, models)
        )
        self._kinds = kinds // models**2, kinds // models % models, kinds % models
        played, won = sums(self._kind), sums(self._kind, battles.result)
        for _ in range(_MOST_STEPS):
            chance, design = self.predict(*self._kinds)
            self.curvature = gram(design, played * chance * (1 - chance)) + np.diag(self.prior)
            gradient = design.T @ (won - played * chance) - self.prior * self._estimate
            step = np.linalg.solve(self.curvature, gradient)
            self._estimate += step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break

    @property
    def strength(self) -> Floats:
        return self._estimate[: self._models]

    def predict(self, slot: Codes, first: Codes, second: Codes) -> tuple[Floats, csr_array]:
        """Return the first's chance, and its logit's derivative by each parameter."""
        lean, decisive = self._models + slot, self._models + self._slots + slot
        scale = np.exp(self._estimate[decisive])
        gap = scale * (self._estimate[first] - self._estimate[second])
        values = np.stack([scale, -scale, np.ones(len(slot)), gap], axis=1).ravel()
        columns = np.stack([first, second, lean, decisive], axis=1).ravel()
        ends = np.arange(0, len(values) + 1, 4)
        design = csr_array((values, columns, ends), (len(slot), len(self.prior)))
        return expit(gap + self._estimate[lean]), design

    def pulls(self, clusters: int) -> csr_array:
        """Return each cluster's part of the gradient."""
        chance, design = self.predict(*self._kinds)
        residual = self._battles.result - chance[self._kind]
        by_kind = csr_array(
            (residual, (self._battles.question, self._kind)), (clusters, len(chance))
        )
        return csr_array(by_kind @ design)
