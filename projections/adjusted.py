"""Figures made from scores: their plain mean, and the mean net of leniency and difficulty."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from peerjury.projections.counted import Counted
from peerjury.projections.fits import Fit, centring, components, gram, mean_fit, scatter
from peerjury.projections.scores import NOBODY, Codes, Floats
from peerjury.projections.uncertainty import compact, ratio

_MAX_JUDGES = 500
_FIXED = 1e4
"""A ratio of variances at which each ballot has, in effect, a level of its own."""


def score_groups(counted: Counted) -> Codes:
    """Group the models that met: one judge scored both on one question, or is one of the two."""
    marks, models = counted.marks, counted.models
    sitting = (np.diff(marks.question, prepend=-2) != 0) | (np.diff(marks.judge, prepend=-2) != 0)
    starts = np.flatnonzero(sitting)
    met = np.zeros((models, models), np.bool_)
    met[marks.model[starts][np.cumsum(sitting) - 1], marks.model] = True
    present = met.any(axis=0)
    group = components(met | met.T, present)
    if len(np.unique(group[present])) < 2:
        return group
    # Two models that only judge each other still answered side by side.
    author = np.append(counted.scores.judge_model, NOBODY)[marks.judge[starts]]
    answer = marks.question * np.int64(models)
    beside = (author != NOBODY) & np.isin(answer[starts] + author, answer + marks.model)
    met[author[beside], marks.model[starts[beside]]] = True
    return components(met | met.T, present)


def _rounding(counted: Counted) -> Floats:
    """Return the variance that rounding to whole scores hides in each model's mean."""
    marks = counted.fresh
    step = 1.0 if (marks.score == marks.score.round()).all() else 1e-4
    return step**2 / 12 / np.maximum(np.bincount(marks.model, minlength=counted.models), 1)


def peer_scores(counted: Counted, group: Codes) -> Fit:
    """Estimate each model's weighted mean score. Leniency and difficulty stay in it."""
    marks, models = counted.fresh, np.int64(max(counted.models, 1))
    weight = counted.weight(marks)
    cells, cell = compact(marks.question * models + marks.model)
    sums, mass = (np.bincount(cell, x, len(cells)) for x in (weight * marks.score, weight))
    value, covariance, questions = mean_fit(*np.divmod(cells, models), sums, mass, counted.models)
    group = np.where(questions > 0, group, NOBODY)
    return Fit(value, covariance, questions, group, _rounding(counted), counted.bounds)


@dataclass(frozen=True)
class Adjusted:
    fit: Fit
    confounded: bool
    """Some judges share no model with the others, so their leniency could not be removed."""


def adjusted_scores(counted: Counted, group: Codes) -> Adjusted:
    """Estimate `score = model + judge + question + ballot + noise`, by generalised least squares.

    Ballots' levels are random, with a variance measured from the data: where they matter, models
    are compared within ballots, and where they do not, small ballots lose nothing. A judge has a
    second leniency on ballots with anchors, which were cast later. Each group is put at the level
    of its own mean score, so a complete design gives back the plain means.
    """
    marks, models = counted.marks, counted.models
    if not len(marks):
        return Adjusted(peer_scores(counted, group), False)
    design = _Design(counted)
    solution = design.solve(design.ballot_variance())
    weight = counted.weight(marks)
    fresh = weight * ~marks.anchor
    share = np.bincount(marks.model, fresh, models)
    mean_of = centring(group, share)
    level = mean_of @ np.nan_to_num(
        ratio(np.bincount(marks.model, fresh * marks.score, models), share)
    )
    contrast = np.eye(models) - mean_of
    value = contrast @ solution.effects[:models] + level

    # A question moves a figure through the models' effects, the judges' and its group's level.
    groups, place = np.unique(group, return_inverse=True)
    width = design.width + len(groups)
    starts, sizes, ballot_weight = counted.starts, counted.sizes, design.weight
    pull = solution.trust * solution.between
    shares = [
        (
            marks.question,
            marks.model,
            weight * (solution.within + np.repeat(pull / sizes, sizes)),
            weight,
        ),
        (
            marks.question[starts],
            models + design.judge,
            ballot_weight * pull,
            ballot_weight * sizes,
        ),
        (
            marks.question,
            design.width + place[marks.model],
            fresh * (marks.score - value[marks.model]),
            fresh,
        ),
    ]
    question, parameter, gradient, mass = map(np.concatenate, zip(*shares, strict=True))
    cells, cell = compact(question * np.int64(width) + parameter)
    sums = (np.bincount(cell, x, len(cells)) for x in (gradient, mass))
    middle, questions = scatter(*np.divmod(cells, width), next(sums), next(sums), width)
    to_level = np.nan_to_num(ratio(group[:, None] == groups, np.bincount(place, share)))
    bread = np.hstack([contrast @ solution.inverse[:models], to_level])
    fit = Fit(
        value=np.where(group == NOBODY, np.nan, value),
        covariance=bread @ middle @ bread.T,
        questions=questions[:models],
        group=group,
        floor=_rounding(counted),
        within=counted.bounds,
    )
    return Adjusted(fit, bool(np.abs(contrast @ solution.free[:models]).max(initial=0) > 1e-4))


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

    def __init__(self, counted: Counted) -> None:
        marks, starts, sizes = counted.marks, counted.starts, counted.sizes
        self._marks, self._sizes, self._models = marks, sizes, counted.models
        row_weight = counted.weight(marks)
        self.weight = row_weight[starts]
        self.judge = _leniencies(marks.judge[starts], np.logical_or.reduceat(marks.anchor, starts))
        self.width = self._models + int(self.judge.max()) + 1
        _, self._question = compact(marks.question[starts])
        self._mean = np.add.reduceat(marks.score, starts) / sizes
        self._deviation = marks.score - np.repeat(self._mean, sizes)
        ends = np.append(starts, len(marks))
        shape = len(starts), self.width
        shares = csr_array((np.repeat(1 / sizes, sizes), marks.model, ends), shape)
        judged = np.arange(len(starts) + 1)
        self._ballots = shares + csr_array(
            (np.ones(len(starts)), self._models + self.judge, judged), shape
        )
        self._shares = shares
        totals = np.bincount(marks.model, row_weight, self.width)
        self._within = np.diag(totals) - gram(shares, self.weight * sizes)
        self._within_sums = np.bincount(marks.model, row_weight * self._deviation, self.width)

    def ballot_variance(self) -> float:
        """Estimate the variance of ballots' levels over that of scores, as Swamy and Arora do."""
        ballots = len(self._sizes)
        df_within = (
            len(self._marks) - ballots - (np.count_nonzero(np.diag(self._within) > 1e-9) - 1)
        )
        df_between = ballots - int(self._question.max()) - (self.width - self._models)
        if min(df_within, df_between) < 1 or len(self._marks) == ballots:
            return 0.0
        fit = self.solve(_FIXED)
        noise = np.sum(fit.within**2) / df_within
        level = np.sum(fit.between**2) / df_between - noise * np.mean(1 / self._sizes)
        return float(np.clip(level / max(noise, 1e-18), 0, _FIXED)) if level > 1e-12 else 0.0

    def solve(self, ballot_variance: float) -> _Solution:
        trust = self._sizes / (1 + self._sizes * ballot_variance)
        weight = self.weight * trust
        total = np.bincount(self._question, weight)
        ends = np.append(np.flatnonzero(np.diff(self._question, prepend=-1)), len(weight))
        averaging = csr_array((weight / total[self._question], np.arange(len(weight)), ends))

        def about_question(values: Floats) -> Floats:
            centred: Floats = values - (averaging @ values)[self._question]
            return centred

        between = gram(self._ballots, weight) - gram(averaging @ self._ballots, total)
        size = (
            (self._ballots.T @ weight)[self._models :],
            self._shares.T @ (self.weight * self._sizes),
        )
        inverse, free = _invert(
            self._within + between, np.append(size[1][: self._models], size[0]), self._models
        )
        sums = self._within_sums + self._ballots.T @ (weight * about_question(self._mean))
        effects = inverse @ sums
        expected = effects[self._marks.model] - np.repeat(self._shares @ effects, self._sizes)
        residual = about_question(self._mean - self._ballots @ effects)
        return _Solution(effects, inverse, free, trust, self._deviation - expected, residual)


def _leniencies(judge: Codes, anchored: np.ndarray) -> Codes:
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
