"""Checking a run's log, or a package and every figure in it. Nothing is written to either."""

import re
from pathlib import Path

from peerjury.app.package import (
    FLAGS,
    PROMPTS,
    VERSIONS,
    checksum,
    package_files,
)
from peerjury.app.recomputing import TOLERANCE, recompute
from peerjury.app.verification import Verification
from peerjury.events.attachments.staging import hashes_in
from peerjury.events.codec import UnusableRecord, stored_plan
from peerjury.events.errors import BadInput, LogDamaged
from peerjury.events.layout import ATTACHMENTS_FOLDER, HEAD_FILE, LOG_FILE
from peerjury.events.log import LogReader, first_line, seal
from peerjury.events.outputs import CHECKSUMS
from peerjury.events.schema import OPENINGS, Record, settled_work
from peerjury.events.state import RunState
from peerjury.events.store import EventStore, Location, open_store

_WHOSE_ANSWER = ("question", "model", "role", "experiment", "round", "trial")


def verify(run: Location) -> Verification:
    store = open_store(run)
    folder = store.folder
    # By more than one sign, or deleting the checksums would pass a package off as a sound run.
    signs = sum((folder / name).exists() for name in (VERSIONS, PROMPTS, FLAGS))
    if not (folder / CHECKSUMS).exists() and signs < 2:
        result = Verification("run")
        _check_log(store, result)
        return result
    result = Verification("package", files=0, figures=0, tolerance=TOLERANCE)
    _check_sums(folder, result)
    sound = Verification("run")
    if store.exists():
        _check_log(store, sound)
    else:
        sound.fault(LOG_FILE, None, f"{LOG_FILE} is missing, so nothing can be recomputed.")
    result.events, result.head = sound.events, sound.head
    result.unchecked += sound.unchecked
    for problem in sound.problems:
        result.fault(problem.file, problem.line, problem.message)
    if sound.ok:
        recompute(folder, result)
    else:
        result.unchecked.append("No figure was recomputed, since the log is damaged.")
    return result


class _OneAnswerEach:
    """Checks that no model has two answers to a question, whether generated or imported."""

    def __init__(self, log: str, result: Verification) -> None:
        self._log, self._result = log, result
        self._state = RunState()
        self._lines: dict[tuple[object, ...], int] = {}
        self._strict = self._noted = False

    def take(self, record: Record, line: int) -> None:
        self._state.take(record)
        if record["type"] == "RunStarted":
            # Under format 1, a run paid for answers that had been imported into it.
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


def _check_log(store: EventStore, result: Verification) -> None:
    reader, log = LogReader(store, packed=True), store.log_name
    if reader.acknowledged is None:
        result.unchecked.append(
            f"{HEAD_FILE} is missing or unreadable, so whole lines cut from the end would not show."
        )
    settled: dict[str, int] = {}
    failed: set[str] = set()
    attached: dict[str, int] = {}
    answers = _OneAnswerEach(log, result)
    try:
        for record in reader:
            line, result.events = reader.line_of(record), record["seq"]
            answers.take(record, line)
            for sha256 in hashes_in([record]):
                attached.setdefault(sha256, line)
            if flaw := _flaw(record):
                result.fault(LOG_FILE, line, f"{log} line {line} {flaw}.")
            elif work := settled_work(record):
                if work in settled:
                    message = f"is a second outcome of the work that line {settled[work]} settled"
                    result.fault(LOG_FILE, line, f"{log} line {line} {message}.")
                if "more" not in record:
                    settled[work] = line
                if record["type"] == "WorkFailed":
                    failed.add(work)
            for work in failed.intersection(record.get("reopened", ())):
                failed.remove(work)
                settled.pop(work, None)
    except (LogDamaged, BadInput) as error:
        newer = isinstance(error, BadInput) and not isinstance(error, UnusableRecord)
        if newer and (result.events or _first_is_sealed(store)):
            raise
        named = re.search(r"line (\d+)", str(error).removeprefix(log))
        hint = " If it is not newer, that line was changed." if isinstance(error, BadInput) else ""
        result.fault(LOG_FILE, int(named[1]) if named else None, f"{error}{hint}")
        return
    _check_attachments(store, attached, result)
    result.head, line = reader.position.head.hash or None, reader.position.lines + 1
    if reader.torn:
        result.fault(
            LOG_FILE,
            line,
            f"{log} line {line} is unfinished: the tail was cut, or torn by a crash. "
            "The events before it are sound. Resuming the run drops it; if the run is still "
            "being written, verify it again when it stops.",
        )
    elif not result.events:
        result.fault(LOG_FILE, 1, f"{log} has no line 1: it is empty. Restore a copy.")


def _check_attachments(store: EventStore, lines: dict[str, int], result: Verification) -> None:
    for sha256, line in lines.items():
        try:
            store.attachment(sha256)
        except LogDamaged as error:
            result.fault(f"{ATTACHMENTS_FOLDER}/{sha256}", None, f"{error} Line {line} names it.")


def _flaw(record: Record) -> str | None:
    if (record["seq"] == 1) != (record["type"] == "RunStarted"):
        return "is out of place: a log has one RunStarted, on its first line"
    try:
        if record["type"] in OPENINGS:
            stored_plan(record)
    except UnusableRecord as error:
        return f"is not valid. {error}".removesuffix(".")
    return None


def _first_is_sealed(store: EventStore) -> bool:
    """Tell a log of a newer format from one in which the format's digit was changed."""
    line = first_line(store)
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
