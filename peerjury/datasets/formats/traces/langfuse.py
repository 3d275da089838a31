"""Langfuse's exports: a trace with its observations, or rows of either."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from peerjury.datasets.formats.traces.payloads import decoded
from peerjury.datasets.formats.traces.spans import Span, SpanKind, Trace
from peerjury.events.messages.parts import first, listed
from peerjury.events.schema import Record

_KINDS: dict[str, SpanKind] = {"GENERATION": "call", "TOOL": "tool", "EMBEDDING": "tool"}


def is_langfuse(record: Record) -> bool:
    if isinstance(page := record.get("data"), list) and "meta" in record:
        return bool(page) and isinstance(page[0], dict) and is_langfuse(page[0])
    if isinstance(record.get("trace"), dict):
        return "observations" in record or "observations" in record["trace"]
    return _is_observation(record) or _is_trace(record)


def _is_observation(record: Record) -> bool:
    names = {key.replace("_", "").lower() for key in record}
    return {"id", "traceid", "type", "starttime", "level"} <= names


def _is_trace(record: Record) -> bool:
    names = {key.replace("_", "").lower() for key in record}
    own = {"observations", "bookmarked", "htmlpath"}
    return {"id", "timestamp", "input", "output"} <= names and bool(own & names)


def add_record(record: Record, traces: dict[str, Trace]) -> None:
    """Add a trace, an observation, or a page of either as the API gives it."""
    if "meta" in record and "data" in record:
        for each in record["data"]:
            add_record(each, traces)
        return
    if _is_observation(record):
        name = str(first(record, "traceId", "trace_id"))
        trace, observations = traces.setdefault(name, Trace(name)), [record]
    else:
        own = record.get("trace") or record
        trace = traces.setdefault(str(own["id"]), Trace(str(own["id"])))
        trace.input, trace.output = own.get("input"), own.get("output")
        trace.latency, trace.cost = _amount(own.get("latency")), _amount(own.get("totalCost"))
        trace.metadata = _metadata(own)
        observations = listed(record.get("observations") or own.get("observations"))
    # A list of traces names its observations by their ids alone.
    for each in (each for each in observations if not isinstance(each, str)):
        trace.spans[str(each["id"])] = _span(each)


def _span(fields: Record) -> Span:
    parent = first(fields, "parentObservationId", "parent_observation_id")
    details = first(fields, "costDetails", "cost_details")
    cost = first(fields, "totalCost", "calculatedTotalCost", "total_cost")
    message = first(fields, "statusMessage", "status_message") or "It ended in an error."
    return Span(
        str(fields["id"]),
        str(parent) if parent else None,
        _KINDS.get(str(fields.get("type")).upper(), "other"),
        _seconds(first(fields, "startTime", "start_time")),
        _seconds(first(fields, "endTime", "end_time")),
        fields.get("input"),
        fields.get("output"),
        first(fields, "model", "providedModelName", "provided_model_name"),
        cost=_amount(cost or (details.get("total") if isinstance(details, dict) else None)),
        error=str(message) if fields.get("level") == "ERROR" else None,
        metadata={} if parent else _metadata(fields),
    )


def _metadata(fields: Record) -> dict[str, Any]:
    own = decoded(fields.get("metadata"))
    return {
        **(own if isinstance(own, Mapping) else {}),
        "trace_name": fields.get("name"),
        "session": first(fields, "sessionId", "session_id"),
        **{key: fields[key] for key in ("environment", "release", "version") if fields.get(key)},
        "tags": fields.get("tags"),
    }


def _amount(value: Any) -> float | None:
    return float(value) if value not in (None, "") and float(value) >= 0 else None


def _seconds(stamp: str | None) -> float | None:
    if not stamp:
        return None
    moment = datetime.fromisoformat(stamp)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
