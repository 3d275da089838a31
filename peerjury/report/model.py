"""The parts of any result. Text, Markdown and HTML only draw them.

Every string is plain text, models' words included, and whatever draws it does the escaping. A
part's macro in `pages/templates/parts.html` has the name of its class.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from peerjury.report.cells import Cell
from peerjury.report.charts import Chart, Heat
from peerjury.report.wording import MISSING, left_out, sentences


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


class Detail(str):
    """The title of a column that is for pages only."""


class OptionalColumn(str):
    """The title of a last column that a narrow terminal may drop rather than break a word."""


@dataclass(frozen=True)
class Table:
    """One without rows is not drawn. Columns of figures are aligned right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    more: int = 0
    """How many further rows only the JSON has."""
    printed: int | None = None
    """How many rows text and Markdown show, if not all."""
    shown: int = 20
    """How many rows a page shows until the reader asks for all."""
    axis: Literal["plain", "percent", "signed"] = "plain"
    """Of the column of spans. A signed axis marks zero."""

    @property
    def footnote(self) -> str:
        return sentences(self.note, left_out(self.more, "row" if self.more == 1 else "rows"))

    def only(self, kept: Sequence[int]) -> "Table":
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, columns=[self.columns[at] for at in kept], rows=rows)

    def filled(self) -> "Table":
        """Drop the columns that hold nothing."""
        columns = enumerate(zip(*self.rows, strict=True))
        return self.only([at for at, cells in columns if not all(map(_blank, cells))])


@dataclass(frozen=True)
class Fold:
    """Detail that a page's reader may open."""

    summary: str
    parts: "Sequence[Part]"
    printed: bool = False
    """Whether text and Markdown show it too, in the open."""
    anchor: str | None = None
    """An id for links, which open it."""


@dataclass(frozen=True)
class OnPage:
    """Parts for pages only. Pass a generator, and text does not pay for building them."""

    parts: "Iterable[Part]"


@dataclass(frozen=True)
class Section:
    """A topic's parts. A format leaves it out if it draws none of them."""

    id: str
    title: str
    lead: str
    """How to read it, for pages only."""
    parts: "Iterable[Part]"
    label: str = ""
    """For a page's contents, where the title is too long."""


Block = Heading | Paragraph | Bullets | Table
Part = Block | Chart | Fold | OnPage | Section


def _blank(cell: Cell) -> bool:
    return getattr(cell, "text", cell) in ("", MISSING)


def _empty(part: Part) -> bool:
    match part:
        case (
            Table(rows=content)
            | Bullets(items=content)
            | Fold(parts=content)
            | Section(parts=content)
        ):
            return not content
    return False


def on_page(parts: Iterable[Part]) -> Iterator[Part]:
    """Yield what a page shows."""
    for part in parts:
        if isinstance(part, Fold | Section):
            part = replace(part, parts=list(on_page(part.parts)))
        if isinstance(part, OnPage):
            yield from on_page(part.parts)
        elif not _empty(part):
            yield part


def in_print(parts: Iterable[Part]) -> Iterator[Block]:
    """Yield what text and Markdown show."""
    for part in parts:
        match part:
            case Section() if inside := list(in_print(part.parts)):
                if not isinstance(inside[0], Heading):
                    yield Heading(part.title)
                yield from inside
            case Fold(printed=True):
                yield from in_print(part.parts)
            case Heat(printed_as=str(title)):
                yield _heat_as_table(part, title)
            case Table() if part.rows:
                yield _short(part)
            case Heading() | Paragraph() | Bullets() if not _empty(part):
                yield part


def _short(table: Table) -> Table:
    rows = table.rows[: table.printed]
    cut = replace(table, rows=rows, more=table.more + len(table.rows) - len(rows))
    return cut.only([at for at, name in enumerate(cut.columns) if not isinstance(name, Detail)])


def _heat_as_table(heat: Heat, title: str) -> Table:
    rows = [
        [name, *(patch.text if patch else MISSING for patch in patches)]
        for name, patches in zip(heat.rows, heat.patches, strict=True)
    ]
    return Table([title, *heat.columns], rows, sentences(f"{heat.title}.", heat.note))
