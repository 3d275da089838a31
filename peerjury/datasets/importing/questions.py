"""What is known of each question, gathered from every table that mentions it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import InputTable, listed
from peerjury.events.caveats import Doubt
from peerjury.events.redaction import same_but_for_secrets
from peerjury.events.schema import QuestionAsked, Record

QUESTION_COLUMNS = {
    field: "question_text" if field == "text" else field
    for field in ("text", "asker", "category", "reference")
}
"""The column for each field of a question that any table may give."""
FURTHER_COLUMNS = tuple(
    field
    for field in QuestionAsked.model_fields
    if field not in ("type", "work_id", "question", "index", *QUESTION_COLUMNS)
)
"""The schema's other fields, by their names. In a table of ballots these may be criteria."""
_ASKED = ("text", "messages", "turns", "system")


class Questions:
    """The first thing said of a question stands; later tables only fill in what is missing."""

    def __init__(self, warn: WarningHandler) -> None:
        self._warn = warn
        self._known: dict[str, Record] = {}
        self._changed: set[str] = set()

    def recall(self, record: Record) -> None:
        """Take in a `QuestionAsked` that the log already has."""
        fields = (*QUESTION_COLUMNS, *FURTHER_COLUMNS, "index")
        kept = {field: record[field] for field in fields if field in record}
        self._known[record["question"]] = kept

    def describe(self, question: str, facts: Mapping[str, object]) -> list[str]:
        """Note a question, and return the fields in which it contradicts what was known."""
        if question not in self._known:
            self._known[question] = {}
            self._changed.add(question)
        known, contradicted = self._known[question], []
        for field, value in facts.items():
            if value is None:
                continue
            if field not in known:
                known[field] = value
                self._changed.add(question)
            elif known[field] != value and not _is_alike(known[field], value):
                contradicted.append(field)
        return contradicted

    def gather(
        self, table: InputTable, kind: str = "questions", *, hashed_ids: bool = False
    ) -> list[str]:
        """Note every question of a table, visiting each distinct value once. Return their ids.

        With `hashed_ids`, another text is the same question in another prompt.
        """
        ids = table.names("question")
        questions: list[str] = ids.dictionary.to_pylist()
        for question in questions:
            self.describe(question, {})
        further = FURTHER_COLUMNS if kind in ("questions", "answers") else ()
        for field, column in (QUESTION_COLUMNS | {name: name for name in further}).items():
            if column not in table:
                continue
            values = (
                table.names(column)
                if field in ("asker", "category")
                else table.mapped(column, _said)
            )
            pairs = pc.add(pc.multiply(ids.indices.cast(pa.int64()), len(values)), values.indices)
            codes, rows = np.unique(pairs.fill_null(-1).to_numpy(), return_index=True)
            rows = np.sort(rows[codes >= 0])
            said = zip(
                rows.tolist(), listed(ids.take(rows)), listed(values.take(rows)), strict=True
            )
            read = _reader(table, field)
            clashes = [(r, q, v) for r, q, v in said if self.describe(q, {field: read(r, v)})]
            if clashes and not (hashed_ids and field in _ASKED):
                row, question, value = clashes[0]
                problem = (
                    f"{table.place(row)}: question {question[:60]!r} has the {column} "
                    f"{value[:60]!r}, but had {str(self._known[question][field])[:60]!r} before "
                    f"({len(clashes):,} in all). Give different questions different ids."
                )
                doubted = field in (*_ASKED, "context", "reference")
                self._warn(Doubt(problem) if doubted else problem, "The earlier one was kept.")
        return questions

    def records(self, questions: Iterable[str]) -> Iterator[Record]:
        """Yield, once, a whole `QuestionAsked` for each that is new or has gained something."""
        for question in questions:
            if question in self._changed:
                self._changed.remove(question)
                yield {"type": "QuestionAsked", "question": question, **self._known[question]}


def _reader(table: InputTable, field: str) -> Callable[[int, str], object]:
    """Return what makes a field's value of a row's cell: its text, or for other types its JSON."""
    kind: Any = QuestionAsked.model_fields[field].annotation
    if kind == str | None:
        return lambda row, text: text
    adapter: TypeAdapter[object] = TypeAdapter(kind)

    def read(row: int, text: str) -> object:
        try:
            return adapter.dump_python(adapter.validate_json(text), mode="json")
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise table.fault(row, f"{field}: {problem}. Write it as JSON.") from None

    return read


def _said(text: str) -> str | None:
    return text if text.strip() else None


def _is_alike(known: object, given: object) -> bool:
    return _folded(known) == _folded(given) or same_but_for_secrets(known, given)


def _folded(value: object) -> list[str]:
    return str(value).casefold().split()
