"""Making a package again from its log, and comparing every file and figure with it."""

import csv
import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from peerjury.app.corrections import CORRECTIONS, correction_of
from peerjury.app.package import (
    FIGURES,
    FLAGS,
    PAGES,
    PROMPTS,
    RULES,
    VERSIONS,
    build_package,
    package_files,
)
from peerjury.app.verification import Verification
from peerjury.events.errors import PeerjuryError
from peerjury.events.log import MAX_LINE_BYTES, LogReader
from peerjury.events.schema import FORMAT, Record
from peerjury.inputs.plans.loading import load_rules
from peerjury.projections.ranking.findings import listed
from peerjury.version import VERSION

TOLERANCE = 1e-6
"""Relative, or absolute below 1. Machines' linear algebra differs in the last digits."""

_CONSENSUS_TOLERANCE = 0.005
_ABSENT = object()
_REDRAWN = (*PAGES, FLAGS, RULES, "README.md")
"""Each release words these, or writes their defaults out, in its own way."""
_DECIMAL = re.compile(rb"([+-]?\d+\.\d+(?:e[+-]?\d+)?|-?\d+e-\d+)")
_FROM_CONSENSUS = re.compile(
    r"verdicts\[\d+\]\.(reasoning_consensus|theories|requires_review|review_reasons|disputed?"
    r"|settled_by|fallback|pending)\b|jury\.(disputed|requires_review|pending|notes)\b"
    r"|(findings|warnings)\b"
)
_FROM_FORMULAS = re.compile(r"(truth|reconciliation\.checks|findings|warnings)\b")


@dataclass(frozen=True)
class _Maker:
    """The release that made a package, as its versions.json says."""

    version: str
    log_format: int
    corrections: int

    @property
    def is_this_one(self) -> bool:
        return self == _Maker(VERSION, FORMAT, len(CORRECTIONS))


def recompute(folder: Path, result: Verification) -> None:
    """Build the package again from its log and rules, somewhere else, and compare the two."""
    try:
        said = orjson.loads((folder / VERSIONS).read_bytes())
        maker = _Maker(said["peerjury"], int(said["log_format"]), int(said.get("corrections", 0)))
        stored = orjson.loads((folder / FIGURES).read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        result.fault(FIGURES, None, f"{FIGURES} or {VERSIONS} is missing or unreadable.")
        return
    if any(record.get("format", 0) > maker.log_format for record in LogReader(folder)):
        result.fault(VERSIONS, None, f"{VERSIONS} names a release older than the log itself.")
    if maker.corrections > len(CORRECTIONS):
        result.unchecked.append(
            f"Peerjury {maker.version} made this with newer methods. Upgrade, and verify again."
        )
    with TemporaryDirectory(prefix="peerjury-verify-") as scratch:
        fresh = Path(scratch)
        try:
            build_package(folder, fresh, load_rules(folder / RULES))
        except PeerjuryError as error:
            result.fault(RULES, None, f"The figures cannot be recomputed: {error}")
            return
        found = orjson.loads((fresh / FIGURES).read_bytes())
        faulted = {problem.file for problem in result.problems}
        _compare_figures(stored, found, maker, result)
        differences = list(_differences(folder, fresh, maker, rounded=stored != found))
    other_extras = any(has(stored) != has(found) for has in (_has_consensus, _has_unread_formulas))
    excused: list[str] = []
    for name, line, what in differences:
        if (other_extras and line and name in PAGES) or (
            not maker.is_this_one and (name in _REDRAWN or what is None)
        ):
            excused.append(name)
        elif why := correction_of(name, since=maker.corrections):
            result.corrected.append(f"{name}: {why}")
        elif line or name not in faulted:
            result.fault(name, line, f"{name} {what}.")
    if excused:
        why = "they show figures that could not be recomputed"
        if not maker.is_this_one:
            why = f"another release made them (peerjury {maker.version}); it can check them in full"
        result.unchecked.append(f"{', '.join(excused[:10])}: by checksum only, since {why}.")


def _differences(
    folder: Path, fresh: Path, maker: _Maker, *, rounded: bool
) -> Iterator[tuple[str, int | None, str | None]]:
    """Yield each file that differs, with where and how; or with None, if it cannot be rebuilt."""
    for name in sorted({*package_files(fresh), *package_files(folder)} - {FIGURES, VERSIONS}):
        here, there = folder / name, fresh / name
        if not (here.is_file() and there.is_file()):
            yield name, None, "is missing" if there.exists() else "is no part of a package"
        elif not maker.is_this_one and (here.suffix == ".csv" or name == PROMPTS):
            yield from _changed_rows(name, here, there)
        else:
            alike = _alike_if_rounded if rounded and name in (*PAGES, FLAGS) else operator.eq
            with here.open("rb") as old, there.open("rb") as new:
                pairs = enumerate(zip_longest(old, new, fillvalue=b""), 1)
                if line := next((number for number, pair in pairs if not alike(*pair)), None):
                    yield name, line, f"line {line} is not what the log gives"


def _changed_rows(name: str, old: Path, new: Path) -> Iterator[tuple[str, int | None, str | None]]:
    """Compare another release's table in the columns that it has, since releases add others."""
    rebuilt = True
    for row, (was, now) in enumerate(zip_longest(_rows(old), _rows(new)), 1):
        if was and now and name == PROMPTS and now["text"] is None:
            rebuilt = rebuilt and was.get("text") is None
            was["text"] = None
        if not (was and now and all(now.get(key) == cell for key, cell in was.items())):
            yield name, None, f"row {row} is not what the log gives"
            return
    if not rebuilt:
        yield name, None, None


def _rows(path: Path) -> Iterator[Record]:
    """Yield a file's rows, and an empty one where it stops making sense."""
    csv.field_size_limit(MAX_LINE_BYTES)
    with path.open(encoding="utf-8", newline="") as file:
        try:
            if path.suffix == ".csv":
                yield from csv.DictReader(file)
            else:
                yield from map(dict, map(orjson.loads, file))
        except (ValueError, TypeError, csv.Error):
            yield {}


def _alike_if_rounded(one: bytes, other: bytes) -> bool:
    """Where the machines' last digits differ, a printed figure may round the other way."""
    old, new = _DECIMAL.split(one), _DECIMAL.split(other)
    if old[::2] != new[::2]:
        return False
    for a, b in zip(old[1::2], new[1::2], strict=True):
        step = 1.001 * 10.0 ** -max(len(number.partition(b".")[2]) for number in (a, b))
        if not math.isclose(float(a), float(b), rel_tol=TOLERANCE, abs_tol=max(step, TOLERANCE)):
            return False
    return True


def _compare_figures(stored: Any, found: Any, maker: _Maker, result: Verification) -> None:
    embedded = [_has_consensus(report) for report in (stored, found)]
    if one_sided := embedded[0] != embedded[1]:
        where = "is not available here" if embedded[0] else "was not used for this package"
        result.unchecked.append(
            "Each verdict's reasoning_consensus, and what follows from it (theories, dispute, "
            "requires_review, their counts and the findings), could not be recomputed: the "
            f"embedding model {where}."
        )
    if other_grader := _has_unread_formulas(stored) != _has_unread_formulas(found):
        where = "is not installed here" if _has_unread_formulas(found) else "was not used for it"
        result.unchecked.append(
            "The package's figures on references, and its findings, could not be recomputed: the "
            f"math extra {where}."
        )
    if correction_of("standings.rank", since=maker.corrections):
        stored, found = _by_model(stored), _by_model(found)
    added: dict[str, None] = {}
    corrected: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for key, old, new in _leaves(stored, found, ""):
        if one_sided and _FROM_CONSENSUS.match(key):
            continue
        if other_grader and _FROM_FORMULAS.match(key):
            continue
        numeric = all(type(value) in (int, float) for value in (old, new))
        soft = key.endswith(("reasoning_consensus", ".dispute")) and key.startswith("verdicts")
        margin = _CONSENSUS_TOLERANCE if soft else TOLERANCE
        if numeric and math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=margin):
            result.figures = (result.figures or 0) + 1
        elif old != new or type(old) is not type(new):
            figure = re.sub(r"\[\d+\]", "", key)
            if old is _ABSENT and not maker.is_this_one:
                added[figure] = None
            elif why := correction_of(figure, since=maker.corrections):
                corrected[why][figure] = None
            else:
                shown = [repr(v)[:80] if v is not _ABSENT else "absent" for v in (old, new)]
                message = f"{FIGURES}: {key} is {shown[0]}, but the log gives {shown[1]}."
                result.fault(FIGURES, None, message)
    result.corrected += [
        f"{listed(list(figures), 10)}: {why}" for why, figures in corrected.items()
    ]
    if added:
        result.unchecked.append(
            f"{FIGURES} lacks {listed(list(added), 10)}, which this release gives."
        )


def _by_model(report: Any) -> Any:
    """Sort the standings by name, so that a corrected order excuses none of their figures."""
    try:
        return report | {"standings": sorted(report["standings"], key=lambda row: row["model"])}
    except (KeyError, TypeError):
        return report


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
