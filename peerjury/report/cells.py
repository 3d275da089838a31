"""What a table's cell may hold. Text and Markdown print its `text`; `cells.html` draws it."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.wording import MISSING, clipped, interval

LONGEST_FIELD = 500
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}", re.IGNORECASE)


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
class Bounded:
    """A number with its interval, which a page sets in small print."""

    estimate: Estimate
    spec: str = ".2f"
    mark: str = ""
    """Points to the table's note."""
    href: str | None = None

    @property
    def text(self) -> str:
        return interval(self.estimate, self.spec) + self.mark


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
    """An interval drawn in a table's row, on the axis that its column shares. Pages only."""

    value: float | None
    low: float | None
    high: float | None
    raw: float | None = None
    strong: bool = True

    @classmethod
    def of(cls, estimate: Estimate) -> "Span":
        """An estimate without an interval is drawn hollow, so that it does not look exact."""
        return cls(estimate.value, estimate.low, estimate.high, strong=estimate.low is not None)


Cell = str | Link | Anchor | Bounded | Badge | Prose | Span

IDENTITY_BADGES = {
    "matched": Badge("matched", "good"),
    "substituted": Badge("substituted", "bad"),
    "unresolved": Badge("unresolved"),
}


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "" if isinstance(cell, Span) else cell.text


def behind(**filters: str | None) -> str:
    """Return the address of the evidence with these values of its form's fields."""
    return f"#evidence?{urlencode({name: value for name, value in filters.items() if value})}"


def answers_of(
    model: str,
    *,
    fault: str | None = None,
    criterion: str | None = None,
    by: str | None = None,
    value: str | None = None,
) -> str:
    """Return the address of a model's answers, worst first.

    `fault` is a judge's flag, a check's name or a failure's reason. `by` and `value` name a slice.
    """
    return behind(model=model, fault=fault, criterion=criterion, by=by, value=value)


def event(seq: int | None) -> Cell:
    return MISSING if seq is None else Link(f"#{seq}", behind(event=str(seq)))


def source(address: str) -> Cell:
    """Link to a source only on the web: a model chose the address, and it may be a script."""
    shown = clipped(address, LONGEST_FIELD)
    return Link(shown, address) if _WEB_ADDRESS.fullmatch(address) else Prose(shown)
