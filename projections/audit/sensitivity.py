"""How much the winner depends on the weights. The matrix is taken as given."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal

import numpy as np

from peerjury.projections.audit.figures import Handover, TippingPoint
from peerjury.projections.statistics.arrays import Floats

Weights = Mapping[str, float]

DRAWS = 10_000
_TIE = 1e-9


class Contest:
    """The targets' factor points. A total is a ratio, since a gap takes its weight with it."""

    def __init__(self, points: Mapping[str, Mapping[str, float | None]], weights: Weights) -> None:
        self._targets, self._factors = sorted(points), list(weights)
        table = np.array(
            [[points[target][factor] for factor in weights] for target in self._targets], float
        ).reshape(len(points), len(weights))
        self._known, self._points = (~np.isnan(table)).astype(float), np.nan_to_num(table)
        self._weights = self._vector(weights)

    def _vector(self, weights: Weights) -> Floats:
        return np.array([weights[factor] for factor in self._factors])

    def _totals(self, weights: Floats) -> Floats:
        covered = weights @ self._known.T
        totals: Floats = np.divide(
            weights @ self._points.T, covered, out=np.full_like(covered, -1), where=covered > 0
        )
        return totals

    def _winner(self, weights: Floats) -> int:
        totals = self._totals(weights)
        return int(np.argmax(totals >= totals.max() - _TIE))

    def _changes(self, start: Floats, end: Floats) -> Iterator[tuple[float, int, int]]:
        """Yield where the winner changes on a straight way, with the old winner and the new.

        Along it each total is a ratio of two linear functions, so two totals cross at the roots
        of a quadratic. Between neighbouring roots the leader cannot be passed.
        """
        step = end - start
        top = np.stack([self._points @ step, self._points @ start], axis=1)
        bottom = np.stack([self._known @ step, self._known @ start], axis=1)
        at, leader = 0.0, self._winner(start)
        while True:
            cuts = {at, 1.0}
            for rival in range(len(top)):
                gap = np.convolve(top[leader], bottom[rival]) - np.convolve(
                    top[rival], bottom[leader]
                )
                roots = np.roots(np.where(np.abs(gap) < _TIE, 0, gap))
                cuts.update(float(r.real) for r in roots if not r.imag and at < r.real < 1)
            for low, high in pairwise(sorted(cuts)):
                winner = self._winner(start + step * (low + high) / 2)
                if high - low > _TIE and winner != leader:
                    yield low, leader, winner
                    at, leader = (low + high) / 2, winner
                    break
            else:
                return

    def tipping_points(self) -> list[TippingPoint]:
        """Return, for each factor, the nearest weight each way at which another target wins."""
        found = []
        for index, factor in enumerate(self._factors if self._targets else ()):
            weight, alone = float(self._weights[index]), np.eye(len(self._factors))[index]
            if weight > 1 - _TIE:
                continue
            ways: dict[Literal["up", "down"], Floats] = {
                "down": self._weights * (1 - alone) / (1 - weight),
                "up": alone,
            }
            for direction, end in ways.items():
                if change := next(self._changes(self._weights, end), None):
                    at = float(weight + change[0] * (end[index] - weight))
                    winner, past = self._targets[change[2]], self._past(index, end, at, change[2])
                    found.append(TippingPoint(factor, weight, direction, at, winner, past))
        return found

    def _past(self, index: int, end: Floats, at: float, winner: int) -> float:
        """Round a tipping point towards `end`, more finely where a third would win by then."""
        start, step = self._weights, end - self._weights
        sign = 1 if step[index] > 0 else -1
        for parts in (10**digits for digits in range(2, 9)):
            weight: float = sign * (math.floor(round(sign * at * parts, 6)) + 1) / parts
            share = (weight - start[index]) / step[index]
            if share <= 1 + _TIE and self._winner(start + share * step) == winner:
                return weight + 0.0
        return at

    def handovers(self, origin: Weights) -> list[Handover]:
        """Return each change of winner on the way from `origin` to the weights in force."""
        start, found = self._vector(origin), []
        for share, loser, winner in self._changes(start, self._weights) if self._targets else ():
            between = (start + share * (self._weights - start)).tolist()
            weights = dict(zip(self._factors, between, strict=True))
            found.append(Handover(share, weights, self._targets[loser], self._targets[winner]))
        return found

    def win_shares(self, concentration: float) -> dict[str, float]:
        """Return how often each target wins under Dirichlet weights. Ties are shared out."""
        if not self._targets:
            return {}
        # Gamma draws are Dirichlet up to a scale, which a total ignores.
        shape = (DRAWS, len(self._factors))
        totals = self._totals(
            np.random.default_rng(0).gamma(concentration * self._weights, size=shape)
        )
        wins = totals >= totals.max(axis=1, keepdims=True) - _TIE
        shares = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)
        return dict(zip(self._targets, shares.tolist(), strict=True))
