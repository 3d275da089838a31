"""A run's scores and checks as OpenTelemetry evaluation events, in OTLP JSON."""

import json
import re
import time
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from peerjury.app.exporting import replacing
from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId, Record
from peerjury.projections.checks.results import check_results
from peerjury.projections.fitting import rules_in_force
from peerjury.projections.tables import Tables
from peerjury.version import VERSION

_EVENT = "gen_ai.evaluation.result"
_FILE_EVENTS = 1000
"""A file is one request, and collectors limit a request's size."""
_OWN_FILES = "evaluations-[0-9]*.json"
_OTEL_IDS = re.compile(r"[0-9a-f]{32}/[0-9a-f]{16}")


class Written(NamedTuple):
    files: dict[str, int]
    """The number of events in each."""
    untied: int
    """The events whose answer has no OpenTelemetry ids."""


def export_evaluations(tables: Tables, out: Path, rules: Rules | None = None) -> Written:
    """Fill the folder `out`, or replace an earlier export of this kind there."""
    rules = rules_in_force(tables, rules)
    spans, now = _source_spans(tables), str(time.time_ns())
    events = (
        _event(answer, fields, spans.get(answer), now, simulated=tables.simulated)
        for answer, fields in chain(_scores(tables, rules), _checks(tables, rules))
    )
    earlier = [path.name for path in out.glob(_OWN_FILES)] if out.is_dir() else []
    files, untied = {}, 0
    with replacing(out, earlier, signs=earlier) as draft:
        for number in count(1):
            if not (batch := list(islice(events, _FILE_EVENTS))):
                break
            name = f"evaluations-{number:04d}.json"
            (draft / name).write_text(json.dumps(_request(batch)) + "\n", encoding="ascii")
            files[name] = len(batch)
            untied += sum("traceId" not in event for event in batch)
        if not files:
            raise BadInput("The run has no scores or checks to export. Have a jury judge it first.")
    return Written(files, untied)


def _source_spans(tables: Tables) -> dict[AnswerId, str]:
    columns = [*AnswerId._fields, "source_span"]
    # An answer comes last, since it replaces the failure of an earlier attempt.
    rows = chain(*(tables.read(name, columns).to_pylist() for name in ("failures", "answers")))
    return {_answer(row): row["source_span"] for row in rows if row["source_span"]}


def _answer(row: Record) -> AnswerId:
    return AnswerId(row["question"], row["model"], row["trial"] or 0)


def _scores(tables: Tables, rules: Rules) -> Iterator[tuple[AnswerId, Record]]:
    excluded = rules.exclude
    for mark in (
        row for batch in tables.read("marks").to_batches(5000) for row in batch.to_pylist()
    ):
        is_excluded = (
            mark["judge"] in excluded.judges
            or mark["model"] in excluded.models
            or mark["question"] in excluded.questions
        )
        if is_excluded or mark["anchor"] or mark["experiment"]:
            continue
        ballot = {f"peerjury.{name}": mark[name] for name in ("judge", "role", "mode", "repeat")}
        yield (
            _answer(mark),
            {
                **_result("score", mark["score"], mark["reason"]),
                **ballot,
                "peerjury.failure_categories": mark["flags"] or None,
            },
        )
        for each in mark["criteria"] or ():
            yield _answer(mark), {**_result(each["name"], each["value"]), **ballot}


def _checks(tables: Tables, rules: Rules) -> Iterator[tuple[AnswerId, Record]]:
    for row in check_results(tables, rules).to_pylist():
        label = {True: "pass", False: "fail"}.get(row["passed"])
        result = _result(row["check"], row["passed"], row["reason"])
        yield _answer(row), {**result, "gen_ai.evaluation.score.label": label}


def _result(name: str, value: float | None, reason: str | None = None) -> Record:
    """An evaluation that failed has an error and no value, so it cannot be averaged as 0."""
    return {
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.value": None if value is None else float(value),
        "gen_ai.evaluation.explanation": reason or None,
        "error.type": "no_result" if value is None else None,
    }


def _event(
    answer: AnswerId, fields: Record, span: str | None, now: str, *, simulated: bool
) -> Record:
    fields = fields | {f"peerjury.{name}": value for name, value in answer._asdict().items()}
    fields["peerjury.simulated"] = simulated or None
    event: Record = {"eventName": _EVENT, "timeUnixNano": now, "observedTimeUnixNano": now}
    if span and _OTEL_IDS.fullmatch(span):
        event["traceId"], event["spanId"] = span.split("/")
    elif span:  # Langfuse also allows ids that OTLP has no room for.
        trace, _, fields["peerjury.span_id"] = span.rpartition("/")
        fields["peerjury.trace_id"] = trace
        if re.fullmatch(r"[0-9a-f]{32}", trace):
            event["traceId"] = trace
    return event | {"attributes": _attributes(fields)}


def _request(events: list[Record]) -> Record:
    logs = {"scope": {"name": "peerjury", "version": VERSION}, "logRecords": events}
    resource = {"attributes": _attributes({"service.name": "peerjury"})}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [logs]}]}


def _attributes(fields: Record) -> list[Record]:
    return [{"key": key, "value": _typed(v)} for key, v in fields.items() if v is not None]


def _typed(value: Any) -> Record:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [*map(_typed, value)]}}
    return {"stringValue": value}
