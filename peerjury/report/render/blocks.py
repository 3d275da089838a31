"""The pieces of a printed result, which the terminal and Markdown renderers both take.

Every string here is plain text, models' words included. Renderers do all the escaping.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from peerjury.projections.statistics.estimate import Estimate

MISSING = "–"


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


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells. Columns of figures are aligned right by the renderer."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str | None = None
    spare: int = 0
    """How many of the last columns a narrow terminal may drop rather than break a word."""


Block = Heading | Paragraph | Bullets | Table


def number(value: float | None, spec: str = ".2f") -> str:
    return MISSING if value is None else format(value, spec)


def interval(estimate: Estimate, spec: str = ".2f") -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return number(estimate.value, spec)
    return f"{estimate.value:{spec}} [{estimate.low:{spec}}, {estimate.high:{spec}}]"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.4f}"


def excerpt(text: str, most: int = 90) -> str:
    """Put text on one line of at most `most` characters, marking a cut."""
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most and len(text) <= 4 * most else f"{line[: most - 1]}…"


def first_of(items: Sequence[str], most: int, option: str) -> list[str]:
    """Shorten a list, saying which option shows the rest."""
    if len(items) <= most + 1:
        return list(items)
    return [*items[:most], f"And {len(items) - most:,} more, which {option} shows."]
