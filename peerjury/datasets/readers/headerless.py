"""Question files that name no columns: plain lines, or rows whose shape says what they hold."""

import csv
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice, takewhile
from string import ascii_lowercase
from typing import Any

import pyarrow as pa

from peerjury.datasets.tables.cells import TEXT, Chunk, column_name
from peerjury.datasets.tables.delimited import possible_headers
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.rows import InputTable, joined
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput

_Lines = list[tuple[int, str]]
_Rows = list[tuple[int, list[str]]]

_SEPARATORS = "\t,;|"
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*•])\t")
_COMMENT = re.compile(r'"?#(?! ?\d| of )[^\t?？]*')
"""Such as `# Exported: May`, but not `#1 Name a fruit`, `# of legs` or a row with a second cell."""
_SECOND_CELL = re.compile(r'\t|[?？]"? ?[,;|]')
_LONGEST_NAME_WORDS = 6


def question_table(
    source: Source, texts: Collection[str], known: Collection[str], notice: Notice
) -> InputTable | None:
    """Read a file that has no header, or return None if it has one that names one of `texts`."""
    plain = source.path.name.lower().removesuffix(".gz").endswith(".txt")
    headers = list(possible_headers(source))
    for line, _, row in headers:
        names = [column_name(cell.strip(' "'), known) for cell in row]
        # Further down a .txt file, a line such as `prompt` is a question like any other.
        if set(names).isdisjoint(texts) or (plain and line > headers[0][0]):
            continue
        leads = line == 1 and names[0] in texts and not "".join(row[1:]).startswith(" ")
        if leads or len({*names} & {*known}) > 1 or not any(map(_is_sentence, row)):
            return None
    if not (lines := _filled_lines(source)):
        raise BadInput(f"{source.path} is empty. Write one question a {source.unit}.")
    if plain:
        return _text_file(source, lines, known)
    comments = len(list(takewhile(lambda line: _COMMENT.fullmatch(line[1]), lines[:-1])))
    if comments:
        notice(f"{source.path}: the comments at its top, such as {lines[0][1]!r}, are not asked.")
    table = _bare_table(source, lines[comments:], known, notice)
    # Comments use up their numbers, since a released run that asked them knows each row by its own.
    ids = pa.array([str(comments + 1 + row) for row in range(len(table))], TEXT)
    return replace(table, cells=table.cells.append_column("id", ids))


def _filled_lines(source: Source) -> _Lines:
    if source.workbook:
        return [(number, "\t".join(cells).strip()) for number, cells in source.workbook.rows]
    with source.text() as file:
        return [(number, line.strip()) for number, line in enumerate(file, 1) if line.strip()]


def _text_file(source: Source, lines: _Lines, known: Collection[str]) -> InputTable:
    """Read a `.txt` as a question a line. Columns are refused, since they may hold the answers."""
    cells, named = _cells(lines[0][1], known)
    parted = sum(bool(_SECOND_CELL.search(_LIST_MARK.sub("", line))) for _, line in lines)
    if (named > 1 and not any(map(_is_sentence, cells))) or parted * 2 > len(lines):
        raise BadInput(
            f"{source.path} has columns, but each line of a .txt file is sent whole, with any "
            "answer in it. Rename it to .tsv or .csv, or leave only the questions."
        )
    return _table(source, [(number, [line]) for number, line in lines], ["text"])


def _bare_table(
    source: Source, lines: _Lines, known: Collection[str], notice: Notice
) -> InputTable:
    """Read rows that start with a question, unless the first could be a title or a header."""
    start, top = lines[0]
    cells, named = _cells(top, known)
    if not any(map(_is_sentence if named else is_worded, cells)):
        raise BadInput(
            f"{source.path} has no column 'text', and starts with {top[:80]!r}. If that is its "
            f"header, call the questions' column `text`; if it has none, {_add_a_header(source)}"
        )
    if source.workbook:
        split = {",": [row for row in source.workbook.rows if row[0] >= start]}
    else:
        split = {each: _rows(source, each, start) for each in _SEPARATORS}
    for separator, rows in split.items():
        if len(rows[0][1]) > 1 if source.workbook else _has_columns(rows, separator):
            return _named(source, rows, notice)
    if all(len(cells) == 1 for _, cells in split[","]):
        if not _is_sentence(top.strip('"')):
            notice(f"{source.path} has no header, so {top!r} is asked as a question.")
        return _table(source, split[","], ["text"])
    notice(
        f"{source.path} has no header, so each line is asked whole, commas and all. If it has "
        f"columns, {_add_a_header(source)}"
    )
    return _table(source, [(number, [_unquoted(line)]) for number, line in lines], ["text"])


def _cells(line: str, known: Collection[str]) -> tuple[list[str], int]:
    """Part a line at every separator, and count the cells that name a column."""
    cells = re.split(f"[{_SEPARATORS}]", line)
    return cells, sum(column_name(cell.strip(' "')) in known for cell in cells)


def _add_a_header(source: Source) -> str:
    return f"add a first {source.unit} that names the columns, such as `text` and `reference`."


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
    filled = [(line, [cell.strip() for cell in (row + [""] * width)[:width]]) for line, row in rows]
    columns = list(zip(*(row for _, row in filled), strict=True))
    while len(columns) > 1 and not any(columns[-1]):
        columns.pop()
    if len(columns) == 1:
        return _table(source, rows, ["text"])
    letters = list(ascii_lowercase[: len(columns) - 2])
    asks = [sum(map(is_worded, column)) + sum(map(_asks, column)) for column in columns]
    keyed = len(letters) == len(columns) - 2 > 1 and {*map(str.lower, columns[-1])} <= {*letters}
    # "Write a poem, in French" may be one question, and "Capital of Peru, Lima" two cells.
    prose = any(len(row) > 1 and row[1].startswith(" ") and not _ends(row[0]) for _, row in rows)
    if not keyed and (letters or prose or asks[0] <= asks[1]):
        raise BadInput(
            f"{source.path} has {len(columns)} columns and no header, so a question cannot be "
            f"told from its answer; {_add_a_header(source)}"
        )
    shape = f"{len(letters)} options and the right one's letter" if keyed else "then its reference"
    notice(
        f"{source.path} has no header, so each row was read as a question, {shape}, starting "
        f"with {columns[0][0][:40]!r} and {columns[-1][0][:40]!r}. If that is wrong, "
        + _add_a_header(source)
    )
    return _table(source, filled, ["text", *letters, "reference"])


def _rows(source: Source, separator: str, start: int, *, quoted: bool = True) -> _Rows:
    rows, line = [], start
    with source.text() as file:
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        text = islice(file, start - 1, None)
        reader = csv.reader(text, delimiter=separator, quoting=quoting, strict=quoted)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    rows.append((line, cells))
                line = start + reader.line_num
        except csv.Error:  # Written with no quoting, so a quote is part of its question.
            return _rows(source, separator, start, quoted=False)
    return rows


def _asks(cell: str) -> bool:
    return "?" in cell or "？" in cell


def _ends(cell: str) -> bool:
    return cell.rstrip().endswith(tuple("?.!？。"))


def is_worded(cell: str) -> bool:
    return len(cell.split()) > 2 or _asks(cell) or _ends(cell)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) > _LONGEST_NAME_WORDS or _asks(cell) or _ends(cell)


def _table(source: Source, rows: _Rows, names: list[str]) -> InputTable:
    columns = [pa.array([row[at] or None for _, row in rows], TEXT) for at in range(len(names))]
    return joined(source, [Chunk(pa.table(columns, names), [line for line, _ in rows])])


def _unquoted(line: str) -> str:
    inside = line[1:-1]
    whole = len(line) > 1 and line[0] == line[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if whole else line
