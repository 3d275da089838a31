"""CSV, TSV and worksheets: finding the header and the separator, then reading the rows."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise

import pyarrow as pa

from peerjury.datasets.tables.cells import (
    CHUNK_ROWS,
    MAX_COLUMNS,
    TEXT,
    Chunk,
    column_name,
    column_names,
)
from peerjury.datasets.tables.files import (
    MAX_LINE_BYTES,
    Source,
)
from peerjury.events.errors import BadInput

_HEADER_ROWS = 50
_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"


class Delimited:
    """Rows under a header. The header is the early row that names the most expected columns."""

    def __init__(self, source: Source, expect: Collection[str]) -> None:
        self._source = source
        rows = list(possible_headers(source))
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
        self.names = column_names(source.place(self._line), header, expect)
        self.shortest = (len(header), self._line)
        """The fewest cells that a row had, and its line."""

    def chunks(self, *, quoted: bool = True) -> Iterator[Chunk]:
        """Raises `csv.Error`, whose text is the line of the row with the stray quote."""
        width = len(self.names)
        self.shortest = (width, self._line)
        rows: list[list[str]] = []
        lines: list[int] = []
        fitting, split = False, None
        found = self._rows(quoted)
        _, header = next(found)
        for line, row in found:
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
            if len(rows) == CHUNK_ROWS:
                yield self._chunk(rows, lines)
                rows, lines = [], []
        # An empty last cell hides that a decimal comma has pushed the others along.
        if split and fitting:
            raise BadInput(
                f"{self._source.path} line {split[0]} has more cells than other rows, so "
                f"{split[1]!r} may be one number. Write it with a point, or remove the "
                "comma at the end of the line."
            )
        yield self._chunk(rows, lines)

    def _rows(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        """Yield the header and the rows below it, each with the line on which it starts."""
        if self._source.workbook:
            yield from (row for row in self._source.workbook.rows if row[0] >= self._line)
            return
        with self._source.text() as file:
            header = next(islice(file, self._line - 1, None))
            text: Iterable[str] = chain([header], file)
            if header.rstrip("\r\n").endswith(" "):
                text = (re.sub(r'" +(?=[\r\n]*$)', '"', line) for line in text)
            reader = csv.reader(
                text,
                delimiter=self.separator,
                skipinitialspace=f"{self.separator} " in header,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                strict=True,
            )
            line = self._line
            try:
                for row in reader:
                    yield line, row
                    line = self._line + reader.line_num
            except csv.Error:
                raise csv.Error(line) from None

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


def _first_lines(source: Source) -> list[str]:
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


def possible_headers(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    """Split each line by each separator, or by the one that Excel's `sep=` line declares."""
    if source.workbook:
        early = (row for row in source.workbook.rows[:_HEADER_ROWS] if row[0] <= _HEADER_ROWS)
        yield from ((line, ",", row[: MAX_COLUMNS + 1]) for line, row in early)
        return
    lines = _first_lines(source)
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(lines[:1]), re.IGNORECASE)
    for line, text in enumerate(lines, 1):
        for separator in declared[1] if declared else _SEPARATORS:
            spaced = separator != " "
            row = next(csv.reader([text[:65536]], delimiter=separator, skipinitialspace=spaced))
            if line > bool(declared) and "".join(row).strip():
                yield line, separator, row[: MAX_COLUMNS + 1]
