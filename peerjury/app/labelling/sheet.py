"""The items that are left, as a blind sheet for a spreadsheet. `import` takes it back."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from peerjury.app.labelling.session import Labelling
from peerjury.datasets.tables.rows import FORMULA
from peerjury.events.errors import BadInput
from peerjury.events.outputs import check_output, write_output

_CELL_CHARS = 16_000
"""Excel cuts a cell at 32,767 UTF-16 units, of which a character may take two."""
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NARROW = ("item", "score", "winner", "person")


def check_place(out: Path) -> None:
    check_output(out)
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise BadInput(f"A sheet is CSV or Excel. Give --out a name such as {out.stem}.xlsx.")
    if out.exists():
        raise BadInput(f"{out} exists and may hold labels. Import it, or choose another --out.")


def write_sheet(session: Labelling, out: Path, person: str | None) -> int:
    """Write the items without a label, and return how many they are."""
    if not (items := session.left()):
        raise BadInput(f"All {session.size:,} items have a label. For more, give a higher -n.")
    if any(item.attachments for item in items):
        raise BadInput(
            "These items have attachments, which a sheet cannot show. Label them on the page, by "
            "leaving out --out."
        )
    task = "Under score, write a number from {:g} to {:g}.".format(*session.scale)
    if session.pairs:
        task = "Under winner, write A, B, tie or both bad."
    if session.simulated:
        task += " These answers are simulated."
    names = ("answer_a", "answer_b") if session.pairs else ("answer",)
    texts = {
        "instructions": [f"{task}\n{item.rubric}".strip() for item in items],
        "question": [item.question for item in items],
        "sources": [item.sources for item in items],
        "reference": [item.reference for item in items],
        **{name: [item.answers[at] for item in items] for at, name in enumerate(names)},
    }
    columns = {"item": [item.id for item in items]}
    for name, cells in texts.items():
        for part, start in enumerate(range(0, max(map(len, cells)), _CELL_CHARS), 1):
            title = f"{name}_part_{part}" if start else name
            columns[title] = [cell[start : start + _CELL_CHARS] for cell in cells]
    columns |= {name: [""] * len(items) for name in ("winner" if names[1:] else "score", "reason")}
    columns["person"] = [person or ""] * len(items)
    rows = [[_CONTROLS.sub("�", c) for c in row] for row in zip(*columns.values(), strict=True)]
    as_bytes = _as_csv if out.suffix.lower() == ".csv" else _as_workbook
    write_output(out, as_bytes([list(columns), *rows]))
    return len(items)


def _as_csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO(newline="")
    guarded = ([f"'{cell}" if re.match(FORMULA, cell) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(guarded)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a local encoding.


def _as_workbook(rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book, file = Workbook(), io.BytesIO()
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(number, column, text)
                cell.data_type, cell.alignment = "s", wrapped  # Text, even if it starts with `=`.
    for column, name in enumerate(rows[0], 1):
        sheet.cell(1, column).font = Font(bold=True)
        width = 12 if name in _NARROW else 70 if name.startswith("answer") else 36
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "A2"
    book.save(file)
    return file.getvalue()
