"""The one reader of other tools' chats.

It knows OpenAI's Chat and Responses, Anthropic, Gemini, Bedrock, LangChain, Inspect, ShareGPT and
OpenTelemetry. Only known fields are kept, so an author's name and thinking cannot get through. Any
other shape is refused, since a guess would show judges blank text or raw JSON.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from peerjury.events.attachments.staging import if_inline
from peerjury.events.base import storable, without_nulls
from peerjury.events.messages.parts import (
    SHAPE,
    THINKING,
    Attach,
    Fields,
    as_json,
    first,
    is_result,
    listed,
    optional,
    parsed,
    read_attachment,
    read_call,
    read_parts,
    read_result,
    sample,
)
from peerjury.events.messages.parts import UnknownShape as UnknownShape
from peerjury.events.messages.types import (
    Attachment,
    Message,
    Part,
    Speaker,
    Tool,
)
from peerjury.events.thinking import without_thinking

_ROLES: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_LISTS = ("messages", "conversations", "conversation", "contents")
_SYSTEMS = ("system", "systemInstruction", "system_instruction", "instructions")
_TEXT_BLOCK = {"type", "text", "citations", "annotations", "logprobs", "cache_control"}
_CONTENTS = ("content", "parts", "value", "text")


class Chat(NamedTuple):
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    """Those that were on offer."""


def unstored(media_type: str, source: str) -> Attachment:
    return Attachment(media_type=media_type)


def is_chat(value: object) -> bool:
    """Tell whether a value is meant as messages, even if `read_chat` would refuse them."""
    if isinstance(value, Mapping):
        value = first(value, *_LISTS)
    return isinstance(value, list | tuple) and any(map(_is_message, value))


def holds_answer(value: object) -> bool:
    """Tell whether a value is a chat, one message of the assistant's, or a provider's reply."""
    if not isinstance(value, Mapping) or is_chat(value):
        return is_chat(value)
    replies = [_unwrapped(each) for each in _reply_items(value) if _is_message(each)]
    return "assistant" in map(_role, replies)


def is_content(value: object) -> bool:
    """Tell whether a value is the blocks of one reply, without the message around them."""
    if not (value and isinstance(value, list) and all(isinstance(b, Mapping) for b in value)):
        return False
    return any(map(_is_providers_block, value)) or all(
        block.get("type") in ("text", "output_text") and {"text"} <= block.keys() <= _TEXT_BLOCK
        for block in value
    )


def _is_providers_block(block: Fields) -> bool:
    key = {"thinking": "thinking", "redacted_thinking": "data", "tool_use": "input"}
    own = first(block, "reasoningContent", "toolUse", "functionCall")
    is_typed = key.get(str(block.get("type"))) in block
    return is_typed or isinstance(own, Mapping) or block.get("thought") is True


def choices_of(value: object) -> list[Any]:
    """Return the alternatives in a reply of Chat Completions or Gemini."""
    return listed(first(value, "choices", "candidates")) if isinstance(value, Mapping) else []


def read_answer(value: object, attach: Attach = if_inline) -> Chat:
    """Read what `holds_answer` accepts. Messages that end in an error are no answer."""
    fields = value if isinstance(value, Mapping) else {"messages": value}
    items = first(fields, *_LISTS)
    if items is None and is_chat(sent := fields.get("input")):  # A request and its response.
        return read_chat({**fields, "messages": [*listed(sent), *_reply_items(fields)]}, attach)
    if items is None:
        return read_chat(_reply_items(fields), attach)
    last = items[-1] if isinstance(items, list) and items else None
    failed = isinstance(last, Mapping) and first(last, "role", "type") == "error"
    return Chat() if failed else read_chat(fields, attach)


def _reply_items(reply: Fields) -> list[Any]:
    """Return the messages in a provider's reply, or else itself."""
    for choice in choices_of(reply)[:1]:
        message = first(choice, "message", "content") if isinstance(choice, Mapping) else None
        if isinstance(message, Mapping):
            return [{"role": "assistant", "content": None, **message}]
    output = reply.get("output")
    # Ollama has its message at the top, and Bedrock under `output`.
    if _is_message(message := (output if isinstance(output, Mapping) else reply).get("message")):
        return [message]
    if not isinstance(output, list):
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


def read_chat(value: object, attach: Attach = if_inline) -> Chat:
    """Read a list of messages, or an object that holds one beside `system` and `tools`."""
    request = value if isinstance(value, Mapping) else {"messages": value}
    # Google's SDK and Bedrock keep the tools one level down.
    for settings in map(request.get, ("config", "toolConfig")):
        if isinstance(settings, Mapping):
            request = {key: settings.get(key) for key in ("tools", *_SYSTEMS[1:3])} | {
                key: each for key, each in request.items() if each is not None
            }
    items = first(request, *_LISTS)
    if not isinstance(items, list | tuple):
        raise UnknownShape(f"{sample(value)} is not a list of messages. {SHAPE}")
    if system := first(request, *_SYSTEMS):
        system = system.get("parts", system) if isinstance(system, Mapping) else system
        items = [{"role": "system", "content": system}, *items]
    messages: list[Message] = []
    try:
        for message in (each for item in items for each in _messages(item, attach)):
            # Responses gives a reply's words and each of its calls as items of their own.
            if _is_only_calls(message) and messages and messages[-1].role == "assistant":
                message = Message(role="assistant", parts=messages.pop().parts + message.parts)
            messages.append(message)
        return Chat(tuple(messages), read_tools(first(request, "tools", "functions")))
    except RecursionError:
        raise UnknownShape(f"A message is nested too deeply. {SHAPE}") from None


def stored_chat(record: Fields) -> Chat | None:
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
    value = parsed(value) or ()
    tools: list[Tool] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        fields = item if isinstance(item, Mapping) else {"name": item}
        if group := first(fields, "functionDeclarations", "function_declarations"):
            tools += read_tools(group)
            continue
        if "cachePoint" in fields:
            continue
        if isinstance(inner := first(fields, "function", "toolSpec"), Mapping):
            fields = inner
        # A provider's own tool, such as web search, has only a type.
        if not isinstance(name := first(fields, "name", "type"), str) or not name:
            raise UnknownShape(
                f"The tool {sample(item)} has no name. Write each as "
                '{"type": "function", "function": {"name": "…", "parameters": {…}}}.'
            )
        schema = first(fields, "parameters", "input_schema", "parametersJsonSchema")
        if isinstance(wrapped := fields.get("inputSchema"), Mapping):  # Bedrock and MCP
            schema = wrapped.get("json", wrapped)
        tools.append(
            Tool(
                name=storable(name),
                description=optional(fields.get("description")),
                parameters=None if schema is None else as_json(schema),
            )
        )
    return tuple(tools)


def _messages(item: object, attach: Attach) -> Iterator[Message]:
    if not isinstance(item, Mapping):
        raise UnknownShape(f"The message {sample(item)} has no role. {SHAPE}")
    fields = _unwrapped(item)
    # The Harmony format of gpt-oss has thinking on a channel of its own, where it may call tools.
    is_analysis = fields.get("channel") == "analysis" and _role(fields) == "assistant"
    if fields.get("type") in THINKING or (is_analysis and not fields.get("recipient")):
        return
    if (role := _role(fields)) is None:
        raise UnknownShape(
            f"The message {sample(item)} has no role among system, user, assistant and tool. "
            + SHAPE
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


def _unwrapped(item: Fields) -> Fields:
    """LangChain serialises a message inside `kwargs` or `data`."""
    if "lc" in item and isinstance(item.get("kwargs"), Mapping):
        path = item.get("id")
        name = str(path[-1]) if isinstance(path, list) and path else ""
        return {"type": name.removesuffix("Chunk").removesuffix("Message"), **item["kwargs"]}
    if "role" not in item and isinstance(item.get("data"), Mapping):
        return {"type": item.get("type"), **item["data"]}
    return item


def _role(fields: Fields) -> Speaker | None:
    if (named := first(fields, "role", "from")) is not None:
        return _ROLES.get(str(named).strip().lower())
    kind = str(fields.get("type")).lower()
    if kind.endswith("_call"):
        return "assistant"
    if kind.endswith("_call_output"):
        return "tool"
    return _ROLES.get(kind) if "content" in fields else None


def _message_parts(fields: Fields, role: Speaker, attach: Attach) -> Iterator[Part]:
    content = first(fields, *_CONTENTS)
    if first(fields, "role", "from") is None and "_call" in str(fields.get("type")):
        yield from read_parts(fields, attach)
    elif first(fields, "role", "from") == "function_call":
        yield from map(read_call, listed(parsed(content)))
    elif role == "tool" and not any(map(is_result, listed(content))):
        yield from read_result({**fields, "content": content}, attach)
    else:
        # LangChain keeps a call that it has not parsed among its further arguments.
        further = more if isinstance(more := fields.get("additional_kwargs"), Mapping) else {}
        holder = fields if fields.get("tool_calls") or not further else {**fields, **further}
        calls = [*listed(holder.get("tool_calls")), *listed(holder.get("function_call"))]
        media = [*listed(fields.get("images")), *listed(fields.get("audio"))]
        if not (calls or media or fields.get("refusal") or fields.keys() & _CONTENTS):
            raise UnknownShape(f"The message {sample(fields)} has no content. {SHAPE}")
        parts = [*read_parts(content, attach), *read_parts(fields.get("refusal"), attach)]
        yield from parts
        yield from (
            read_attachment("image" if "images" in fields else "audio", m, attach) for m in media
        )
        # LangChain repeats as `tool_calls` those that Anthropic put in the content.
        made = {part.tool_call for part in parts}
        yield from (call for call in map(read_call, calls) if call.tool_call not in made)


def _without_thinking(part: Part) -> Part:
    return part if part.text is None else Part(text=without_thinking(part.text))


def _is_only_calls(message: Message) -> bool:
    calls = message.tool_calls
    return message.role == "assistant" and bool(calls) and len(calls) == len(message.parts)
