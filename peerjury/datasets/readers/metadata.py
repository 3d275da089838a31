"""Choosing which of a table's further columns are stored with its questions.

A column is stored if the plan names it, if it could serve as a slice, or if it is a trace's
metadata. The rest stay out of the log, since they may be private.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.datasets.columns import FURTHER_COLUMNS, KINDS, PASS_COLUMNS, REFERENCES
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable, read_number
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput
from peerjury.events.plan.named_columns import MOST_SLICE_VALUES, NamedColumns

LONGEST_SLICE_VALUE = 80

_SAMPLE_ROWS = 1000
_MEDIA_COLUMN = re.compile(
    r"((decoded|input|question)_)?(image|img|screenshot|picture|photo|figure|audio|video)s?"
    r"[ _]?(\d+|urls?|paths?|files?|base64|b64|bytes|data)?(\.(bytes|path|src))?"
)
_MEDIA_CELL = re.compile(r"data:(image|audio|video)/|\S+\.(png|jpe?g|gif|webp|wav|mp[34])\Z", re.I)


def metadata_columns(
    table: InputTable, kind: str, named: NamedColumns | None, notice: Notice
) -> dict[str, bool]:
    """Return the columns to store, each with whether it is hidden from contestants.

    An import has no `named` columns, and sends nothing to any model.
    """
    if EXPORT_MARK in table:
        return {}  # An export has the metadata in one column of its own.
    read = {*KINDS[kind].columns} - {*FURTHER_COLUMNS} | {*further_fields(table, kind)}
    further = [name for name in table.cells.column_names if name not in read]
    sent = [name for name in further if named and _is_sent(name, named)]
    hidden = [
        name
        for name in further
        if name not in sent
        and (
            table.has_metadata or (named and name in named.withheld) or is_slice(table, name, kind)
        )
    ]
    if named:
        if not (named.old_run or table.has_metadata):
            _refuse_media(table, [name for name in further if name not in sent])
        _report_unused(table, [name for name in further if name not in (*sent, *hidden)], notice)
        _report_empty(table, [name for name in sent if name in named.shown], notice)
    return dict.fromkeys(sent, False) | dict.fromkeys(hidden, True)


def further_fields(table: InputTable, kind: str) -> list[str]:
    """Return those of `FURTHER_COLUMNS` that hold a question's own fields in this table.

    Users also have columns of their own called `metadata` and `tools`.
    """
    if kind not in ("prompts", "questions", "answers"):
        return []
    has_tools = pc.starts_with(table.column("tools"), "[{").true_count
    is_field = {"metadata": EXPORT_MARK in table, "tools": has_tools}
    is_field["attachments"] = not (table.named and table.named.old_run)
    return [name for name in FURTHER_COLUMNS if name in table and is_field.get(name, True)]


def question_ids(table: InputTable, kind: str) -> pa.DictionaryArray:
    return table.names("id" if kind == "prompts" else "question")


def _is_sent(name: str, named: NamedColumns) -> bool:
    # A function that is given the whole row must not find a second reference in it.
    if named.every:
        return name not in REFERENCES and (name in named.shown or name not in named.withheld)
    return name in named.shown


def is_slice(table: InputTable, column: str, kind: str) -> bool:
    """Tell whether a column has a few short values, each shared by several whole questions."""
    if column in (*REFERENCES, "error", "simulated") or column.endswith("_lab"):
        return False
    first_rows = table.column(column).slice(0, _SAMPLE_ROWS)
    if pc.count_distinct(first_rows).as_py() > MOST_SLICE_VALUES:
        return False
    values, questions = table.names(column), question_ids(table, kind)
    names: list[str] = values.dictionary.to_pylist()
    if not 2 <= len(names) <= MOST_SLICE_VALUES or not all(map(_is_label, names)):
        return False
    if kind == "scores" and (column in PASS_COLUMNS or _has_number(names)):
        return False  # It is a criterion.
    value, question = (each.indices.fill_null(-1).to_numpy() for each in (values, questions))
    filled = (value >= 0) & (question >= 0)
    value, question = value[filled], question[filled]
    of_question = np.full(len(questions.dictionary), -1)
    of_question[question] = value
    if (of_question[question] != value).any():
        return False  # It describes answers or ballots, and not their question.
    return bool(np.bincount(of_question[of_question >= 0], minlength=len(names)).min() >= 2)


def _is_label(text: str) -> bool:
    return len(text) <= LONGEST_SLICE_VALUE and not text.startswith(("[", "{"))


def _has_number(texts: list[str]) -> bool:
    return any(read_number(text.partition("/")[0]) is not None for text in texts)


def _refuse_media(table: InputTable, unsent: list[str]) -> None:
    """A question that is asked without its image is another question."""
    for name in unsent:
        cells = [cell for cell in table.texts(name) if cell and cell not in ("[]", "{}")]
        # Nested and binary cells are not read, so only in a CSV is an empty column surely empty.
        filled = bool(cells) or table.path.suffix.lower() not in (".csv", ".tsv", ".xlsx")
        if (filled and _MEDIA_COLUMN.fullmatch(name)) or any(map(_MEDIA_CELL.match, cells)):
            raise BadInput(
                f"{table.path}: the column {name[:40]!r} holds images or other media, which "
                "would not be sent. To send images or PDFs, call the column `attachments`. "
                "Otherwise remove the rows that need it, and then the column."
            )


def _report_unused(table: InputTable, unused: list[str], notice: Notice) -> None:
    if unused:
        names = ", ".join(repr(name[:40]) for name in unused[:20])
        notice(
            f"{table.path}: nothing uses the column{'s' if len(unused) > 1 else ''} {names}, so "
            "no model sees what is there. Put anything that they need into the question's text "
            "or `context`, or name it in a template."
        )


def _report_empty(table: InputTable, shown: list[str], notice: Notice) -> None:
    for name in shown:
        if empty := [row for row, cell in enumerate(table.texts(name)) if not cell]:
            notice(
                f"{table.place(empty[0])}: a template shows the column {name[:40]!r}, which is "
                f"empty here ({len(empty):,} in all). Fill it in, if the template needs it."
            )
