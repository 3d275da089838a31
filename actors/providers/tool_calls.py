"""Tool calls in a reply, in any wire format."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from peerjury.actors.bodies import at, list_at
from peerjury.actors.calls import Fault, Reply

if TYPE_CHECKING:
    from peerjury.events.messages.reading import Chat


def with_tool_calls(reply: Reply, document: Any) -> Reply:
    """Keep a reply's tool calls beside its text, so that it is never judged without them."""
    message = at(document, "choices", 0, "message")
    blocks = *list_at(document, "content"), *list_at(document, "output")
    calls = [
        *list_at(message, "tool_calls"),
        at(message, "function_call"),
        *(block for block in blocks if at(block, "type") in ("tool_use", "function_call")),
        *(at(p, "functionCall") for p in list_at(document, "candidates", 0, "content", "parts")),
    ]
    if reply.fault or not (calls := [call for call in calls if call]):
        return reply
    # Pydantic is slow to load, and most model actors never see a tool call.
    from peerjury.events.messages.reading import UnknownShape, read_chat

    try:
        said = read_chat([{"role": "assistant", "content": reply.text, "tool_calls": calls}])
    except UnknownShape:
        why = "The server sent a tool call without a name."
        return replace(reply, fault=Fault("server", why, maybe_billed=reply.usage is None))
    return with_chat(reply, said)


def with_chat(reply: Reply, said: "Chat") -> Reply:
    from peerjury.events.messages.transcript import transcript

    return replace(reply, text=transcript(*said), chat=said)
