"""An .xlsx workbook as the rows of its one table."""

import re
import warnings
import zipfile
from dataclasses import dataclass
from datetime import datetime, time
from itertools import repeat
from pathlib import Path
from typing import IO, Any

from peerjury.events.base import storable
from peerjury.events.errors import BadInput

MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_CELLS = 10_000_000

_LAST_ROW = 2**20
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_NEVER_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^]]*\]')
_NOTES = re.compile(
    r"[\W_\d]*(read[ _-]?me|notes?|about|instructions|info|help|legend|cover|licen[cs]e)\W*",
    re.IGNORECASE,
)

_Rows = dict[int, dict[int, str]]
"""The text of each filled cell, by row and column, both counted from 1."""


@dataclass(frozen=True)
class Workbook:
    rows: list[tuple[int, list[str]]]
    """Each filled row's number and cells. All have the same width."""
    unread: list[str]
    """The sheets that were taken for notes, unless their names say that they are."""


def read_workbook(path: Path, stream: IO[bytes]) -> Workbook:
    try:
        with zipfile.ZipFile(stream) as archive, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it could not save again.
            warnings.filterwarnings("ignore", module="openpyxl")
            _check_archive(path, archive)
            sheets = _filled_sheets(path, stream, archive)
    except BadInput:
        raise
    except Exception as error:  # A damaged part raises whatever its parser happens to.
        raise BadInput(
            f"{path} is not a readable workbook ({str(error)[:100]}). Copy or save it again."
        ) from None
    if not sheets:
        raise BadInput(f"{path} is empty. It needs a header and at least one row.")
    tables = [name for name, rows in sheets.items() if any(len(row) > 1 for row in rows.values())]
    if len(sheets) > 1 and len(tables) != 1:
        raise BadInput(
            f"{path} has {len(sheets)} filled sheets: {', '.join(map(repr, list(sheets)[:20]))}. "
            "Hide all but the one to read, or save each as a file of its own."
        )
    table = sheets.pop(next(iter(tables or sheets)))
    return Workbook(_rectangular(path, table), unread=list(sheets))


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise BadInput(
            f"{path} is an archive, or a workbook of another kind than .xlsx. Unpack it, or save "
            "the sheet as .xlsx or CSV (UTF-8)."
        )
    # zipfile never unpacks more than a part declares.
    if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise _too_large(path)


def _too_large(path: Path) -> BadInput:
    return BadInput(
        f"{path} is past a workbook's limit of {MAX_WORKBOOK_BYTES >> 20} MiB unpacked and "
        f"{MAX_CELLS:,} cells. Delete unused rows and columns, or save the sheet as CSV (UTF-8)."
    )


def _filled_sheets(path: Path, stream: IO[bytes], archive: zipfile.ZipFile) -> dict[str, _Rows]:
    from openpyxl.reader.excel import ExcelReader, load_workbook

    # openpyxl gives either a cell's value or its formula, so telling which is which takes both.
    values: Any = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
    values.read()
    parts = {sheet.name: link.target for sheet, link in values.parser.find_sheets()}
    formulas: Any = None
    stale = bool(_NEVER_CALCULATED.search(archive.read("xl/workbook.xml")))
    sheets: dict[str, _Rows] = {}
    visible = [sheet for sheet in values.wb.worksheets if sheet.sheet_state == "visible"]
    for sheet in sorted(visible, key=_is_notes):
        if _is_notes(sheet) and not all(map(_NOTES.fullmatch, sheets)):
            break
        markup, typed = archive.read(parts[sheet.title]), None
        if _FORMULA.search(markup):
            formulas = formulas or load_workbook(stream, read_only=True, keep_links=False)
            typed = formulas[sheet.title]
        if rows := _rows(path, sheet, typed, stale):
            _fill_merged(path, rows, markup)
            sheets[sheet.title] = rows
    return sheets


def _is_notes(sheet: Any) -> bool:
    return _NOTES.fullmatch(sheet.title) is not None


def _rows(path: Path, sheet: Any, typed: Any, stale: bool) -> _Rows:
    # Some programs state a smaller range than they fill.
    for each in filter(None, (sheet, typed)):
        each.reset_dimensions()
    rows: _Rows = {}
    cells = size = 0
    both = zip(sheet.rows, typed.rows if typed else repeat(()), strict=False)
    for number, (row, as_typed) in enumerate(both, 1):
        formulas = {cell.column for cell in as_typed if cell.data_type == "f"}
        for column, cell in enumerate(row, 1):
            if cell.value is None and column not in formulas:
                continue
            if problem := _problem(cell, column in formulas, stale):
                raise BadInput(f"{path} sheet {sheet.title!r}, cell {cell.coordinate} {problem}")
            if (text := _text(cell)).strip():
                rows.setdefault(number, {})[column] = text
            if (size := size + len(text)) > MAX_WORKBOOK_BYTES:
                raise _too_large(path)
        if (cells := cells + len(row)) > MAX_CELLS or number > _LAST_ROW:
            raise _too_large(path)
    return rows


def _problem(cell: Any, formula: bool, stale: bool) -> str | None:
    # Programs that cannot calculate leave no value, or 0 and a request to calculate on opening.
    missing = cell.value is None and cell.data_type != "str"
    if formula and (missing or (stale and (cell.value == 0 or cell.data_type in ("d", "str")))):
        return (
            "is a formula that was never calculated. Recalculate and save the file in a "
            "spreadsheet program, or write the value itself as text."
        )
    if cell.data_type == "e":
        return f"holds the error {cell.value}. Correct it, or empty the cell."
    if isinstance(cell.value, datetime):
        shown = _LITERALS.sub("", cell.number_format).lower()
        if "d" in shown and "y" not in shown:
            return (
                "is a date with no year, which is what a spreadsheet makes of 3/4 or 8/10. Format "
                "it as text and type it again, or show the year."
            )
    return None


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or isinstance(value, str):
        return storable(unescape(value or ""))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, _LITERALS.sub("", cell.number_format))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def _number(value: float, shown: str) -> str:
    """Keep the 15 digits that a spreadsheet does, and a format that changes what is meant."""
    if "%" in shown:
        return f"{value * 100:.15g}%"
    if value == int(value) and abs(value) < 1e21:
        return str(int(value)).zfill(len(shown) if set(shown) == {"0"} else 0)
    return f"{value:.15g}"


def _fill_merged(path: Path, rows: _Rows, markup: bytes) -> None:
    """A cell that is merged down several rows belongs to each, but only the first stores it."""
    from openpyxl.worksheet.cell_range import CellRange

    last, cells = max(rows), 0
    for found in _MERGED.finditer(markup):
        merged = CellRange(found[1].decode())
        below = range(merged.min_row + 1, min(merged.max_row, last) + 1)
        if (cells := cells + len(below)) > MAX_CELLS:
            raise _too_large(path)
        if text := rows.get(merged.min_row, {}).get(merged.min_col):
            for number in filter(rows.__contains__, below):
                rows[number][merged.min_col] = text


def _rectangular(path: Path, rows: _Rows) -> list[tuple[int, list[str]]]:
    columns = sorted({column for row in rows.values() for column in row})
    size = sum(len(text) for row in rows.values() for text in row.values())
    if len(columns) * len(rows) > MAX_CELLS or size > MAX_WORKBOOK_BYTES:
        raise _too_large(path)
    return [(number, [row.get(column, "") for column in columns]) for number, row in rows.items()]
