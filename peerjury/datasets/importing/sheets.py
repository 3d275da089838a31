"""The sheets that `label --out` writes. Only the run's sample says whose answer a row is."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from peerjury.datasets.importing.ballots import Scale, spell
from peerjury.datasets.importing.battles import WINNERS
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import InputTable, keyword, listed
from peerjury.events.errors import BadInput
from peerjury.events.packed import unpacked
from peerjury.events.schema import LABELLER, Record

_Key = tuple[str, tuple[tuple[str, int], ...], str | None]


@dataclass
class Samples:
    """A run's sampled items, and the blind labels that stand."""

    _items: dict[str, Record] = field(default_factory=dict)
    _given: dict[_Key, Record] = field(default_factory=dict)

    def recall(self, record: Record) -> None:
        if record["type"] == "SampleDrawn":
            self._items |= {item["id"]: item for item in record["items"]}
        elif record["type"] == "LabelWithdrawn":
            self._given = {k: v for k, v in self._given.items() if v["seq"] != record["label"]}
        elif self._items:
            for ballot in unpacked(record):
                if (ballot["role"], ballot["mode"]) == ("person", "blind"):
                    self._given[_key(ballot)] = ballot

    def labels(
        self, table: InputTable, scale: Scale, warn: WarningHandler
    ) -> tuple[list[Record], int]:
        """Return a ballot for each row that says something new, and how many rows are blank."""
        found: dict[_Key, Record] = {}
        filled = list(self._ballots(table, scale))
        for row, ballot in filled:
            if _said(found.setdefault(_key(ballot), ballot)) != _said(ballot):
                raise table.fault(
                    row, "an earlier row labels this item otherwise. Remove one, or fill in person."
                )
        if not found:
            raise BadInput(f"{table.path} has no label yet. Fill in its score or winner, and save.")
        new = {k: v for k, v in found.items() if _said(self._given.get(k)) != _said(v)}
        if replaced := new.keys() & self._given.keys():
            warn(
                f"{table.path} changes {len(replaced):,} of the labels by {min(replaced)[2]}. If "
                "it is someone else's sheet, their name belongs in its column person.",
                "The new ones stand.",
            )
        self._given |= new
        return list(new.values()), len(table) - len(filled)

    def _ballots(self, table: InputTable, scale: Scale) -> Iterator[tuple[int, Record]]:
        scores, unreadable = table.scores(scale)
        columns = (listed(table.names(name)) for name in ("item", "winner", "person", "reason"))
        for row, (name, winner, person, reason) in enumerate(zip(*columns, strict=True)):
            if not (winner or unreadable[row] or np.isfinite(scores[row])):
                continue
            if (item := self._items.get((name or "").lower())) is None:
                raise table.fault(
                    row,
                    f"the run's sample has no item {table.value('item', row)!r}. Give --out the "
                    "run that the sheet was made from, and leave the column item as it was.",
                )
            ballot = {"type": "JudgmentCast", "question": item["question"], "role": "person"}
            ballot |= {"judge": person or LABELLER, "mode": "blind"}
            trial = {"trial": item["trial"]} if item.get("trial") else {}
            ballot["marks"] = marks = [{"model": model, **trial} for model in item["models"]]
            if marks[1:]:
                if not (side := WINNERS.get(keyword(winner or "").removeprefix("answer"))):
                    problem = f"the winner {table.value('winner', row)!r} is unknown."
                    raise table.fault(row, f"{problem} Write A, B, tie or both bad.")
                ballot["winner"] = side
            elif scale[0] <= scores[row] <= scale[1]:
                marks[0]["score"] = float(scores[row])
            else:
                problem = f"the score {table.value('score', row)!r} is not on the scale"
                raise table.fault(row, f"{problem} {spell(scale)}. Correct it, or leave it empty.")
            if reason:
                (ballot if marks[1:] else marks[0])["reason"] = reason
            yield row, ballot


def _key(ballot: Record) -> _Key:
    models = tuple((mark["model"], mark.get("trial", 0)) for mark in ballot["marks"])
    return ballot.get("question", ""), models, ballot.get("judge")


def _said(ballot: Record | None) -> object:
    return ballot and (ballot.get("winner"), [mark.get("score") for mark in ballot["marks"]])
