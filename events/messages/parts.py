"""Reading the parts of one message: text, tool calls, their results and attachments."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import (
    BY_HASH,
    Attachment,
    Part,
    ToolCall,
    ToolResult,
)

Fields = Mapping[str, Any]

Attach = Callable[[str, str], Attachment]
"""Given a media type and where the bytes are (a data URL, an address or a path), stores them."""

_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_TEXTS = ("text", "input_text", "output_text", "refusal", "answer")
THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoningContent")
_CALLS = ("functionCall", "function_call", "toolUse", "tool_call")
_RESULTS = ("functionResponse", "function_response", "toolResult", "tool_result")
_MEDIA = re.compile(
    "(input_|output_)?(image|audio|video|document|file|inline|blob|uri|computer_screenshot)"
    "(_url|_file|_data|Data)?"
)
_LOCATIONS = ("url", "uri", "file_data", "fileUri", "file_uri", "file_url", "data")
_ENCODED = re.compile(r'(;base64,|"data": ?")[A-Za-z0-9+/=]{1000,}')
SHAPE = 'Write each message as {"role": "user", "content": "Hello"}.'


class UnknownShape(BadInput):
    """A value is not a chat in any shape that is known."""


def read_parts(content: object, attach: Attach) -> Iterator[Part]:
    for block in listed(content):
        if not isinstance(block, Mapping):
            if isinstance(block, list | tuple):
                raise UnknownShape(f"A message holds the list {sample(block)}. {SHAPE}")
            yield Part(text=_as_text(block))
            continue
        kind = _kind(block)
        if kind in THINKING or block.get("thought") is True or block.get("cachePoint"):
            continue
        inner = each if isinstance(each := block.get(kind), Mapping) else block
        if kind in _TEXTS and isinstance(text := first(block, "text", "content", kind), str):
            yield Part(text=storable(text))
        elif is_result(block):
            yield from read_result(inner, attach)
        elif kind in _CALLS or kind.endswith(("_use", "_call")):
            yield read_call(inner)
            if inner.get("output") is not None:  # A tool that the provider ran.
                yield from read_result(inner, attach)
        elif kind == "attachment":  # As `chat_json` writes it.
            lost = Attachment(media_type=optional(inner.get("media_type")) or "application/*")
            sha256 = inner.get("sha256")
            yield Part(attachment=attach(lost.media_type, f"{BY_HASH}{sha256}") if sha256 else lost)
        elif _is_media(block):
            yield read_attachment(kind, block, attach)
        else:
            raise UnknownShape(
                f"A message holds {sample(block)}, which is not text, a tool call, a tool's "
                'result or an attachment. Write it as {"type": "text", "text": "…"}.'
            )


def _kind(block: Fields) -> str:
    """Gemini and Bedrock name a part by its key, and their SDKs write the other keys as null."""
    if isinstance(kind := block.get("type"), str):
        return kind
    media = ("inlineData", "inline_data", "fileData", "file_data", "image", "document")
    known = (*_CALLS, *_RESULTS, *media, "attachment", "text", "answer", "reasoningContent")
    return next((key for key in known if block.get(key) is not None), "")


def is_result(block: object) -> bool:
    kind = _kind(block) if isinstance(block, Mapping) else ""
    return kind in _RESULTS or kind.endswith(("tool_result", "_call_output", "_call_response"))


def _is_media(block: object) -> bool:
    return isinstance(block, Mapping) and bool(_MEDIA.fullmatch(_kind(block)))


def _has_source(block: Fields) -> bool:
    """Tell media from a tool's data that looks like it, such as a listing of files."""
    inner = block.get(_kind(block))
    fields = {**block, **inner} if isinstance(inner, Mapping) else block
    is_named = "type" in block and inner is not None
    return is_named or any(key in fields for key in (*_LOCATIONS, "source", "image_url", "file_id"))


def read_call(call: object) -> Part:
    fields = call if isinstance(call, Mapping) else {}
    if isinstance(inner := first(fields, "function", "custom"), Mapping):
        fields = {**fields, **inner}
    name = first(fields, "name", "function")
    if name is None and "action" in fields:  # A provider's own tool, such as `web_search_call`.
        name = fields.get("type")
    if not isinstance(name, str) or not name:
        raise UnknownShape(
            f"The tool call {sample(call)} has no name. Write it as "
            '{"function": {"name": "…", "arguments": "{}"}}.'
        )
    arguments = first(fields, "arguments", "args", "input", "action") or {}
    call_id = optional(first(fields, *_CALL_IDS))
    return Part(tool_call=ToolCall(name=storable(name), arguments=as_json(arguments), id=call_id))


def read_result(fields: Fields, attach: Attach) -> Iterator[Part]:
    """A tool may return any JSON, so here an unknown shape is data, and is kept as such."""
    content = first(fields, "content", "output", "response", "result", "text")
    blocks = listed(content)
    media = [block for block in blocks if _is_media(block) and _has_source(block)]
    rest = [block for block in blocks if block not in media]
    if content != [] and all(map(_is_words, rest)):
        text = "\n\n".join(_as_text(first(block, "text", "content")) for block in rest)
    else:
        text = _as_text(rest if media else content)
    # A screenshot in a tool's own JSON would cost a judge a great deal, and show it nothing.
    text, encoded = _ENCODED.subn(r"\1(left out)", text)
    media += [{"type": "file"}] * encoded
    problem = fields.get("error")
    problem = problem.get("message", problem) if isinstance(problem, Mapping) else problem
    result = ToolResult(
        text=text or (_as_text(problem) if problem and problem is not True else ""),
        id=optional(first(fields, *_CALL_IDS)),
        name=optional(first(fields, "name", "function")),
        error=bool(problem or fields.get("is_error") or fields.get("status") == "error"),
    )
    yield Part(tool_result=result)
    yield from (read_attachment(_kind(block), block, attach) for block in media)


def _is_words(block: object) -> bool:
    if not isinstance(block, Mapping) or not isinstance(first(block, "text", "content"), str):
        return False
    return block.get("type") in _TEXTS or block.keys() == {"text"}


def read_attachment(kind: str, block: object, attach: Attach) -> Part:
    fields = block if isinstance(block, Mapping) else {"url": block}
    inner = first(fields, kind, "source", "image_url")
    fields = {
        **fields,
        **(inner if isinstance(inner, Mapping) else {"url": inner} if inner else {}),
    }
    source = str(first(fields, *_LOCATIONS, "content", "base64", "path") or "")
    media_type = first(fields, "media_type", "mimeType", "mime_type")
    if source.startswith("data:"):
        media_type = source[:100].removeprefix("data:").replace(",", ";").partition(";")[0]
    elif media_type and first(fields, "data", "content", "base64"):
        # Google's SDK writes the URL-safe alphabet.
        source = f"data:{media_type};base64,{source.replace('-', '+').replace('_', '/')}"
    family = next((each for each in ("image", "audio", "video") if each in kind), "application")
    return Part(attachment=attach(optional(media_type) or f"{family}/*", source))


def first(fields: Fields, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def listed(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def parsed(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def as_json(value: object) -> str:
    """Spell JSON one way, since its spacing would tell a judge which provider wrote it."""
    return _as_text(parsed(value))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return storable(value)
    return storable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str))


def optional(value: object) -> str | None:
    return None if value is None else _as_text(value)


def sample(value: object) -> str:
    return storable(f"{value!r:.80}")
