"""A run as tidy tables, which DuckDB and pandas read and `import` takes back."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from peerjury.datasets.columns import (
    EARLIER,
    EXPECTED,
    FURTHER_COLUMNS,
    OWN_CONTEXT,
    TRACE,
    is_criterion,
)
from peerjury.datasets.importing.ballots import spell
from peerjury.datasets.tables.cells import CRITERION, column_name
from peerjury.datasets.tables.rows import EXPORT_MARK
from peerjury.events.base import without_nulls
from peerjury.events.errors import BadInput, suggest
from peerjury.events.messages.reading import chat_json, stored_chat
from peerjury.events.schema import AnswerId
from peerjury.projections.tables import BALLOT_TABLES, Tables
from peerjury.projections.warnings.caveats import caveats

Columns = Mapping[str, pa.Array | pa.ChunkedArray]
EVENT_TABLES = {
    "failures": "WorkFailed",
    "identities": "IdentityResolved",
    "evidence": "EvidenceGathered",
    "calls": "CallRecorded",
}
_IN_PYTHON = ("questions", "answers", "scores", "battles", "calls")
_WINNERS = {"first": "model_a", "second": "model_b", "tie": "tie", "both_bad": "tie (bothbad)"}
_CHUNK_ROWS = 250_000
CHUNK_TEXTS = 5_000


def tidy_table(tables: Tables, name: str) -> pa.Table:
    """Return one table as an export has it."""
    if name not in _IN_PYTHON:
        raise BadInput(f"There is no table {name!r}. {suggest(name, _IN_PYTHON)}")
    tidy = TidyTables(tables)
    chunks = tidy.events(name) if name == "calls" else getattr(tidy, name)()
    return pa.concat_tables(map(pa.table, chunks), promote_options="default")


def flattened(column: pa.Array) -> pa.Array:
    return _as_json(column.to_pylist()) if pa.types.is_nested(column.type) else column


def _chats(rows: pa.Table) -> pa.Array:
    chats = map(stored_chat, rows.to_pylist())
    return pa.array([chat and chat_json(*chat) for chat in chats], pa.string())


def _as_json(values: Collection[object]) -> pa.Array:
    texts = [json.dumps(value, ensure_ascii=False) if value else None for value in values]
    return pa.array(texts, pa.string())


def _looked_up(keys: pa.ChunkedArray, values: Mapping[str, str]) -> pa.ChunkedArray:
    found = pc.index_in(keys, pa.array(list(values), pa.string()))
    return pc.take(pa.array(list(values.values()), pa.string()), found)


class TidyTables:
    """Each table as chunks of named columns. Scores and battles each stand on their own."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._labs = {model.name: model.lab for model in tables.plan.models if model.lab}

    def _chunks(self, name: str, size: int = CHUNK_TEXTS) -> Iterator[pa.Table]:
        files = [pq.ParquetFile(pa.BufferReader(part)) for part in self._tables.parquet[name]]
        if not any(file.metadata.num_rows for file in files):  # An empty table keeps its columns.
            return iter([files[0].schema_arrow.empty_table()])
        batches = (batch for file in files for batch in file.iter_batches(size))
        chunks = (pa.Table.from_batches([batch]) for batch in batches)
        if name in BALLOT_TABLES and len(gone := self._tables.withdrawn):
            return (rows.filter(~pc.field("seq").isin(gone)) for rows in chunks)
        return chunks

    def _closing(self, rows: pa.Table, *names: str) -> Columns:
        return {
            **{name: rows[name] for name in names},
            "simulated": pa.repeat(self._tables.simulated, len(rows)),
            EXPORT_MARK: rows["seq"],
        }

    @cached_property
    def _asked(self) -> pa.Table:
        """The last word on each question, in the order of the first."""
        asked = self._tables.read("questions")
        last = {question: row for row, question in enumerate(asked["question"].to_pylist())}
        return asked.take(pa.array(list(last.values()), pa.int64()))

    @cached_property
    def _further(self) -> Columns:
        """The conversation, the context and the like, where any question has one."""
        columns = {name: flattened(self._asked[name]) for name in FURTHER_COLUMNS}
        columns["metadata"] = _as_json(without_nulls(self._asked["metadata"].to_pylist()))
        columns["messages"] = _chats(self._asked.select(["messages"]))
        return {name: each for name, each in columns.items() if each.null_count < len(each)}

    def _of_question(self, rows: pa.Table, column: str) -> pa.ChunkedArray:
        found = self._asked[column].take(pc.index_in(rows["question"], self._asked["question"]))
        return pc.coalesce(found, rows[column]) if column in rows.column_names else found

    def run(self) -> Iterator[Columns]:
        tables = self._tables
        start = {**tables.openings[0], "kind": tables.kind, "scale": tables.scale}
        experiments = ({**each, "format": None} for each in tables.openings if "experiment" in each)
        rows = [{**start, "plan": tables.state.plan}, *experiments]
        warnings = [each.model_dump(exclude_defaults=True) for each in caveats(tables)]
        plain = ("experiment", "kind", "date", "seed", "format", "version")
        yield {
            "event": pa.array([row["type"] for row in rows]),
            **{
                name: pa.array([row.get(name) for row in rows], None if name in start else "string")
                for name in plain
            },
            "scale": _as_json([row.get("scale") for row in rows]),
            "plan": pa.array([json.dumps(row["plan"], ensure_ascii=False) for row in rows]),
            **({"warnings": _as_json([warnings, *[None] * len(rows[1:])])} if warnings else {}),
            **self._closing(pa.table({"seq": [row["seq"] for row in rows]})),
        }

    def questions(self) -> Iterator[Columns]:
        asked = self._asked
        yield {
            "question": asked["question"],
            "question_text": asked["text"],
            **self._further,
            **self._closing(asked, "category", "asker", "reference"),
        }

    def _is_report(self, answers: pa.Table) -> pa.ChunkedArray:
        claiming = pc.greater(pc.list_value_length(answers["claims"]), 0)
        return pc.or_(claiming, answers["cited"].is_valid())

    def answers(self) -> Iterator[Columns]:
        calls = self._tables.read("calls", ["work_id", "latency_s", "usd", "fault"])
        replied = calls.filter(calls["fault"].is_null())[::-1]
        turns = self._tables.read("turns", ["work_id", *AnswerId._fields])
        has_turns = len(pc.list_flatten(self._tables.read("answers", ["earlier"])["earlier"]))
        given = self._tables.read("answers", ["messages", "text"])
        # Its presence also tells a later import that a model's own JSON is no trace.
        has_traces = (
            len(pc.list_flatten(given["messages"]))
            or pc.any(pc.match_substring(given["text"], '"role"')).as_py()
        )
        contexts = self._tables.read("answers", ["context"])["context"]
        seqs, known = self._provenance()
        trial = self._if_trials("answers", "trial")
        for chunk in self._chunks("answers"):
            rows = chunk.filter(pc.invert(self._is_report(chunk).fill_null(False)))
            call = _calls_for(rows, turns, replied)
            asked = pc.index_in(rows["question"], self._asked["question"])
            yield {
                "question": rows["question"],
                "model": rows["model"],
                "answer": rows["text"],
                "question_text": self._of_question(rows.select(["question"]), "text"),
                **({OWN_CONTEXT: rows["context"]} if contexts.null_count < len(contexts) else {}),
                **({EARLIER: flattened(rows["earlier"])} if has_turns else {}),
                **({TRACE: _chats(rows.select(["messages", "tools"]))} if has_traces else {}),
                **{name: each.take(asked) for name, each in self._further.items()},
                "category": self._of_question(rows, "category"),
                "latency_s": pc.coalesce(rows["latency_s"], call["latency_s"]),
                "cost_usd": pc.coalesce(rows["cost_usd"], call["usd"]),
                **{name: each.take(pc.index_in(rows["seq"], seqs)) for name, each in known.items()},
                **self._closing(rows, "truncated", "role", "experiment", "round", *trial),
            }

    def _if_trials(self, table: str, *columns: str) -> tuple[str, ...]:
        """Return a table's trial columns, unless all of its rows are of the first trial."""
        numbers = self._tables.read(table, columns).columns
        return columns if any(pc.max(each).as_py() for each in numbers) else ()

    def _provenance(self) -> tuple[pa.ChunkedArray, Columns]:
        """Return each answer's version and origin, where any has one, so none is reused stale."""
        rows = self._tables.read("answers", ["seq", "model", "origin", "source_span"])
        models = self._tables.plan.models
        names = pa.array([model.name for model in models], pa.string())
        versions = pa.array([model.version for model in models], pa.string())
        given, origin = (pc.struct_field(rows["origin"], name) for name in ("version", "source"))
        planned = versions.take(pc.index_in(rows["model"], names))
        found = {"version": pc.if_else(origin.is_valid(), given, planned), "origin": origin}
        found["source_span"] = rows["source_span"]
        return rows["seq"], {n: each for n, each in found.items() if each.null_count < len(each)}

    def scores(self) -> Iterator[Columns]:
        stated = pc.list_flatten(self._tables.read("marks", ["criteria"])["criteria"])
        criteria = pc.unique(pc.struct_field(stated, "name")).to_pylist()
        del stated
        trial = self._if_trials("marks", "trial")
        for rows in self._chunks("marks", _CHUNK_ROWS // 5):
            columns = {name: rows[name] for name in ("question", "judge", "model", "score")}
            columns |= {name: self._of_question(rows, name) for name in ("category", "asker")}
            columns |= {name: rows[name] for name in ("mode", "position", "role", "reason")}
            columns["failure_categories"] = _listing(rows["flags"])
            columns |= {_criterion_column(name): _criterion(rows, name) for name in criteria}
            columns |= {name: rows[name] for name in ("rejected", "anchor", "masked", "repeat")}
            columns["weights"] = _weights(rows["weights"])
            columns["scale"] = self._scales(rows)
            columns |= {f"{n}_lab": _looked_up(rows[n], self._labs) for n in ("model", "judge")}
            yield {**columns, **self._closing(rows, "experiment", "round", *trial)}

    def _scales(self, marks: pa.Table) -> pa.Array:
        """Imported scores are on their file's scale, and labels from another run keep theirs."""
        imports = self._tables.read("imports", ["seq", "scale"])
        scales = [
            self._tables.scale,
            *(s or self._tables.scale for s in imports["scale"].to_pylist()),
        ]
        which = np.searchsorted(imports["seq"].to_numpy(), marks["seq"].to_numpy())
        which[marks["work_id"].is_valid().to_numpy()] = 0
        copied = np.flatnonzero(pc.list_value_length(marks["scale"]).to_numpy())
        which[copied] = len(scales) + np.arange(len(copied))
        scales += marks["scale"].take(copied).to_pylist()
        return pa.array([spell(scale) for scale in scales]).take(which)

    def battles(self) -> Iterator[Columns]:
        trials = self._if_trials("battles", "trial_a", "trial_b")
        for rows in self._chunks("battles", _CHUNK_ROWS):
            sides = ("model_a", "model_b", "judge")
            yield {
                **{name: rows[name] for name in ("question", "judge", "model_a", "model_b")},
                "winner": _looked_up(rows["winner"], _WINNERS),
                "category": self._of_question(rows, "category"),
                "asker": self._of_question(rows, "asker"),
                **{name: rows[name] for name in ("mode", "role", "reason")},
                **{f"{name}_lab": _looked_up(rows[name], self._labs) for name in sides},
                **self._closing(rows, "experiment", "round", *trials),
            }

    def claims(self) -> Iterator[Columns]:
        for reports in self._chunks("answers"):
            reports = reports.filter(self._is_report(reports))
            # A report with no readable cell keeps one empty row, which says that it was made.
            lists = [claims or [{}] for claims in reports["claims"].to_pylist()]
            claims = pa.array(lists, reports["claims"].type)
            rows, cells = reports.take(pc.list_parent_indices(claims)), claims.flatten()
            fields = {field.name: cells.field(field.name) for field in cells.type}
            yield {
                "evaluator": rows["model"],
                "target": rows["question"],
                "cited": pc.coalesce(fields.pop("cited"), rows["cited"]),
                **fields,
                **self._closing(rows, "role", "experiment", "round"),
            }

    def events(self, name: str) -> Iterator[Columns]:
        chunks = [self._tables.read(name)] if name == "failures" else self._chunks(name)
        for rows in chunks:
            fields = [column for column in rows.column_names if column not in ("seq", "simulated")]
            closing = dict(self._closing(rows, *fields))
            if name == "calls":
                closing["simulated"] = rows["simulated"]
            yield {"event": pa.repeat(EVENT_TABLES[name], len(rows)), **closing}


def _calls_for(answers: pa.Table, turns: pa.Table, calls: pa.Table) -> Columns:
    """Return what each answer took and cost, over all of its turns."""
    works = answers.select(turns.column_names).append_column("row", [np.arange(len(answers))])
    earlier = turns.join(works.drop_columns("work_id"), [*AnswerId._fields], join_type="inner")
    works = pa.concat_tables([works, earlier])
    called = calls.take(pc.index_in(works["work_id"], calls["work_id"]))
    totals = {
        name: np.bincount(works["row"].to_numpy(), called[name].to_numpy(), len(answers))
        for name in ("latency_s", "usd")
    }
    return {name: pa.array(each, pa.float64(), from_pandas=True) for name, each in totals.items()}


def _listing(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    """Join names with semicolons, or write JSON if one of them could be taken apart."""
    if pc.any(pc.match_substring_regex(pc.list_flatten(lists), r";|^\s*\[")).as_py():
        return pa.chunked_array([_as_json(lists.to_pylist())])
    joined = pc.binary_join(lists, ";")
    return pc.if_else(pc.equal(joined, ""), None, joined)


def _weights(lists: pa.ChunkedArray) -> pa.Array:
    if not len(pc.list_flatten(lists)):
        return pa.nulls(len(lists), pa.string())
    return _as_json([{each["name"]: each["value"] for each in row} for row in lists.to_pylist()])


def _criterion_column(name: str) -> str:
    plain = re.fullmatch(r"[a-z]\w*", name) and column_name(name, EXPECTED) == name
    free = is_criterion(name) and name not in EXPECTED and not name.startswith(CRITERION)
    return name if plain and free else CRITERION + name


def _criterion(marks: pa.Table, name: str) -> pa.Array:
    lists = marks["criteria"].combine_chunks()
    each = lists.flatten()
    named = pc.equal(each.field("name"), name)
    values = np.full(len(lists), np.nan)
    values[pc.list_parent_indices(lists).filter(named)] = each.field("value").filter(named)
    return pa.array(values, from_pandas=True)
