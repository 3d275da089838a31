"""The one reader of other tools' chats.

It knows OpenAI's Chat and Responses, Anthropic, Gemini, Bedrock, LangChain, Inspect, ShareGPT and
OpenTelemetry. Only known fields are kept, so an author's name and thinking cannot get through. Any
other shape is refused, since a guess would show judges blank text or raw JSON.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from peerjury.events.base import storable, without_nulls
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import (
    Attachment,
    Message,
    Part,
    Speaker,
    Tool,
    ToolCall,
    ToolResult,
)
from peerjury.events.thinking import without_thinking

_Fields = Mapping[str, Any]

Attach = Callable[[str, str], Attachment]
"""Given a media type and where the bytes are (a data URL, an address or a path), stores them."""

_ROLES: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_LISTS = ("messages", "conversations", "conversation", "contents")
_SYSTEMS = ("system", "systemInstruction", "system_instruction", "instructions")
_CONTENTS = ("content", "parts", "value", "text")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_TEXTS = ("text", "input_text", "output_text", "refusal")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoningContent")
_CALLS = ("functionCall", "function_call", "toolUse", "tool_call")
_RESULTS = ("functionResponse", "function_response", "toolResult", "tool_result")
_MEDIA = re.compile(
    "(input_|output_)?(image|audio|video|document|file|inline|blob|uri|computer_screenshot)"
    "(_url|_file|_data|Data)?"
)
_LOCATIONS = ("url", "uri", "file_data", "fileUri", "file_uri", "file_url", "data")
_ENCODED = re.compile(r'(;base64,|"data": ?")[A-Za-z0-9+/=]{1000,}')
_SHAPE = 'Write each message as {"role": "user", "content": "Hello"}.'


class UnknownShape(BadInput):
    """A value is not a chat in any shape that is known."""


class Chat(NamedTuple):
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    """Those that were on offer."""


def unstored(media_type: str, source: str) -> Attachment:
    return Attachment(media_type=media_type)


def is_chat(value: object) -> bool:
    """Tell whether a value is meant as messages, even if `read_chat` would refuse them."""
    if isinstance(value, Mapping):
        value = _first(value, *_LISTS)
    return isinstance(value, list | tuple) and any(map(_is_message, value))


def holds_answer(value: object) -> bool:
    """Tell whether a value is a chat, one message of the assistant's, or a provider's reply."""
    if not isinstance(value, Mapping) or is_chat(value):
        return is_chat(value)
    replies = [_unwrapped(each) for each in _reply_items(value) if _is_message(each)]
    return "assistant" in map(_role, replies)


def read_answer(value: object, attach: Attach = unstored) -> Chat:
    """Read what `holds_answer` accepts. Messages that end in an error are no answer."""
    fields = value if isinstance(value, Mapping) else {"messages": value}
    items = _first(fields, *_LISTS)
    if items is None:
        return read_chat(_reply_items(fields), attach)
    last = items[-1] if isinstance(items, list) and items else None
    failed = isinstance(last, Mapping) and _first(last, "role", "type") == "error"
    return Chat() if failed else read_chat(fields, attach)


def _reply_items(reply: _Fields) -> list[Any]:
    """Return the messages in a reply of Chat Completions, Gemini or Responses, or else itself."""
    for choice in _listed(_first(reply, "choices", "candidates"))[:1]:
        message = _first(choice, "message", "content") if isinstance(choice, Mapping) else None
        if isinstance(message, Mapping):
            return [{"role": "assistant", "content": None, **message}]
    if not isinstance(output := reply.get("output"), list):
        return [reply]
    is_reply = [isinstance(each, Mapping) and each.get("type") == "message" for each in output]
    return [
        {"role": "assistant", **each} if own else each
        for each, own in zip(output, is_reply, strict=True)
    ]


def _is_message(item: object) -> bool:
    """A role alone is not enough: a model's own JSON may list people with their roles."""
    if not isinstance(item, Mapping) or not _role(fields := _unwrapped(item)):
        return False
    said = {*_CONTENTS, "tool_calls", "function_call", "arguments", "output", "images", "audio"}
    return bool(said & fields.keys())


def read_chat(value: object, attach: Attach = unstored) -> Chat:
    """Read a list of messages, or an object that holds one beside `system` and `tools`."""
    request = value if isinstance(value, Mapping) else {"messages": value}
    items = _first(request, *_LISTS)
    if not isinstance(items, list | tuple):
        raise UnknownShape(f"{_sample(value)} is not a list of messages. {_SHAPE}")
    if system := _first(request, *_SYSTEMS):
        system = system.get("parts", system) if isinstance(system, Mapping) else system
        items = [{"role": "system", "content": system}, *items]
    messages: list[Message] = []
    try:
        for message in (each for item in items for each in _messages(item, attach)):
            # Responses gives a reply's words and each of its calls as items of their own.
            if _is_only_calls(message) and messages and messages[-1].role == "assistant":
                message = Message(role="assistant", parts=messages.pop().parts + message.parts)
            messages.append(message)
        return Chat(tuple(messages), read_tools(_first(request, "tools", "functions")))
    except RecursionError:
        raise UnknownShape(f"A message is nested too deeply. {_SHAPE}") from None


def stored_chat(record: _Fields) -> Chat | None:
    """Return the `messages` and `tools` of an event's record or row, if it has any."""
    messages = tuple(map(Message.model_validate, without_nulls(record.get("messages") or ())))
    tools = tuple(map(Tool.model_validate, without_nulls(record.get("tools") or ())))
    return Chat(messages, tools) if messages else None


def chat_record(said: Chat) -> dict[str, Any]:
    """Return `messages` and `tools` as the log stores them."""
    return {
        name: [each.model_dump(mode="json", exclude_defaults=True) for each in facts]
        for name, facts in said._asdict().items()
        if facts
    }


def chat_json(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> str:
    """Write JSON that `read_chat` reads back the same. Text is written in OpenAI's shape."""
    items = [
        {"role": each.role, "content": each.text}
        if each.is_text
        else each.model_dump(exclude_defaults=True)
        for each in messages
    ]
    offered = [tool.model_dump(exclude_defaults=True) for tool in tools]
    return json.dumps({"messages": items, "tools": offered} if tools else items, ensure_ascii=False)


def read_tools(value: object) -> tuple[Tool, ...]:
    """Read the tools on offer, from a list or from its JSON."""
    value = _parsed(value) or ()
    tools: list[Tool] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        fields = item if isinstance(item, Mapping) else {"name": item}
        if group := _first(fields, "functionDeclarations", "function_declarations"):
            tools += read_tools(group)
            continue
        fields = inner if isinstance(inner := fields.get("function"), Mapping) else fields
        # A provider's own tool, such as web search, has only a type.
        if not isinstance(name := _first(fields, "name", "type"), str) or not name:
            raise UnknownShape(
                f"The tool {_sample(item)} has no name. Write each as "
                '{"type": "function", "function": {"name": "…", "parameters": {…}}}.'
            )
        schema = _first(fields, "parameters", "input_schema", "parametersJsonSchema")
        tools.append(
            Tool(
                name=storable(name),
                description=_optional(fields.get("description")),
                parameters=None if schema is None else _as_json(schema),
            )
        )
    return tuple(tools)


def _messages(item: object, attach: Attach) -> Iterator[Message]:
    if not isinstance(item, Mapping):
        raise UnknownShape(f"The message {_sample(item)} has no role. {_SHAPE}")
    fields = _unwrapped(item)
    if fields.get("type") in _THINKING:
        return
    if (role := _role(fields)) is None:
        raise UnknownShape(
            f"The message {_sample(item)} has no role among system, user, assistant and tool. "
            + _SHAPE
        )
    parts = list(_message_parts(fields, role, attach))
    if role == "assistant":
        parts = [part for part in map(_without_thinking, parts) if part.text != ""]
    parts = _with_texts_joined(parts)
    # Anthropic and Gemini send a tool's result as the user, who never said it.
    starts = [at for at, part in enumerate(parts) if at == 0 or _starts_message(parts, at)]
    for start, end in zip(starts or [0], [*starts[1:], len(parts)], strict=True):
        own = tuple(parts[start:end])
        yield Message(role="tool" if own and own[0].tool_result else role, parts=own)


def _with_texts_joined(parts: list[Part]) -> list[Part]:
    """How a text was split into blocks says nothing, and must not make two chats differ."""
    joined: list[Part] = []
    for is_text, group in groupby(parts, lambda part: part.text is not None):
        run = list(group)
        joined += [Part(text="\n\n".join(part.text or "" for part in run))] if is_text else run
    return joined


def _starts_message(parts: list[Part], at: int) -> bool:
    """A result is a message of its own, with the attachments that follow it."""
    before = next((part for part in reversed(parts[:at]) if not part.attachment), Part())
    return bool(parts[at].tool_result or (before.tool_result and not parts[at].attachment))


def _unwrapped(item: _Fields) -> _Fields:
    """LangChain serialises a message inside `kwargs` or `data`."""
    if "lc" in item and isinstance(item.get("kwargs"), Mapping):
        path = item.get("id")
        name = str(path[-1]) if isinstance(path, list) and path else ""
        return {"type": name.removesuffix("Chunk").removesuffix("Message"), **item["kwargs"]}
    if "role" not in item and isinstance(item.get("data"), Mapping):
        return {"type": item.get("type"), **item["data"]}
    return item


def _role(fields: _Fields) -> Speaker | None:
    if (named := _first(fields, "role", "from")) is not None:
        return _ROLES.get(str(named).strip().lower())
    kind = str(fields.get("type")).lower()
    if kind.endswith("_call"):
        return "assistant"
    if kind.endswith("_call_output"):
        return "tool"
    return _ROLES.get(kind) if "content" in fields else None


def _message_parts(fields: _Fields, role: Speaker, attach: Attach) -> Iterator[Part]:
    content = _first(fields, *_CONTENTS)
    if _first(fields, "role", "from") is None and "_call" in str(fields.get("type")):
        yield from _parts(fields, attach)
    elif _first(fields, "role", "from") == "function_call":
        yield from map(_call, _listed(_parsed(content)))
    elif role == "tool" and not any(map(_is_result, _listed(content))):
        yield from _result({**fields, "content": content}, attach)
    else:
        # LangChain keeps a call that it has not parsed among its further arguments.
        further = more if isinstance(more := fields.get("additional_kwargs"), Mapping) else {}
        holder = fields if fields.get("tool_calls") or not further else {**fields, **further}
        calls = [*_listed(holder.get("tool_calls")), *_listed(holder.get("function_call"))]
        media = [*_listed(fields.get("images")), *_listed(fields.get("audio"))]
        if not (calls or media or fields.get("refusal") or fields.keys() & _CONTENTS):
            raise UnknownShape(f"The message {_sample(fields)} has no content. {_SHAPE}")
        parts = [*_parts(content, attach), *_parts(fields.get("refusal"), attach)]
        yield from parts
        yield from (
            _attachment("image" if "images" in fields else "audio", m, attach) for m in media
        )
        # LangChain repeats as `tool_calls` those that Anthropic put in the content.
        made = {part.tool_call for part in parts}
        yield from (call for call in map(_call, calls) if call.tool_call not in made)


def _parts(content: object, attach: Attach) -> Iterator[Part]:
    for block in _listed(content):
        if not isinstance(block, Mapping):
            if isinstance(block, list | tuple):
                raise UnknownShape(f"A message holds the list {_sample(block)}. {_SHAPE}")
            yield Part(text=_as_text(block))
            continue
        kind = _kind(block)
        if kind in _THINKING or block.get("thought") is True:
            continue
        inner = each if isinstance(each := block.get(kind), Mapping) else block
        if kind in _TEXTS and isinstance(text := _first(block, "text", "content", kind), str):
            yield Part(text=storable(text))
        elif _is_result(block):
            yield from _result(inner, attach)
        elif kind in _CALLS or kind.endswith(("_use", "_call")):
            yield _call(inner)
            if inner.get("output") is not None:  # A tool that the provider ran.
                yield from _result(inner, attach)
        elif kind == "attachment":  # As `chat_json` writes it.
            yield Part(attachment=attach(_optional(inner.get("media_type")) or "application/*", ""))
        elif _is_media(block):
            yield _attachment(kind, block, attach)
        else:
            raise UnknownShape(
                f"A message holds {_sample(block)}, which is not text, a tool call, a tool's "
                'result or an attachment. Write it as {"type": "text", "text": "…"}.'
            )


def _kind(block: _Fields) -> str:
    """Gemini and Bedrock name a part by its key, and their SDKs write the other keys as null."""
    if isinstance(kind := block.get("type"), str):
        return kind
    media = ("inlineData", "inline_data", "fileData", "file_data", "image", "document")
    known = (*_CALLS, *_RESULTS, *media, "attachment", "text", "reasoningContent")
    return next((key for key in known if block.get(key) is not None), "")


def _is_result(block: object) -> bool:
    kind = _kind(block) if isinstance(block, Mapping) else ""
    return kind in _RESULTS or kind.endswith(("tool_result", "_call_output", "_call_response"))


def _is_media(block: object) -> bool:
    return isinstance(block, Mapping) and bool(_MEDIA.fullmatch(_kind(block)))


def _has_source(block: _Fields) -> bool:
    """Tell media from a tool's data that looks like it, such as a listing of files."""
    inner = block.get(_kind(block))
    fields = {**block, **inner} if isinstance(inner, Mapping) else block
    is_named = "type" in block and inner is not None
    return is_named or any(key in fields for key in (*_LOCATIONS, "source", "image_url", "file_id"))


def _call(call: object) -> Part:
    fields = call if isinstance(call, Mapping) else {}
    if isinstance(inner := _first(fields, "function", "custom"), Mapping):
        fields = {**fields, **inner}
    name = _first(fields, "name", "function")
    if name is None and "action" in fields:  # A provider's own tool, such as `web_search_call`.
        name = fields.get("type")
    if not isinstance(name, str) or not name:
        raise UnknownShape(
            f"The tool call {_sample(call)} has no name. Write it as "
            '{"function": {"name": "…", "arguments": "{}"}}.'
        )
    arguments = _first(fields, "arguments", "args", "input", "action") or {}
    call_id = _optional(_first(fields, *_CALL_IDS))
    return Part(tool_call=ToolCall(name=storable(name), arguments=_as_json(arguments), id=call_id))


def _result(fields: _Fields, attach: Attach) -> Iterator[Part]:
    """A tool may return any JSON, so here an unknown shape is data, and is kept as such."""
    content = _first(fields, "content", "output", "response", "result", "text")
    blocks = _listed(content)
    media = [block for block in blocks if _is_media(block) and _has_source(block)]
    rest = [block for block in blocks if block not in media]
    if content != [] and all(map(_is_words, rest)):
        text = "\n\n".join(_as_text(_first(block, "text", "content")) for block in rest)
    else:
        text = _as_text(rest if media else content)
    # A screenshot in a tool's own JSON would cost a judge a great deal, and show it nothing.
    text, encoded = _ENCODED.subn(r"\1(left out)", text)
    media += [{"type": "file"}] * encoded
    problem = fields.get("error")
    problem = problem.get("message", problem) if isinstance(problem, Mapping) else problem
    result = ToolResult(
        text=text or (_as_text(problem) if problem and problem is not True else ""),
        id=_optional(_first(fields, *_CALL_IDS)),
        name=_optional(_first(fields, "name", "function")),
        error=bool(problem or fields.get("is_error") or fields.get("status") == "error"),
    )
    yield Part(tool_result=result)
    yield from (_attachment(_kind(block), block, attach) for block in media)


def _is_words(block: object) -> bool:
    if not isinstance(block, Mapping) or not isinstance(_first(block, "text", "content"), str):
        return False
    return block.get("type") in _TEXTS or block.keys() == {"text"}


def _attachment(kind: str, block: object, attach: Attach) -> Part:
    fields = block if isinstance(block, Mapping) else {"url": block}
    inner = _first(fields, kind, "source", "image_url")
    fields = {
        **fields,
        **(inner if isinstance(inner, Mapping) else {"url": inner} if inner else {}),
    }
    source = str(_first(fields, *_LOCATIONS, "content") or "")
    media_type = _first(fields, "media_type", "mimeType", "mime_type")
    if source.startswith("data:"):
        media_type = source[:100].removeprefix("data:").replace(",", ";").partition(";")[0]
    elif media_type and _first(fields, "data", "content"):
        source = f"data:{media_type};base64,{source}"
    family = next((each for each in ("image", "audio", "video") if each in kind), "application")
    return Part(attachment=attach(_optional(media_type) or f"{family}/*", source))


def _without_thinking(part: Part) -> Part:
    return part if part.text is None else Part(text=without_thinking(part.text))


def _is_only_calls(message: Message) -> bool:
    calls = message.tool_calls
    return message.role == "assistant" and bool(calls) and len(calls) == len(message.parts)


def _first(fields: _Fields, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _listed(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _parsed(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _as_json(value: object) -> str:
    """Spell JSON one way, since its spacing would tell a judge which provider wrote it."""
    return _as_text(_parsed(value))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return storable(value)
    return storable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str))


def _optional(value: object) -> str | None:
    return None if value is None else _as_text(value)


def _sample(value: object) -> str:
    return storable(f"{value!r:.80}")
