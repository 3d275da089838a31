"""Leaving out the rows that a run already has, when a table has grown since it was imported."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import compress, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from peerjury.datasets.readers.arrays import records
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import listed
from peerjury.events.packed import column_values
from peerjury.events.schema import Record

_FEWEST = 5
"""Fewer equal rows than this may be chance."""
_BALLOT = ("question", "judge", "role", "mode", "category", "experiment", "round")
_VERDICT = ("winner", "question", "judge")


class EarlierRows:
    def __init__(self) -> None:
        self.copies = 0
        """How many rows have been left out so far."""
        self._battle_files = [array("q")]
        self._first: Mapping[str, pa.Array] | None = None
        """A run's first table of battles, which is hashed only if another follows."""
        self._verdicts: dict[int, object] = {}
        """The first score or winner that a judge gave, by `_judged`."""

    def recall(self, record: Record) -> None:
        if record["type"] == "TableImported":
            self._battle_files.append(array("q"))
        elif record["type"] == "Battles":
            column = partial(column_values, record)
            self._battle_files[-1].extend(_battle_keys(column, with_winner=True))
            if "question" in record and "judge" in record:
                rows = zip(_battle_keys(column), *map(column, _VERDICT), strict=True)
                for key, winner, question, judge in rows:
                    if question is not None and judge is not None:
                        self._verdicts.setdefault(key, winner)
        elif "winner" in record:
            models = [(mark["model"], mark.get("trial", 0)) for mark in record["marks"]]
            self._battle_files[-1].append(_judged(record, record["winner"], *models))
            if "question" in record and "judge" in record:
                self._verdicts.setdefault(_judged(record, *models), record["winner"])
        else:
            for mark in record["marks"]:
                self._verdicts.setdefault(
                    _judged(record, mark["model"], mark.get("trial", 0)), mark.get("score")
                )

    def new_scores(self, path: Path, table: pa.Table, warn: WarningHandler) -> pa.Table:
        if not self._verdicts:
            return table
        used = [
            n for n in (*_BALLOT, "repeat", "model", "trial", "score") if n in table.schema.names
        ]
        rows = records({name: table[name].combine_chunks() for name in used})
        copies = self._copies(
            (_judged(row, row["model"], row.get("trial", 0)), row.get("score")) for row in rows
        )
        return table.take(self._rest(path, len(table), copies, warn)) if copies else table

    def new_battles(
        self, path: Path, columns: Mapping[str, pa.Array], warn: WarningHandler
    ) -> Mapping[str, pa.Array]:
        copies = self._whole_files(columns) or self._copies(_battle_verdicts(columns))
        if not copies:
            return columns
        rest = self._rest(path, len(columns["winner"]), copies, warn)
        return {name: column.take(rest) for name, column in columns.items()}

    def _rest(
        self, path: Path, count: int, copies: list[int], warn: WarningHandler
    ) -> NDArray[np.intp]:
        self.copies += len(copies)
        warn(
            f"{path} has {len(copies):,} rows that are in this run already.", "The rest were added."
        )
        return np.delete(np.arange(count), copies)

    def _copies(self, verdicts: Iterable[tuple[int, object]]) -> list[int]:
        """Verdicts that the run has are copies if all are unchanged, and otherwise repeats."""
        copies: dict[int, int] = {}
        for row, (key, verdict) in enumerate(verdicts if self._verdicts else ()):
            if key in self._verdicts and key not in copies:
                if self._verdicts[key] != verdict:
                    return []
                copies[key] = row
        return list(copies.values()) if len(copies) >= _FEWEST else []

    def _whole_files(self, columns: Mapping[str, pa.Array]) -> list[int]:
        """Equal battles are normal without ids, so only a whole file at either end is a copy."""
        if not any(self._battle_files):
            if self._first is None:
                self._first = columns
                return []
            self._battle_files.append(array("q", _battles(self._first)))
        file = array("q", _battles(columns))
        start, end = 0, len(file)
        for old in filter(None, self._battle_files):
            # What an earlier growth added may be a single row.
            if len(old) > end - start or (len(old) < _FEWEST and end - start == len(file)):
                continue
            if file[start : start + len(old)] == old:
                start += len(old)
            elif file[end - len(old) : end] == old:
                end -= len(old)
        self._battle_files.append(file[start:end])
        decided = np.flatnonzero(columns["winner"].is_valid().to_numpy(zero_copy_only=False))
        count = len(columns["winner"])
        before = range(decided[start - 1] + 1 if start else 0)
        return [*before, *range(decided[end] if end < len(file) else count, count)]


def _judged(ballot: Record, *more: object) -> int:
    return hash((*map(ballot.get, _BALLOT), ballot.get("repeat", 0), *more))


def _battle_keys(
    column: Callable[[str], Iterable[Any]], *, with_winner: bool = False
) -> Iterator[int]:
    """Return what `_judged` gives for each battle, without making a record of it."""
    sides = (
        zip(column(f"model_{x}"), (trial or 0 for trial in column(f"trial_{x}")), strict=False)
        for x in "ab"
    )
    winner = [column("winner")] if with_winner else []
    return map(hash, zip(*map(column, _BALLOT), repeat(0), *winner, *sides, strict=False))


def _values(columns: Mapping[str, pa.Array], name: str) -> Iterable[Any]:
    given = name in columns and columns[name].null_count < len(columns[name])
    return listed(columns[name]) if given else repeat(None)


def _battle_verdicts(columns: Mapping[str, pa.Array]) -> Iterator[tuple[int, object]]:
    keys = _battle_keys(partial(_values, columns))
    yield from zip(keys, _values(columns, "winner"), strict=False)


def _battles(columns: Mapping[str, pa.Array]) -> Iterable[int]:
    keys = _battle_keys(partial(_values, columns), with_winner=True)
    return compress(keys, listed(columns["winner"]))
