"""A result as text that fits a terminal."""

import io
import re
import shutil
import sys
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from peerjury.report.cells import text_of
from peerjury.report.model import Bullets, Heading, OptionalColumn, Paragraph, Part, Table, in_print
from peerjury.report.render.plain import harmless
from peerjury.report.wording import MISSING

_FIGURE = re.compile(rf"[-+−$]?\d[^A-Za-z]*[A-Za-z]{{0,2}}|{MISSING}|unknown|unrated|")
_GAP = 2


def as_text(parts: Iterable[Part], *, styled: bool = False) -> str:
    """Lay the parts out, in colour only if `styled` and stdout is a terminal."""
    page, blocks = io.StringIO(), list(in_print(parts))
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    colour = styled and sys.stdout.isatty()
    console = Console(file=page, width=width, force_terminal=colour, emoji=False, highlight=False)
    for index, block in enumerate(blocks):
        if index and not isinstance(blocks[index - 1], Heading):
            console.print()
        match block:
            case Heading():
                console.print(_text(block.text, "bold underline"))
            case Paragraph():
                console.print(_text(block.text, "bold yellow" if block.warning else ""))
            case Bullets():
                grid = RichTable.grid(padding=(0, 1))
                grid.add_column()
                grid.add_column(overflow="fold")
                for item in block.items:
                    grid.add_row(Text("-"), _text(item))
                console.print(grid)
            case Table():
                console.print(_table(block, width))
                if block.footnote:
                    console.print(_text(block.footnote, "dim"))
    return "".join(f"{line.rstrip()}\n" for line in page.getvalue().split("\n")[:-1])


def holds_figures(table: Table, column: int) -> bool:
    return all(_FIGURE.fullmatch(text_of(row[column])) for row in table.rows)


def _text(text: str, style: str = "") -> Text:
    # A Text is never read as markup, so a model's "[red]" stays as it was written.
    return Text(harmless(text), style)


def _table(block: Table, width: int) -> RichTable:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    widths = _widths(block, width)
    for index, (name, most) in enumerate(zip(block.columns, widths, strict=False)):
        side: JustifyMethod = "right" if holds_figures(block, index) else "left"
        table.add_column(_text(name), justify=side, overflow="fold", max_width=most)
    for row in block.rows:
        table.add_row(*(_text(text_of(cell)) for cell in row[: len(widths)]))
    return table


def _widths(block: Table, width: int) -> list[int]:
    """Fit the columns: first by wrapping words, then by dropping spare ones, last by breaking."""
    widths, least = [], []
    for index, name in enumerate(block.columns):
        cells = {harmless(text_of(row[index])) for row in block.rows}
        widths.append(max(map(cell_len, {name, *cells, " "})))
        whole = cells if holds_figures(block, index) else " ".join(cells).split()
        least.append(max(map(cell_len, {*name.split(), *whole, " "})))

    def excess(columns: list[int]) -> int:
        return sum(columns) + _GAP * (len(columns) - 1) - width

    while excess(least) > 0 and isinstance(block.columns[len(least) - 1], OptionalColumn):
        del widths[-1], least[-1]
    while (over := excess(widths)) > 0 and max(widths) > 1:
        slack = [each - floor for each, floor in zip(widths, least, strict=True)]
        room = slack if max(slack) > 0 else widths
        widths[room.index(max(room))] -= max(min(over, max(room)) // 4, 1)
    return widths
