"""Whether arbiters were right: their rulings and the panel's view, beside labels or references."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from peerjury.projections.arbiters.rulings import CellKey, Record
from peerjury.projections.common.grouping import group_by
from peerjury.projections.grading.references import grades_of, references_of
from peerjury.projections.scores.coded import Codes, Floats, Scores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.truth import evidence
from peerjury.projections.truth.fidelity import (
    MEASURE_NAMES,
    Measure,
    correlates,
    mean_of,
    right_scores_higher,
    right_wins,
)
from peerjury.projections.truth.labels import Labels

Against = Literal["people", "references"]
Rulings = Mapping[str | None, Mapping[CellKey, float]]
"""By arbiter, with the blend under None."""


@dataclass(frozen=True)
class Check:
    """One arbiter, or an experiment's blend, on those of its disputes that have a truth."""

    against: Against
    measure: str
    experiment: str
    arbiter: str | None
    """None for the blend."""
    cases: int
    agreement: Estimate
    gain: Estimate
    """Over the panel, on the same cases."""
    gap_to_best: Estimate | None = None
    """For a blend: its agreement less that of the blend that gained most, on shared cases."""


@dataclass(frozen=True)
class _Truth:
    """The truth of some answers, or of some pairs from the side of their first model."""

    against: Against
    measure: Measure
    cells: Mapping[CellKey, float]

    def compare(
        self, said: Mapping[CellKey, float], other: Mapping[CellKey, float] | None = None
    ) -> Estimate:
        """Return how well `said` agrees, or how much better than `other` where both spoke."""
        shared = [cell for cell in said if other is None or cell in other]
        truth = np.array([self.cells[cell] for cell in shared])
        question = np.unique([cell.subject for cell in shared], return_inverse=True)[1]
        parts = self.measure(np.array([said[cell] for cell in shared]), truth)
        if other is not None:
            parts = parts - self.measure(np.array([other[cell] for cell in shared]), truth)
        if np.isnan(parts).all():
            return Estimate()
        return mean_of(parts, question, 0 if other is None and self.measure != correlates else -1)


class Truths:
    """What people and references say of a run's answers."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self._models = scores, max(len(scores.models), 1)

    def checks(self, experiments: Mapping[str, tuple[Record, Rulings]]) -> list[Check]:
        found = [each for name, ruled in experiments.items() for each in self._of(name, *ruled)]
        checks = []
        for alike in group_by(found, lambda each: (each[0].against, each[0].measure)).values():
            blends = [each for each in alike if each[0].arbiter is None]
            best = max(blends, key=lambda each: each[0].gain.value or 0, default=None)
            for check, truth, said in alike:
                rival = best and check.arbiter is None and check is not best[0]
                gap = truth.compare(said, best[2]) if best and rival else None
                checks.append(replace(check, gap_to_best=gap))
        return checks

    def _of(
        self, name: str, record: Record, rulings: Rulings
    ) -> Iterator[tuple[Check, _Truth, dict[CellKey, float]]]:
        battles = record.basis.endswith("battles")
        for truth in self._on_pairs(rulings[None]) if battles else self._on_answers:
            for arbiter, ruled in rulings.items():
                said, panel = _opinions(record, ruled, truth, battles=battles)
                if (agreement := truth.compare(said)).value is not None:
                    gain, measure = truth.compare(said, panel), MEASURE_NAMES[truth.measure]
                    check = Check(truth.against, measure, name, arbiter, len(said), agreement, gain)
                    yield check, truth, said

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(self._scores)

    @cached_property
    def _grades(self) -> dict[CellKey, float]:
        given = references_of(self._scores)
        return self._answers(*grades_of(self._scores, given)[1:]) if given else {}

    @cached_property
    def _verdicts(self) -> _Truth:
        pairs, verdict = evidence.peoples_verdicts(self._scores, self._labels)
        first, second = evidence.sides(pairs[verdict != 0], self._models)
        sides = zip(map(self._cell, first), map(self._cell, second), strict=True)
        cells = (one._replace(against=other.model) for one, other in sides)
        return _Truth("people", right_wins, dict(zip(cells, verdict[verdict != 0], strict=True)))

    @cached_property
    def _on_answers(self) -> list[_Truth]:
        people = self._verdicts
        if len(self._labels.marks) > len(self._labels.battles):
            scored = self._answers(*evidence.peoples_scores(self._scores, self._labels))
            people = _Truth("people", correlates, scored)
        return [people, _Truth("references", right_scores_higher, self._grades)]

    def _on_pairs(self, ruled: Mapping[CellKey, float]) -> list[_Truth]:
        better = {cell: _gap(self._grades.get, cell) for cell in ruled}
        split = {cell: gap for cell, gap in better.items() if gap}
        return [self._verdicts, _Truth("references", right_wins, split)]

    def _cell(self, answer: int) -> CellKey:
        scores = self._scores
        question, trial, model = map(int, scores.split_keys(np.asarray(answer)))
        return CellKey(scores.models[model], scores.questions[question], None, scores.trials[trial])

    def _answers(self, answers: Codes, truth: Floats) -> dict[CellKey, float]:
        known = ~np.isnan(truth) & (
            self._scores.split_keys(answers)[0] < len(self._scores.questions)
        )
        return dict(zip(map(self._cell, answers[known]), truth[known], strict=True))


def _answers_of(pair: CellKey) -> tuple[CellKey, CellKey]:
    return pair._replace(against=None), pair._replace(model=pair.against or "", against=None)


def _gap(value: Callable[[CellKey], float | None], pair: CellKey) -> float | None:
    one, other = map(value, _answers_of(pair))
    return None if one is None or other is None else round(one - other, 9)


def _opinions(
    record: Record, ruled: Mapping[CellKey, float], truth: _Truth, *, battles: bool
) -> tuple[dict[CellKey, float], dict[CellKey, float]]:
    """Return the rulings on cells that have a truth, and the panel's view of the same cells."""

    def view(value: Callable[[CellKey], float | None], cell: CellKey) -> float | None:
        if cell.against is not None and not battles:
            gap = _gap(value, cell)
            return None if gap is None else float(np.sign(gap))
        found = value(cell)
        return 2 * record.share(cell, found) - 1 if battles and found is not None else found

    def amended(cell: CellKey) -> float | None:
        return ruled[cell] if cell in ruled else record.panel(cell)

    cells = [c for c in truth.cells if c in ruled or not ruled.keys().isdisjoint(_answers_of(c))]
    said, panel = (
        {cell: found for cell in cells if (found := view(value, cell)) is not None}
        for value in (amended, record.panel)
    )
    return said, panel
