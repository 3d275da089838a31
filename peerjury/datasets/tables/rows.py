"""Tables as people save them, read into columns of text that remember their lines."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from peerjury.datasets.dataset import LeftOut
from peerjury.datasets.tables.cells import TEXT, Chunk
from peerjury.datasets.tables.delimited import Delimited
from peerjury.datasets.tables.files import (
    MAX_FILE_BYTES,
    Source,
    WarningHandler,
    refuse,
    too_large,
)
from peerjury.datasets.tables.objects import is_json, json_objects, object_chunks
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.named_columns import NamedColumns

EXPORT_MARK = "log_seq"
"""The column that only peerjury's own exports have: each row's event in the log it came from."""
FORMULA = r"'*[=+\-@\t\r\n]|'* +[=+\-@]"
"""The starts of text that a CSV export guards with one more apostrophe."""

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = re.compile(r"[+-]?[0-9]{1,3}([., ])[0-9]{3}(\1[0-9]{3})*(?!\1)[.,][0-9]+")
_NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"})
_VERDICTS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "pass", "passed", "correct"), "1"),
    **dict.fromkeys(("0", "0.0", "false", "no", "fail", "failed", "incorrect"), "0"),
}


@dataclass(frozen=True)
class InputTable:
    """A table of text, with nulls for empty cells. A column that is absent reads as empty."""

    path: Path
    cells: pa.Table
    lines: NDArray[np.int64]
    unit: str = "line"
    separator: str | None = None
    shortest: tuple[int, int] | None = None
    named: NamedColumns | None = None
    """As in its `Source`."""
    left_out: Mapping[LeftOut, int] = field(default_factory=dict)
    """The file's rows that are not among these."""
    has_metadata: bool = False
    """Its tool calls the further columns metadata, so all of them are kept."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.column_names

    def place(self, row: int) -> str:
        return f"{self.path} {self.unit} {self.lines[row]}"

    def fault(self, row: int, message: str) -> BadInput:
        return BadInput(f"{self.place(row)}: {message}")

    def aliased(self, spellings: Mapping[str, Iterable[str]]) -> "InputTable":
        """Give each absent column the first of its other spellings that is present."""
        names = self.cells.column_names
        for column, others in spellings.items():
            if column not in names and (other := next((o for o in others if o in names), None)):
                names[names.index(other)] = column
        return replace(self, cells=self.cells.rename_columns(names))

    def with_columns(
        self, changed: Mapping[str, Sequence[str | None]], without: Collection[str] = ()
    ) -> "InputTable":
        cells = {name: self.column(name) for name in self.cells.column_names if name not in without}
        cells |= {name: pa.array(values, TEXT) for name, values in changed.items()}
        return replace(self, cells=pa.table(cells), shortest=None)

    def without(self, *columns: str) -> "InputTable":
        return self.with_columns({}, without=columns)

    def only(self, rows: pa.Array) -> "InputTable":
        """Return the rows where a mask is true."""
        if not rows.false_count:
            return self
        kept = [column.chunk(0).filter(rows) for column in self.cells.columns]
        lines = self.lines[rows.to_numpy(zero_copy_only=False)]
        return replace(self, cells=pa.table(kept, self.cells.column_names), lines=lines)

    def require(self, *columns: str) -> None:
        """Refuse a table without these columns, or with a row that stops short of one."""
        names = self.cells.column_names
        if missing := [column for column in columns if column not in names]:
            raise BadInput(
                f"{self.path} has no column {', '.join(map(repr, missing))}. It needs "
                f"{', '.join(columns)}, and has {', '.join(name[:40] for name in names[:20])}. "
                "Add it, or correct the header."
            )
        last = max(columns, key=names.index)
        if self.shortest and self.shortest[0] <= names.index(last):
            raise BadInput(
                f"{self.path} line {self.shortest[1]} ends before the column {last!r}. "
                "Complete the row or remove it."
            )

    def column(self, column: str) -> pa.Array:
        return self.cells[column].chunk(0) if column in self else pa.nulls(len(self), TEXT)

    def texts(self, column: str) -> list[str | None]:
        return listed(self.column(column))

    def value(self, column: str, row: int) -> str:
        """Return a cell, shortened for a message."""
        return (self.column(column)[row].as_py() or "").strip()[:60]

    def mapped(self, column: str, change: Callable[[str], str | None]) -> pa.DictionaryArray:
        """Return a column dictionary-encoded, calling `change` once for each distinct value."""
        if column not in self:
            return pa.DictionaryArray.from_arrays(
                pa.nulls(len(self), pa.int32()), pa.array([], TEXT)
            )
        typed = self.column(column).dictionary_encode()
        changed = pa.array([change(text) for text in typed.dictionary.to_pylist()], TEXT)
        return changed.dictionary_encode().take(typed.indices)

    @cached_property
    def _names(self) -> dict[str, pa.DictionaryArray]:
        return {}

    def names(self, column: str, *, required: bool = False) -> pa.DictionaryArray:
        """Return ids or names: always text, trimmed, with accents composed."""
        if (names := self._names.get(column)) is None:
            names = self._names[column] = self.mapped(column, tidy_name)
        if required and names.null_count:
            row = first(names.is_null())
            raise self.fault(row, f"the {column} is empty. Fill it in, or remove the row.")
        return names

    def choices(
        self, column: str, meanings: Mapping[str, str], warn: WarningHandler = refuse
    ) -> pa.DictionaryArray:
        """Return what each keyword means, however it is typed."""
        known = {keyword(typed): meaning for typed, meaning in meanings.items()}
        chosen = self.mapped(column, lambda text: known.get(keyword(text)))
        unknown = pc.and_(chosen.is_null(), self.names(column).is_valid())
        if unknown.true_count:
            value = self.value(column, row := first(unknown))
            warn(
                f"{self.place(row)}: {value!r} is not a known {column}. {suggest(value, meanings)}",
                "Such cells count as empty.",
            )
        return chosen

    def numbers(
        self, column: str, *, out_of: float | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the numbers, NaN where there is none, and which cells hold something unreadable.

        "8/10" is 8 where `out_of` is 10. A comma is a decimal comma, except that "1,234" is
        unreadable unless semicolons, or another value in the column, show it to be one. Words
        for nothing, such as NA, are neither numbers nor unreadable.
        """
        cells = self.column(column)
        plain = pc.match_substring_regex(cells, f"^{_NUMBER}$")
        numbers = pc.if_else(plain, cells, pa.scalar(None, TEXT)).cast(pa.float64())
        values = numbers.to_numpy(zero_copy_only=False, writable=True)
        rows = pc.indices_nonzero(pc.invert(plain)).to_numpy()
        odd = cells.take(rows).dictionary_encode()
        texts = odd.dictionary.to_pylist()
        commas = self.separator == ";" or any(
            re.fullmatch(r"\s*-?\d+,\d+\s*", text) and not _THOUSANDS.fullmatch(text.strip())
            for text in texts
        )
        read = np.array([read_number(text, out_of, commas=commas) for text in texts], np.float64)
        absent = np.array([t.strip().lower() in {"", *_NOT_AVAILABLE} for t in texts], np.bool_)
        codes = odd.indices.to_numpy()
        values[rows] = read[codes]
        unreadable = np.zeros(len(self), np.bool_)
        unreadable[rows] = ~absent[codes]
        return values, np.isinf(values) | (unreadable & np.isnan(values))

    def scores(
        self, scale: tuple[float, float] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Read `score` as `numbers` does. Pass and fail are the ends of the scale, or 1 and 0.

        Beside numbers they stay unreadable, since "failed" may then mean that the judge failed.
        """
        values, unreadable = self.numbers("score", out_of=scale[1] if scale else None)
        if np.isfinite(values).any():
            return values, unreadable
        words = self.verdicts("score").dictionary_decode().fill_null("")
        passed, failed = (pc.equal(words, each).to_numpy(zero_copy_only=False) for each in "10")
        low, high = scale or (0, 1)
        return np.select([passed, failed], [high, low], np.nan), unreadable & ~(passed | failed)

    def verdicts(self, column: str) -> pa.DictionaryArray:
        """Spell true, pass and the like as "1", and their opposites as "0". Other text stays."""
        return self.mapped(column, lambda text: _VERDICTS.get(text.strip().lower(), text))

    def amounts(self, column: str, *, least: float = 0, whole: bool = False) -> pa.Array:
        """Return a column that must hold numbers, null where it is empty."""
        values, wrong = self.numbers(column)
        wrong |= values < least
        if whole:
            wrong |= (values > np.floor(values)) | (values >= 2**31)
        if wrong.any():
            row = int(wrong.argmax())
            kind = "whole number" if whole else "number"
            raise self.fault(
                row,
                f"the {column} {self.value(column, row)!r} is not a {kind} "
                f"from {least:g} up. Write it in plain digits, or leave it empty.",
            )
        return pa.array(values, from_pandas=True).cast(pa.int32() if whole else pa.float64())


def read_sheet(source: Source, expect: Collection[str] = ()) -> InputTable:
    """Read CSV, TSV, JSON Lines, gzipped or not, Parquet or .xlsx, as columns of text.

    Headers are in lower case with underscores, empty cells are null, and a list or an object is
    JSON text. The columns named in `expect` help to tell the header from a title above it; if
    any are named, lists and objects in other columns are not read.
    """
    if source.is_arrow:
        from peerjury.datasets.tables.parquet import parquet_chunks

        return joined(source, parquet_chunks(source, expect))
    if is_json(source):
        return joined(source, object_chunks(source.path, json_objects(source), expect))
    return _delimited(source, expect)


def _delimited(source: Source, expect: Collection[str]) -> InputTable:
    reader = Delimited(source, expect)
    try:
        table = joined(source, reader.chunks())
    except csv.Error as error:
        problem = BadInput(
            f"{source.path} line {error}: a quote is never closed, or text follows it. "
            'Put quotes around the whole value, and double each one inside: "a ""b"" c".'
        )
        # Files of tabs or of one column are often written with no quoting at all.
        if reader.separator in ",;|":
            raise problem from None
        try:
            table = joined(source, reader.chunks(quoted=False))
        except csv.Error:
            raise problem from None
        if reader.shortest[0] < len(reader.names):
            raise problem from None
    cells = table.cells
    if EXPORT_MARK in table:
        plain = [pc.replace_substring_regex(c, f"^'({FORMULA})", r"\1") for c in cells.columns]
        cells = pa.table(plain, cells.column_names)
    width, line = reader.shortest
    shortest = sum(map(bool, reader.names[:width])), line
    return replace(table, cells=cells, separator=reader.separator, shortest=shortest)


def joined(source: Source, chunks: Iterable[Chunk], unit: str | None = None) -> InputTable:
    """Make one table, without its empty rows. A `unit` is given where chunks count no lines."""
    path = source.path
    tables, lines, size = [], [np.empty(0, np.int64)], 0
    for chunk in chunks:
        if (size := size + chunk.cells.nbytes) > MAX_FILE_BYTES:
            raise too_large(path)
        if chunk.cells.num_columns:
            tables.append(chunk.cells)
            lines.append(_as_array(chunk.lines))
    if not tables:
        raise BadInput(f"{path} is empty. It needs named columns and at least one row.")
    cells = pa.concat_tables(tables, promote_options="default")
    tables.clear()
    # A column at a time, so that only one is ever held twice.
    for index, name in enumerate(cells.column_names):
        cells = cells.set_column(index, name, cells[index].combine_chunks())
    filled = np.zeros(len(cells), np.bool_)
    for column in cells.columns:
        filled |= column.is_valid().to_numpy()
    table = InputTable(path, cells, np.concatenate(lines), unit or source.unit, named=source.named)
    return table.only(pa.array(filled))


def _as_array(numbers: Sequence[int]) -> NDArray[np.int64]:
    if isinstance(numbers, range):  # NumPy would read it number by number.
        return np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int64)
    return np.array(numbers, np.int64)


def read_number(text: str, out_of: float | None = None, *, commas: bool = False) -> float | None:
    """Read a number as people type it, or return None. `commas` says that "1,234" is 1.234."""
    if re.search("[²³¹⁰-₉¼-¾]", text):  # These would be folded into further digits.
        return None
    typed = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if out_of is not None:
        top, percent = re.escape(f"{out_of:g}"), "|%" if out_of == 100 else ""
        typed = re.sub(rf" ?((/|out of) ?{top}{percent})$", "", typed)
    if grouped := _GROUPED.fullmatch(typed):
        typed = typed.replace(grouped[1], "")
    elif _THOUSANDS.fullmatch(typed) and not commas:
        return None
    typed = typed.replace(",", ".")
    return float(typed) if re.fullmatch(_NUMBER, typed) else None


def tidy_name(text: str) -> str | None:
    if text.isascii():
        return text.strip("\0 \t\r\n") or None
    return (
        unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\0\ufeff\u200b").strip()
        or None
    )


def keyword(text: str) -> str:
    """Reduce a keyword to its letters and digits: "Tie (both bad)" is "tie (bothbad)"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).lower())


def first(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())


def listed(column: pa.Array) -> list[Any]:
    """Return a column as Python values, sharing the strings of a dictionary."""
    if pa.types.is_dictionary(column.type) and len(column.dictionary) <= len(column):
        values = np.array([*column.dictionary.to_pylist(), None], object)
        column = values[column.indices.fill_null(-1).to_numpy()]
    elif pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    found: list[Any] = column.tolist()
    return found
