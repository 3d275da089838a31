"""A table that a plan names, and how its columns become ours."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, PositiveInt, Tag, model_validator

from peerjury.events.base import Name, Setting


class ColumnMap(Setting):
    map: dict[Name, Name] = Field(default_factory=dict)
    """Columns to take from another name or a dotted path, such as answer: choices.0.text."""
    set: dict[Name, Name] = Field(default_factory=dict)
    """Columns to give one value. {file} stands for the file's name."""
    sample: PositiveInt | None = Field(None, exclude_if=lambda size: size is None)
    """Take this many questions at random. A larger sample holds every smaller one."""
    seed: int | None = Field(None, exclude_if=lambda seed: not seed)
    """Chooses the sample. The default is 0."""

    @model_validator(mode="after")
    def _seed_has_sample(self) -> Self:
        if self.seed is not None and self.sample is None:
            raise ValueError("a seed chooses a sample. Add `sample`, the number of questions")
        return self

    @property
    def spelled(self) -> str | None:
        both: dict[str, object] = {"map": self.map, "set": self.set}
        sample = {"sample": self.sample, "seed": self.seed or 0} if self.sample else {}
        return json.dumps(both | sample, sort_keys=True) if self.map or self.set or sample else None


class MappedTable(ColumnMap):
    """A table whose columns have other names than ours, or that is sampled."""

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
