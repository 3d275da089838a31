"""Hand-made OTLP JSON."""

import json


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def span(trace, number, fields=None, *, parent=None, error=None, **more):
    attributes = [
        {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}}
        for key, v in (fields or {}).items()
    ]
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "step",
        "startTimeUnixNano": str(10**18 + number * 10**9),
        "endTimeUnixNano": str(10**18 + (number + 1) * 10**9),
        "attributes": attributes,
        "status": {"code": 2, "message": error} if error else {},
        **more,
    }


def call(trace, number=2, ask="Why?", reply="Because.", *, fields=None, model="acme-7", **more):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
    if ask:
        own["gen_ai.input.messages"] = [said("user", ask)] if isinstance(ask, str) else ask
    if reply:
        replies = [said("assistant", reply)] if isinstance(reply, str) else reply
        own["gen_ai.output.messages"] = replies
    return span(trace, number, own | (fields or {}), **more)


def batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
