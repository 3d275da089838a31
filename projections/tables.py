"""A log as Arrow tables, which is what every projection reads.

Each table has `seq` and the fields of its event, under the same names:

    questions  QuestionAsked       answers     AnswerGiven        evidence  EvidenceGathered
    calls      CallRecorded        failures    WorkFailed         imports   TableImported
    stops      RunStopped          identities  IdentityResolved   turns     TurnAnswered
    samples    SampleDrawn         withdrawals LabelWithdrawn     check_runs CheckRun

`calls` adds `usd` (null where unknown) and `at`. A `JudgmentCast` lands in one of two:

    marks      a row for each `Mark` of a scored ballot; rows with one `seq` are one ballot
    battles    a row for each ballot with a winner, with `model_a` and `trial_a` (shown first),
               and `model_b` and `trial_b`

`failures` holds only the failures that stand: the last of each work that never succeeded.
`check_runs` has the results that stand, and a row with no `passed` for each crash.
`marks` and `battles` leave out the labels that were withdrawn.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from peerjury.events.ballots import BY_AN_ANSWER, alone_id, counted_once
from peerjury.events.codec import stored_plan
from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput
from peerjury.events.log import uncollected
from peerjury.events.packed import PACKED_TYPES, columns_of, event_count
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import DEFAULT_SCALES, EVENT_TYPES, OPENINGS, Kind, Record
from peerjury.events.state import RunState
from peerjury.events.store.base import EventStore, Head

_TABLE_OF = {
    "QuestionAsked": "questions",
    "AnswerGiven": "answers",
    "TurnAnswered": "turns",
    "CheckRun": "check_runs",
    "EvidenceGathered": "evidence",
    "CallRecorded": "calls",
    "WorkFailed": "failures",
    "TableImported": "imports",
    "RunStopped": "stops",
    "IdentityResolved": "identities",
    "SampleDrawn": "samples",
    "LabelWithdrawn": "withdrawals",
}
BALLOT_TABLES = ("marks", "battles")
_CHUNK_EVENTS = 2_000
"""So many records are turned into columns while the processor's cache still holds them."""
_GROUP_EVENTS = 20_000
_PART_RATIO = 4
_FROM_ZERO = ("trial", "trial_a", "trial_b", "repeat")
_SMALL_BYTES = 2**17
"""Up to this size, columns that were read are kept, and a file is decoded on one thread."""
_COMPRESSION = {"compression": "zstd", "write_statistics": False}
_SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


@dataclass(frozen=True)
class Tables:
    """The events up to `head`, stored as compressed Parquet and decoded a column at a time."""

    parquet: Mapping[str, Sequence[pa.Buffer]]
    """Each table's parts, in log order. New events add a part."""
    openings: Sequence[Record]
    """The `RunStarted`, `RunResumed` and `ExperimentStarted` records, in order."""
    head: Head
    cache: Path | None = None
    """The folder for anything else that can be rebuilt, where the log is a run's."""
    cut_from: "Tables | None" = None
    store: EventStore | None = None
    """Where the attachments are, if the log is a run's."""

    def read(
        self, name: str, columns: Sequence[str] | None = None, *, coded: Sequence[str] = ()
    ) -> pa.Table:
        """Return a table in log order. String columns named in `coded` come dictionary-encoded."""
        if name in ("failures", "check_runs"):
            standing = self._standing_failures() if name == "failures" else self._check_runs()
            return standing if columns is None else standing.select(columns)
        if name in BALLOT_TABLES and len(self.withdrawn):
            gone = pc.is_in(self._read(name, ["seq"])["seq"], self.withdrawn)
            return self._read(name, columns, coded).filter(pc.invert(gone))
        return self._read(name, columns, coded)

    @cached_property
    def derived(self) -> dict[tuple[str, str], pa.Table]:
        """Costly tables that several projections need, by their name and the rules behind them."""
        return {}

    @cached_property
    def withdrawn(self) -> pa.Array:
        """The `seq` of each label that was undone."""
        return self._read("withdrawals", ["label"])["label"].combine_chunks()

    @cached_property
    def _small(self) -> dict[object, pa.Table]:
        return {}

    def _read(
        self, name: str, columns: Sequence[str] | None, coded: Sequence[str] = ()
    ) -> pa.Table:
        key = name, None if columns is None else tuple(columns), tuple(coded)
        if (table := self._small.get(key)) is None:
            table = self._up_to_head(name, columns, coded)
            if table.get_total_buffer_size() <= _SMALL_BYTES:
                self._small[key] = table
        return table

    def _up_to_head(
        self, name: str, columns: Sequence[str] | None, coded: Sequence[str]
    ) -> pa.Table:
        table = _decoded(self.parquet[name], columns, coded)
        if self.head.hash:
            return table
        seqs = _decoded(self.parquet[name], ["seq"])["seq"]
        return table.slice(0, pc.sum(pc.less_equal(seqs, self.head.seq)).as_py() or 0)

    def _check_runs(self) -> pa.Table:
        runs = self._since_reopened(self._read("check_runs", None))
        crashes = self._standing_failures().filter(pc.field("step") == "check")
        rows = [
            row | {"check": row["model"], "model": row["subjects"][0], "reason": row["message"]}
            for row in crashes.to_pylist()
        ]
        return pa.concat_tables([runs, pa.Table.from_pylist(rows, runs.schema)]).sort_by("seq")

    def _since_reopened(self, outcomes: pa.Table) -> pa.Table:
        """Leave out what a check said before it changed, even if it has yet to run again."""
        at = {work: each["seq"] for each in self.openings for work in each.get("reopened", ())}
        if not at:
            return outcomes
        rows = zip(outcomes["work_id"].to_pylist(), outcomes["seq"].to_pylist(), strict=True)
        return outcomes.filter(pa.array([seq > at.get(work, 0) for work, seq in rows], pa.bool_()))

    def _standing_failures(self) -> pa.Table:
        failures = self._read("failures", None)
        works = failures["work_id"].to_pylist()
        if not any(works):
            return failures
        last = {work: row for row, work in enumerate(works)}
        for name in ("questions", "answers", "turns", "evidence", "check_runs", *BALLOT_TABLES):
            outcomes = self._read(name, ["work_id", "seq"])
            done = (self._since_reopened(outcomes) if name == "check_runs" else outcomes)["work_id"]
            for work in done.filter(pc.is_in(done, failures["work_id"].drop_null())).to_pylist():
                last.pop(work, None)
        standing = failures.filter(
            [not work or last.get(work) == row for row, work in enumerate(works)]
        )
        split = failures["question"].filter(pc.ends_with(failures["message"], BY_AN_ANSWER))
        if not len(split):
            return standing
        kept = counted_once(standing.to_pylist(), self._marked(split))
        return pa.Table.from_pylist(kept, standing.schema)

    def _marked(self, questions: pa.ChunkedArray) -> set[str]:
        """Return the `alone_id` of each blind mark on these questions."""
        marks = self._read(
            "marks", ["judge", "question", "repeat", "model", "trial", "mode", "anchor"]
        )
        rows = marks.filter(pc.is_in(marks["question"], questions)).to_pylist()
        blind = (row for row in rows if row["mode"] == "blind" and not row["anchor"])
        return {
            alone_id(r["judge"], r["question"], r["repeat"], r["model"], r["trial"]) for r in blind
        }

    def as_of(self, seq: int) -> "Tables":
        """Return the tables as they stood after event `seq`. Their head has no hash."""
        if not 1 <= seq <= self.head.seq:
            raise BadInput(f"There is no event {seq}. Choose one from 1 to {self.head.seq}.")
        if seq == self.head.seq:
            return self
        openings = [record for record in self.openings if record["seq"] <= seq]
        return replace(self, openings=openings, head=Head(seq), cut_from=self.whole)

    @property
    def whole(self) -> "Tables":
        """The tables of the entire log, whatever `as_of` hid."""
        return self.cut_from or self

    @cached_property
    def state(self) -> RunState:
        stops = [{"type": "RunStopped", **row} for row in self.read("stops").to_pylist()]
        last_call = self.read("calls", ["seq"])["seq"][-1:].to_pylist()
        calls = [{"type": "CallRecorded", "seq": seq} for seq in last_call]
        state = RunState()
        for record in sorted([*self.openings, *stops, *calls], key=lambda record: record["seq"]):
            state.take(record)
        return state

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.state.kind)

    @property
    def date(self) -> str:
        return str(self.state.date)

    @property
    def scale(self) -> tuple[float, float]:
        return self.state.scale or DEFAULT_SCALES[self.kind]

    @cached_property
    def plan(self) -> Plan:
        """The latest plan of the run itself; an import without one has an empty plan."""
        return stored_plan(self.state.header)

    @cached_property
    def simulated(self) -> bool:
        """Whether a simulated model produced any of it."""
        flags = [self.read(name, ["simulated"])["simulated"] for name in ("calls", "imports")]
        flags.append(pc.struct_field(self.read("answers", ["origin"])["origin"], "simulated"))
        return any(pc.any(each).as_py() for each in flags)


def _decoded(
    parts: Sequence[pa.Buffer], columns: Sequence[str] | None, coded: Sequence[str] = ()
) -> pa.Table:
    files = (pq.ParquetFile(pa.BufferReader(part), read_dictionary=list(coded)) for part in parts)
    threads = sum(map(len, parts)) > _SMALL_BYTES
    return pa.concat_tables([file.read(columns, use_threads=threads) for file in files])


def _joined(earlier: Sequence[pa.Buffer], new: pa.Buffer) -> list[pa.Buffer]:
    """Add a part. Parts of like size are merged, so they stay few and each is seldom rewritten."""
    if earlier and not pq.ParquetFile(pa.BufferReader(new)).metadata.num_rows:
        return list(earlier)
    parts = [*earlier, new]
    while len(parts) > 1 and len(parts[-2]) < _PART_RATIO * len(parts[-1]):
        files = [pq.ParquetFile(pa.BufferReader(part)) for part in parts[-2:]]
        stream = pa.BufferOutputStream()
        with pq.ParquetWriter(stream, files[0].schema_arrow, **_COMPRESSION) as writer:
            batches = (batch for file in files for batch in file.iter_batches(_GROUP_EVENTS))
            for group in _row_groups(batches):
                writer.write_table(group)
        parts[-2:] = [stream.getvalue()]
    return parts


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group: list[pa.RecordBatch] = []
    for batch in batches:
        group.append(batch)
        if sum(map(len, group)) >= _GROUP_EVENTS:
            yield pa.Table.from_batches(group)
            group = []
    if group:
        yield pa.Table.from_batches(group)


@uncollected()
def tabulate(records: Iterable[Record], earlier: Tables | None = None) -> Tables:
    """Turn records into tables, a chunk at a time so that memory stays near the compressed size.

    With `earlier`, the records are those that follow its head.
    """
    sinks: dict[str, tuple[pa.BufferOutputStream, pq.ParquetWriter]] = {}
    pending: dict[str, list[Record]] = defaultdict(list)
    chunks: dict[str, list[pa.Table]] = defaultdict(list)
    openings: list[Record] = list(earlier.openings) if earlier else []

    def convert() -> None:
        for kind, name in _TABLE_OF.items():
            if pending[kind] or name not in chunks:
                chunks[name].append(_table(list(_row_type(kind)), pending[kind]))
        for name, table in _ballot_tables(pending["JudgmentCast"]).items():
            chunks[name].append(table)
        pending.clear()

    def compress(group: Mapping[str, list[pa.Table]]) -> None:
        for name, parts in group.items():
            table = pa.concat_tables(parts)
            if name not in sinks:
                stream = pa.BufferOutputStream()
                sinks[name] = stream, pq.ParquetWriter(stream, table.schema, **_COMPRESSION)
            if len(table):
                sinks[name][1].write_table(table)

    last: Record = {}
    compressing: Future[None] | None = None
    grouped = 0
    # Arrow compresses one group while Python reads the next.
    with ThreadPoolExecutor(1) as beside:
        for count, last in enumerate(records, 1):
            if last["type"] in OPENINGS:
                openings.append({key: last[key] for key in last if key != "hash"})
            elif last["type"] in PACKED_TYPES:
                convert()
                name = last["type"].lower()
                chunks[name].append(_packed_table(last, chunks[name][0].schema))
            elif last["type"] == "CallRecorded":
                pending["CallRecorded"].append({**last, "usd": call_usd(last)})
            else:
                pending[last["type"]].append(last)
            if count % _CHUNK_EVENTS == 0:
                convert()
            if (grouped := grouped + event_count(last)) >= _GROUP_EVENTS:
                convert()
                grouped = 0
                if compressing:
                    compressing.result()
                compressing = beside.submit(compress, dict(chunks))
                chunks.clear()
    if compressing:
        compressing.result()
    if earlier and not last:
        return earlier
    if not openings:
        raise BadInput("The run has no events yet. Run its plan again, or import a table.")
    convert()
    compress(chunks)
    for _, writer in sinks.values():
        writer.close()
    parquet = {
        name: _joined(earlier.parquet[name] if earlier else (), stream.getvalue())
        for name, (stream, _) in sinks.items()
    }
    return Tables(parquet, openings, Head(last["seq"], last["hash"]))


def _ballot_tables(ballots: list[Record]) -> dict[str, pa.Table]:
    row = _row_type("JudgmentCast")
    head = [field for field in row if field.name != "marks"]
    fought = [ballot for ballot in ballots if ballot.get("winner")]
    battles = _table([field for field in head if field.name != "weights"], fought)
    for side, letter in enumerate("ab"):
        shown = [ballot["marks"][side] for ballot in fought]
        for field in (pa.field("model", pa.string()), pa.field("trial", pa.int64())):
            battles = battles.append_column(f"{field.name}_{letter}", _table([field], shown)[0])
    scored = [ballot for ballot in ballots if not ballot.get("winner")]
    owner = np.repeat(np.arange(len(scored)), [len(ballot["marks"]) for ballot in scored])
    heads = _table([f for f in head if f.name not in ("winner", "reason")], scored).take(owner)
    each = [mark for ballot in scored for mark in ballot["marks"]]
    marks = _table(list(row.field("marks").type.value_type), each)
    names = heads.column_names + marks.column_names
    return {"marks": pa.table(heads.columns + marks.columns, names), "battles": battles}


def _packed_table(record: Record, schema: pa.Schema) -> pa.Table:
    count = event_count(record)
    given = {"seq": np.arange(1 - count, 1) + record["seq"], **columns_of(record)}
    columns = []
    for field in schema:
        values = given.get(field.name, [None])
        column = _with_default(field, pa.array(values, field.type))
        columns.append(column if len(column) == count else column.take(np.zeros(count, np.int32)))
    return pa.table(columns, schema=schema)


def _table(fields: Sequence[pa.Field], records: list[Record]) -> pa.Table:
    # Most fields are absent from every record, and looking for them is most of the work.
    keys = set().union(*records)
    present = pa.struct([field for field in fields if field.name in keys])
    given = dict(zip(present.names, pa.array(records, present).flatten(), strict=True))
    absent = {f.name: pa.nulls(len(records), f.type) for f in fields if f.name not in given}
    columns = given | absent
    return pa.table({field.name: _with_default(field, columns[field.name]) for field in fields})


def _with_default(field: pa.Field, column: pa.Array) -> pa.Array:
    """Put back the defaults that the log leaves out: false, empty lists, trial 0 and repeat 0."""
    if pa.types.is_list(field.type):
        return pa.ListArray.from_arrays(column.offsets, column.values, field.type)
    if field.type == pa.bool_() and field.name != "passed":
        return column.fill_null(False)
    return column.fill_null(0) if field.name in _FROM_ZERO else column


@cache
def _row_type(kind: str) -> pa.DataType:
    added = [("at", pa.string()), ("usd", pa.float64())] if kind == "CallRecorded" else []
    fields = [field for field in _arrow_type(EVENT_TYPES[kind]) if field.name != "type"]
    return pa.struct([("seq", pa.int64()), *fields, *added])


def _arrow_type(annotation: Any) -> pa.DataType:
    """Derive a column's type from an event's field, so that the two cannot drift apart."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _arrow_type(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return pa.string()
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    if issubclass(annotation, BaseModel):
        # A function's fingerprints decide only what is reused, so no result needs them.
        fields = [each for each in annotation.model_fields.items() if each[0] != "files"]
        return pa.struct([(name, _arrow_type(field.annotation)) for name, field in fields])
    return _SCALARS[annotation]


def written_answers(tables: Tables, columns: Sequence[str] = ()) -> pa.Table:
    """Return the answers, or an audit's reports, that are not an arbiter's."""
    answers = tables.read("answers", ["question", "model", "trial", "role", *columns])
    return answers.filter(pc.not_equal(answers["role"].fill_null(""), "arbiter"))
