"""Tools and images in Anthropic's Messages format, since its compatible endpoint has no effort."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from peerjury.actors.bodies import at, list_at, text_at
from peerjury.server.router.chat import Chat, text_of

_CHOICES = {"required": "any", "none": "none"}


def wanted_schema(chat: Chat) -> Any:
    """The compatible endpoint ignores it without an error."""
    return at(chat.body, "response_format", "json_schema", "schema")


def message_fields(chat: Chat, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the fields to lay over a request that has the plan's `settings`."""
    body = chat.body
    fields = {name: body[name] for name in ("top_p", "thinking") if body.get(name) is not None}
    # The API joins neighbouring messages of one role, as the results of parallel calls must be.
    fields["messages"] = [
        {"role": "assistant" if each.get("role") == "assistant" else "user", "content": blocks}
        for each in chat.messages
        if each.get("role") not in ("system", "developer") and (blocks := list(_blocks(each)))
    ]
    if schema := wanted_schema(chat):
        wanted = {"format": {"type": "json_schema", "schema": schema}}
        fields["output_config"] = settings.get("output_config", {}) | wanted
    if stop := body.get("stop"):
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if tools := list_at(body, "tools"):
        fields["tools"] = [
            {
                "name": text_at(tool, "function", "name"),
                "description": text_at(tool, "function", "description"),
                "input_schema": at(tool, "function", "parameters") or {"type": "object"},
            }
            for tool in tools
        ]
        choice: dict[str, Any] = {"type": _CHOICES.get(text_at(body, "tool_choice"), "auto")}
        if name := text_at(body, "tool_choice", "function", "name"):
            choice = {"type": "tool", "name": name}
        if body.get("parallel_tool_calls") is False and choice["type"] != "none":
            choice["disable_parallel_tool_use"] = True
        fields["tool_choice"] = choice
    return fields


def tool_calls(document: Any) -> list[dict[str, Any]]:
    """Return a reply's calls in OpenAI's shape."""
    return [
        {
            "id": at(block, "id"),
            "type": "function",
            "function": {
                "name": at(block, "name"),
                "arguments": orjson.dumps(at(block, "input")).decode(),
            },
        }
        for block in list_at(document, "content")
        if at(block, "type") == "tool_use"
    ]


def _blocks(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if message.get("role") == "tool":
        call = message.get("tool_call_id")
        yield {"type": "tool_result", "tool_use_id": call, "content": text_of(message)}
        return
    for part in list_at(message, "content") or [{"text": text_of(message)}]:
        url = text_at(part, "image_url", "url")
        if inline := re.match(r"data:([^;,]+);base64,(.*)", url, re.DOTALL):
            source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
            yield {"type": "image", "source": source}
        elif url:
            yield {"type": "image", "source": {"type": "url", "url": url}}
        elif text := text_at(part, "text"):
            yield {"type": "text", "text": text}
    for each in list_at(message, "tool_calls"):
        arguments = text_at(each, "function", "arguments") or "{}"
        try:
            given = orjson.loads(arguments)
        except orjson.JSONDecodeError:
            given = arguments  # The provider's own error then tells the caller.
        name = at(each, "function", "name")
        yield {"type": "tool_use", "id": at(each, "id"), "name": name, "input": given}
