"""How far jurors agree for the same reasons, from what they wrote, scored and cited.

The constants are calibrated by `benchmarks.consensus`; docs/evidence/judging.md has the figures.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import fmean

import numpy as np

from peerjury.projections.jury.cases import Opinion
from peerjury.projections.jury.embedding import Vector, cosine
from peerjury.projections.jury.stance import contradict, is_praise, stance, take_sides
from peerjury.projections.scores.scale import Scale

Agreements = Mapping[tuple[int, int], float]
"""From 0 to 1, for each pair of opinions with reasons, by their places, the lower first."""

_SUBJECT = ((0.0, 0.4, 0.8), (0.0, 0.7, 1.0))
"""From cosine to agreement. The middle point parts paraphrases from different faults."""
_SAME_CATEGORIES, _OTHER_CATEGORIES = 0.05, -0.1
_CLOSENESS = ((0.15, 0.6), (1.0, 0.0))
"""From the gap between two scores, as a share of the scale, to what remains of the agreement."""
_HIGH_SCORE, _TOP_SCORE = 0.7, 0.9
_SHARED_PRAISE = 0.9
_OPPOSED = 0.3


@dataclass(frozen=True)
class Theory:
    """One account of what went wrong, in the words of the juror most typical of its holders."""

    jurors: tuple[str, ...]
    failure_categories: tuple[str, ...]
    reason: str | None


def agreements(
    opinions: Sequence[Opinion], scale: Scale, vectors: Mapping[str, Vector]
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


def agreement(first: Opinion, second: Opinion, similarity: float, scale: Scale) -> float:
    """Estimate whether two jurors give the same account, given the cosine of their reasons.

    Two who only praise agree, whatever each chose to mention. Two whose scores lie far apart, or
    whose words come down on different sides, do not, however alike they sound.
    """
    cited = set(first.failure_categories), set(second.failure_categories)
    if all(cited):
        shared = len(cited[0] & cited[1]) / len(cited[0] | cited[1])
        similarity += _SAME_CATEGORIES * shared if shared else _OTHER_CATEGORIES
    agreed = float(np.interp(similarity, *_SUBJECT))
    stances = stance(first.reason or ""), stance(second.reason or "")
    if contradict(*stances) or (not cited[0] & cited[1] and take_sides(*stances)):
        agreed *= _OPPOSED
    elif _only_praises(first, scale) and _only_praises(second, scale):
        agreed = max(agreed, _SHARED_PRAISE)
    gap = abs(_share(first, scale) - _share(second, scale))
    return agreed * float(np.interp(gap, *_CLOSENESS))


def _only_praises(opinion: Opinion, scale: Scale) -> bool:
    if opinion.failure_categories:
        return False
    share, said = _share(opinion, scale), stance(opinion.reason or "")
    return (share >= _HIGH_SCORE and is_praise(said)) or (share >= _TOP_SCORE and not said.blame)


def _finds_fault(opinion: Opinion, scale: Scale) -> bool:
    return bool(opinion.failure_categories or opinion.reason) and not _only_praises(opinion, scale)


def _share(opinion: Opinion, scale: Scale) -> float:
    return round(scale.share(opinion.score), 9)


def consensus(pairs: Agreements) -> float | None:
    """Return the mean agreement. Without two reasons, or without the model, there is none."""
    return round(fmean(pairs.values()), 3) if pairs else None


def theories(
    opinions: Sequence[Opinion], pairs: Agreements, scale: Scale, threshold: float
) -> tuple[Theory, ...]:
    """Group the jurors who find fault, joining any two who agree. The commonest theory is first.

    Where reasons cannot be compared, jurors share a theory if they cite the same categories.
    """

    def link(one: int, other: int) -> float:
        cited = opinions[one].failure_categories
        same = one == other or (bool(cited) and cited == opinions[other].failure_categories)
        return pairs.get((min(one, other), max(one, other)), float(same))

    groups: list[list[int]] = []
    for place in (place for place, each in enumerate(opinions) if _finds_fault(each, scale)):
        near = [each for each in groups if any(link(place, one) >= threshold for one in each)]
        groups = [each for each in groups if each not in near]
        groups.append(sorted([place, *chain.from_iterable(near)]))

    def theory(group: list[int]) -> Theory:
        typical = max(group, key=lambda one: sum(link(one, other) for other in group))
        cited = {name for member in group for name in opinions[member].failure_categories}
        jurors = tuple(opinions[member].juror for member in group)
        return Theory(jurors, tuple(sorted(cited)), opinions[typical].reason)

    return tuple(map(theory, sorted(groups, key=lambda group: (-len(group), group))))
