"""Delimited text, JSON and Parquet, each read as chunks of text cells with their line numbers."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.inputs.tables.files import (
    MAX_FILE_BYTES,
    MAX_LINE_BYTES,
    Source,
    binary,
    too_large,
)

MAX_NESTING = 200
MAX_COLUMNS = 2000
TEXT = pa.large_string()
CRITERION = "criterion_"
"""Starts the column of a criterion whose own name is taken, or has to keep its spelling."""

_CHUNK_ROWS = 20_000
_HEADER_ROWS = 50
_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class Chunk:
    cells: pa.Table
    lines: Sequence[int]


def column_name(typed: str, expect: Collection[str] = ()) -> str:
    """Spell a header in lower case with underscores; `ModelA` is the expected `model_a`."""
    if typed.startswith(CRITERION):
        return storable(typed)
    plain = unicodedata.normalize("NFKC", storable(typed)).replace("\ufeff", "").strip().lower()
    name = re.sub(r"[\s\-]+", "_", plain)
    if name.startswith(("unnamed:", "__index_level_")):  # The index that pandas saves.
        return ""
    squashed = name.replace("_", "")
    return next((known for known in expect if known.replace("_", "") == squashed), name)


def as_text(value: object) -> str | None:
    """Spell a JSON or Parquet value as a CSV file would, so that 1, 1.0 and "1" are one id."""
    if isinstance(value, str):
        return storable(value) or None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bool | list | dict):
        _check_nesting(value)
        return storable(json.dumps(value, ensure_ascii=False, default=str))
    return storable(value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value))


def _check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        nested = [item for item in level if isinstance(item, list | dict)]
        if not nested:
            return
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    raise RecursionError


def _names(place: object, typed: Sequence[str], expect: Collection[str]) -> list[str]:
    if len(typed) > MAX_COLUMNS:
        raise BadInput(f"{place} has over {MAX_COLUMNS} columns. Write one record a row.")
    names = [column_name(name, expect) for name in typed]
    for index, name in enumerate(names):
        if name and name in names[:index]:
            raise BadInput(f"{place} has two columns named {name!r}. Rename or remove one.")
    return names


class Delimited:
    """CSV and its kin. The header is the early row that names the most expected columns."""

    def __init__(self, source: Source, expect: Collection[str]) -> None:
        self._source = source
        lines = first_lines(source)
        rows = list(possible_headers(lines))
        if not rows:
            raise BadInput(f"{source.path} is empty. It needs a header and at least one row.")

        def merit(found: tuple[int, str, list[str]]) -> tuple[int, int, int]:
            # Of rows that name as many columns the first wins; where none names any, the widest.
            line, _, row = found
            filled = sum(bool(cell.strip()) for cell in row)
            named = len({column_name(cell, expect) for cell in set(row)} & {*expect})
            return (named, -line, filled) if named else (0, filled, -line)

        self._line, separator, header = max(rows, key=merit)
        self.separator = separator if len(header) > 1 else _ONE_COLUMN
        self.names = _names(source.place(self._line), header, expect)
        typed = lines[self._line - 1].rstrip("\r\n")
        self._spaced, self._padded = f"{self.separator} " in typed, typed.endswith(" ")
        self.shortest = (len(header), self._line)
        """The fewest cells that a row had, and its line."""

    def chunks(self, *, quoted: bool = True) -> Iterator[Chunk]:
        """Raises `csv.Error`, whose text is the line of the row with the stray quote."""
        width = len(self.names)
        self.shortest = (width, self._line)
        with self._source.text() as file:
            text: Iterable[str] = islice(file, self._line - 1, None)
            if self._padded:
                text = (re.sub(r'" +(?=[\r\n]*$)', '"', line) for line in text)
            reader = csv.reader(
                text,
                delimiter=self.separator,
                skipinitialspace=self._spaced,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                strict=True,
            )
            rows: list[list[str]] = []
            lines: list[int] = []
            following, fitting, split = self._line, False, None
            try:
                header = next(reader)
                following = self._line + reader.line_num
                for row in reader:
                    line, following = following, self._line + reader.line_num
                    # The header comes again where files were joined end to end.
                    if row == header or not (row and (row[0].strip() or "".join(row).strip())):
                        continue
                    if len(row) == width:
                        fitting = True
                    elif row == ["```"]:
                        continue
                    else:
                        if len(row) > width and not split and self.separator == ",":
                            split = _split_number(row, line)
                        row = self._fitted(row, line)
                    rows.append(row)
                    lines.append(line)
                    if len(rows) == _CHUNK_ROWS:
                        yield self._chunk(rows, lines)
                        rows, lines = [], []
            except csv.Error:
                raise csv.Error(following) from None
            # An empty last cell hides that a decimal comma has pushed the others along.
            if split and fitting:
                raise BadInput(
                    f"{self._source.path} line {split[0]} has more cells than other rows, so "
                    f"{split[1]!r} may be one number. Write it with a point, or remove the "
                    "comma at the end of the line."
                )
            yield self._chunk(rows, lines)

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.names)
        if "".join(row[width:]).strip():
            raise self._overfull(line, next(cell for cell in row[width:] if cell.strip()))
        self.shortest = min(self.shortest, (len(row), line))
        return (row + [""] * width)[:width]

    def _overfull(self, line: int, cell: str) -> BadInput:
        quote = f"Put quotes around any value with {self.separator!r} in it"
        return BadInput(
            f"{self._source.place(line)} has more cells than the header has names: {cell[:40]!r} "
            f"is in no column. {'Empty the cell' if self._source.workbook else quote}, or name the "
            "column."
        )

    def _chunk(self, rows: list[list[str]], lines: list[int]) -> Chunk:
        last = max((index for index, name in enumerate(self.names) if name), default=0)
        columns = {}
        for index, name in enumerate(self.names):
            cells = [row[index] or None for row in rows]
            if name:
                columns[name] = pa.array(cells, TEXT)
            elif index > last:
                for line, cell in zip(lines, cells, strict=True):
                    if cell and cell.strip():
                        raise self._overfull(line, cell)
        return Chunk(pa.table(columns), lines)


def _split_number(row: list[str], line: int) -> tuple[int, str] | None:
    pairs = (",".join(pair) for pair in pairwise(row) if all(map(str.isdigit, pair)))
    return next(((line, pair) for pair in pairs), None)


def first_lines(source: Source) -> list[str]:
    """Return the lines where a header may be, with those that continue a quoted cell emptied."""
    with source.text() as file:
        lines = list(islice(file, _HEADER_ROWS))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    inside: set[int] = set()
    for separator in _SEPARATORS:
        trimmed = (line.rstrip() + "\n" for line in lines)
        reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
        while (start := reader.line_num) < len(lines):
            try:
                next(reader)
            except csv.Error:
                # A quote that the whole file never closes opens no cell.
                if reader.line_num < _HEADER_ROWS:
                    continue
            inside.update(range(start + 1, reader.line_num))
    return ["" if at in inside else line for at, line in enumerate(lines)]


def possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Split each line by each separator, or by the one that Excel's `sep=` line declares."""
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(lines[:1]), re.IGNORECASE)
    for line, text in enumerate(lines, 1):
        for separator in declared[1] if declared else _SEPARATORS:
            spaced = separator != " "
            row = next(csv.reader([text[:65536]], delimiter=separator, skipinitialspace=spaced))
            if line > bool(declared) and "".join(row).strip():
                yield line, separator, row[: MAX_COLUMNS + 1]


def is_json(source: Source) -> bool:
    named = {".json", ".jsonl", ".ndjson"} & {
        suffix.lower() for suffix in source.path.suffixes[-2:]
    }
    start = source.start.decode(source.encoding, "ignore")
    return bool(_JSON_START.match(start) or (named and start.lstrip().startswith(tuple("{[/`"))))


def object_chunks(
    path: Path, objects: Iterator[tuple[int, dict[str, Any]]], expect: Collection[str]
) -> Iterator[Chunk]:
    """Make a row of each object, which comes with its line."""
    spelled: dict[tuple[str, ...], list[str]] = {}
    while batch := list(islice(objects, _CHUNK_ROWS)):
        columns: dict[str, list[str | None]] = {}
        for row, (line, found) in enumerate(batch):
            if (keys := tuple(found)) not in spelled:
                spelled[keys] = _names(f"{path} line {line}", keys, expect)
            for name, value in zip(spelled[keys], found.values(), strict=True):
                if name not in columns:
                    _names(path, [""] * (len(columns) + 1), ())
                    columns[name] = [None] * len(batch)
                if expect and name not in expect and isinstance(value, list | dict):
                    continue
                try:
                    columns[name][row] = as_text(value)
                except RecursionError:
                    raise _too_deep(path, line) from None
        cells = {name: pa.array(column, TEXT) for name, column in columns.items() if name}
        yield Chunk(pa.table(cells), [line for line, _ in batch])


def json_objects(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of JSON Lines, an array or a series of indented ones, with its line."""
    # Not orjson, which refuses NaN and half a surrogate pair, and rounds ids past 64 bits.
    decode = json.JSONDecoder().raw_decode
    with source.text() as file:
        for number, line in enumerate(file, 1):
            text = line.strip().lstrip("\ufeff")
            if not text or text.startswith(("//", "```")):
                continue
            if text == "{" or text.startswith("[") or (number == 1 and not text.endswith("}")):
                yield from _objects_in(source.path, line + file.read(), number, decode)
            else:
                yield from _objects_in(source.path, text, number, decode)


def _objects_in(
    path: Path, text: str, first_line: int, decode: Callable[[str, int], tuple[Any, int]]
) -> Iterator[tuple[int, dict[str, Any]]]:
    text = text.strip().removesuffix("```").rstrip()
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("[") and not text.endswith("]"):
        raise BadInput(
            f"{path} line {first_line} opens a JSON list that is never closed. Copy the file "
            "again if it was cut, or write one object a line."
        )
    at, end = (1, len(text) - 1) if text.startswith("[") else (0, len(text))
    line, counted = first_line, 0
    while at < end and (at := _BETWEEN_OBJECTS.match(text, at).end()) < end:  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        counted = at
        try:
            found, at = decode(text, at)
        except RecursionError:
            raise _too_deep(path, line) from None
        except ValueError as error:
            at = getattr(error, "pos", at)
            line += text.count("\n", counted, at)
            raise BadInput(
                f"{path} line {line} is not valid JSON, near {text[max(at - 20, 0) : at + 20]!r} "
                f"({getattr(error, 'msg', 'a number is too long')}). Mend or remove it."
            ) from None
        if not isinstance(found, dict):
            raise BadInput(
                f"{path} line {line} holds {text[counted:at][:40]!r}, not a JSON object. Write "
                'each row as {"column": value, ...}.'
            )
        if found:
            yield line, found


def _too_deep(path: Path, line: int) -> BadInput:
    return BadInput(f"{path} line {line} is nested over {MAX_NESTING} levels deep. Flatten it.")


def parquet_chunks(source: Source, expect: Collection[str]) -> Iterator[Chunk]:
    import pyarrow.parquet as pq

    from peerjury.inputs.tables.parquet_size import decodes_past

    try:
        with binary(source.path) as stream:
            file = pq.ParquetFile(stream)
            names = _names(source.path, file.schema_arrow.names, expect)
            # Whole conversations and images may ride along in columns that nothing asks for.
            wanted = {
                field.name: name
                for field, name in zip(file.schema_arrow, names, strict=True)
                if name and (not expect or name in expect or not _is_bulky(field.type))
            }
            if decodes_past(MAX_FILE_BYTES, stream, wanted):
                raise too_large(source.path)
            yield Chunk(pa.table({name: pa.array([], TEXT) for name in wanted.values()}), [])
            done = 0
            for batch in file.iter_batches(_CHUNK_ROWS, columns=list(wanted)):
                batch.validate(full=True)
                cells = pa.table(
                    {name: _text_column(batch[typed]) for typed, name in wanted.items()}
                )
                yield Chunk(cells, range(done + 1, done + len(batch) + 1))
                done += len(batch)
    except BadInput:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError) as error:
        raise BadInput(
            f"{source.path} is not a readable Parquet file ({error}). Copy or write it again."
        ) from None


def _is_bulky(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()))


def _text_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_float32(column.type):
        # Through its shortest spelling, or 8.1 would become 8.100000381.
        column = column.cast(TEXT).cast(pa.float64())
    if pa.types.is_floating(column.type) or pa.types.is_nested(column.type):
        return pa.array(map(as_text, column.to_pylist()), TEXT, size=len(column))
    text = column.cast(TEXT)
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, TEXT), text)
