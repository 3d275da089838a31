"""Question files that name no columns: plain lines, or rows whose shape says what they hold."""

import csv
import re
from collections.abc import Collection
from string import ascii_lowercase
from typing import Any

import numpy as np
import pyarrow as pa

from peerjury.events.base import Notice
from peerjury.events.errors import BadInput
from peerjury.inputs.tables.files import Source
from peerjury.inputs.tables.readers import TEXT, column_name, opening_lines, possible_headers
from peerjury.inputs.tables.rows import InputTable

_Lines = list[tuple[int, str]]
_Rows = list[tuple[int, list[str]]]

_SEPARATORS = "\t,;|"
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*•])\t")
_SECOND_CELL = re.compile(r'\t|[?？]"? ?[,;|]')
_LONGEST_NAME_WORDS = 6
_ADD_A_HEADER = (
    "add a first line that names the columns, such as `text`, or `text` and `reference`."
)


def has_header(source: Source, texts: Collection[str], known: Collection[str]) -> bool:
    """Whether an early row, outside any quotes, names one of `texts` and is no question itself."""
    for line, _, row in possible_headers(opening_lines(source)):
        names = [column_name(cell.strip(' "'), known) for cell in row]
        if set(names).isdisjoint(texts):
            continue
        leads = line == 1 and names[0] in texts and not "".join(row[1:]).startswith(" ")
        if leads or len({*names} & {*known}) > 1 or not any(map(_is_sentence, row)):
            return True
    return False


def text_file(source: Source, known: Collection[str], notice: Notice) -> InputTable:
    """Read a `.txt` as a question a line. A table is refused, since it may hold the answers."""
    lines = _filled_lines(source)
    if not lines:
        raise BadInput(f"{source.path} is empty. Write one question a line.")
    cells = re.split(f"[{_SEPARATORS}]", lines[0][1])
    named = sum(column_name(cell.strip(' "')) in known for cell in cells)
    parted = sum(bool(_SECOND_CELL.search(_LIST_MARK.sub("", line))) for _, line in lines)
    if (named > 1 and not any(map(_is_sentence, cells))) or parted * 2 > len(lines):
        raise BadInput(
            f"{source.path} has columns, but each line of a .txt file is sent whole, with any "
            "answer in it. Rename it to .tsv or .csv, or leave only the questions."
        )
    if named == len(cells):
        notice(
            f"{source.path}: a .txt file has no header, so {lines[0][1]!r} is asked as a "
            "question. Remove that line if it is none."
        )
    return _lines_sheet(source, lines)


def bare_table(source: Source, known: Collection[str], notice: Notice) -> InputTable:
    """Read rows that start with a question, unless the first could be a title or a header."""
    lines = _filled_lines(source)
    opening = lines[0][1] if lines else ""
    cells = re.split(f"[{_SEPARATORS}]", opening)
    named = any(column_name(cell.strip(' "')) in known for cell in cells)
    if not any(map(_is_sentence if named else _is_worded, cells)):
        raise BadInput(
            f"{source.path} has no column 'text', and starts with {opening[:80]!r}. If that is "
            f"its header, call the questions' column `text`; if it has none, {_ADD_A_HEADER}"
        )
    # A workbook's commas always part its cells, and nothing else does.
    split = {each: _rows(source, each) for each in ("," if source.workbook else _SEPARATORS)}
    for separator, rows in split.items():
        if (source.workbook and len(rows[0][1]) > 1) or _has_columns(rows, separator):
            return _named(source, rows, notice)
    if all(len(cells) == 1 for _, cells in split[","]):
        if not _is_sentence(opening.strip('"')):
            notice(f"{source.path} has no header, so {opening!r} is asked as a question.")
        return _lines_sheet(source, [(line, cells[0]) for line, cells in split[","]])
    notice(
        f"{source.path} has no header, so each line is asked whole, commas and all. If it has "
        "columns, add a first line that names them."
    )
    return _lines_sheet(source, [(number, _unquoted(line)) for number, line in lines])


def _has_columns(rows: _Rows, separator: str) -> bool:
    """Tell a separator from punctuation, which has a space after it and is inside a sentence."""
    if separator == "\t" and not any(cells[0].startswith('"') for _, cells in rows):
        return any(len(cells) > 1 for _, cells in rows)
    if all(len(cells) == len(rows[0][1]) > 1 and not _ends(cells[-1]) for _, cells in rows):
        return True

    def is_parted(cells: list[str]) -> bool:
        if separator == "\t" or _ends(cells[0]):
            return len(cells) > 1
        return any(not re.match(r" |\d{3}\b", cell) for cell in cells[1:])

    return sum(is_parted(cells) for _, cells in rows) * 2 > len(rows)


def _named(source: Source, rows: _Rows, notice: Notice) -> InputTable:
    width = max(len(cells) for _, cells in rows)
    columns = [[(cells + [""] * width)[at].strip() for _, cells in rows] for at in range(width)]
    while len(columns) > 1 and not any(columns[-1]):
        columns.pop()
    if len(columns) == 1:
        return _lines_sheet(source, [(line, cells[0]) for line, cells in rows])
    letters = list(ascii_lowercase[: len(columns) - 2])
    asks = [sum(map(_is_worded, column)) + sum(map(_asks, column)) for column in columns]
    keyed = len(letters) == len(columns) - 2 > 1 and {*map(str.lower, columns[-1])} <= {*letters}
    # "Write a poem, in French" may be one question, and "Capital of Peru, Lima" two cells.
    prose = any(len(row) > 1 and row[1].startswith(" ") and not _ends(row[0]) for _, row in rows)
    if not keyed and (letters or prose or asks[0] <= asks[1]):
        raise BadInput(
            f"{source.path} has {len(columns)} columns and no header, so a question cannot be "
            f"told from its answer; {_ADD_A_HEADER}"
        )
    shape = f"{len(letters)} options and the right one's letter" if keyed else "then its reference"
    notice(
        f"{source.path} has no header, so each row was read as a question, {shape}, starting "
        f"with {columns[0][0][:40]!r} and {columns[-1][0][:40]!r}. If that is wrong, add a first "
        "line that names the columns."
    )
    cells = [pa.array([cell or None for cell in column], TEXT) for column in columns]
    numbers = np.array([line for line, _ in rows], np.int64)
    return InputTable(source.path, pa.table(cells, ["text", *letters, "reference"]), numbers)


def _rows(source: Source, separator: str) -> _Rows:
    try:
        return _split(source, separator, strict=True)
    except csv.Error:  # Written with no quoting, so a quote is part of its question.
        return _split(source, separator, quoting=csv.QUOTE_NONE)


def _split(source: Source, separator: str, **dialect: Any) -> _Rows:
    rows, line = [], 1
    with source.text() as file:
        reader = csv.reader(file, delimiter=separator, **dialect)
        for cells in reader:
            if "".join(cells).strip():
                rows.append((line, cells))
            line = reader.line_num + 1
    return rows


def _asks(cell: str) -> bool:
    return "?" in cell or "？" in cell


def _ends(cell: str) -> bool:
    return cell.rstrip().endswith(tuple("?.!？。"))


def _is_worded(cell: str) -> bool:
    return len(cell.split()) > 2 or _asks(cell) or _ends(cell)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) > _LONGEST_NAME_WORDS or _asks(cell) or _ends(cell)


def _lines_sheet(source: Source, lines: _Lines) -> InputTable:
    texts = pa.array([text for _, text in lines], TEXT)
    return InputTable(
        source.path, pa.table({"text": texts}), np.array([n for n, _ in lines], np.int64)
    )


def _filled_lines(source: Source) -> _Lines:
    with source.text() as file:
        return [(number, line.strip()) for number, line in enumerate(file, 1) if line.strip()]


def _unquoted(line: str) -> str:
    inside = line[1:-1]
    whole = len(line) > 1 and line[0] == line[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if whole else line
