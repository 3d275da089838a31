"""Sparse designs: each answer goes to a few judges, and the choices even out over questions."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from peerjury.actors.protocols.tournament.design import PERIOD, Design, Slate
from peerjury.events.base import digest

# The weights of a greedy choice, each large enough to overrule those below it.
_BARRED, _LAST_CHANCE, _NEED, _SAME_LAB = 1e14, 1e10, 1e6, 2.0

_Rows = list[list[tuple[str, tuple[str, ...]]]]
"""Each question's slates, as a judge and its authors."""
_kept: dict[Design, _Rows] = {}


def sparse_slates(design: Design, index: int) -> list[Slate]:
    """Return slates on which exactly `judges_per_answer` others score each answer."""
    if index % PERIOD < len(kept := _kept.get(design, ())):
        return [Slate(*slate) for slate in kept[index % PERIOD]]
    return _layout(design).slates(index % PERIOD) if design.authors else []


class KeptLayout:
    """Pickled, it spares another process the second that a wide panel's layout takes."""

    def __init__(self, design: Design, questions: int) -> None:
        self._design, self._questions = design, min(questions, PERIOD)

    def __reduce__(self) -> tuple[Callable[..., None], tuple[Design, _Rows, str]]:
        if len(rows := _kept.get(self._design, [])) < self._questions:
            layout = _SparseLayout(self._design)  # The cached one may be in use on another thread.
            slates = map(layout.slates, range(self._questions))
            rows = [[(slate.judge, slate.authors) for slate in each] for each in slates]
            _keep(self._design, rows, np.__version__)
        return _keep, (self._design, rows, np.__version__)


def _keep(design: Design, rows: _Rows, numpy_version: str) -> None:
    if numpy_version == np.__version__:  # Another may draw other random numbers.
        _kept.clear()
        _kept[design] = rows


class _SparseLayout:
    """Lays out questions in order, choosing the judges, pairs and positions used least so far."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._chance = np.random.default_rng(int(digest(design.seed, "sparse"), 16))
        authors, judges = len(design.authors), len(design.judges)
        row = {author: row for row, author in enumerate(design.authors)}
        self._own = [row.get(judge) for judge in design.judges]
        self._lab = np.unique(design.labs, return_inverse=True)[1]
        self._load = np.zeros(judges)
        self._judged = np.zeros((judges, authors))
        self._met = np.zeros((authors, authors))
        # Judges' own answers share the last row, so that they too take every position.
        self._placed = [[0] * min(design.ballot_size, authors) for _ in range(authors + 1)]
        self._slates: list[list[Slate]] = []

    def slates(self, index: int) -> list[Slate]:
        while len(self._slates) <= index:
            self._slates.append(self._lay_out(self._design.samples(len(self._slates))))
        return list(self._slates[index])

    def _lay_out(self, sampled: bool) -> list[Slate]:
        design, authors = self._design, len(self._design.authors)
        sizes = self._sizes(sampled)
        need = np.full(authors, design.judges_per_answer or 0)
        chances = np.full(authors, len(sizes))
        chances[[own for judge in sizes if (own := self._own[judge]) is not None]] -= 1
        by_lab = np.zeros((len(self._lab), authors))
        noise = self._chance.random((len(sizes), authors))
        groups: dict[int, list[list[int]]] = {}
        for turn, (judge, own) in enumerate((judge, self._own[judge]) for judge in sizes):
            cost = self._judged[judge] + _SAME_LAB * by_lab[self._lab[judge]] + noise[turn]
            cost *= max(sizes[judge])  # To weigh as much as the pairs on a slate together.
            cost += _BARRED * (need == 0) - _NEED * need - _LAST_CHANCE * (need >= chances)
            chances -= 1
            if own is not None:
                cost[own] += _BARRED
                chances[own] += 1
            groups[judge] = [self._pick(cost, size) for size in sizes[judge]]
            taken = [author for group in groups[judge] for author in group]
            need[taken] -= 1
            by_lab[self._lab[judge], taken] += 1
        for author in np.repeat(np.arange(authors), need).tolist():
            self._add_judge(author, groups, sampled)
        slates = []
        for judge, own_groups in groups.items():
            for number, group in enumerate(filter(None, own_groups)):
                self._load[judge] += len(group)
                self._judged[judge, group] += 1
                rows = np.array(group)
                self._met[rows[:, None], rows] += 1
                if sampled and number == 0 and self._own[judge] is not None:
                    group = [*group, authors]
                names = (*design.authors, design.judges[judge])
                slates.append(Slate(names[-1], tuple(names[row] for row in self._arrange(group))))
        return slates

    def _room(self, judge: int, number: int, sampled: bool) -> int:
        """Count the places for others on a judge's slate; its first may hold its own answer."""
        return self._design.ballot_size - (sampled and not number and self._own[judge] is not None)

    def _sizes(self, sampled: bool) -> dict[int, list[int]]:
        """Choose the least loaded judges and their slates' sizes: few slates, near-equal."""
        authors = len(self._design.authors)
        short = authors * (self._design.judges_per_answer or 0)
        queue = np.argsort(self._load + self._chance.random(len(self._load))).tolist()
        sizes: dict[int, list[int]] = {}
        for number in range(authors):
            for judge in queue:
                left = authors - (self._own[judge] is not None) - sum(sizes.get(judge, ()))
                if short > 0 and left:
                    size = min(left, self._room(judge, number, sampled))
                    sizes.setdefault(judge, []).append(size)
                    short -= size
        for _ in range(-short):
            fullest = max(reversed(sizes.values()), key=max)
            fullest[fullest.index(max(fullest))] -= 1
        for counts in sizes.values():
            while counts[-1] + 1 < max(counts) and counts[-1] < self._design.ballot_size - 1:
                counts[counts.index(max(counts))] -= 1
                counts[-1] += 1
        return sizes

    def _pick(self, cost: NDArray[np.float64], size: int) -> list[int]:
        """Take the cheapest authors, preferring those who have met least, and bar them."""
        group: list[int] = []
        together = cost.copy()
        while len(group) < size and together[author := int(together.argmin())] < _BARRED / 2:
            group.append(author)
            together += self._met[author]
            together[author] = cost[author] = _BARRED
        return group

    def _add_judge(self, author: int, groups: dict[int, list[list[int]]], sampled: bool) -> None:
        """Find one more judge for an answer that the greedy pass left short."""
        free = [
            judge
            for judge in np.argsort(self._load, kind="stable").tolist()
            if self._own[judge] != author and not any(author in h for h in groups.get(judge, ()))
        ]
        for judge in free:
            for number, group in enumerate(groups.get(judge, ())):
                if len(group) < self._room(judge, number, sampled):
                    group.append(author)
                    return
        groups.setdefault(free[0], []).append([author])

    def _arrange(self, group: list[int]) -> list[int]:
        """Give each position to the author who has had it least, against those still open."""
        left, order = self._chance.permutation(group).tolist(), []
        for place in range(len(group)):
            counts = [self._placed[author][place : len(group)] for author in left]
            surplus = [count[0] * len(count) - sum(count) for count in counts]
            order.append(left.pop(surplus.index(min(surplus))))
            self._placed[order[-1]][place] += 1
        return order


_layout = lru_cache(maxsize=16)(_SparseLayout)
