"""Figures made from scores: their plain mean, and the mean net of leniency and difficulty."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from peerjury.projections.ranking.scales import Scales, judge_scales
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.fits import Fit, centring, gram, linked, mean_fit, scatter
from peerjury.projections.statistics.grouped import paired, sums
from peerjury.projections.statistics.uncertainty import compact, ratio

_MAX_JUDGES = 500
_FIXED = 1e4
"""A ratio of variances at which each ballot has, in effect, a level of its own."""


def score_groups(counted: WeightedScores) -> Codes:
    """Group the models that met: one judge scored both on one question."""
    marks, models = counted.marks, counted.models
    block = marks.block_starts()
    starts = np.flatnonzero(block)
    met = np.zeros((models, models), np.bool_)
    met[marks.model[starts][np.cumsum(block) - 1], marks.model] = True
    return linked(met)


def _rounding(counted: WeightedScores) -> Floats:
    """Return the variance that rounding to whole scores hides in each model's mean."""
    marks = counted.fresh
    step = 1.0 if (marks.score == marks.score.round()).all() else 1e-4
    return step**2 / 12 / np.maximum(np.bincount(marks.model, minlength=counted.models), 1)


def _fresh_sums(counted: WeightedScores) -> tuple[Floats, Floats]:
    """Return each answer's weighted sum of scores and of weights, without anchors."""
    marks, answer = counted.marks, counted.cells[2]
    weight = counted.mark_weight * ~marks.anchor
    return sums(answer, weight * marks.score), sums(answer, weight)


def peer_scores(counted: WeightedScores, group: Codes) -> Fit:
    """Estimate each model's weighted mean score. Leniency and difficulty stay in it."""
    question, model, _ = counted.cells
    value, covariance, questions = mean_fit(question, model, *_fresh_sums(counted), counted.models)
    group = np.where(questions > 0, group, NOBODY)
    return Fit(value, covariance, questions, group, _rounding(counted), counted.bounds)


def adjusted_scores(counted: WeightedScores, group: Codes) -> tuple[Fit, Scales | None]:
    """Estimate `score = model + judge + question + ballot + noise`, by generalised least squares.

    Ballots' levels are random, with a variance measured from the data: where they matter, models
    are compared within ballots, and where they do not, small ballots lose nothing. A judge has a
    second leniency on ballots with anchors, which were cast later. Each group is put at the level
    of its own mean score, so a complete design gives back the plain means.

    Where judges differ in their use of the scale, that is taken out first, and returned too.
    """
    if not len(counted.marks):
        return peer_scores(counted, group), None
    design = _Design(counted, counted.marks.score)
    solution = design.solve(design.ballot_variance())
    residual = solution.within + np.repeat(solution.between, counted.marks.ballots[1])
    scales = judge_scales(counted, solution.effects[: counted.models], residual, group)
    if scales is None:
        return _figures(counted, group, design, solution, np.ones(counted.models)), None
    design = _Design(counted, counted.marks.score - scales.excess)
    solution = design.solve(design.ballot_variance())
    return _figures(counted, group, design, solution, scales.gain), scales


def _figures(
    counted: WeightedScores, group: Codes, design: "_Design", solution: "_Solution", gain: Floats
) -> Fit:
    """Return the solution's scores. A model whose judges have less `gain` is known less well."""
    models, (question, model, answer) = counted.models, counted.cells
    total, mass = _fresh_sums(counted)
    share = sums(model, mass, models)
    group_mean = centring(group, share)
    contrast = np.eye(models) - group_mean
    value = contrast @ solution.effects[:models]
    value += group_mean @ np.nan_to_num(ratio(sums(model, total, models), share))

    # A question moves a figure through the models' effects, the judges' and its group's level.
    groups, place = np.unique(group, return_inverse=True)
    (starts, sizes), weight = counted.marks.ballots, counted.mark_weight
    pull = solution.trust * solution.between
    residual = solution.within + np.repeat(pull / sizes, sizes)
    asked = counted.marks.question[starts]
    middle, questions = _scatter(
        design.width + len(groups),
        (question, model, sums(answer, weight * residual), sums(answer, weight)),
        (asked, models + design.judge, design.weight * pull, design.weight * sizes),
        (question, design.width + place[model], total - mass * value[model], mass),
    )
    to_level = np.nan_to_num(ratio(group[:, None] == groups, sums(place, share)))
    bread = np.hstack([(contrast / gain) @ contrast @ solution.inverse[:models], to_level])
    free = contrast @ solution.free[:models]
    lengths = (free**2).sum(axis=1)
    apart = lengths[:, None] + lengths - 2 * free @ free.T
    confounded = (apart > 1e-8) & (group[:, None] == group) & (group != NOBODY)
    return Fit(
        value=np.where(group == NOBODY, np.nan, value),
        covariance=bread @ middle @ bread.T,
        questions=questions[:models],
        group=group,
        floor=_rounding(counted),
        within=counted.bounds,
        confounded=confounded,
    )


def _scatter(width: int, *parts: tuple[Codes, Codes, Floats, Floats]) -> tuple[Floats, Codes]:
    question, parameter, gradient, mass = map(np.concatenate, zip(*parts, strict=True))
    cells, cell = compact(paired(question, parameter, width))
    return scatter(cells // width, cells % width, sums(cell, gradient), sums(cell, mass), width)


@dataclass(frozen=True)
class _Solution:
    effects: Floats
    """The models', then the judges'."""
    inverse: Floats
    free: Floats
    """Columns along which the effects can move without changing the fit."""
    trust: Floats
    """How many scores each ballot's mean is worth."""
    within: Floats
    """Each score's residual about its ballot's."""
    between: Floats
    """The residual of each ballot's mean."""


class _Design:
    """The normal equations, with questions and ballots taken out so that their number is free."""

    def __init__(self, counted: WeightedScores, score: Floats) -> None:
        marks, (starts, sizes) = counted.marks, counted.marks.ballots
        self._model, self._starts, self._sizes = marks.model, starts, sizes
        self._models = models = counted.models
        self.weight = counted.mark_weight[starts]
        self.judge = _leniencies(marks.judge[starts], np.logical_or.reduceat(marks.anchor, starts))
        self.width = models + int(self.judge.max()) + 1
        self._question = compact(marks.question[starts])[1]
        self._mean = np.add.reduceat(score, starts) / sizes
        self._deviation = score - np.repeat(self._mean, sizes)

        # A row for each ballot: the share that each model has in its mean, and its judge.
        ends, shape = np.append(starts, len(marks)), (len(starts), self.width)
        shares = csr_array((np.repeat(1 / sizes, sizes), marks.model, ends), shape)
        each = np.arange(len(starts) + 1)
        self._ballots = shares + csr_array((np.ones(len(starts)), models + self.judge, each), shape)
        self._grams = {int(size): self._gram(shares, sizes == size) for size in compact(sizes)[0]}
        self._mass = sums(marks.model, counted.mark_weight, models)
        self._within = np.diag(np.pad(self._mass, (0, self.width - models)))
        for size, products in self._grams.items():
            self._within[:models, :models] -= size * products[:models, :models]
        self._within_sums = sums(marks.model, counted.mark_weight * self._deviation, self.width)

    def _gram(self, shares: csr_array, ballots: Mask) -> Floats:
        """Return the `gram` of some ballots. Each has one judge, so the judges' part is sums."""
        models, judges = self._models, self.width - self._models
        rows = shares if ballots.all() else shares[ballots]
        weight, judge = self.weight[ballots], self.judge[ballots]
        sizes = np.diff(rows.indptr)
        cell = paired(np.repeat(judge, sizes), rows.indices, models)
        mixed = sums(cell, rows.data * np.repeat(weight, sizes), judges * models)
        mixed = mixed.reshape(judges, models)
        among = gram(
            csr_array((rows.data, rows.indices, rows.indptr), (len(weight), models)), weight
        )
        return np.block([[among, mixed.T], [mixed, np.diag(sums(judge, weight, judges))]])

    def ballot_variance(self) -> float:
        """Estimate the variance of ballots' levels over that of scores, as Swamy and Arora do."""
        ballots = len(self._sizes)
        compared = int(np.count_nonzero(self._within.diagonal() > 1e-9))
        df_within = len(self._model) - ballots - (compared - 1)
        df_between = ballots - int(self._question.max()) - (self.width - self._models)
        if not compared or min(df_within, df_between) < 1:
            return 0.0
        fit = self.solve(_FIXED)
        noise = float(fit.within @ fit.within) / df_within
        level = float(fit.between @ fit.between / df_between - noise * np.mean(1 / self._sizes))
        return min(level / (noise + 1e-18), _FIXED) if level > 1e-12 else 0.0

    def solve(self, ballot_variance: float) -> _Solution:
        trust = self._sizes / (1 + self._sizes * ballot_variance)
        weight = self.weight * trust
        total = sums(self._question, weight)
        ends = np.append(np.flatnonzero(np.diff(self._question, prepend=-1)), len(weight))
        averaging = csr_array((weight / total[self._question], np.arange(len(weight)), ends))

        def about_question(values: Floats) -> Floats:
            centred: Floats = values - (averaging @ values)[self._question]
            return centred

        normal = self._within - gram(averaging @ self._ballots, total)
        for size, products in self._grams.items():
            normal += size / (1 + size * ballot_variance) * products
        mass = np.append(self._mass, sums(self.judge, weight))
        inverse, free = _invert(normal, mass, self._models)
        between_sums = self._ballots.T @ (weight * about_question(self._mean))
        effects = inverse @ (self._within_sums + between_sums)
        own = effects[self._model]
        mean = np.add.reduceat(own, self._starts) / self._sizes
        within = self._deviation - own + np.repeat(mean, self._sizes)
        between = about_question(self._mean - mean - effects[self._models + self.judge])
        return _Solution(effects, inverse, free, trust, within, between)


def _leniencies(judge: Codes, anchored: Mask) -> Codes:
    """Number the judges' leniencies. In a crowd, those who cast the fewest ballots share one."""
    _, level = compact(2 * (judge + 1) + anchored)
    cast = np.bincount(level)
    if len(cast) <= _MAX_JUDGES:
        return level
    return compact(np.where(cast[level] > np.sort(cast)[-_MAX_JUDGES], level + 1, 0))[1]


def _invert(matrix: Floats, size: Floats, models: int) -> tuple[Floats, Floats]:
    """Invert singular equations. What the data cannot tell apart goes to models, not judges."""
    scale = 1 / np.sqrt(np.where(size > 0, size, 1))
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    known = values > 1e-9
    vectors = vectors * scale[:, None]
    inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T
    free = np.linalg.qr(vectors[:, ~known])[0]
    left, lengths, right = np.linalg.svd(free[models:], full_matrices=False)
    moves = lengths > 1e-6
    undo = (right[moves].T / lengths[moves]) @ left[:, moves].T
    return inverse - free @ undo @ inverse[models:], free
