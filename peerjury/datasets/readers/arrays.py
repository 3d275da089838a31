"""The columns that several kinds of table share, and the way from columns to plain records."""

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from peerjury.datasets.tables.cells import TEXT, as_text
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable, listed, tidy_name
from peerjury.events.packed import FEWEST_PACKED, FULL_COLUMN, unpacked
from peerjury.events.schema import Mode, Record, Role

CHUNK_ROWS = 50_000
_PACKED_ROWS, _PACKED_BYTES = 20_000, 2**23
"""The most rows, and about the most text, on one line of the log."""

_ROLES = {role: role for role in get_args(Role)} | {"human": "person"}
_MODES = {mode: mode for mode in get_args(Mode)}
_TRUTHS = dict.fromkeys(("true", "yes", "1"), "true") | dict.fromkeys(("false", "no", "0"), "false")


def roles(table: InputTable) -> pa.DictionaryArray:
    return table.choices("role", _ROLES)


def modes(table: InputTable) -> pa.DictionaryArray:
    return filled(table.choices("mode", _MODES), "blind")


def truths(table: InputTable, column: str) -> pa.Array:
    """Return true or null, since the log leaves out what is false."""
    said = table.choices(column, _TRUTHS)
    return pc.if_else(pc.equal(said.dictionary, "true"), True, None).take(said.indices)


def rounds(table: InputTable) -> dict[str, pa.Array]:
    """Return the columns that place an exported row in an arbiters' experiment."""
    if EXPORT_MARK not in table:
        return {}
    return {"experiment": table.names("experiment"), "round": table.amounts("round", whole=True)}


def filled(names: pa.DictionaryArray, default: str) -> pa.DictionaryArray:
    values = pa.array([*names.dictionary.to_pylist(), default], TEXT).dictionary_encode()
    return values.take(names.indices.fill_null(len(values) - 1))


def split_list(text: str) -> list[str]:
    """Read a JSON list, or names parted by semicolons."""
    parts: list[str | None] = list(text.split(";"))
    if text.lstrip().startswith("["):
        try:
            parts = [as_text(item) for item in json.loads(text)]
        except (ValueError, RecursionError):  # A list as Python prints it.
            parts = [part.strip(" '\"") for part in text.strip(" []").split(",")]
    return list(dict.fromkeys(name for part in parts if part and (name := tidy_name(part))))


def groups(*columns: pa.Array) -> NDArray[np.int64]:
    """Number the distinct combinations of values, in order of first appearance."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        if len(coded.dictionary):
            codes = coded.indices.fill_null(-1).to_numpy() + 1
            pairs = pa.array(numbers * (len(coded.dictionary) + 1) + codes)
            numbers = pairs.dictionary_encode().indices.to_numpy().astype(np.int64)
    return numbers


def records(columns: Mapping[str, pa.Array], **constants: object) -> Iterator[Record]:
    """Yield a record for each row, without its nulls, converting a chunk of rows at a time."""
    length = len(next(iter(columns.values())))
    for start in range(0, length, CHUNK_ROWS):
        rows: list[Record] = [constants.copy() for _ in range(min(CHUNK_ROWS, length - start))]
        for name, whole in columns.items():
            column = whole.slice(start, CHUNK_ROWS)
            if column.null_count < len(column):
                for row, value in zip(rows, listed(column), strict=True):
                    if value is not None:
                        row[name] = value
        yield from rows


def packed_records(kind: str, table: pa.Table) -> Iterator[Record]:
    """Yield a table's rows as packed lines for the log, or as single events if they are few."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    columns = {name: each for name, each in columns.items() if each.null_count < len(each)}
    sizes = np.full(len(table), _PACKED_BYTES // _PACKED_ROWS)
    lines = np.cumsum(np.maximum(sizes, sum(map(_text_bytes, columns.values())))) // _PACKED_BYTES
    for start, end in pairwise([*np.flatnonzero(np.diff(lines, prepend=-1)), len(table)]):
        record: Record = {"type": kind}
        for name, column in columns.items():
            values = listed(column[start:end])
            alike = name != FULL_COLUMN[kind] and values == values[:1] * len(values)
            record[name] = values[:1] if alike else values
        yield from [record] if len(table) >= FEWEST_PACKED else unpacked(record)


def _text_bytes(column: pa.Array) -> NDArray[np.int64] | int:
    if pa.types.is_dictionary(column.type):
        sizes = pc.binary_length(column.dictionary).take(column.indices)
    elif column.type == TEXT:
        sizes = pc.binary_length(column)
    else:
        return 0
    return np.asarray(sizes.fill_null(0), np.int64)


def own_category(table: InputTable, questions: pa.Array) -> pa.Array:
    """A ballot has a category only where it has no question to hold it."""
    if not questions.null_count:
        return pa.nulls(len(table))
    asked = questions.is_valid().to_numpy(zero_copy_only=False)
    return table.names("category").take(pa.array(np.arange(len(table)), mask=asked))
