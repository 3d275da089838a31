"""Taking a span's input and output out of their wrappers, for the one reader of chats."""

from collections.abc import Mapping
from typing import Any

from peerjury.events.base import storable
from peerjury.events.messages.parts import THINKING, UnknownShape, first, listed, parsed, sample
from peerjury.events.messages.reading import Chat, holds_answer, is_chat, read_answer, read_chat
from peerjury.events.messages.types import Message, Part

_HIDDEN = "__REDACTED__"
"""What OpenInference writes in place of content that it was told to hide."""


def decoded(value: Any) -> Any:
    """Undo JSON encoding, which Langfuse may have applied twice. Other text stays as it is."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
            value = parsed(value)
    return None if value in (_HIDDEN, "null") else value


def is_words(value: object) -> bool:
    """Tell text from JSON that an attribute's size limit has cut short."""
    return isinstance(value, str) and not value.lstrip().startswith(('[{"', '{"', '"[{', '"{'))


def read_input(value: Any) -> Chat:
    """Return what a model was sent, which is empty if it was not recorded."""
    if not (value := decoded(value)):
        return Chat()
    if is_words(value):
        return Chat((Message.of("user", value),))
    fields = dict(value) if isinstance(value, Mapping) else {"messages": value}
    if isinstance(config := fields.get("config"), Mapping):  # Google's SDK
        fields = {**config, **fields}
    given = decoded(first(fields, "messages", "contents", "input", "prompt", "new_message"))
    if given is None and "role" in fields:
        given = fields
    if is_words(given):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list | Mapping):
        raise UnknownShape(f"{sample(value)} is not a list of messages.")
    items = listed(given)
    # LangChain lists the tools on offer among the messages.
    offered = [item["content"] for item in items if _is_tool_definition(item)]
    request = {
        **fields,
        "messages": [item for item in items if not _is_tool_definition(item)],
        "tools": decoded(fields.get("tools")) or offered or None,
    }
    said = read_chat(request)
    return said._replace(messages=tuple(map(_unwrapped, said.messages)))


def read_output(value: Any) -> tuple[Message, ...] | None:
    """Return a model's reply, or None if it was not recorded."""
    if (value := decoded(value)) in (None, [], {}):
        return None
    if is_words(value):
        value = [{"role": "assistant", "content": value}]
    elif isinstance(value, Mapping) and holds_answer(value.get("content")):  # Google's ADK
        value = value["content"]
    elif is_chat(value) and isinstance(value, list):
        value = [each for each in value if not _is_thinking(each)]
        if all(isinstance(each, Mapping) and each.get("finish_reason") for each in value):
            value = value[:1] if all(each.get("role") == "assistant" for each in value) else value
    if not holds_answer(value):
        raise UnknownShape(f"{sample(value)} is not a model's reply.")
    messages = tuple(map(_unwrapped, read_answer(value).messages))
    return None if any(each.text == _HIDDEN for each in messages) else messages


def is_recorded(message: Message) -> bool:
    return not message.is_text or message.text.strip() not in ("", _HIDDEN)


def finish_reason(value: Any) -> str | None:
    """Return why a reply ended, if the reply says so."""
    value = decoded(value)
    reply = value[0] if isinstance(value, list) and value else value
    if not isinstance(reply, Mapping):
        return None
    if inner := first(reply, "choices", "candidates", "incomplete_details"):
        return finish_reason(inner)
    why = first(reply, "finish_reason", "finishReason", "stop_reason", "reason")
    return why.lower() if isinstance(why, str) else None


def texts_in(value: Any) -> set[str]:
    """Return every text in a JSON value."""
    found, pending = set(), [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            found.add(each.strip())
        elif isinstance(each, list | Mapping):
            pending += each.values() if isinstance(each, Mapping) else each
    return found


def _is_thinking(item: object) -> bool:
    return isinstance(item, Mapping) and item.get("role") in THINKING


def _is_tool_definition(item: object) -> bool:
    if not isinstance(item, Mapping) or item.get("role") != "tool" or "tool_call_id" in item:
        return False
    content = item.get("content")
    return isinstance(content, Mapping) and bool({"function", "input_schema"} & content.keys())


def _unwrapped(message: Message) -> Message:
    """Microsoft's Agent Framework wraps a tool's result in JSON that would give it away."""
    result = message.parts[0].tool_result if message.parts else None
    if not result or '"function_result"' not in result.text[:40]:
        return message
    inner = parsed(result.text)
    if not isinstance(inner, Mapping) or not isinstance(inner.get("result"), str):
        return message
    part = Part(tool_result=result.model_copy(update={"text": storable(inner["result"])}))
    return Message(role="tool", parts=(part, *message.parts[1:]))
