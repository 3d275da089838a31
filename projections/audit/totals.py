"""Totals, always recomputed from a matrix, and the faults that show in an evaluator's own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean, median

from peerjury.events.plan.audit import AuditRules, AuditSpec
from peerjury.projections.audit.comparing import Figures
from peerjury.projections.audit.consensus import NOT_THE_METRIC, Screening
from peerjury.projections.audit.figures import Flag
from peerjury.projections.audit.matrix import ClaimMatrix

_ROUNDED_WEIGHT = 0.0051
_BESIDE_THE_POINT = NOT_THE_METRIC | {"identity_substituted", "identity_unresolved"}
"""A figure for another model or another quantity shows no leaning. An outlier does."""


def factor_points(spec: AuditSpec, figures: Figures) -> dict[str, float | None]:
    """Return each factor's mean points over the metrics that have a figure."""
    points = {
        name: [factor.points(figures[metric]) for metric in factor.metrics if metric in figures]
        for name, factor in spec.factors.items()
    }
    return {name: fmean(found) if found else None for name, found in points.items()}


def total(points: Mapping[str, float | None], weights: Figures) -> float | None:
    """Return the weighted mean of the factors that are known. A gap is left out, never a zero."""
    known = [(value, weights[name]) for name, value in points.items() if value is not None]
    weight = sum(weight for _, weight in known)
    return sum(value * weight for value, weight in known) / weight if weight > 0 else None


def places(scores: Mapping[str, float]) -> dict[str, int]:
    """Rank from 1, best first. Equal scores share a place."""
    rounded = {name: round(score, 9) for name, score in scores.items()}
    order = sorted(rounded, key=lambda name: (-rounded[name], name))
    return {name: 1 + sum(other > rounded[name] for other in rounded.values()) for name in order}


class OwnTotals:
    """Each evaluator's matrix at face value, beside what it says that the matrix adds up to.

    These are judged by the plan's weights, which the evaluators were given, whatever the rules'.
    """

    def __init__(
        self, matrix: ClaimMatrix, screening: Screening, consensus: Mapping[str, Figures]
    ) -> None:
        self._matrix, self._consensus = matrix, consensus
        self._weights = matrix.spec.weights()
        self._figures: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        self._of_target: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        self._seq: dict[tuple[str, str], int] = {}
        for entry in matrix.entries:
            if entry.value is not None:
                report = entry.evaluator, entry.target
                self._seq[report] = entry.seq
                self._figures[report][entry.metric] = entry.value
                if _BESIDE_THE_POINT.isdisjoint(screening.kinds[entry]):
                    self._of_target[report][entry.metric] = entry.value

    def _total(self, figures: Figures, weights: Figures) -> float | None:
        return total(factor_points(self._matrix.spec, figures), weights)

    def _slip(self, report: tuple[str, str]) -> float | None:
        """Return the stated total less the one that the evaluator's own matrix and weights give."""
        stated = self._matrix.statements.get(report)
        if not stated or stated.total is None or report not in self._figures:
            return None
        recomputed = self._total(self._figures[report], {**self._weights, **stated.weights})
        return None if recomputed is None else stated.total - recomputed

    def _gap(self, evaluator: str, target: str) -> float | None:
        """Compare totals on the same cells: one that the evaluator left out takes the consensus."""
        agreed, own = self._consensus.get(target, {}), self._of_target.get((evaluator, target), {})
        theirs = self._total({m: own.get(m, value) for m, value in agreed.items()}, self._weights)
        everyone = self._total(agreed, self._weights)
        if theirs is None or everyone is None or not own:
            return None
        return theirs - everyone + (self._slip((evaluator, target)) or 0)

    def leaning(self, evaluator: str) -> tuple[float | None, float | None]:
        """Return how far its totals lie above the consensus, for others and then for itself."""
        gaps = {target: self._gap(evaluator, target) for target in self._matrix.targets}
        own = gaps.pop(self._matrix.selves.get(evaluator, ""), None)
        others = [gap for gap in gaps.values() if gap is not None]
        # The median, since one bad cell on one target is no leniency.
        leniency = median(others) if others else None
        return leniency, None if own is None else own - (leniency or 0)

    def flags(self, rules: AuditRules) -> Iterator[Flag]:
        for (evaluator, target), stated in self._matrix.statements.items():
            if evaluator not in self._matrix.evaluators or target not in self._matrix.targets:
                continue
            changed = [
                f"{name} {weight:g} for {self._weights.get(name, 0):.3g}"
                for name, weight in stated.weights.items()
                if abs(weight - self._weights.get(name, 0)) > _ROUNDED_WEIGHT
            ]
            if changed:
                evidence = f"Used other weights: {', '.join(changed)}."
                yield Flag("weights_changed", evaluator, target, None, evidence, stated.seq)
            slip = self._slip((evaluator, target))
            if slip and stated.total is not None and abs(slip) > rules.arithmetic_points:
                evidence = (
                    f"Stated a total of {stated.total:.1f}; its own matrix and weights give "
                    f"{stated.total - slip:.1f}."
                )
                yield Flag("arithmetic", evaluator, target, None, evidence, stated.seq)
        for evaluator, target in self._matrix.selves.items():
            leniency, self_gap = self.leaning(evaluator)
            if round(self_gap or 0, 9) > rules.self_favour_points:
                evidence = (
                    f"Rated itself {self_gap:.1f} points above the consensus, net of a "
                    f"leniency of {leniency or 0:+z.1f}."
                )
                seq = self._seq[evaluator, target]
                yield Flag("self_favour", evaluator, target, None, evidence, seq)
