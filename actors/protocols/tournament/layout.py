"""Which answers each judge sees together.

A question's slates follow from its place and from the designs that the run has had since it was
first judged. They never depend on what was answered or when, so a resume finds the same ones.
The exception is what a retired judge left unscored, which goes to others and cannot change again.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from peerjury.actors.protocols.tournament.design import Design, Scored, Slate, split
from peerjury.actors.protocols.tournament.pairs import pair_slates

ANCHORS = 2
"""How many answers that a judge has scored are shown again beside a late one."""


def lay_out(designs: Sequence[Design], index: int, scored: Sequence[Scored] = ()) -> list[Slate]:
    """Return a question's slates under its first design, then those that later ones add.

    `scored`, if given, has an entry for each design.
    """
    first, scored = designs[0], scored or [{}] * len(designs)
    if first.pairwise:
        return pair_slates(designs, index, scored)
    if first.judges_per_answer is None:
        slates = _full(first, index)
    else:
        # NumPy is slow to load, and only sparse designs need it.
        from peerjury.actors.protocols.tournament.sparse import sparse_slates

        slates = sparse_slates(first, index)
    for design, by_retired in zip(designs, scored, strict=True):
        if design != first:
            slates += _extension(_seen(slates, design, by_retired), first, design, index)
    return slates


def _full(design: Design, index: int) -> list[Slate]:
    chance, size = design.chance("full", index), len(design.authors)
    authors = chance.sample(design.authors, size)
    # The rows of a Williams square: over the judges, each answer takes each position equally
    # often, and its neighbours change.
    steps = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(size)]
    slates = []
    for row, judge in enumerate(chance.sample(design.judges, len(design.judges))):
        if size > design.ballot_size:
            order = chance.sample(authors, size)
        else:
            order = [authors[(row + step) % size] for step in steps]
        if judge in order and not design.samples(index):
            order.remove(judge)
        for part in _parts(order, judge, design.ballot_size):
            # Pairs from an odd number leave one over, which is shown beside an anchor.
            others = [a for a in order if a not in (judge, *part)][:1] if len(part) == 1 else []
            shown = chance.sample([*part, *others], 2) if others else part
            slates.append(Slate(judge, tuple(shown), frozenset(others)))
    return slates


def _parts(order: list[str], judge: str, most: int) -> list[tuple[str, ...]]:
    """Split a judge's answers so that its own is not the one left alone."""
    parts = split(order, most)
    return split(order[1:] + order[:1], most) if (judge,) in parts else parts


def _seen(slates: Sequence[Slate], design: Design, scored: Scored) -> dict[str, set[str]]:
    """Return the answers that each judge has been given, less those that it retired without."""
    seen: dict[str, set[str]] = defaultdict(set)
    for slate in slates:
        seen[slate.judge].update(slate.authors)
    for judge in design.retired & scored.keys():
        seen[judge] &= scored[judge]
    return seen


def _extension(seen: dict[str, set[str]], first: Design, design: Design, index: int) -> list[Slate]:
    """Return the slates that bring a question up to a later design, repeating none."""
    newcomers = set(design.authors) - set(first.authors)
    added = []
    for judge, lacking in _lacking(seen, first, design, index).items():
        chance = design.chance("extension", index, judge, lacking)
        scored = sorted(seen[judge] - {judge})
        unlinked = bool(design.retired) and newcomers.issuperset(lacking)
        if not scored and (unlinked or len(set(lacking) - {judge}) == 1):
            # With nothing to anchor on, such answers get company that is scored in earnest.
            spare = [author for author in design.authors if author not in (judge, *lacking)]
            lacking += chance.sample(spare, min(ANCHORS, len(spare)))
        count = min(ANCHORS, len(scored), design.ballot_size // 2)
        for part in _parts(chance.sample(lacking, len(lacking)), judge, design.ballot_size - count):
            anchors = chance.sample(scored, count)
            shown = chance.sample([*part, *anchors], len(part) + count)
            joined = judge in newcomers or newcomers.issuperset(part)
            added.append(Slate(judge, tuple(shown), frozenset(anchors), joined))
    return added


def _lacking(
    seen: dict[str, set[str]], first: Design, design: Design, index: int
) -> dict[str, list[str]]:
    """Return the answers that each judge has yet to be given."""
    lacking: dict[str, list[str]] = defaultdict(list)
    panel = (*design.judges, *design.retired)
    given = Counter(author for judge in panel for author in seen[judge] if author != judge)
    for author in design.authors:
        wanted = design.judges_per_answer
        if not wanted and author not in first.authors:
            wanted = design.judges_per_newcomer
        if wanted and given[author] >= wanted:
            continue
        free = [judge for judge in design.judges if judge != author and author not in seen[judge]]
        short = min(wanted - given[author], len(free)) if wanted else len(free)
        # A judge that has scored this question has anchors to compare with.
        if author not in first.authors and sum(bool(seen[judge]) for judge in free) >= short:
            free = [judge for judge in free if seen[judge]]
        for turn in range(short):
            lacking[free[(index * short + turn) % len(free)]].append(author)
    if design.samples(index):
        for judge in design.judges:
            sits = seen[judge] or judge in lacking
            if sits and judge in design.authors and judge not in seen[judge]:
                lacking[judge].append(judge)
    return lacking
