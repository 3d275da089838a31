"""What a page is made of, beyond the blocks of a printed result.

Every string is plain text, and the templates do all the escaping. A part's macro in
`templates/parts.html` has the name of its class.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

from peerjury.projections.jury.verdicts import Verdict
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.render.blocks import MISSING, Block, Heading

LONGEST_TEXT = 100_000


@dataclass(frozen=True)
class Link:
    text: str
    href: str


@dataclass(frozen=True)
class Anchor:
    """Marks its row as the target of links."""

    text: str
    id: str


@dataclass(frozen=True)
class Figure:
    """A number, with its interval or another remark in small print."""

    text: str
    aside: str = ""


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Literal["good", "bad", "plain"] = "plain"


@dataclass(frozen=True)
class Prose:
    """A model's words, shown with their own line breaks."""

    text: str


@dataclass(frozen=True)
class Span:
    """An interval drawn in a table's row, on the axis that its column shares."""

    value: float | None
    low: float | None
    high: float | None
    raw: float | None = None
    strong: bool = True

    @classmethod
    def of(cls, estimate: Estimate) -> "Span":
        """An estimate without an interval is drawn hollow, so that it does not look exact."""
        return cls(estimate.value, estimate.low, estimate.high, strong=estimate.low is not None)


Cell = str | Link | Anchor | Figure | Badge | Prose | Span


@dataclass(frozen=True)
class Grid:
    """A table of any cells."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str | None = None
    shown: int = 12
    """How many rows show until the reader asks for all."""
    axis: Literal["plain", "percent", "signed"] = "plain"
    """Of the column of spans. A signed axis marks zero."""


@dataclass(frozen=True)
class Patch:
    """One cell of a heat map. `tone` runs from -1 to 1."""

    text: str
    tone: float
    tip: str
    href: str


@dataclass(frozen=True)
class Heat:
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    patches: Sequence[Sequence[Patch | None]]
    ends: tuple[str, str]
    """What the lowest and the highest tone mean."""
    note: str


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    y: float
    tip: str
    href: str
    low: float | None = None
    high: float | None = None
    strong: bool = True


@dataclass(frozen=True)
class Scatter:
    title: str
    x: str
    y: str
    points: Sequence[Point]
    note: str = ""
    front: bool = False
    """Join the strong points, as a Pareto front."""
    limit: float | None = None
    """A height to mark with a line."""


@dataclass(frozen=True)
class Sliders:
    """Weights, and the points of each target by factor, from which a reader re-ranks."""

    weights: Sequence[tuple[str, float]]
    targets: Sequence[tuple[str, Sequence[float | None]]]


@dataclass(frozen=True)
class Case:
    """A verdict with the texts that it is about."""

    verdict: Verdict
    status: Badge
    question: str | None
    answer: str | None


@dataclass(frozen=True)
class Tiles:
    """Headline figures, each with what it counts."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Fold:
    summary: str
    parts: "Sequence[Part]"
    anchor: str | None = None
    """An id for links, which open it."""


@dataclass(frozen=True)
class Abreast:
    """Parts that stand side by side where there is room."""

    parts: "Sequence[Part]"


Part = Block | Grid | Heat | Scatter | Sliders | Case | Tiles | Fold | Abreast


@dataclass(frozen=True)
class Section:
    """It is left off the page if it has no parts."""

    id: str
    title: str
    lead: str
    parts: Sequence[Part]


def behind(**filters: str | None) -> str:
    """Return the address of the evidence with these values of its form's fields."""
    return f"#evidence?{urlencode({name: value for name, value in filters.items() if value})}"


def event(seq: int | None) -> Cell:
    return MISSING if seq is None else Link(f"#{seq}", behind(text=f"#{seq}"))


def bounded(estimate: Estimate, spec: str = ".2f") -> Figure:
    if estimate.value is None:
        return Figure(MISSING)
    known = estimate.low is not None and estimate.high is not None
    bounds = f"{estimate.low:{spec}} to {estimate.high:{spec}}" if known else "no interval"
    return Figure(format(estimate.value, spec), bounds)


def clipped(text: str, most: int = LONGEST_TEXT) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[Left out: {len(text) - most:,} more characters, which the log holds.]"


def left_out(count: int, what: str) -> str:
    return f" Left out: {count:,} more {what}, which the JSON report lists." if count > 0 else ""


def filled(grid: Grid) -> Grid:
    """Drop the columns that hold nothing."""
    blank = ("", MISSING, Figure(MISSING), Prose(""))
    kept = [at for at in range(len(grid.columns)) if any(r[at] not in blank for r in grid.rows)]
    rows = [[row[at] for at in kept] for row in grid.rows]
    return Grid([grid.columns[at] for at in kept], rows, grid.note, grid.shown, grid.axis)


def chapters(blocks: Iterable[Block]) -> dict[str, list[Block]]:
    """Split printed blocks at their headings, so that a page can take those it does not draw."""
    found: dict[str, list[Block]] = {}
    title = ""
    for block in blocks:
        if isinstance(block, Heading):
            title = block.text
        found.setdefault(title, []).append(block)
    return found
