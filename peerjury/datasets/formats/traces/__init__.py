"""Traces from OpenTelemetry and Langfuse. Each is one question, with its answer or its failure."""

import re
from collections.abc import Iterator
from typing import Any

from peerjury.datasets.columns import EXPECTED, KINDS, REFERENCES, SOURCE_SPAN
from peerjury.datasets.formats.traces import langfuse, otlp
from peerjury.datasets.formats.traces.outcome import Outcome, Unusable, outcome_of
from peerjury.datasets.formats.traces.spans import Span, Trace
from peerjury.datasets.readers.chats import answer_cell, ended, question_cells
from peerjury.datasets.readers.conversations import TOOL_COLUMNS
from peerjury.datasets.readers.options import OPTION_COLUMNS
from peerjury.datasets.readers.registry import ImportFormat, Remark, Row, register
from peerjury.datasets.tables.cells import ATTACHMENT_COLUMNS, as_text, column_name
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.errors import BadInput
from peerjury.events.schema import Record

_TAKEN = {
    *(*EXPECTED, *KINDS["answers"].columns, *REFERENCES, *OPTION_COLUMNS, *TOOL_COLUMNS),
    *(*ATTACHMENT_COLUMNS, "version", "scenario", "trace", "text", "id"),
} - {"category"}
_PERSONAL = re.compile(r"(^|_)(end)?user_?(id|name|full_name|hash)?$|e_?mail")
_LONGEST_METADATA = 200
_GUESS = (
    "has several conversations with a model and states no output, so the last was taken for "
    "the answer. If that is wrong, record the output on the trace's root span."
)


def _rows(source: Source) -> Iterator[Row | Remark]:
    traces = _traces(source.parts or (source,))
    rows = []
    for place, name in enumerate(list(traces), 1):
        trace = traces.pop(name)  # Frees its spans.
        try:
            outcome = outcome_of(trace)
        except Unusable as problem:
            yield Remark(f"trace {name:.60}", problem.reason, problem.detail)
            continue
        if outcome.is_guess:
            yield Remark(f"trace {name:.60}", _GUESS)
        rows.append(Row("answers", place, _cells(trace, outcome)))
    _name_failures([row.cells for row in rows])
    yield from rows


def _name_failures(rows: list[Record]) -> None:
    """Count a failure against the model that answered the other traces.

    A reply names a dated snapshot, where a failed call has only the alias, or no name at all.
    """
    answering = {cells["model"] for cells in rows if cells["answer"]} - {None}
    for cells in rows:
        if not cells["answer"] and (name := cells["model"]) not in answering:
            snapshot = re.compile(rf"{re.escape(name)}[-@][\d-]+" if name else ".+")
            found = [each for each in answering if snapshot.fullmatch(each)]
            cells["model"] = found[0] if len(found) == 1 else name
        cells["model"] = cells["model"] or cells.get("service") or "traced"


def _traces(files: tuple[Source, ...]) -> dict[str, Trace]:
    """Gather spans by trace, since one trace may lie in several lines and files."""
    traces: dict[str, Trace] = {}
    logged: otlp.Logged = {}
    for file in filter(_has_logs, files):
        for _, record in json_objects(file):
            otlp.add_logs(record, logged)
    for file in files:
        for line, record in json_objects(file):
            if langfuse.is_langfuse(record):
                langfuse.add_record(record, traces)
            elif otlp.is_otlp(record):
                otlp.add_spans(record, traces, logged)
            else:
                raise BadInput(f"{file.place(line)} is not a trace, as the others are. Remove it.")
    return traces


def _has_logs(file: Source) -> bool:
    """Searching is much quicker than parsing a file twice."""
    with file.text() as text:
        return any('"resourceLogs"' in line or '"resource_logs"' in line for line in text)


def _cells(trace: Trace, outcome: Outcome) -> Record:
    span = outcome.span
    models = (each.model for each in (span, *reversed(trace.in_order())) if each.kind != "tool")
    if outcome.error:
        result = {"answer": None, "error": outcome.error}
    elif answer := answer_cell(outcome.said):
        result = ended(answer, outcome.finish_reason)
    else:
        result = {"failure": "empty"} | ended(None, outcome.finish_reason)
    return {
        "question": trace.id,
        "model": next(map(str, filter(None, models)), None),
        **question_cells(outcome.request),
        **result,
        "latency_s": trace.seconds(),
        "cost_usd": trace.usd(),
        SOURCE_SPAN: f"{trace.id}/{span.id}",
        **_metadata(trace, span),
    }


def _metadata(trace: Trace, span: Span) -> Record:
    """Return short values as columns. The outermost span's win, and users' ids stay out."""
    given: dict[str, Any] = {}
    for each in (span, *trace.ancestors(span)):
        given |= {key: value for key, value in each.metadata.items() if value is not None}
    given |= {key: value for key, value in trace.metadata.items() if value is not None}
    cells = {}
    for key, value in given.items():
        name = column_name(key.replace(".", "_"))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = ", ".join(sorted(value))
        text = None if isinstance(value, list | dict) else as_text(value)
        if name and text and len(text) <= _LONGEST_METADATA and not _PERSONAL.search(name):
            cells[f"trace_{name}" if name in _TAKEN else name] = text
    return cells


register(
    ImportFormat(
        "trace",
        lambda _, first: langfuse.is_langfuse(first) or otlp.is_otlp(first),
        _rows,
        records=lambda _: (),
        unit="trace",
        joins_files=True,
        has_metadata=True,
    )
)
