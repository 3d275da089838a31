"""The mean of differences by question, with an interval that holds on few or skewed ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from peerjury.projections.statistics.arrays import Floats
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.uncertainty import ALPHA, clustered_means, p_value, t_quantile

LEAST_SHOCK = 0.5
"""Of the scale: how far the next question may lie from the mean, however alike the others were.

With a third, the most skewed real pair in `benchmarks/gate.py` passes wrongly in 6% of runs.
"""


@dataclass(frozen=True)
class MeanDifference:
    """A t interval, each end of which supposes one more question that goes badly for that end.

    A plain one is too sure where the rare large differences have not come up. That question lies
    as far from the mean as any that was seen. Where results are all or nothing it is the worst
    possible, so differences that are all 0 give the rule of three.
    """

    value: float
    variance: float
    """Of one question."""
    count: float
    """Of questions. Unequal weights make them worth fewer."""
    shock: float
    span: float
    """The largest difference that is possible."""
    alpha: float = ALPHA

    @classmethod
    def of(
        cls, differences: Floats, weights: Floats, span: float, *, all_or_nothing: bool = False
    ) -> Self:
        """Take at least one difference."""
        mean = clustered_means(differences, np.arange(len(differences)), weights=weights)
        value = float(mean.value[0])
        count = round(float(weights.sum() ** 2 / (weights @ weights)), 9)
        seen = float(np.abs(differences - value).max())
        shock = 2 * span if all_or_nothing else max(seen, LEAST_SHOCK * span)
        return cls(value, float(np.nan_to_num(mean.error[0])) ** 2 * count, count, shock, span)

    def ends(self, count: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """Return the interval, or those to expect of `count` such questions.

        With too few questions it holds all that is possible.
        """
        n = np.asarray(self.count if count is None else count, np.float64)

        def end(side: int) -> Floats:
            mean, error = self._with_one_more(n, side)
            reached = np.clip(
                mean + side * t_quantile(n, self.alpha) * error, -self.span, self.span
            )
            return np.where(n < FEWEST_QUESTIONS, side * self.span, reached)

        return end(-1), end(1)

    @property
    def p(self) -> float:
        """Test against 0, two-sided, as the interval does. NaN with too few questions."""
        return self.p_against(0)

    def p_against(self, supposed: float) -> float:
        if self.count < FEWEST_QUESTIONS:
            return np.nan
        gap = self.value - supposed
        mean, error = self._with_one_more(np.asarray(self.count), -1 if gap > 0 else 1)
        left = mean - supposed
        return float(p_value(left, error, self.count)) if left * gap > 0 else 1.0

    def _with_one_more(self, n: Floats, side: int) -> tuple[Floats, Floats]:
        away = np.clip(self.value + side * self.shock, -self.span, self.span) - self.value
        squares = (n - 1) * self.variance + n / (n + 1) * away**2
        return self.value + away / (n + 1), np.sqrt(squares / (n * (n + 1)))
