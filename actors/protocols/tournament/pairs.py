"""Which pairs of answers each judge sees. Every pair goes before its judge in both orders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from peerjury.actors.protocols.tournament.design import PERIOD, Design, Scored, Slate

Pair = tuple[str, str]
_Assigned = dict[tuple[str, frozenset[str]], Pair]
"""By judge and by the two authors."""


def pair_slates(designs: Sequence[Design], index: int, scored: Sequence[Scored]) -> list[Slate]:
    """Return a question's slates. Each later design only adds what the earlier ones left short."""
    assigned: _Assigned = {}
    for design, by_retired in zip(designs, scored, strict=True):
        gone = design.retired & by_retired.keys()
        for judge, pair in [*assigned] if gone else ():
            if judge in gone and not pair <= by_retired[judge]:
                del assigned[judge, pair]
        if design.judges_per_answer:
            _assign_some(assigned, design, index)
        else:
            _assign_all(assigned, design, index)
    return [
        Slate(judge, shown) for (judge, _), (a, b) in assigned.items() for shown in ((a, b), (b, a))
    ]


def _assign_all(assigned: _Assigned, design: Design, index: int) -> None:
    for pair in combinations(design.authors, 2):
        if design.baseline is None or design.baseline in pair:
            for judge in design.judges:
                if judge not in pair or design.samples(index):
                    assigned.setdefault((judge, frozenset(pair)), pair)


def _assign_some(assigned: _Assigned, design: Design, index: int) -> None:
    """Put each answer in `judges_per_answer` pairs, with other rivals and judges where it can."""
    chance = design.chance("pairs", index % PERIOD)
    authors, judges = (
        chance.sample(names, len(names)) for names in (design.authors, design.judges)
    )
    seen = Counter((j, author) for j, pair in assigned if j not in pair for author in pair)
    met = Counter(author for _, author in seen.elements())
    load = Counter(judge for judge, _ in assigned)
    for turn in range(design.judges_per_answer or 0):
        for a, b in _matching(authors, design.baseline, turn):
            if all(met[author] > turn for author in (a, b) if author != design.baseline):
                continue
            free = [j for j in judges if j not in (a, b) and (j, frozenset((a, b))) not in assigned]
            if free:
                judge = min(free, key=lambda j: (seen[j, a] + seen[j, b], load[j]))
                assigned[judge, frozenset((a, b))] = a, b
                seen.update([(judge, a), (judge, b)])
                met.update([a, b])
                load[judge] += 1
    for judge in judges if design.samples(index) else ():
        if own := next((pair for pair in assigned.values() if judge in pair), None):
            assigned.setdefault((judge, frozenset(own)), own)


def _matching(authors: Sequence[str], baseline: str | None, turn: int) -> Iterator[Pair]:
    """Yield one turn of a round robin. Whoever would sit out meets a neighbour."""
    if baseline is not None:
        yield from (
            (author, baseline) for author in authors if author != baseline and baseline in authors
        )
    elif len(authors) > 1:
        ring = len(authors) - 1 + len(authors) % 2
        for step in range(1, ring // 2 + 1):
            yield authors[(turn + step) % ring], authors[(turn - step) % ring]
        yield authors[turn % ring], authors[(turn + 1) % ring if len(authors) % 2 else -1]
