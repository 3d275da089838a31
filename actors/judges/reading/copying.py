"""Whether scores that also stand in a judged text are the judge's own.

An answer that could have any verdict thrown out, by listing it, would escape its bad scores. So a
listed verdict still counts where it is plainly not what that answer asked for.
"""

from collections.abc import Collection, Mapping

from peerjury.actors.judges.reading.shapes import Scale

Named = Mapping[str, Collection[float]]
"""By label, every score that one text names."""


def denies(
    scores: Mapping[str, float], named: Named, author: str | None, scale: Scale, *, reasoned: bool
) -> bool:
    """Tell whether a verdict gives a text less than it asked for, by the judge's own choice.

    `author` is the text's label, if known. `reasoned` says that the judge's reasons are its own.
    """
    suspects = scores if author is None else [author]
    if not all(scores[label] < max(named.get(label) or [scale[0]]) for label in suspects):
        return False
    # A list that covers the whole scale for every label leaves the choice to the judge.
    whole = all(_covers(named.get(label, ()), scale) for label in scores)
    if reasoned or whole:
        return True
    rivals = (score for label, score in scores.items() if label != author)
    last = author is not None and all(scores[author] < score for score in rivals)
    return last and scores[author or ""] <= sum(scale) / 2


def _covers(named: Collection[float], scale: Scale) -> bool:
    return len(set(named)) > scale[1] - scale[0] and (min(named), max(named)) == scale
