"""Checking a run's log, or a package and every figure in it. Nothing is written to either."""

import csv
import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from peerjury.app.corrections import CORRECTIONS, correction_of
from peerjury.app.package import (
    CHECKSUMS,
    FIGURES,
    FLAGS,
    PAGES,
    PROMPTS,
    RULES,
    VERSIONS,
    build_package,
    checksum,
    package_files,
)
from peerjury.events.codec import UnusableRecord, stored_plan
from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
from peerjury.events.log import HEAD_FILE, LOG_FILE, MAX_LINE_BYTES, LogReader, seal
from peerjury.events.schema import FORMAT, OPENINGS, Record, settled_work
from peerjury.events.state import RunState
from peerjury.inputs.plans.loading import load_rules
from peerjury.projections.ranking.findings import listed
from peerjury.version import VERSION

TOLERANCE = 1e-6
"""Relative, or absolute below 1. Machines' linear algebra differs in the last digits."""

_CONSENSUS_TOLERANCE = 0.005
_MOST_PROBLEMS = 50
_ABSENT = object()
_WHOSE_ANSWER = ("question", "model", "role", "experiment", "round", "repeat")
_REDRAWN = (*PAGES, FLAGS, RULES, "README.md")
"""Each release words these, or writes their defaults out, in its own way."""
_DECIMAL = re.compile(rb"([+-]?\d+\.\d+(?:e[+-]?\d+)?|-?\d+e-\d+)")
_FROM_CONSENSUS = re.compile(
    r"verdicts\[\d+\]\.(reasoning_consensus|theories|requires_review|review_reasons|disputed?"
    r"|settled_by|fallback)\b|jury\.(disputed|requires_review|notes)\b|(findings|warnings)\b"
)


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str


@dataclass
class Verification:
    kind: str
    """run or package."""
    ok: bool = True
    events: int = 0
    head: str | None = None
    """The last event's hash, which stands for the whole log."""
    files: int | None = None
    figures: int | None = None
    """The numbers of report.json that were recomputed and agree."""
    tolerance: float | None = None
    problems: list[Problem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """What could be neither confirmed nor faulted, and why."""
    corrected: list[str] = field(default_factory=list)
    """What differs because its method was corrected after the package was made."""

    def fault(self, file: str, line: int | None, message: str) -> None:
        self.ok = False
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(file, line, message))


@dataclass(frozen=True)
class _Maker:
    """The release that made a package, as its versions.json says."""

    version: str
    log_format: int
    corrections: int

    @property
    def is_this_one(self) -> bool:
        return self == _Maker(VERSION, FORMAT, len(CORRECTIONS))


def verify(folder: Path) -> Verification:
    # By more than one sign, or deleting the checksums would pass a package off as a sound run.
    signs = sum((folder / name).exists() for name in (VERSIONS, PROMPTS, FLAGS))
    if not (folder / CHECKSUMS).exists() and signs < 2:
        result = Verification("run")
        _check_log(folder, result)
        return result
    result = Verification("package", files=0, figures=0, tolerance=TOLERANCE)
    _check_sums(folder, result)
    sound = Verification("run")
    if (folder / LOG_FILE).is_file():
        _check_log(folder, sound)
    else:
        sound.fault(LOG_FILE, None, f"{LOG_FILE} is missing, so nothing can be recomputed.")
    result.events, result.head = sound.events, sound.head
    for problem in sound.problems:
        result.fault(problem.file, problem.line, problem.message)
    if sound.ok:
        _recompute(folder, result)
    else:
        result.unchecked.append("No figure was recomputed, since the log is damaged.")
    return result


class _OneAnswerEach:
    """Checks that no model has two answers to a question, whether bought or imported."""

    def __init__(self, log: Path, result: Verification) -> None:
        self._log, self._result = log, result
        self._state = RunState()
        self._lines: dict[tuple[object, ...], int] = {}
        self._strict = self._noted = False

    def take(self, record: Record) -> None:
        self._state.take(record)
        line = record["seq"]
        if record["type"] == "RunStarted":
            # Under format 1, a run bought answers that had been imported into it.
            self._strict = record["format"] > 1
        if record["type"] != "AnswerGiven" or self._state.kind == "audit":
            return
        key = tuple(record.get(part) or None for part in _WHOSE_ANSWER)
        if (first := self._lines.setdefault(key, line)) == line:
            return
        message = (
            f"{self._log} line {line} is a second answer of {record['model']!r} to the question "
            f"{record['question'][:60]!r}, after line {first}."
        )
        if self._strict:
            self._result.fault(LOG_FILE, line, message)
        elif not self._noted:
            self._noted = True
            self._result.unchecked.append(f"{message} The release that began the run allowed it.")


def _check_log(folder: Path, result: Verification) -> None:
    reader = LogReader(folder)
    if reader.acknowledged is None:
        result.unchecked.append(
            f"{HEAD_FILE} is missing or unreadable, so whole lines cut from the end would not show."
        )
    settled: dict[str, int] = {}
    failed: set[str] = set()
    answers = _OneAnswerEach(reader.path, result)
    try:
        for record in reader:
            line = result.events = record["seq"]
            answers.take(record)
            if flaw := _flaw(record):
                result.fault(LOG_FILE, line, f"{reader.path} line {line} {flaw}.")
            elif work := settled_work(record):
                if work in settled:
                    message = f"is a second outcome of the work that line {settled[work]} settled"
                    result.fault(LOG_FILE, line, f"{reader.path} line {line} {message}.")
                if "more" not in record:
                    settled[work] = line
                if record["type"] == "WorkFailed":
                    failed.add(work)
            for work in failed.intersection(record.get("reopened", ())):
                failed.remove(work)
                settled.pop(work, None)
    except (LogDamaged, BadInput) as error:
        newer = isinstance(error, BadInput) and not isinstance(error, UnusableRecord)
        if newer and (result.events or _first_is_sealed(reader.path)):
            raise
        named = re.search(r"line (\d+)", str(error).removeprefix(str(reader.path)))
        doubt = " If it is not newer, that line was changed." if isinstance(error, BadInput) else ""
        result.fault(LOG_FILE, int(named[1]) if named else None, f"{error}{doubt}")
        return
    result.head, line = reader.head.hash or None, reader.head.seq + 1
    if reader.torn:
        result.fault(
            LOG_FILE,
            line,
            f"{reader.path} line {line} is unfinished: the tail was cut, or torn by a crash. "
            "The events before it are sound. Resuming the run drops it; if the run is still "
            "being written, verify it again when it stops.",
        )
    elif not result.events:
        result.fault(LOG_FILE, 1, f"{reader.path} has no line 1: it is empty. Restore a copy.")


def _flaw(record: Record) -> str | None:
    if (record["seq"] == 1) != (record["type"] == "RunStarted"):
        return "is out of place: a log has one RunStarted, on its first line"
    try:
        if record["type"] in OPENINGS:
            stored_plan(record)
    except UnusableRecord as error:
        return f"is not valid. {error}".removesuffix(".")
    return None


def _first_is_sealed(log: Path) -> bool:
    """Tell a log of a newer format from one in which the format's digit was changed."""
    with log.open("rb") as file:
        line = file.readline(MAX_LINE_BYTES)
    return seal(line.rpartition(b',"hash":')[0], b"")[0] == line


def _check_sums(folder: Path, result: Verification) -> None:
    if not (folder / CHECKSUMS).is_file():
        result.fault(CHECKSUMS, None, f"{CHECKSUMS} is missing.")
        return
    sums = {}
    lines = (folder / CHECKSUMS).read_bytes().splitlines()
    for number, line in enumerate(lines, 1):
        if entry := re.fullmatch(r"([0-9a-f]{64}) [ *](?:\./)?(.+)", line.decode(errors="replace")):
            sums[entry[2]] = entry[1]
        elif line.strip():
            result.fault(CHECKSUMS, number, f"{CHECKSUMS} line {number} is not a checksum.")
    # Only files found in the folder are opened, whatever paths the list names.
    present = set(package_files(folder))
    for name in sorted(present | sums.keys()):
        path = folder / name
        if name not in sums:
            result.fault(name, None, f"{name} was added: {CHECKSUMS} does not list it.")
        elif name not in present:
            result.fault(name, None, f"{name} is missing.")
        elif not path.is_file() or checksum(path) != sums[name]:
            result.fault(name, None, f"{name} was changed: its checksum differs.")
        else:
            result.files = (result.files or 0) + 1


def _recompute(folder: Path, result: Verification) -> None:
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
    excused: list[str] = []
    for name, line, what in differences:
        unembedded = _has_consensus(stored) != _has_consensus(found) and line and name in PAGES
        if unembedded or (not maker.is_this_one and (name in _REDRAWN or what is None)):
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
    if correction_of("standings.rank", since=maker.corrections):
        stored, found = _by_model(stored), _by_model(found)
    added: dict[str, None] = {}
    corrected: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for key, old, new in _leaves(stored, found, ""):
        if one_sided and _FROM_CONSENSUS.match(key):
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
