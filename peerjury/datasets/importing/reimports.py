"""Leaving out the rows that a run already has, when a table has grown since it was imported."""

from array import array
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress, count, groupby, repeat
from operator import itemgetter, not_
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
_FEWEST_KINDS = 20
"""Two files with fewer different battles than this may hold the same ones by chance."""
_UNLIKELY = 1e-4
_BALLOT = ("question", "judge", "role", "mode", "category", "experiment", "round")
_VERDICT = ("winner", "question", "judge")

_Verdict = tuple[int, int, object]
"""The number of the file that gave a score or a winner, its `repeat`, and that value."""
_Key = tuple[int, int | None]
"""What was judged, and the `repeat` if the table has that column."""


class EarlierRows:
    def __init__(self) -> None:
        self.copies = 0
        """How many rows have been left out so far."""
        self._battle_files = [array("q")]
        self._file_starts: list[int] = []
        """The `seq` of each imported file. Scores are recalled later than these."""
        self._first: Mapping[str, pa.Array] | None = None
        """A run's first table of battles, which is hashed only if another follows."""
        self._verdicts: dict[int, _Verdict] = {}
        """The first score or winner that a judge gave, by `_judged`."""
        self._later: dict[int, list[_Verdict]] = defaultdict(list)
        self._shared: dict[_Verdict, _Verdict] = {}
        """One object for equal verdicts, since a run may have millions."""

    def recall(self, record: Record) -> None:
        file = bisect(self._file_starts, record["seq"])
        if record["type"] == "TableImported":
            self._file_starts.append(record["seq"])
            self._battle_files.append(array("q"))
        elif record["type"] == "Battles":
            column = partial(column_values, record)
            self._battle_files[-1].extend(_battle_keys(column, with_winner=True))
            if "question" in record and "judge" in record:
                rows = zip(_battle_keys(column), *map(column, _VERDICT), strict=True)
                for key, winner, question, judge in rows:
                    if question is not None and judge is not None:
                        self._note(key, (file, 0, winner))
        elif "winner" in record:
            models = [(mark["model"], mark.get("trial", 0)) for mark in record["marks"]]
            self._battle_files[-1].append(_judged(record, record["winner"], *models))
            if "question" in record and "judge" in record:
                self._note(_judged(record, *models), (file, 0, record["winner"]))
        else:
            for mark in record["marks"]:
                key = _judged(record, mark["model"], mark.get("trial", 0))
                self._note(key, (file, record.get("repeat", 0), mark.get("score")))

    def _note(self, key: int, verdict: _Verdict) -> None:
        verdict = self._shared.setdefault(verdict, verdict)
        if key in self._verdicts:
            self._later[key].append(verdict)
        else:
            self._verdicts[key] = verdict

    def new_scores(self, path: Path, table: pa.Table, warn: WarningHandler) -> pa.Table:
        if not self._verdicts:
            return table
        used = [
            n for n in (*_BALLOT, "repeat", "model", "trial", "score") if n in table.schema.names
        ]
        rows = records({name: table[name].combine_chunks() for name in used})
        unstated = 0 if "repeat" in used else None
        copies = self._copies(
            (
                at,
                (_judged(row, row["model"], row.get("trial", 0)), row.get("repeat", unstated)),
                row.get("score"),
            )
            for at, row in enumerate(rows)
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
        self, path: Path, total: int, copies: list[int], warn: WarningHandler
    ) -> NDArray[np.intp]:
        self.copies += len(copies)
        warn(
            f"{path} has {len(copies):,} rows that are in this run already.",
            "Any others were added.",
        )
        return np.delete(np.arange(total), copies)

    def _copies(self, verdicts: Iterable[tuple[int, _Key, object]]) -> list[int]:
        """Return the rows that are copies, given each row's number, key and value.

        A judge may have scored the same answers in several passes. The table is a copy of the
        first pass that it leaves unchanged, and otherwise a pass of its own.
        """
        known: dict[_Key, list[tuple[int, object]]] = defaultdict(list)
        for row, key, value in verdicts if self._verdicts else ():
            if key[0] in self._verdicts:
                known[key].append((row, value))
        earlier = 0
        while (copies := self._copies_of_pass(known, earlier)) is None:
            earlier += 1
        return copies if len(copies) >= _FEWEST else []

    def _copies_of_pass(
        self, known: Mapping[_Key, list[tuple[int, object]]], earlier: int
    ) -> list[int] | None:
        """Return None if a verdict has changed. A key's nth file is its nth pass."""
        copies = []
        for (key, number), rows in known.items():
            stored = [self._verdicts[key], *self._later.get(key, ())]
            if number is not None:
                stored = [each for each in stored if each[1] == number]
            if not earlier and len(stored) == len(rows) == 1 and rows[0][1] == stored[0][2]:
                copies.append(rows[0][0])  # The usual case, which needs no counting.
                continue
            files = groupby(stored, itemgetter(0))
            passes = [[value for *_, value in each] for _, each in files][earlier:]
            if not passes:
                continue
            if Counter(passes[0][: len(rows)]) - Counter(value for _, value in rows):
                return None
            left = Counter(chain(*passes))  # A table that grew gave its new rows later.
            copies += [row for row, value in rows if _take(left, value)]
        return copies

    def _reordered(self, file: Sequence[int], *, grown: bool) -> Counter[int]:
        """Return the battles of the run, or of an earlier file, if `file` has all in any order."""
        now: Counter[int] = Counter()
        for parts in (self._battle_files, *([old] for old in self._battle_files[::-1])):
            size = sum(map(len, parts))
            if size == len(file) or (grown and 0 < size < len(file)):
                kinds, now = Counter(chain(*parts)), now or Counter(file)
                if len(kinds) >= _FEWEST_KINDS and kinds <= now and not _by_chance(kinds, now):
                    return kinds
        return Counter()

    def _whole_files(self, columns: Mapping[str, pa.Array]) -> list[int]:
        """Equal battles are normal without ids, so only a whole earlier file is a copy."""
        if not any(self._battle_files):
            if self._first is None:
                self._first = columns
                return []
            self._battle_files.append(array("q", _battles(self._first)))
        file = array("q", _battles(columns))
        if self._reordered(file, grown=False):
            return list(range(len(columns["winner"])))
        start, end = 0, len(file)
        for old in filter(None, self._battle_files):
            # What an earlier growth added may be a single row.
            if len(old) > end - start or (len(old) < _FEWEST and end - start == len(file)):
                continue
            if file[start : start + len(old)] == old:
                start += len(old)
            elif file[end - len(old) : end] == old:
                end -= len(old)
        decided = np.flatnonzero(columns["winner"].is_valid().to_numpy(zero_copy_only=False))
        has_ids = _is_given(columns, "question") and _is_given(columns, "judge")
        kinds = Counter[int]() if has_ids else self._reordered(file, grown=True)
        if kinds.total() > len(file) - (end - start):
            copied = [_take(kinds, battle) for battle in file]
            self._battle_files.append(array("q", compress(file, map(not_, copied))))
            return list(compress(decided.tolist(), copied))
        self._battle_files.append(file[start:end])
        total = len(columns["winner"])
        before = range(decided[start - 1] + 1 if start else 0)
        return [*before, *range(decided[end] if end < len(file) else total, total)]


def _judged(ballot: Record, *more: object) -> int:
    return hash((*map(ballot.get, _BALLOT), *more))


def _battle_keys(
    column: Callable[[str], Iterable[Any]], *, with_winner: bool = False
) -> Iterator[int]:
    """Return what `_judged` gives for each battle, without making a record of it."""
    sides = (
        zip(column(f"model_{x}"), (trial or 0 for trial in column(f"trial_{x}")), strict=False)
        for x in "ab"
    )
    winner = [column("winner")] if with_winner else []
    return map(hash, zip(*map(column, _BALLOT), *winner, *sides, strict=False))


def _by_chance(old: Counter[int], new: Counter[int]) -> bool:
    """A much larger table holds a small one anyway, and then has most of its battles more often."""
    if sum(new[kind] == times for kind, times in old.items()) >= max(_FEWEST_KINDS, len(old) / 2):
        return False
    from scipy.special import pdtrc  # Slow to load.

    times = np.array(list(old.values()))
    return bool(pdtrc(times - 1, times * new.total() / old.total()).prod() > _UNLIKELY)


def _take(left: Counter[Any], item: object) -> bool:
    """Use up one of an item, and tell whether there was one."""
    left[item] -= 1
    return left[item] >= 0


def _is_given(columns: Mapping[str, pa.Array], name: str) -> bool:
    return name in columns and columns[name].null_count < len(columns[name])


def _values(columns: Mapping[str, pa.Array], name: str) -> Iterable[Any]:
    return listed(columns[name]) if _is_given(columns, name) else repeat(None)


def _battle_verdicts(columns: Mapping[str, pa.Array]) -> Iterator[tuple[int, _Key, object]]:
    keys = _battle_keys(partial(_values, columns))
    rows = zip(count(), zip(keys, repeat(None)), listed(columns["winner"]))
    yield from (row for row in rows if row[2] is not None)


def _battles(columns: Mapping[str, pa.Array]) -> Iterable[int]:
    keys = _battle_keys(partial(_values, columns), with_winner=True)
    return compress(keys, listed(columns["winner"]))
