"""Pass, fail or inconclusive, for the overall figure and for each part."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from peerjury.projections.pairing.pairs import Pairs
from peerjury.projections.pairing.parts import Part, PartKind
from peerjury.projections.statistics.arrays import Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import ALPHA, holm

GateVerdict = Literal["pass", "fail", "inconclusive"]

_MOST_QUESTIONS = 1_000_000


@dataclass(frozen=True)
class GateTest:
    """One figure's own verdict. Any that fails makes the gate fail."""

    kind: PartKind
    name: str
    verdict: GateVerdict
    difference: Estimate
    margin: float
    questions: int

    @classmethod
    def of(cls, part: Part, verdict: GateVerdict) -> "GateTest":
        return cls(part.kind, part.name, verdict, part.seen.estimate, part.margin, len(part.seen))


@dataclass(frozen=True)
class Fall:
    """A part that is surely worse, by any amount, after Holm's correction over all the parts."""

    kind: PartKind
    name: str
    difference: Estimate
    questions: int


def decided(low: Floats, high: Floats, margin: float) -> tuple[Mask, Mask]:
    """Tell which intervals pass, and which fail."""
    passes = low >= -margin
    return passes, ~passes & (high < 0)


def unseen_share(questions: ArrayLike) -> Floats:
    """Return the largest share of questions that a sample of this size may well miss."""
    return np.asarray(1 - ALPHA ** (1 / np.asarray(questions)), np.float64)


def rules_out_disasters(mean: float, count: Floats, drop: float, margin: float) -> Mask:
    """Tell whether the margin holds if answers too rare to have come up each fall by `drop`.

    No interval can show such answers, since the sample has none of them.
    """
    return mean - unseen_share(count) * drop >= -margin


def is_too_small(pairs: Pairs, margin: float) -> bool:
    """Tell whether only the chance of unseen disasters stands in the way of a pass."""
    return (
        bool(len(pairs))
        and (pairs.estimate.low or 0) >= -margin
        and overall(pairs, margin)[0] != "pass"
    )


def overall(pairs: Pairs, margin: float) -> tuple[GateVerdict, int | None]:
    """Also return how many more questions like these would give another verdict."""
    if not len(pairs):
        return "inconclusive", None
    more = np.append(0, np.unique(np.geomspace(1, _MOST_QUESTIONS, 400).round()))
    count = pairs.mean.count * (1 + more / len(pairs))
    low, high = map(pairs.in_units, pairs.mean.ends(count))
    passes, fails = decided(low, high, margin)
    if pairs.lowest is not None:  # The interval of votes already supposes the worst question.
        drop = pairs.candidate.max() - pairs.lowest
        passes &= rules_out_disasters(pairs.mean.value, count, drop, margin)
    if passes[0] or fails[0]:
        return "pass" if passes[0] else "fail", None
    if not len(enough := more[passes | fails]):
        return "inconclusive", None
    step = 10 ** max(int(math.log10(enough[0])) - 1, 0)  # Two digits, since it is a guess.
    return "inconclusive", int(math.ceil(enough[0] / step) * step)


def surely_below(every: Sequence[Pairs], margins: Sequence[float]) -> list[bool]:
    """Tell which have surely fallen by more than their margin, after Holm's correction."""
    bounds = [pairs.from_units(-margin) for pairs, margin in zip(every, margins, strict=True)]
    tests = [
        np.nan if not len(pairs) else pairs.mean.p_against(at) if pairs.mean.value < at else 1.0
        for pairs, at in zip(every, bounds, strict=True)
    ]
    return [bool(p < pairs.alpha) for p, pairs in zip(holm(tests), every, strict=True)]


def part_tests(parts: Sequence[Part]) -> list[GateTest]:
    margins = [part.margin for part in parts]
    fell = surely_below([part.seen for part in parts], margins)
    at_best = surely_below([part.best for part in parts], margins)
    found = []
    for part, failed in zip(parts, np.logical_or(fell, at_best), strict=True):
        passed = all(overall(each, part.margin)[0] == "pass" for each in (part.seen, part.worst))
        found.append(GateTest.of(part, "fail" if failed else "pass" if passed else "inconclusive"))
    return found


def unexplained_changes(parts: Sequence[Part]) -> Iterator[str]:
    """Say which criteria of unknown direction surely moved by more than their margin."""
    moved = surely_below([part.seen for part in parts], [part.margin for part in parts])
    for name in dict.fromkeys(part.name for part, has in zip(parts, moved, strict=True) if has):
        yield (
            f"The criterion {name} changed by more than its margin, and it is not known which "
            f"way is better. Give --rules a file with criterion_directions: {{{name}: lower}}, "
            "or higher."
        )


def falls(parts: Sequence[Part]) -> list[Fall]:
    fell = surely_below([part.seen for part in parts], [0] * len(parts))
    found = [
        Fall(part.kind, part.name, part.seen.estimate, len(part.seen))
        for part, worse in zip(parts, fell, strict=True)
        if worse
    ]
    return sorted(found, key=lambda fall: fall.difference.value or 0)


def worst(every: list[GateVerdict]) -> GateVerdict:
    return max(every, key=["pass", "inconclusive", "fail"].index)
