"""Each model's mean label over all cases, from a random sample of labels and a prediction of all.

This is prediction-powered inference (arXiv:2403.07008). The sample measures how far off the
predictions are, so a poor prediction widens an interval and does not bias it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerjury.projections.statistics.arrays import NOBODY, Codes, Columns, Floats
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS, Fit
from peerjury.projections.statistics.grouped import paired, products, sums
from peerjury.projections.statistics.uncertainty import compact, ratio, t_quantile

_FOLDS = 5
_PENALTIES = 0.5, 2, 30
"""On the model's mean, the case's distance from it, and each judge's; in labels' worth."""
_LEAST_SLOPE = 0.5
"""On the model's mean. A few noisy labels can make it negative, which reverses the whole order.
Labels that really contradict the panel still move each model, as errors of the prediction."""
_POOLED_DF = 4
"""How many questions' worth of all models' scatter is mixed into each one's own."""
_LEAST_SPREAD = 0.05
"""Of the panel's errors over models, as a share of the variance with which one is measured."""
_SPREAD_DISCOUNT = 0.5
"""The standard errors taken off that spread, since luck in it would reorder the models."""
_NOISE_INFLATION = 20
"""A variance from n degrees of freedom is raised by this ÷ n: few labels can agree by luck."""
_UNSEEN = 3
"""The rule of three: of n questions' kind, up to 3 in n + 3 may be unlike any that were seen."""


@dataclass(frozen=True)
class Cases(Columns):
    """Answers, or sides of pairs."""

    question: Codes
    model: Codes
    weight: Floats
    predictors: Floats
    """A column for the model's usual figure, one for the case's distance from it, then judges'."""


@dataclass(frozen=True)
class Sample:
    every: Cases
    labelled: Cases
    said: Floats
    """The mean label of each labelled case."""
    rival: Codes | None
    """For votes, each labelled side's opponent."""
    labels: int
    unlabelled: int
    """The answers or pairs that could still be labelled."""


class Corrected:
    """The estimates from a sample that is not empty, whose labels lie `within` two ends."""

    def __init__(self, sample: Sample, models: int, within: tuple[float, float]) -> None:
        self.sample, self._models, self._within = sample, models, within
        every, seen = sample.every, sample.labelled
        usual = np.column_stack([self._means(every, each) for each in every.predictors.T])
        slopes, held_out = _slopes(sample)
        level = np.average(sample.said - seen.predictors @ slopes, weights=seen.weight)
        self._predicted: Floats = level + usual @ slopes
        # Each label, less how much better than its model's usual the panel thought that case.
        net = sample.said - ((seen.predictors - usual[seen.model]) * held_out).sum(axis=1)
        self._measured = self._means(seen, net)
        self._of_labels = self._by_question(seen, net)
        self._of_panel = self._by_question(every, every.predictors @ slopes)
        self.questions = np.bincount(self._of_labels[1], minlength=models)
        """How many questions each model has a label on."""

    def _means(self, cases: Cases, values: Floats) -> Floats:
        columns = cases.weight * values, cases.weight
        return ratio(*(sums(cases.model, each, self._models) for each in columns))

    def _by_question(self, cases: Cases, values: Floats) -> tuple[Codes, Codes, Floats]:
        """Return how far each question moves each model's mean, raised as the jackknife would."""
        cells, cell = compact(paired(cases.question, cases.model, self._models))
        question, model = np.divmod(cells, self._models)
        pull = sums(cell, cases.weight * (values - self._means(cases, values)[cases.model]))
        mass, count = sums(cell, cases.weight), sums(model)[model]
        moved = ratio(pull * np.sqrt(1 - 1 / count), sums(model, mass)[model] - mass)
        return question, model, np.where(count > 1, moved, 0)

    @cached_property
    def _noise(self) -> tuple[Floats, Floats]:
        """Return the weight of each model's own scatter, and the variance lent by all models'."""
        _, model, moved = self._of_labels
        count, free = self.questions, np.maximum(self.questions - 1, 0)
        # One more question, half the scale off, keeps labels that all agree from looking exact.
        scatter = free * count @ sums(model, moved**2, self._models) + np.ptp(self._within) ** 2 / 4
        own = free / (free + _POOLED_DF)
        return own, np.nan_to_num(ratio((1 - own) * scatter / (free.sum() + 1), count))

    @cached_property
    def _label_variance(self) -> Floats:
        _, model, moved = self._of_labels
        own, lent = self._noise
        return own * sums(model, moved**2, self._models) + lent

    @cached_property
    def _covariance(self) -> Floats:
        own, lent = self._noise
        question, model, moved = self._of_labels
        moved = np.append(moved * np.sqrt(own[model]), self._of_panel[2])
        question = np.append(question, self._of_panel[0])
        model = np.append(model, self._of_panel[1])
        alike = np.eye(self._models)
        if self.sample.rival is not None:  # One side's luck is the other's bad luck.
            met = np.zeros_like(alike)
            np.add.at(met, (self.sample.labelled.model, self.sample.rival), 1)
            alike -= np.nan_to_num(ratio(met, np.sqrt(np.outer(*[met.sum(axis=0)] * 2))))
        pooled = alike * np.sqrt(np.outer(lent, lent))
        return np.asarray(products(question, model, self._models, moved) + pooled, np.float64)

    @cached_property
    def value(self) -> Floats:
        """The prediction, moved towards the labels as far as they can be trusted.

        Moved all the way, a few noisy labels would rank worse than none. NaN without a case.
        """
        seen, (own, lent) = self.questions > 0, self._noise
        # The pooled variance alone: a model's own is smallest just when its labels are lopsided.
        off, noise = (self._measured - self._predicted)[seen], (lent / (1 - own))[seen]
        noise = noise * (1 + _NOISE_INFLATION / (np.maximum(self.questions - 1, 0).sum() + 1))
        # The prediction's level and slope were fitted to these, which leaves them too small.
        free = max(len(off) - 2, 1) / len(off)
        excess = (off**2 / noise).sum() / free - len(off) - _SPREAD_DISCOUNT * np.sqrt(2 * len(off))
        spread = max(excess / (1 / noise).sum(), _LEAST_SPREAD * np.median(noise))
        value = self._predicted.copy()
        value[seen] += off * spread / (spread + noise)
        return value

    def certainty(self, group: Codes) -> Fit:
        """Return the unbiased estimates, which alone say what is settled."""
        few = self.questions < FEWEST_QUESTIONS
        return Fit(
            value=np.where(self.questions > 0, self._measured, self._predicted),
            covariance=self._covariance,
            questions=self._df + 1,
            group=np.where(np.isnan(self._predicted), NOBODY, group),
            floor=np.zeros(self._models),
            confounded=few[:, None] | few,
        )

    @property
    def _df(self) -> Codes:
        free = np.maximum(self.questions - 1, 0)
        return np.asarray(np.minimum(free + _POOLED_DF, free.sum() + 1), np.int64)

    def ends(self, growth: float = 1) -> tuple[Floats, Floats]:
        """Return the 95% intervals, or those to expect of `growth` times as many labels.

        Each is the unbiased estimate's, stretched to hold `value`. NaN without a label.
        """
        variance = self._covariance.diagonal() - self._label_variance * (1 - 1 / growth)
        reach = t_quantile(self._df * growth) * np.sqrt(np.maximum(variance, 0))
        (bottom, top), unseen = self._within, _UNSEEN / (self.questions * growth + _UNSEEN)
        middle = np.clip(self._measured, bottom, top)
        low = np.minimum(middle - np.maximum(reach, unseen * (middle - bottom)), self.value)
        high = np.maximum(middle + np.maximum(reach, unseen * (top - middle)), self.value)
        return np.clip(low, bottom, top), np.clip(high, bottom, top)


def _slopes(sample: Sample) -> tuple[Floats, Floats]:
    """Return a ridge regression's slopes, and for each label those fitted without its question.

    They are drawn towards taking the panel at its word.
    """
    seen, spread = sample.labelled, sample.every.predictors.var(axis=0)
    kind = np.minimum(np.arange(len(spread)), 2)
    start = (kind < 2).astype(np.float64)
    # A predictor that never varies keeps its starting slope.
    penalty = np.diag(np.array(_PENALTIES)[kind] * np.where(spread > 1e-12, spread, 1))
    weight = seen.weight / seen.weight.mean() / (1 if sample.rival is None else 2)
    error = sample.said - seen.predictors @ start

    def fitted(rows: Codes) -> Floats:
        if not len(rows):
            return start
        x = seen.predictors[rows] - np.average(seen.predictors[rows], 0, weight[rows])
        weighted = x.T * weight[rows]
        slopes: Floats = start + np.linalg.solve(weighted @ x + penalty, weighted @ error[rows])
        slopes[0] = max(slopes[0], _LEAST_SLOPE)
        return slopes

    fold = compact(seen.question)[1] % _FOLDS
    held_out = np.array([fitted(np.flatnonzero(fold != each)) for each in range(_FOLDS)])
    return fitted(np.arange(len(seen))), held_out[fold]
