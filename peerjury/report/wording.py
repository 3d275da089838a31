"""Figures and texts as every format writes them."""

import re
from collections.abc import Iterable, Sequence

from peerjury.events.plan.rules import Figure
from peerjury.projections.statistics.estimate import Estimate

MISSING = "–"
LONGEST_TEXT = 100_000
YES = {True: "yes", False: "no", None: MISSING}

SPECS: dict[Figure, str] = {
    "adjusted_score": ".2f",
    "peer_score": ".2f",
    "elo": ".0f",
    "win_rate": ".1%",
    "accuracy": ".1%",
    "pass_rate": ".1%",
}
TITLES: dict[Figure, str] = {
    "adjusted_score": "Adjusted",
    "peer_score": "Peer",
    "elo": "Elo",
    "win_rate": "Win rate",
    "accuracy": "Accuracy",
    "pass_rate": "Pass rate",
}


def number(value: float | None, spec: str = ".2f") -> str:
    """Format a figure. One that rounds to zero has no minus sign."""
    if value is None:
        return MISSING
    return format(value, re.sub(r"z?(?=,?\.\d+[f%])", "z", spec, count=1))


def interval(estimate: Estimate, spec: str = ".2f") -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return number(estimate.value, spec)
    value, low, high = (number(x, spec) for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]"


def percent(share: float, decimals: int = 1) -> str:
    """Write a weight as a slider shows it, with decimals only where it has them."""
    return f"{round(100 * share, decimals):.10g}%"


def places(span: tuple[int, int] | None) -> str:
    if span is None:
        return MISSING
    return str(span[0]) if span[0] == span[1] else f"{span[0]}–{span[1]}"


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


def clipped(text: str, most: int = LONGEST_TEXT) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[Left out: {len(text) - most:,} more characters, which the log holds.]"


def left_out(count: int, what: str) -> str:
    return f"Left out: {count:,} more {what}, which the JSON report lists." if count > 0 else ""


def sentences(*said: str) -> str:
    """Join those that are not empty."""
    return " ".join(filter(None, said))


def fault_name(kind: str, source: str) -> str:
    """Name a judges' flag, a failed check or a failure to answer, so that each is told apart."""
    if source == "check":
        return f"fails {excerpt(kind, 40)}"
    words = excerpt(kind.replace("_", " "), 40)
    return f"no answer ({words})" if source == "failure" else words


def fault_key(kind: str, source: str, every: Iterable[tuple[str, str]]) -> str:
    """Name a fault in addresses: by its kind, unless `every` has that from another source too."""
    shared = any(each[0] == kind and each[1] != source for each in every)
    return fault_name(kind, source) if shared and source != "flag" else kind


def with_trial(text: str, trial: int) -> str:
    """Name an answer's trial, unless it is the first, which in most runs is the only one."""
    return f"{text}, trial {trial}" if trial else text
