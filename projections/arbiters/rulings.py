"""Arbiters' events as rulings on cells, and how each kind of cell adds up to a model's total."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple

import pyarrow.compute as pc

from peerjury.events.claims import Claim
from peerjury.events.plan.audit import AuditSpec
from peerjury.events.plan.rules import Rules
from peerjury.projections.arbiters.disputes import PanelMeans
from peerjury.projections.audit.matrix import Row, read_claim
from peerjury.projections.audit.report import audit_report
from peerjury.projections.audit.totals import factor_points, total
from peerjury.projections.common.grouping import group_by
from peerjury.projections.scores.coded import RESULTS, Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.scale import PERCENT, Scale, row_scales
from peerjury.projections.tables import Tables

Basis = Literal["matrix", "amended_scores", "amended_battles", "scores", "battles"]
IMPORTED = "imported"
"""The experiment that arbiters' imported rows belong to."""


class CellKey(NamedTuple):
    model: str
    subject: str
    """The metric or the question."""
    against: str | None = None
    trial: int = 0


@dataclass(frozen=True)
class ArbiterOpinion:
    """What one arbiter ruled on one cell."""

    arbiter: str
    round: int
    value: float
    reason: str | None
    seq: int


def differ(shares: Sequence[float], tolerance: float) -> bool:
    return bool(shares) and round(max(shares) - min(shares), 9) > tolerance


def battle_result(own: float, other: float) -> float:
    return 50.0 if own == other else 100.0 * (own > other)


class Record(ABC):
    """The opinions of one experiment, in log order."""

    basis: Basis

    def __init__(self) -> None:
        self.opinions: dict[CellKey, list[ArbiterOpinion]] = defaultdict(list)
        self.groups: Mapping[str, int] = {}
        """Where the panel's models fall into sets that never met. Any other model is in 1."""

    def note(self, cell: CellKey, row: Row, arbiter: str, value: float, reason: str | None) -> None:
        self.opinions[cell].append(
            ArbiterOpinion(arbiter, row["round"] or 1, value, reason, row["seq"])
        )

    @abstractmethod
    def share(self, cell: CellKey, value: float) -> float:
        """Place a value on its scale, from 0 to 1."""

    @abstractmethod
    def panel(self, cell: CellKey) -> float | None: ...

    @abstractmethod
    def panel_totals(self) -> dict[str, float]:
        """Return the totals that the panel gave, on the arbiters' scale."""

    @abstractmethod
    def total(self, model: str, ruled: Mapping[CellKey, float]) -> float | None:
        """Return a model's total under these rulings on its cells."""

    @abstractmethod
    def parts(self, model: str, arbiter: str, ruled: Mapping[CellKey, float]) -> dict[str, float]:
        """Return what each factor, criterion or category gives to that total."""

    def models(self) -> list[str]:
        return sorted({cell.model for cell in self.opinions})


class MatrixRecord(Record):
    basis = "matrix"

    def __init__(self, tables: Tables, rules: Rules, rows: Sequence[Row]) -> None:
        super().__init__()
        self._spec = tables.plan.audit or AuditSpec()
        self._weights = self._spec.weights(rules.factor_weights)
        audit = audit_report(tables, rules)
        self._panel = {
            CellKey(c.target, c.metric): c.value for c in (audit.matrix if audit else ())
        }
        ranking = audit.ranking if audit else ()
        self._totals = {each.target: each.score for each in ranking if each.score is not None}
        for row in rows:
            for claim in (Claim(**fields) for fields in row["claims"]):
                if (cell := CellKey(row["question"], claim.metric)) in self._panel:
                    value, _ = read_claim(claim, claim.metric, self._spec.metrics[claim.metric])
                    if value is not None:
                        self.note(cell, row, row["model"], value, claim.reason)

    def share(self, cell: CellKey, value: float) -> float:
        return self._spec.metrics[cell.subject].points(value) / 100

    def panel(self, cell: CellKey) -> float | None:
        return self._panel[cell]

    def panel_totals(self) -> dict[str, float]:
        return self._totals

    def _points(self, ruled: Mapping[CellKey, float]) -> dict[str, float | None]:
        return factor_points(self._spec, {cell.subject: value for cell, value in ruled.items()})

    def total(self, model: str, ruled: Mapping[CellKey, float]) -> float | None:
        return total(self._points(ruled), self._weights)

    def parts(self, model: str, arbiter: str, ruled: Mapping[CellKey, float]) -> dict[str, float]:
        known = {name: points for name, points in self._points(ruled).items() if points is not None}
        covered = sum(self._weights[name] for name in known) or 1
        return {name: points * self._weights[name] / covered for name, points in known.items()}


class BallotRecord(Record):
    """Scores or battles. Imported ones stand alone, and an experiment's amend the panel's.

    Disputed answers are no fair sample of a model's, so a mean of the rulings would mislead.
    """

    def __init__(self, scores: Scores, basis: Basis, scale: Scale) -> None:
        super().__init__()
        self.basis, battles = basis, basis.endswith("battles")
        self._scores, self._scale = scores, PERCENT if battles else scale
        self._panel_scale = self._scale if battles else scores.scale
        self._means = PanelMeans(scores, battles=battles)
        self._standing = self._means.of_models() if basis.startswith("amended") else {}
        self.groups = self._means.groups() if self._standing else {}
        self.criteria: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)

    def note_battle(
        self, row: Row, sides: Sequence[str], result: float, reason: str | None
    ) -> None:
        question = row["question"] or f"event {row['seq']}"
        trial = row["trial"] if "trial" in row else row["trial_a"]
        for (model, against), value in ((sides, result), (sides[::-1], 100 - result)):
            self.note(
                CellKey(model, question, against, trial),
                row,
                row["judge"] or "unnamed",
                value,
                reason,
            )

    def models(self) -> list[str]:
        return sorted({*super().models(), *self._standing})

    def share(self, cell: CellKey, value: float) -> float:
        return self._scale.share(value)

    def panel(self, cell: CellKey) -> float | None:
        found = self._means.of_cell(cell.subject, cell.model, cell.against, cell.trial)
        return self._panel_scale.convert(found[0], self._scale) if found else None

    def panel_totals(self) -> dict[str, float]:
        means = self._means.of_models().items()
        return {model: self._panel_scale.convert(mean, self._scale) for model, (mean, _) in means}

    def _moves(self, model: str, ruled: Mapping[CellKey, float]) -> Iterator[tuple[CellKey, float]]:
        """Yield what each ruling adds to the panel's mean, or to zero where there is none."""
        for cell, value in ruled.items():
            if model not in self._standing:
                yield cell, value / len(ruled)
            elif found := self._means.of_cell(cell.subject, cell.model, cell.against, cell.trial):
                yield cell, (value - found[0]) * found[1] / self._standing[model][1]

    def total(self, model: str, ruled: Mapping[CellKey, float]) -> float | None:
        if model not in self._standing:
            return fmean(ruled.values()) if ruled else None
        return self._standing[model][0] + sum(move for _, move in self._moves(model, ruled))

    def parts(self, model: str, arbiter: str, ruled: Mapping[CellKey, float]) -> dict[str, float]:
        if criteria := self.criteria.get((arbiter, model)):
            weights = self._scores.rules.criterion_weights or dict.fromkeys(criteria, 1.0)
            whole = sum(weights.values()) or 1
            return {name: fmean(v) * weights.get(name, 0) / whole for name, v in criteria.items()}
        parts: dict[str, float] = defaultdict(float)
        for cell, move in self._moves(model, ruled):
            if cell.subject in self._scores.category_of:
                parts[self._scores.category_of[cell.subject]] += move
        return parts


def _arbiters_rows(tables: Tables, name: str, rules: Rules) -> dict[str, list[Row]]:
    """Return the rows of a table that arbiters wrote, by experiment, less those excluded."""
    is_arbiter = pc.equal(tables.read(name, ["role"])["role"], "arbiter")
    rows = tables.read(name).filter(is_arbiter).to_pylist() if pc.any(is_arbiter).as_py() else []
    judge, *sides = {
        "answers": ("model", "question"),
        "marks": ("judge",),
        "battles": ("judge", "model_a", "model_b"),
    }[name]
    wanted = (
        row
        for row in rows
        if row[judge] not in rules.exclude.judges
        and row["question"] not in rules.exclude.questions
        and not any(row[side] in rules.exclude.models for side in sides)
    )
    return group_by(wanted, lambda row: row["experiment"] or IMPORTED)


def read_records(tables: Tables, rules: Rules) -> Iterator[tuple[str, Record]]:
    """Yield the name and the record of each experiment that has a ruling."""
    for name, rows in _arbiters_rows(tables, "answers", rules).items():
        if any(row["claims"] for row in rows):
            yield name, MatrixRecord(tables, rules, rows)
    marks, battles = (_arbiters_rows(tables, name, rules) for name in ("marks", "battles"))
    if not marks and not battles:
        return
    scores = read_scores(tables, rules)
    for name, rows in marks.items():
        paired = rows[0]["work_id"] and any(row["position"] == 2 for row in rows)
        yield name, _ruled_battles(scores, rows) if paired else _ruled_scores(scores, rows)
    for name, rows in battles.items():
        record = BallotRecord(scores, "battles", scores.scale)
        for row in rows:
            sides = row["model_a"], row["model_b"]
            record.note_battle(row, sides, 100 * RESULTS[row["winner"]], row["reason"])
        yield f"{name} battles" if name in marks else name, record


def _ruled_battles(scores: Scores, rows: Sequence[Row]) -> Record:
    record = BallotRecord(scores, "amended_battles", scores.scale)
    for one, other in pairwise(rows):
        sides = one["model"], other["model"]
        if one["seq"] == other["seq"] and set(sides).isdisjoint(scores.rules.exclude.models):
            reason = " ".join(f"{r['model']}: {r['reason']}" for r in (one, other) if r["reason"])
            record.note_battle(
                one, sides, battle_result(one["score"], other["score"]), reason or None
            )
    return record


def _ruled_scores(scores: Scores, rows: Sequence[Row]) -> Record:
    scale_of = row_scales(scores.tables)
    scale = scale_of(rows[0])
    record = BallotRecord(scores, "amended_scores" if rows[0]["work_id"] else "scores", scale)
    for row in rows:
        if row["score"] is not None and row["model"] not in scores.rules.exclude.models:
            arbiter, value = row["judge"] or "unnamed", scale_of(row).convert(row["score"], scale)
            record.note(
                CellKey(row["model"], row["question"] or "", trial=row["trial"]),
                row,
                arbiter,
                value,
                row["reason"],
            )
            for each in row["criteria"]:
                by_name = record.criteria[arbiter, row["model"]]
                by_name.setdefault(each["name"], []).append(each["value"])
    return record
