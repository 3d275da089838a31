"""What is known of each question, gathered from every table that mentions it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from peerjury.datasets.columns import FURTHER_COLUMNS, GUESSES, OWN_CONTEXT, QUESTION_COLUMNS
from peerjury.datasets.readers.arrays import packed_records
from peerjury.datasets.readers.metadata import further_fields, question_ids
from peerjury.datasets.reconcile import reconcile
from peerjury.datasets.tables.cells import TEXT
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import InputTable, listed
from peerjury.events.base import Notice
from peerjury.events.caveats import BlockingCaveat
from peerjury.events.plan.named_columns import EXPECTED_COLUMNS
from peerjury.events.schema import QuestionAsked, Record

_ASKED = ("text", "messages", "turns", "system")
_BLOCKING = (*_ASKED, "context", "reference", "attachments")
_TOLD_APART_BY = ("text", "system", "context", "attachments")

_Said = tuple[int, str, str]
"""A row, its question and one of its cells."""


class Questions:
    """The first thing said of a question stands; later tables only fill in what is missing."""

    def __init__(self, warn: WarningHandler) -> None:
        self._warn = warn
        self._known: dict[str, Record] = {}
        self._changed: set[str] = set()
        """Those that are new or have gained something since they were last written."""

    def recall(self, record: Record) -> None:
        """Take in a `QuestionAsked` that the log already has."""
        fields = (*QUESTION_COLUMNS, *FURTHER_COLUMNS, "index")
        kept = {field: record[field] for field in fields if field in record}
        self._known[record["question"]] = kept

    def describe(self, question: str, fields: Mapping[str, object]) -> list[str]:
        """Note a question, and return the fields in which it contradicts what was known."""
        if question not in self._known:
            self._known[question] = {}
            self._changed.add(question)
        known, contradicted = self._known[question], []
        for field, value in fields.items():
            if value is None:
                continue
            if field not in known:
                known[field] = value
                self._changed.add(question)
            elif _conflicts(known[field], value):
                contradicted.append(field)
        return contradicted

    def numbered(self, table: InputTable, kind: str, notice: Notice) -> InputTable:
        """Give rows without ids a number: the same for the same text, in any file or order."""
        if not can_be_numbered(table, kind):
            return table
        if "question_text" not in table:
            notice(f"{table.path} has no column `question`, so each row is one, numbered from 1.")
            return table.with_columns({"question": [str(n + 1) for n in range(len(table))]})
        table.names("question_text", required=True)
        ids = {_as_cells(each): name for name, each in self._known.items()}
        unused = (name for name in map(str, count(1)) if name not in self._known)
        columns = (table.texts(QUESTION_COLUMNS.get(name, name)) for name in _TOLD_APART_BY)
        rows = list(zip(*columns, strict=True))
        ids |= {row: next(unused) for row in dict.fromkeys(rows) if row not in ids}
        return table.with_columns({"question": [ids[row] for row in rows]})

    def gather(
        self,
        table: InputTable,
        kind: str,
        metadata: Mapping[str, bool],
        *,
        hashed_ids: bool = False,
    ) -> tuple[dict[str, Record], int]:
        """Note a table's questions. Return them, and how many are new or have gained something.

        `metadata` has the further columns to keep, each with whether it is hidden. With
        `hashed_ids`, another text is the same question in another prompt.
        """
        ids = question_ids(table, kind)
        questions: list[str] = ids.dictionary.to_pylist()
        new: dict[str, Record] = {each: {} for each in questions if each not in self._known}
        self._known |= new
        earlier, self._changed = self._changed, set(new)
        for field, column in _field_columns(table, kind).items():
            is_name = field in ("asker", "category")
            values = table.names(column) if is_name else table.mapped(column, _said)
            read = _reader(table, field)
            said = _distinct(ids, values)
            clashes = [(r, q, v) for r, q, v in said if self.describe(q, {field: read(r, v)})]
            if clashes and not (hashed_ids and field in _ASKED):
                before = self._known[clashes[0][1]][field]
                self._report(table, column, clashes, before, blocking=field in _BLOCKING)
        for column, hidden in metadata.items():
            self._gather_cells(table, ids, column, hidden=hidden)
        changed = len(self._changed)
        self._changed |= earlier
        if len(new) == len(questions):
            return new, changed
        return {question: self._known[question] for question in questions}, changed

    def _gather_cells(self, table: InputTable, ids: pa.Array, column: str, *, hidden: bool) -> None:
        # A template or a function is also given an empty cell.
        named = table.named
        for_graders = named and named.every and column in EXPECTED_COLUMNS - named.hidden
        values = (
            table.names(column)
            if hidden and not for_graders
            else table.column(column).fill_null("").dictionary_encode()
        )
        cell, before = {"hidden": True} if hidden else {}, ""
        clashes: list[_Said] = []
        for row, question, value in _distinct(ids, values):
            cells = self._known[question].get("metadata", ())
            stored = next((each["value"] for each in cells if each["name"] == column), None)
            if stored is None:
                self._known[question]["metadata"] = [
                    *cells,
                    {"name": column, "value": value, **cell},
                ]
                self._changed.add(question)
            elif _conflicts(stored, value):
                before = before if clashes else stored
                clashes.append((row, question, value))
        if clashes:
            self._report(table, column, clashes, before, blocking=False)

    def _report(
        self,
        table: InputTable,
        column: str,
        clashes: list[_Said],
        before: object,
        *,
        blocking: bool,
    ) -> None:
        row, question, value = clashes[0]
        problem = (
            f"{table.place(row)}: question {question[:60]!r} has the {column} "
            f"{value[:60]!r}, but had {str(before)[:60]!r} before "
            f"({len(clashes):,} in all). Give different questions different ids."
        )
        if column == "context":
            problem += f" If it is each answer's own, name the column `{OWN_CONTEXT}`."
        self._warn(BlockingCaveat(problem) if blocking else problem, "The earlier one was kept.")

    def records(self, questions: Iterable[str]) -> Iterator[Record]:
        """Yield, once, a whole `QuestionAsked` for each that is new or has gained something.

        Where all of them are mere ids, as in an arena, they may come packed.
        """
        new = [question for question in dict.fromkeys(questions) if question in self._changed]
        self._changed.difference_update(new)
        known = [self._known[question] for question in new]
        if set().union(*known) <= {"category"}:
            columns = {"question": new, "category": [each.get("category") for each in known]}
            table = pa.table({name: pa.array(each, TEXT) for name, each in columns.items()})
            yield from packed_records("Questions", table)
        else:
            for question, fields in zip(new, known, strict=True):
                yield {"type": "QuestionAsked", "question": question, **fields}


def _as_cells(question: Record) -> tuple[str | None, ...]:
    values = map(question.get, _TOLD_APART_BY)
    return tuple(json.dumps(each) if isinstance(each, list) else each for each in values)


def can_be_numbered(table: InputTable, kind: str) -> bool:
    """Tell whether numbers can stand in for the missing column `question`.

    They cannot if another column may hold the ids, or if nothing says which of several models'
    rows belong together.
    """
    if kind not in ("answers", "scores"):
        return False
    if any(name in table for name in GUESSES["question"].split() if name != "question_text"):
        return False
    authors = (table.names(name).dictionary for name in ("model", "judge", "trial", "repeat"))
    return "question_text" in table or all(len(names) <= 1 for names in authors)


def _field_columns(table: InputTable, kind: str) -> dict[str, str]:
    """Return the column that holds each field of a question, for those that the table has."""
    own = {name: name for name in ("text", "category", "reference")}
    columns = own if kind == "prompts" else QUESTION_COLUMNS
    columns = {field: column for field, column in columns.items() if column in table}
    return columns | {name: name for name in further_fields(table, kind)}


def _distinct(ids: pa.DictionaryArray, values: pa.DictionaryArray) -> Iterator[_Said]:
    """Yield the first row of each distinct pair of a question and a value."""
    pairs = pc.add(pc.multiply(ids.indices.cast(pa.int64()), len(values)), values.indices)
    codes, rows = np.unique(pairs.fill_null(-1).to_numpy(), return_index=True)
    rows = np.sort(rows[codes >= 0])
    return zip(rows.tolist(), listed(ids.take(rows)), listed(values.take(rows)), strict=True)


def _reader(table: InputTable, field: str) -> Callable[[int, str], object]:
    """Return what makes a field's value of a row's cell: its text, or for other types its JSON."""
    kind: Any = QuestionAsked.model_fields[field].annotation
    if kind == str | None:
        return lambda row, text: text
    adapter: TypeAdapter[object] = TypeAdapter(kind)

    def read(row: int, text: str) -> object:
        try:
            value = adapter.validate_json(text)
            return adapter.dump_python(value, mode="json", exclude_defaults=True)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise table.fault(row, f"{field}: {problem}. Write it as JSON.") from None

    return read


def _said(text: str) -> str | None:
    return text if text.strip() else None


def _conflicts(stored: object, incoming: object) -> bool:
    return bool(reconcile({"value": stored}, {"value": incoming}, loosely=True).changed)
