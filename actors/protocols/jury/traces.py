"""Chat traces as text for a juror: OpenAI's and Anthropic's messages, tool calls included.

Whatever is not recognised is shown as JSON, so nothing is lost. Only encoded media is left out,
with a note in its place.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import orjson

from peerjury.events.media import LEFT_OUT

_Message = dict[str, Any]

_MEDIA = re.compile(r'(;base64,|"data":")([A-Za-z0-9+/=]{1000,})')
_REQUESTING = ("system", "developer", "user", "human")


def as_transcript(text: str) -> str:
    """Lay out the JSON of a chat as numbered messages. Any other text is returned as it is."""
    messages = _messages(text)
    if messages is None:
        return text
    return "\n\n".join("\n".join(_message(*numbered)) for numbered in enumerate(messages, 1))


def request_in(text: str) -> str | None:
    """Return what a chat asked before the model first spoke, or None if it is not a chat."""
    opening = list(takewhile(lambda each: each.get("role") in _REQUESTING, _messages(text) or ()))
    return "\n\n".join(line for each in opening for line in _content(each.get("content"))) or None


def _messages(text: str) -> list[_Message] | None:
    try:
        chat = orjson.loads(text) if text.lstrip()[:1] in ("[", "{") else None
        orjson.dumps(chat)  # Refuses what nests too deep to be laid out.
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    settings: _Message = {}
    if isinstance(chat, dict):
        settings, chat = chat, chat.pop("messages", None)
    if not isinstance(chat, list) or not all(isinstance(each, dict) for each in chat):
        return None
    if not any("role" in each for each in chat):
        return None
    if settings:
        return [{"role": "system", "content": settings.pop("system", None), **settings}, *chat]
    return chat


def _message(number: int, message: _Message) -> Iterator[str]:
    speaker = message.pop("role", None) or message.pop("type", "message")
    answers = message.pop("tool_call_id", None)
    yield f"[{number}] {speaker}{f', result of {answers}' if answers else ''}:"
    yield from _content(message.pop("content", None))
    calls = message.pop("tool_calls", None) or []
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function") if isinstance(call, dict) else None
        if isinstance(function, dict):
            yield _call(call.get("id"), function.get("name"), function.get("arguments"))
            yield from _rest(call, "id", "type", "function")
            yield from _rest(function, "name", "arguments")
        else:
            yield f"Tool call: {_plain(call)}"
    yield from _rest(message)


def _content(content: object) -> Iterator[str]:
    if isinstance(content, list):
        for block in content:
            yield from _content(block)
    elif not isinstance(content, dict):
        yield from () if content is None else (_plain(content),)
    elif (kind := content.get("type")) in ("text", "input_text", "output_text"):
        yield from _content(content.get("text"))
        yield from _rest(content, "type", "text", "cache_control")
    elif kind == "tool_use":
        yield _call(content.get("id"), content.get("name"), content.get("input"))
        yield from _rest(content, "type", "id", "name", "input")
    elif kind == "tool_result":
        failed = " (error)" if content.get("is_error") else ""
        yield f"Result of {content.get('tool_use_id')}{failed}:"
        yield from _content(content.get("content"))
        yield from _rest(content, "type", "tool_use_id", "is_error", "content")
    else:
        yield _MEDIA.sub(
            lambda found: f"{found[1]}({len(found[2]):,} {LEFT_OUT})",
            _plain(content),
        )


def _call(call_id: object, name: object, arguments: object) -> str:
    shown = "" if arguments is None else _plain(arguments)
    return f"Tool call{f' {call_id}' if call_id else ''}: {name}({shown})"


def _rest(fields: _Message, *shown: str) -> Iterator[str]:
    for key, value in fields.items():
        if key not in shown and value not in (None, [], ""):
            yield f"{key}: {_plain(value)}"


def _plain(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
