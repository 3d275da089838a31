"""Tool calls in a reply. No tools are offered, but a gateway or a chat template can add some."""

import json
from dataclasses import replace
from typing import Any

from peerjury.actors.bodies import at, list_at
from peerjury.actors.calls import Reply


def with_tool_calls(reply: Reply, document: Any) -> Reply:
    """Add a reply's tool calls to its text, so that it is never judged without them."""
    message = at(document, "choices", 0, "message")
    blocks = *list_at(document, "content"), *list_at(document, "output")
    calls = [
        *(at(call, "function") or call for call in list_at(message, "tool_calls")),
        at(message, "function_call"),
        *(block for block in blocks if at(block, "type") in ("tool_use", "function_call")),
        *(at(p, "functionCall") for p in list_at(document, "candidates", 0, "content", "parts")),
    ]
    lines = [_described(call) for call in calls if call]
    if reply.fault or not lines:
        return reply
    return replace(reply, text="\n".join([reply.text, *lines]).lstrip("\n"))


def _described(call: Any) -> str:
    """Leave out the call's id, whose form would tell a judge the provider."""
    given = at(call, "arguments") or at(call, "input") or at(call, "args") or ""
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return f"Tool call: {at(call, 'name')}({arguments})"
