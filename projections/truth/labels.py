"""People's scores and votes: those that stand, and those that may be taken as a random sample."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from peerjury.projections.scores.coded import (
    BLIND,
    NOBODY,
    PERSON,
    Battles,
    Codes,
    Marks,
    Mask,
    Scores,
)
from peerjury.projections.scores.scale import Scale, row_scales
from peerjury.projections.tables import Tables

_ORIGIN = ("seq", "work_id", "carried_from")


@dataclass(frozen=True)
class Labels:
    """A person's later label of an item replaces their earlier one.

    The blind rows of one imported file all stand, since a file may give one name to a crowd.
    So do the labels that came together from another run.
    """

    marks: Marks
    battles: Battles
    scale: Scale
    """Of the marks: people's own where they all used one, and otherwise the run's."""

    @classmethod
    def of(cls, scores: Scores) -> "Labels":
        tables, scale = scores.tables, scores.scale
        marks, battles = scores.marks, scores.battles
        marks, battles = marks[marks.role == PERSON], battles[battles.role == PERSON]
        if len(marks):
            origins = tables.read("marks", [*_ORIGIN, "scale"]).take(marks.row)
            given = list(map(row_scales(tables), origins.to_pylist()))
            scale = given[0] if len(set(given)) == 1 else scale
            moved = [own.convert(x, scale) for own, x in zip(given, marks.score, strict=True)]
            marks = replace(marks, score=np.array(moved))
            marks = marks[_stands(tables, origins, marks, marks.model)]
        if len(battles):
            origins = tables.read("battles", _ORIGIN).take(battles.row)
            pair = battles.oriented(len(scores.models))[0]
            battles = battles[_stands(tables, origins, battles, pair)]
        return cls(marks, battles, scale)

    def __len__(self) -> int:
        return len(self.marks) + len(self.battles)

    @property
    def sample(self) -> "Labels":
        """The blind ones. A review's decisions are not: they were chosen for being disputed."""
        marks, battles = self.marks, self.battles
        return Labels(marks[marks.mode == BLIND], battles[battles.mode == BLIND], self.scale)


def _stands(tables: Tables, origins: pa.Table, rows: Marks | Battles, item: Codes) -> Mask:
    seq = origins["seq"].to_numpy()
    imports = np.append(0, tables.read("imports", ["seq"])["seq"].to_numpy())
    in_file = origins["work_id"].is_null().to_numpy() & (rows.mode == BLIND)
    when = np.where(in_file, imports[np.searchsorted(imports, seq) - 1], seq)
    openings = np.array([each["seq"] for each in tables.openings])
    copied = origins["carried_from"].is_valid().to_numpy()
    when = np.where(copied, openings[np.searchsorted(openings, seq) - 1], when)
    keys = np.column_stack([rows.question, rows.trial, rows.judge, rows.mode, item])
    label = np.unique(keys, axis=0, return_inverse=True)[1]
    latest = np.zeros(len(rows), np.int64)
    np.maximum.at(latest, label, when)
    stands: Mask = (when == latest[label]) | (rows.judge == NOBODY)
    return stands
