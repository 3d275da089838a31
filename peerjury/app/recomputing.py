"""Making a package again from its log, and comparing every file and figure with it."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import Any

import orjson

from peerjury.app.package import (
    FIGURES,
    FLAGS,
    PAGES,
    RULES,
    VERSIONS,
    build_package,
    package_files,
)
from peerjury.app.verification import Verification
from peerjury.events.errors import PeerjuryError
from peerjury.plans.loading import load_rules
from peerjury.version import VERSION

TOLERANCE = 1e-6
"""Relative, or absolute below 1. Machines' linear algebra differs in the last digits."""

_CONSENSUS_TOLERANCE = 0.005
_ABSENT = object()
_DECIMAL = re.compile(rb"([+-]?\d+\.\d+(?:e[+-]?\d+)?|-?\d+e-\d+)")
_FROM_CONSENSUS = re.compile(
    r"verdicts\[\d+\]\.(reasoning_consensus|theories|requires_review|review_reasons|disputed?"
    r"|settled_by|fallback|pending)\b|jury\.(disputed|requires_review|pending|notes)\b"
    r"|(findings|warnings)\b"
)
_FROM_FORMULAS = re.compile(r"(truth|reconciliation\.checks|findings|warnings)\b")
_FROM_ACCURACY = re.compile(r"(?!(kind|seq|rules|ranked_by|setup|cost)\b)")
"""In a run that is ranked by accuracy, every figure but these."""


@dataclass(frozen=True)
class _Difference:
    name: str
    """A figure's key or a file's name."""
    message: str
    line: int | None = None
    by_rounding: bool = False


def recompute(folder: Path, result: Verification) -> None:
    """Build the package again from its log and rules, somewhere else, and compare the two."""
    try:
        maker = str(orjson.loads((folder / VERSIONS).read_bytes())["peerjury"])
        stored = orjson.loads((folder / FIGURES).read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        result.fault(FIGURES, None, f"{FIGURES} or {VERSIONS} is missing or unreadable.")
        return
    with TemporaryDirectory(prefix="peerjury-verify-") as scratch:
        fresh = Path(scratch)
        try:
            build_package(folder, fresh, load_rules(folder / RULES))
        except PeerjuryError as error:
            result.fault(RULES, None, f"The figures cannot be recomputed: {error}")
            return
        found = orjson.loads((fresh / FIGURES).read_bytes())
        figures = list(_different_figures(stored, found, result))
        files = list(_different_files(folder, fresh, rounded=stored != found))
    if maker == VERSION:
        _report_differences(figures, files, _missing_extras(stored, found), result)
    elif figures or files:
        # Anyone can write versions.json, so the release that it names excuses nothing.
        keys = dict.fromkeys(re.sub(r"\[\d+\]", "", each.name) for each in figures)
        names = ", ".join([*keys, *(each.name for each in files)])
        result.leave_unconfirmed(
            f"The package names another release, peerjury {maker}, whose methods may differ. "
            "Verify it with that release, or run `peerjury report` on it for this release's "
            f"figures. Here the log gives other values for: {shorten(names, 2000)}"
        )


def _report_differences(
    figures: list[_Difference],
    files: list[_Difference],
    extras: dict[re.Pattern[str], str],
    result: Verification,
) -> None:
    faulted = {problem.file for problem in result.problems}
    for why in extras.values():
        result.leave_unconfirmed(why)
    for figure in figures:
        if not any(affected.match(figure.name) for affected in extras):
            result.fault(FIGURES, None, figure.message)
    for file in files:
        if file.by_rounding or (extras and file.line and file.name in PAGES):
            result.leave_unconfirmed(file.message)
        elif file.line or file.name not in faulted:
            result.fault(file.name, file.line, file.message)


def _different_files(folder: Path, fresh: Path, *, rounded: bool) -> Iterator[_Difference]:
    """`rounded` says that this machine's last digits differ from those of the package's."""
    for name in sorted({*package_files(fresh), *package_files(folder)} - {FIGURES, VERSIONS}):
        here, there = folder / name, fresh / name
        if not (here.is_file() and there.is_file()):
            what = "is missing" if there.exists() else "is no part of a package"
            yield _Difference(name, f"{name} {what}.")
            continue
        printed = rounded and name in (*PAGES, FLAGS)
        if line := _first_difference(here, there, _alike if printed else operator.eq):
            close = printed and not _first_difference(here, there, partial(_alike, last_digit=True))
            what = "differs in a last digit from" if close else "is not"
            yield _Difference(name, f"{name} line {line} {what} what the log gives.", line, close)


def _first_difference(one: Path, other: Path, alike: Callable[[bytes, bytes], bool]) -> int | None:
    with one.open("rb") as old, other.open("rb") as new:
        pairs = enumerate(zip_longest(old, new, fillvalue=b""), 1)
        return next((number for number, pair in pairs if not alike(*pair)), None)


def _alike(one: bytes, other: bytes, *, last_digit: bool = False) -> bool:
    """Compare two lines' numbers within the tolerance, or within one in the last printed digit."""
    old, new = _DECIMAL.split(one), _DECIMAL.split(other)
    if old[::2] != new[::2]:
        return False
    for a, b in zip(old[1::2], new[1::2], strict=True):
        step = 1.001 * 10.0 ** -max(len(number.partition(b".")[2]) for number in (a, b))
        margin = max(step, TOLERANCE) if last_digit else TOLERANCE
        if not math.isclose(float(a), float(b), rel_tol=TOLERANCE, abs_tol=margin):
            return False
    return True


def _different_figures(stored: Any, found: Any, result: Verification) -> Iterator[_Difference]:
    """Yield the figures that differ, and count in `result` the numbers that agree."""
    for key, old, new in _leaves(stored, found, ""):
        numeric = all(type(value) in (int, float) for value in (old, new))
        soft = key.endswith(("reasoning_consensus", ".dispute")) and key.startswith("verdicts")
        margin = _CONSENSUS_TOLERANCE if soft else TOLERANCE
        if numeric and math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=margin):
            result.figures = (result.figures or 0) + 1
        elif old != new or type(old) is not type(new):
            was, now = (repr(v)[:80] if v is not _ABSENT else "absent" for v in (old, new))
            yield _Difference(key, f"{FIGURES}: {key} is {was}, but the log gives {now}.")


def _missing_extras(stored: Any, found: Any) -> dict[re.Pattern[str], str]:
    """Return the figures that depend on an extra which only one of the two machines had."""
    extras = {}
    if _has_consensus(stored) != _has_consensus(found):
        where = "is not available here" if _has_consensus(stored) else "was not used for it"
        extras[_FROM_CONSENSUS] = (
            "The package's reasoning_consensus, and what follows from it (theories, dispute, "
            "requires_review, their counts and the findings), could not be recomputed: the "
            f"embedding model {where}."
        )
    if _has_unread_formulas(stored) != _has_unread_formulas(found):
        where = "is not installed here" if _has_unread_formulas(found) else "was not used for it"
        affected = _FROM_ACCURACY if found["ranked_by"] == "accuracy" else _FROM_FORMULAS
        extras[affected] = (
            "The package's figures that rest on references could not be recomputed: the math "
            f"extra {where}."
        )
    return extras


def _leaves(old: Any, new: Any, key: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            inner = f"{key}.{name}" if key else name
            yield from _leaves(old.get(name, _ABSENT), new.get(name, _ABSENT), inner)
    elif isinstance(old, list) and isinstance(new, list):
        for index, pair in enumerate(zip_longest(old, new, fillvalue="nothing")):
            yield from _leaves(*pair, f"{key}[{index}]")
    else:
        yield key, old, new


def _has_consensus(report: Any) -> bool:
    verdicts = report.get("verdicts") if isinstance(report, dict) else None
    return isinstance(verdicts, list) and any(
        isinstance(each, dict) and each.get("reasoning_consensus") is not None for each in verdicts
    )


def _has_unread_formulas(report: Any) -> bool:
    try:
        return bool(report["truth"]["references"]["unread_formulas"])
    except (KeyError, TypeError):
        return False
