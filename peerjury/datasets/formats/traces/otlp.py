"""OTLP JSON: spans, and the log records that hold some instrumentations' messages."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from peerjury.datasets.formats.traces.conventions import Event, Fields, describe, has_messages
from peerjury.datasets.formats.traces.spans import Span, Trace
from peerjury.events.messages.parts import first, listed
from peerjury.events.schema import Record

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_LOGS = ("resourceLogs", "resource_logs")
_HEX = re.compile(r"[0-9a-fA-F]+")

Logged = dict[tuple[str, str], list[Event]]
"""Events that were exported as log records, by their trace and span."""


def is_otlp(record: Record) -> bool:
    record = _unwrapped(record)
    if any(key in record for key in (*_RESOURCES[:2], *_LOGS, "resourceMetrics")):
        return True
    return any(isinstance(b, dict) and first(b, *_SCOPES) for b in listed(record.get("batches")))


def _unwrapped(record: Record) -> Record:
    """Tempo's and Jaeger's APIs put a trace under one more key."""
    inner = first(record, "trace", "result")
    return inner if isinstance(inner, dict) else record


def add_logs(record: Record, logged: Logged) -> None:
    for resource in listed(first(_unwrapped(record), *_LOGS)):
        for scope in listed(first(resource, "scopeLogs", "scope_logs")):
            for entry in listed(first(scope, "logRecords", "log_records")):
                fields = _attributes(entry)
                name = first(entry, "eventName", "event_name") or fields.get("event.name")
                if not has_messages(str(name)):
                    continue
                body = _value(entry.get("body"))
                event = Event(str(name), fields | (body if isinstance(body, dict) else {}))
                # Records that were written in one batch may be exported out of order.
                at = first(entry, "observedTimeUnixNano", "timeUnixNano") or 0
                logged.setdefault(_ids(entry), []).append(event._replace(at=int(at)))


def add_spans(record: Record, traces: dict[str, Trace], logged: Logged) -> None:
    for resource, given in _spans(_unwrapped(record)):
        trace_id, span_id = _ids(given)
        if not (trace_id and span_id):
            raise ValueError("a span has no id")
        events = [Event(e.get("name", ""), _attributes(e)) for e in listed(given.get("events"))]
        events += sorted(logged.get((trace_id, span_id), ()), key=lambda event: event.at)
        fields = _attributes(given)
        span = Span(
            span_id,
            _id(first(given, "parentSpanId", "parent_span_id"), 8) or None,
            start=int(first(given, "startTimeUnixNano", "start_time_unix_nano") or 0) / 1e9,
            end=int(first(given, "endTimeUnixNano", "end_time_unix_nano") or 0) / 1e9,
            error=_error(given.get("status") or {}, fields, events),
        )
        describe(span, fields, events, resource)
        span.metadata["trace_name"] = given.get("name")
        if trace_id not in traces:
            traces[trace_id] = Trace(trace_id)
        traces[trace_id].spans[span_id] = span


def _spans(record: Record) -> Iterator[tuple[Fields, Record]]:
    for batch in listed(first(record, *_RESOURCES)):
        resource = _attributes(batch.get("resource") or {})
        for scope in listed(first(batch, *_SCOPES)):
            yield from ((resource, span) for span in listed(scope.get("spans")))


def _ids(given: Record) -> tuple[str, str]:
    trace, span = first(given, "traceId", "trace_id"), first(given, "spanId", "span_id")
    return _id(trace, 16), _id(span, 8)


def _id(given: str | None, size: int) -> str:
    """Return an id of `size` bytes in hex. Protobuf's own JSON has it in base64."""
    if not given:
        return ""
    if not _HEX.fullmatch(given):
        given = base64.b64decode(given + "==", altchars=b"-_").hex()
    # Tempo leaves out leading zeros, and all zeros mean no id.
    return given.lower().zfill(2 * size) if given.strip("0") else ""


def _attributes(holder: Record, key: str = "attributes") -> Fields:
    return {each["key"]: _value(each.get("value")) for each in listed(holder.get(key))}


def _value(typed: Record | None) -> Any:
    kind, value = next(iter(typed.items())) if typed else ("", None)
    if kind.startswith("array"):
        return [*map(_value, listed(value and value.get("values")))]
    if kind.startswith("kvlist"):
        return _attributes(value or {}, "values")
    return int(value) if kind.startswith("int") and value is not None else value


def _error(status: Record, fields: Fields, events: list[Event]) -> str | None:
    if status.get("code") not in (2, "2", "STATUS_CODE_ERROR"):
        return None
    raised = next((each.fields for each in reversed(events) if each.name == "exception"), {})
    kind = str(raised.get("exception.type") or fields.get("error.type") or "")
    message = str(raised.get("exception.message") or status.get("message") or "")
    said = message if kind in message else f"{kind}: {message}".removesuffix(": ")
    return said or "It ended in an error."
