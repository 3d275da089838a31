"""Lists of rows, data frames and Arrow tables, given where a plan would name a file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from peerjury.datasets.tables.memory import MemoryTable
from peerjury.events.errors import BadInput
from peerjury.events.plan.table import MappedTable

_TABLE_KEYS = (("tournament", "questions"), ("tournament", "answers"), ("jury", "items"))


def with_table_names(document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return a plan with a name in place of each table that it holds, and the tables by name."""
    tables: dict[str, Path] = {}

    def named(table: Any) -> Any:
        if isinstance(table, Mapping):
            return {**table, "file": named(table["file"])}
        if isinstance(table, MemoryTable):
            tables[table.key] = table
            return table.key
        return table

    for name, key in _TABLE_KEYS:
        section = document.get(name)
        if isinstance(section, Mapping) and (given := section.get(key)) is not None:
            several = key == "answers"
            value = [*map(named, as_tables(given, key))] if several else named(as_table(given, key))
            document = {**document, name: {**section, key: value}}
    return document, tables


def as_tables(given: Any, name: str) -> list[Any]:
    """Take one table, or each of a list of them."""
    if isinstance(given, list | tuple) and not any(map(_is_row, given)):
        return [as_table(each, f"{name}-{number}") for number, each in enumerate(given, 1)]
    return [as_table(given, name)]


def as_table(table: Any, name: str) -> Any:
    """Return a file's name or a `MemoryTable`. Anything else is left for validation to refuse."""
    if isinstance(table, os.PathLike):
        return os.fspath(table)
    if isinstance(table, Mapping) and not _is_row(table):
        return {**table, "file": as_table(table["file"], name)}
    if type(table).__module__.startswith("pandas") and hasattr(table, "columns"):
        table = _frame_rows(table, name)
    elif column := getattr(table, "to_list", None):  # One column of a data frame.
        table = column()
    elif hasattr(table, "to_pylist") and hasattr(table, "type"):  # Or of an Arrow table.
        table = table.to_pylist()
    elif hasattr(table, "__arrow_c_stream__"):
        return MemoryTable.of_arrow(name, table)
    if isinstance(table, Mapping):
        raise BadInput(f"{name} is a mapping. Give a list of rows, or a data frame.")
    if isinstance(table, str | bytes) or not isinstance(table, Iterable):
        return table
    if name == "questions":
        table = ({"text": row} if isinstance(row, str) else row for row in table)
    return MemoryTable.of_rows(name, table)


def _is_row(given: object) -> bool:
    return (
        isinstance(given, Mapping) and not {"file"} <= set(given) <= MappedTable.model_fields.keys()
    )


def _frame_rows(frame: Any, name: str) -> Any:
    """Not through Arrow, which refuses a column that mixes numbers with text."""
    if named := [each for each in frame.index.names if each and each not in frame.columns]:
        frame = frame.reset_index(named)
    if not frame.columns.is_unique:
        raise BadInput(f"{name} has two columns of the same name. Rename or remove one.")
    # Through their shortest spelling, or 8.1 would become 8.100000381.
    narrow = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(narrow, "string")).astype(object)
    return frame.where(frame.notna(), None).to_dict("records")
