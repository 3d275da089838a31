"""How far jurors agree for the same reasons, from what they wrote, scored and cited.

The constants are calibrated by `benchmarks.consensus`, and docs/jury.md has the figures.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from peerjury.projections.docket import Opinion
from peerjury.projections.embedding import Vector, cosine
from peerjury.projections.stance import are_opposed, is_praise, stance

Agreements = Mapping[tuple[int, int], float]
"""From 0 to 1, for each pair of opinions with reasons, by their places, the lower first."""

_SUBJECT = ((0.0, 0.45, 0.8), (0.0, 0.7, 1.0))
"""From cosine to agreement. The middle point parts paraphrases from different faults."""
_SAME_CATEGORIES, _OTHER_CATEGORIES = 0.08, -0.12
_CLOSENESS = ((0.15, 0.6), (1.0, 0.0))
"""From the gap between two scores, as a share of the scale, to what remains of the agreement."""
_HIGH_SCORE = 0.7
_SHARED_PRAISE = 0.9
_OPPOSED = 0.3


@dataclass(frozen=True)
class Theory:
    """One account of what went wrong, in the words of the juror most typical of its holders."""

    jurors: tuple[str, ...]
    failure_categories: tuple[str, ...]
    reason: str | None


def agreements(
    opinions: Sequence[Opinion], scale: tuple[float, float], vectors: Mapping[str, Vector]
) -> Agreements:
    reasoned = [
        (place, each, vectors[each.reason])
        for place, each in enumerate(opinions)
        if each.reason is not None and each.reason in vectors
    ]
    return {
        (one[0], other[0]): agreement(one[1], other[1], cosine(one[2], other[2]), scale)
        for one, other in combinations(reasoned, 2)
    }


def agreement(
    first: Opinion, second: Opinion, similarity: float, scale: tuple[float, float]
) -> float:
    """Estimate whether two jurors give the same account, given the cosine of their reasons.

    Two who only praise agree, whatever each chose to mention. Two whose scores lie far apart, or
    whose words come down on different sides, do not, however alike they sound.
    """
    cited = set(first.failure_categories), set(second.failure_categories)
    if all(cited):
        shared = len(cited[0] & cited[1]) / len(cited[0] | cited[1])
        similarity += _SAME_CATEGORIES * shared if shared else _OTHER_CATEGORIES
    agreed = _along(similarity, *_SUBJECT)
    if _only_praises(first, scale) and _only_praises(second, scale):
        agreed = max(agreed, _SHARED_PRAISE)
    elif not cited[0] & cited[1] and are_opposed(
        stance(first.reason or ""), stance(second.reason or "")
    ):
        agreed *= _OPPOSED
    return agreed * _along(abs(first.score - second.score) / (scale[1] - scale[0]), *_CLOSENESS)


def _along(value: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    return float(np.interp(value, xs, ys))


def _only_praises(opinion: Opinion, scale: tuple[float, float]) -> bool:
    high = opinion.score >= scale[0] + _HIGH_SCORE * (scale[1] - scale[0])
    return high and not opinion.failure_categories and is_praise(stance(opinion.reason or ""))


def consensus(pairs: Agreements) -> float | None:
    """Return the mean agreement. Without two reasons, or without the model, there is none."""
    return round(fmean(pairs.values()), 3) if pairs else None


def theories(
    opinions: Sequence[Opinion], pairs: Agreements, scale: tuple[float, float], threshold: float
) -> tuple[Theory, ...]:
    """Group the jurors who find fault, by average linkage, the most widely held theory first.

    Where reasons cannot be compared, jurors share a theory if they cite the same categories.
    """

    def link(one: int, other: int) -> float:
        cited = opinions[one].failure_categories
        same = one == other or (bool(cited) and cited == opinions[other].failure_categories)
        return pairs.get((min(one, other), max(one, other)), float(same))

    groups: list[list[int]] = []
    for place, opinion in enumerate(opinions):
        blames = stance(opinion.reason or "").blame or opinion.score < fmean(scale)
        if opinion.failure_categories or (
            opinion.reason and blames and not _only_praises(opinion, scale)
        ):
            nearness = [fmean(link(place, member) for member in group) for group in groups]
            if nearness and max(nearness) >= threshold:
                groups[nearness.index(max(nearness))].append(place)
            else:
                groups.append([place])

    def theory(group: list[int]) -> Theory:
        typical = max(group, key=lambda one: sum(link(one, other) for other in group))
        cited = {name for member in group for name in opinions[member].failure_categories}
        jurors = tuple(opinions[member].juror for member in group)
        return Theory(jurors, tuple(sorted(cited)), opinions[typical].reason)

    return tuple(map(theory, sorted(groups, key=len, reverse=True)))
