"""The parts that a page draws. They are for pages only, unless one says how it reads as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Badge
from peerjury.report.previews import Preview

if TYPE_CHECKING:
    from peerjury.projections.jury.verdicts import Verdict

MOST_HEAT_ROWS = 60


@dataclass(frozen=True)
class Patch:
    """One cell of a heat map. `tone` runs from -1 to 1."""

    text: str
    tone: float
    subject: str
    detail: str
    """Shown under the pointer, and in the map's table for those who have none."""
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
    printed_as: str | None = None
    """With this title for the rows, it reads as a table in text."""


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
class ChartRow:
    """Charts that stand side by side where there is room."""

    parts: Sequence[Scatter]


@dataclass(frozen=True)
class TrendPoint:
    model: str
    run: int
    estimate: Estimate
    tip: str
    href: str


@dataclass(frozen=True)
class Trend:
    """A line for each model over a series of runs."""

    title: str
    runs: Sequence[str]
    points: Sequence[TrendPoint]
    percent: bool
    note: str


@dataclass(frozen=True)
class ContrastSide:
    title: str
    figure: str
    answers: Sequence[str]
    reasons: Sequence[tuple[str, str]]
    """Each with who gave it."""
    left_out: int
    previews: Sequence[Preview]
    """Of the attachments that are not the question's in both runs."""


@dataclass(frozen=True)
class Contrast:
    """Two answers to one question, side by side."""

    title: str
    figure: str
    asked: str
    sides: Sequence[ContrastSide]
    previews: Sequence[Preview]


@dataclass(frozen=True)
class Sliders:
    """Weights, and the points of each target by factor, from which a reader re-ranks."""

    weights: Sequence[tuple[str, float]]
    targets: Sequence[tuple[str, Sequence[float | None]]]


@dataclass(frozen=True)
class Case:
    """A verdict with the texts that it is about."""

    verdict: "Verdict"
    status: Badge
    texts: Sequence[tuple[str, str]]
    """Each with its title."""
    whole: bool
    """Whether there is room for all of its long texts."""
    href: str | None
    """The item's own page, where the run is served."""
    previews: Sequence[Preview] = ()


@dataclass(frozen=True)
class PageLink:
    """A link to another of a served run's pages."""

    text: str
    href: str


Chart = Heat | Scatter | ChartRow | Trend | Contrast | Sliders | Case | PageLink


def has_blanks(square: Sequence[Sequence[Patch | None]]) -> bool:
    """Tell whether a patch is missing off the diagonal."""
    return any(row.count(None) > 1 for row in square)
