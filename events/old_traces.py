"""Traces of log formats 1 and 2, which were a chat's JSON, laid out as judges saw them then.

Old prompts must rebuild to their stored hashes, so nothing here may change. It serves only the
answers that an upgrade has marked with `old_trace`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Any

import orjson

from peerjury.events.base import storable

LEFT_OUT = "characters of media, not shown"
"""Stands in a transcript where encoded media was."""

MEDIA = (
    r"""["']type["']\s*:\s*["'](?:(?:input_|output_)?(?:image|audio|video)(?:_url|_file)?"""
    r"""|input_file|computer_screenshot)["']"""
    r"""|["'](?:inline_?[dD]ata|file_?[dD]ata|file_id|images|audio)["']\s*:\s*(?:\{|\[[^\]]|["']\w)"""
    r"""|(?:;base64,|["']data["']\s*:\s*["'])[A-Za-z0-9+/=]{1000}"""
)
"""Finds such a part in the JSON of messages. Both `re` and Arrow read this pattern."""

_Message = dict[str, Any]

_MEDIA = re.compile(r'(;base64,|"data":")([A-Za-z0-9+/=]{1000,})')
_REQUESTING = ("system", "developer", "user", "human")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "thinking_blocks")
_UNSEEN = ("system", "developer", *_THINKING)
_TEXT = ("text", "input_text", "output_text")


def is_trace(text: str) -> bool:
    return '"role"' in text and _messages(text) is not None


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
    elif (kind := content.get("type")) in _TEXT:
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


def without_prompt(text: str, earlier: Sequence[str]) -> str:
    """Trim an imported trace as tournaments did, given the texts before the last question."""
    said = [each for each in map(_spoken, _messages(text) or ()) if each["role"] not in _UNSEEN]
    if [_words(each) for each in said[: len(earlier)]] == list(earlier):
        said = said[len(earlier) :]
    said = list(dropwhile(lambda each: each["role"] in ("user", "human"), said))
    if not said or said[-1]["role"] == "error":
        return ""
    words = _words(said[0]) if len(said) == 1 else None
    return storable(json.dumps(said, ensure_ascii=False) if words is None else words)


def _spoken(message: _Message) -> _Message:
    spoken = {key: value for key, value in message.items() if key not in _THINKING}
    if isinstance(parts := message.get("content"), list):
        spoken["content"] = [part for part in parts if _kind(part) not in _THINKING]
    return spoken | {"role": message.get("role") or message.get("type")}


def _words(message: _Message) -> str | None:
    """Return a message's text, or None if it holds anything more."""
    content = message.get("content")
    if any(map(message.get, ("tool_calls", "function_call", "audio"))):
        return None
    if isinstance(content, list) and all(_kind(part) in _TEXT for part in content):
        return "\n".join(str(part.get("text") or "") for part in content)
    if content is None and message["role"] == "assistant":
        return ""
    return content if isinstance(content, str) else None


def _kind(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None
