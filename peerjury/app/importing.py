"""Importing files into a run: check everything, then append it in one transaction."""

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain
from pathlib import Path

from peerjury.datasets.dataset import Dataset
from peerjury.datasets.importing.ballots import Scale
from peerjury.datasets.importing.batch import Batch
from peerjury.datasets.importing.exported import event_records
from peerjury.datasets.importing.header import import_header
from peerjury.datasets.importing.state import ImportState
from peerjury.datasets.readers.datasets import Known
from peerjury.datasets.readers.inputs import Input, UnknownTable, read_inputs, sources
from peerjury.datasets.readers.mapping import resolved
from peerjury.datasets.readers.questions import Questions
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import InputTable
from peerjury.events.attachments.staging import store_staged
from peerjury.events.base import storable
from peerjury.events.caveats import BlockingCaveat, Caveat, stored_warnings
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.log import START, Position, has_log, uncollected
from peerjury.events.packed import event_count
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import UNMAPPED, ColumnMap
from peerjury.events.redaction import Redactor
from peerjury.events.schema import Record, Role, StoredWarning
from peerjury.events.store import EventStore, Location, open_store
from peerjury.events.store.base import StoreUnavailable
from peerjury.events.store.locks import DRIVER_LOCK, WRITER_LOCK, RunLocked, lock_folder
from peerjury.events.writer import LogWriter
from peerjury.projections.cache import checked_tables, keep_tables
from peerjury.projections.tables import Tables, tabulate
from peerjury.version import VERSION

_BATCH_EVENTS = 2000
_NOTHING_ADDED = "Nothing was added from it."
_LOCKS = (DRIVER_LOCK, WRITER_LOCK)


@dataclass(frozen=True)
class ImportedFile:
    name: str
    kind: str | None
    rows: int | None
    status: str
    """imported, already_imported or skipped."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The rows that were not used, by reason."""
    metadata: list[str] = field(default_factory=list)
    """The columns that were kept as the questions' metadata."""


@dataclass(frozen=True)
class Added:
    questions: int = 0
    answers: int = 0
    claims: int = 0
    scores: int = 0
    battles: int = 0
    empty_scores: int = 0
    invalid_scores: int = 0
    failed_answers: int = 0
    failed_ballots: int = 0


@dataclass(frozen=True)
class Imported:
    run: str
    files: list[ImportedFile]
    added: Added
    warnings: list[str]


@uncollected()
def import_files(
    paths: Sequence[Path],
    out: Location,
    *,
    plan: Plan | None = None,
    scale: Scale | None = None,
    role: Role | None = None,
    encoding: str | None = None,
    mapping: ColumnMap = UNMAPPED,
) -> Imported:
    """Make a run of these files, or add them to the run in `out`: all of them, or none."""
    out = open_store(out)
    warnings: list[str] = []

    def warn(problem: str, handling: str) -> None:
        if (warning := _printable(f"{problem} {handling}".rstrip())) not in warnings:
            kept = BlockingCaveat if isinstance(problem, BlockingCaveat) else Caveat
            warnings.append(warning if handling == _NOTHING_ADDED else kept(warning))

    known = ImportState(Known(Questions(warn)))
    counts: Counter[str] = Counter()
    earlier, end = None, START
    with ExitStack() as stack:
        if has_log(out):
            stack.enter_context(_locked(out))
            earlier, end = checked_tables(out)
            known.recall(out, earlier, end)
        inputs, files = _read(paths, _codec(encoding), mapping, known, role, warn)
        events = [
            event
            for given in inputs
            if given.kind == "events" and isinstance(given.content, InputTable)
            for event in event_records(given.content)
        ]
        exported = [StoredWarning(**each) for event in events for each in event.get("warnings", ())]
        start = next((event for event in events if event["type"] == "RunStarted"), {})
        records, datasets = _checked(inputs, start, known, plan, scale, role, warn)
        files = [_with_counts(file, datasets.get((file.name, file.kind))) for file in files]
        folders = [Path(file.name).parent for file in files]
        records = _with_warnings(records, [*exported, *stored_warnings(warnings, folders)])
        if known.kind is None:
            stack.enter_context(_locked(out))
            if has_log(out):
                raise RunLocked(f"Another peerjury began a run in {out} meanwhile. Import again.")
        if first := next(records, None):
            _append_all(_counted(chain([first], records), counts), out, earlier, end)
    return Imported(_printable(out), files, Added(**counts), list(map(str, warnings)))


def _with_counts(file: ImportedFile, dataset: Dataset | None) -> ImportedFile:
    if dataset is None:
        return file
    left_out = {reason.name.lower(): count for reason, count in (+dataset.left_out).items()}
    return replace(file, left_out=left_out, metadata=dataset.metadata)


def _printable(text: object) -> str:
    """A file's name need not be valid Unicode."""
    return storable(str(text))


def _codec(encoding: str | None) -> str | None:
    try:
        "x".encode(encoding or "utf-8")  # Turns away the codecs that are not for text.
        return encoding and codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise BadInput(f"{encoding!r} is not an encoding. Try cp1252, cp1251 or gbk.") from None


def _read(
    paths: Sequence[Path],
    encoding: str | None,
    mapping: ColumnMap,
    known: ImportState,
    role: Role | None,
    warn: WarningHandler,
) -> tuple[list[Input], list[ImportedFile]]:
    inputs, files, unknown = [], [], None
    for source, in_folder in sources(paths, encoding, warn, mapping):
        name = _printable(source.path)
        source = replace(source, mapping=resolved(mapping, source.path))
        read = source.sha256, source.mapping.spelled
        if known.has_file(read, role):
            warn(f"{name} was already imported into this run.", _NOTHING_ADDED)
            files.append(ImportedFile(name, None, None, "already_imported"))
            continue
        try:
            found = read_inputs(source, warn)
        except UnknownTable as error:
            if not in_folder:
                raise
            unknown = error
            warn(str(error), "It was skipped.")
            files.append(ImportedFile(name, None, None, "skipped"))
            continue
        known.files[read] = {role}
        inputs += found
        for each in found:
            rows = len(each.content) if isinstance(each.content, InputTable) else None
            files.append(ImportedFile(name, each.kind, rows, "imported"))
    if all(file.status == "skipped" for file in files):
        raise unknown or BadInput(
            "None of these files is a table. Give CSV, JSON Lines, Parquet or .xlsx."
        )
    parts = [each for each in inputs if not isinstance(each.content, InputTable)]
    if len({(part.kind, part.order) for part in parts}) < len(parts):
        raise BadInput(
            f"{', '.join(part.source.path.name for part in parts)} come from more than one run. "
            "Import the files of one revision at a time, each into a run of its own."
        )
    return sorted(inputs, key=lambda given: given.order), files


def _checked(
    inputs: list[Input],
    exported: Record,
    known: ImportState,
    plan: Plan | None,
    scale: Scale | None,
    role: Role | None,
    warn: WarningHandler,
) -> tuple[Iterator[Record], dict[tuple[str, str | None], Dataset]]:
    """Make every check, emptying `inputs` to free their memory, and return what to append.

    Each file's data set comes with it, by name and kind. `exported` is an export's `RunStarted`.
    """
    claims = any(given.kind == "claims" for given in inputs)
    header = import_header(known, plan, exported, claims=claims, today=date.today().isoformat())
    if scale and known.kind is None and not exported:
        header = replace(header, scale=scale)
    batch = Batch(known, header, scale, role, warn)
    batch.guess_scale(inputs)
    datasets: dict[tuple[str, str | None], Dataset] = {}
    while inputs:
        key = _printable(inputs[0].source.path), inputs[0].kind
        datasets[key] = batch.add(inputs.pop(0))
    batch.gather()
    header = header.scaled(known, batch.scales).with_labs({} if known.ran else batch.labs)
    return chain(header.records(known, VERSION), map(Redactor().record, batch.records())), datasets


def _with_warnings(
    records: Iterator[Record], warnings: Sequence[StoredWarning]
) -> Iterator[Record]:
    for record in records if warnings else ():
        if record["type"] == "TableImported":
            added = (each.model_dump(exclude_defaults=True) for each in warnings)
            yield {**record, "warnings": [*record.get("warnings", ()), *added]}
            break
        yield record
    yield from records


def _counted(records: Iterable[Record], counts: Counter[str]) -> Iterator[Record]:
    for record in records:
        match record["type"]:
            case "Battles" | "Questions":
                counts[record["type"].lower()] += event_count(record)
            case "JudgmentCast" if "winner" in record:
                counts["battles"] += 1
            case "JudgmentCast":
                unscored = [mark for mark in record["marks"] if "score" not in mark]
                counts["scores"] += len(record["marks"]) - len(unscored)
                for mark in unscored:
                    counts["invalid_scores" if "rejected" in mark else "empty_scores"] += 1
            case "QuestionAsked":
                counts["questions"] += 1
            case "AnswerGiven" if "claims" in record:
                counts["claims"] += len(record["claims"])
            case "AnswerGiven":
                counts["answers"] += 1
            case "WorkFailed" if record["step"] in ("answer", "judge"):
                counts["failed_answers" if record["step"] == "answer" else "failed_ballots"] += 1
        yield record


@contextmanager
def _locked(store: EventStore) -> Iterator[None]:
    """Hold a run's locks. Folders that were made for them go again if no log came of it."""
    folder = store.folder
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    with ExitStack() as locks:
        locks.enter_context(store.hold())
        locks.callback(lock_folder(folder, WRITER_LOCK).release)
        try:
            yield
        finally:
            if made and not has_log(store):
                with suppress(OSError):
                    for name in _LOCKS:
                        (folder / name).unlink(missing_ok=True)
                    for path in made:
                        path.rmdir()


def _written(records: Iterator[Record], log: LogWriter, out: EventStore) -> Iterator[Record]:
    """Append the records, and yield each with its number, its time and its batch's last hash."""
    while batch := _next_batch(records):
        store_staged(batch, out)
        seq, head = log.head.seq, log.append_records(batch)
        for record in batch:
            seq += event_count(record)
            yield {**record, "seq": seq, "at": log.stamp, "hash": head.hash}


def _next_batch(records: Iterator[Record]) -> list[Record]:
    batch, events = [], 0
    for record in records:
        batch.append(record)
        if (events := events + event_count(record)) >= _BATCH_EVENTS:
            break
    return batch


def _append_all(
    records: Iterator[Record], out: EventStore, earlier: Tables | None, end: Position
) -> None:
    try:
        with out.transaction() as draft, LogWriter(draft, checked=end) as log:
            if log.position != end:
                raise RunLocked(f"Another peerjury wrote to {out} meanwhile. Import again.")
            # Tabulating the records as they are written spares the next report from reading them.
            tables = tabulate(_written(records, log, draft), earlier)
        keep_tables(out, tables, log.position, earlier)
    except (BadInput, RunLocked, StoreUnavailable):
        raise
    except (OSError, PeerjuryError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        raise PeerjuryError(
            f"Cannot write to {out}: {getattr(cause, 'strerror', error)}. Nothing was imported. "
            "Free some space, or check the folder's permissions, and import again."
        ) from None
