"""A table that a plan names, and how its columns become ours."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from peerjury.events.base import Name, Setting


class ColumnMap(Setting):
    map: dict[Name, Name] = Field(default_factory=dict)
    """Columns to take from another name or a dotted path, such as answer: choices.0.text."""
    set: dict[Name, Name] = Field(default_factory=dict)
    """Columns to give one value. {file} stands for the file's name."""

    @property
    def spelled(self) -> str | None:
        both = {"map": self.map, "set": self.set}
        return json.dumps(both, sort_keys=True) if self.map or self.set else None


class MappedTable(ColumnMap):
    """A table whose columns have other names than ours."""

    file: Name


UNMAPPED = ColumnMap()

TableFile = Annotated[
    Annotated[Name, Tag("[file]")] | Annotated[MappedTable, Tag("[mapped]")],
    Discriminator(lambda given: "[mapped]" if isinstance(given, dict | MappedTable) else "[file]"),
]


def file_and_map(table: str | MappedTable) -> tuple[str, ColumnMap]:
    return (table, UNMAPPED) if isinstance(table, str) else (table.file, table)


def stored_as(table: str | MappedTable, shorten: Callable[[str], str]) -> str | dict[str, Any]:
    """Return a table for the log, with its file's name shortened."""
    if isinstance(table, str):
        return shorten(table)
    return {**table.model_dump(), "file": shorten(table.file)}
