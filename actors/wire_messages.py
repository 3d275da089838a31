"""A prompt's messages and tools in each wire format. One function a format maps the parts."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from peerjury.actors.calls import Message, wire_name

if TYPE_CHECKING:
    from peerjury.events.messages.types import Attachment, Part, Tool, ToolResult

Json = dict[str, Any]

UNSIGNED = "skip_thought_signature_validator"
"""Gemini 3 refuses a call in the history that it did not sign, unless it carries this."""
_PYTHON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
"""As function-calling benchmarks write them. Providers take only JSON Schema's names."""


def chat_messages(messages: Iterable[Message], *, rename: bool = True) -> list[Json]:
    """For Chat Completions. A function is given this shape too, with the tools' own names."""
    sent = []
    for each in messages:
        message: Json = {"role": each.role, "content": each.text}
        if _has_attachments(each):
            message["content"] = [_chat_part(part, each) for part in each.parts]
        for part in each.parts:
            if call := part.tool_call:
                name = wire_name(call.name) if rename else call.name
                function = {"name": name, "arguments": call.arguments}
                made = {"id": call.id, "type": "function", "function": function}
                message.setdefault("tool_calls", []).append(made)
                message["content"] = message["content"] or None
            elif result := part.tool_result:
                message |= {"tool_call_id": result.id, "content": _result_text(result)}
        sent.append(message)
    return sent


def _chat_part(part: "Part", message: Message) -> Json:
    if not (attachment := part.attachment):
        return {"type": "text", "text": part.text}
    if attachment.pages:
        return {"type": "file", "file": _as_file(attachment, message)}
    return {"type": "image_url", "image_url": {"url": data_url(attachment, message)}}


def chat_tools(tools: Iterable["Tool"], *, rename: bool = True) -> list[Json]:
    return [
        {"type": "function", "function": _declared(tool, "parameters", rename=rename)}
        for tool in tools
    ]


def responses_input(messages: Iterable[Message]) -> list[Json]:
    """For Responses, where each call and each result is an item of its own."""
    return [item for each in messages for item in _responses_items(each)]


def _responses_items(message: Message) -> Iterator[Json]:
    if _has_attachments(message):
        yield {"role": message.role, "content": [_input_part(p, message) for p in message.parts]}
    elif message.text or not message.parts:
        yield {"role": message.role, "content": message.text}
    for part in message.parts:
        if call := part.tool_call:
            named = {"name": wire_name(call.name), "arguments": call.arguments}
            yield {"type": "function_call", "call_id": call.id, **named}
        elif result := part.tool_result:
            output = _result_text(result)
            yield {"type": "function_call_output", "call_id": result.id, "output": output}


def _input_part(part: "Part", message: Message) -> Json:
    if not (attachment := part.attachment):
        return {"type": "input_text", "text": part.text}
    if attachment.pages:
        return {"type": "input_file", **_as_file(attachment, message)}
    return {"type": "input_image", "image_url": data_url(attachment, message), "detail": "auto"}


def responses_tools(tools: Iterable["Tool"]) -> list[Json]:
    # Unlike Chat Completions, Responses would by default make every argument required.
    return [{"type": "function", **_declared(t, "parameters"), "strict": False} for t in tools]


def anthropic_messages(turns: Iterable[Message]) -> list[Json]:
    return [
        {
            "role": "user" if each.role == "tool" else each.role,
            "content": [_anthropic_block(part, each) for part in each.parts] or each.text,
        }
        for each in _with_results_joined(turns)
    ]


def _anthropic_block(part: "Part", message: Message) -> Json:
    if attachment := part.attachment:
        source = {"media_type": attachment.media_type, "data": _base64(attachment, message)}
        kind = "document" if attachment.pages else "image"
        return {"type": kind, "source": {"type": "base64", **source}}
    if call := part.tool_call:
        named = {"name": wire_name(call.name), "input": as_object(call.arguments, "arguments")}
        return {"type": "tool_use", "id": call.id, **named}
    if result := part.tool_result:
        failed = {"is_error": True} if result.error else {}
        return {"type": "tool_result", "tool_use_id": result.id, "content": result.text, **failed}
    return {"type": "text", "text": part.text}


def anthropic_tools(tools: Iterable["Tool"]) -> list[Json]:
    return [_declared(tool, "input_schema") for tool in tools]


def gemini_contents(turns: Iterable[Message]) -> list[Json]:
    return [
        {
            "role": "model" if each.role == "assistant" else "user",
            "parts": [_gemini_part(part, each) for part in each.parts] or [{"text": each.text}],
        }
        for each in _with_results_joined(turns)
    ]


def _gemini_part(part: "Part", message: Message) -> Json:
    if attachment := part.attachment:
        data = _base64(attachment, message)
        return {"inlineData": {"mimeType": attachment.media_type, "data": data}}
    if call := part.tool_call:
        made = {"name": wire_name(call.name), "args": as_object(call.arguments, "arguments")}
        return {"functionCall": made, "thoughtSignature": UNSIGNED}
    if result := part.tool_result:
        response = {"error" if result.error else "output": result.text}
        return {"functionResponse": {"name": wire_name(result.name or ""), "response": response}}
    return {"text": part.text}


def gemini_tools(tools: Iterable["Tool"]) -> list[Json]:
    return [{"functionDeclarations": [_declared(t, "parametersJsonSchema") for t in tools]}]


def _has_attachments(message: Message) -> bool:
    return any(part.attachment for part in message.parts)


def _base64(attachment: "Attachment", message: Message) -> str:
    return base64.b64encode(message.data[str(attachment.sha256)]).decode()


def data_url(attachment: "Attachment", message: Message) -> str:
    return f"data:{attachment.media_type};base64,{_base64(attachment, message)}"


def _as_file(attachment: "Attachment", message: Message) -> Json:
    # Its own name could give the answer away, so it is not kept.
    name = f"{attachment.sha256!s:.8}.pdf"
    return {"filename": name, "file_data": data_url(attachment, message)}


def _with_results_joined(turns: Iterable[Message]) -> Iterator[Message]:
    """The results of parallel calls must come in one message."""
    for is_result, group in groupby(turns, lambda each: each.role == "tool"):
        if is_result:
            yield Message("tool", "", tuple(part for each in group for part in each.parts))
        else:
            yield from group


def _declared(tool: "Tool", schema_key: str, *, rename: bool = True) -> Json:
    schema = _with_json_types(as_object(tool.parameters or "{}", "description"))
    described = {"description": tool.description} if tool.description else {}
    name = wire_name(tool.name) if rename else tool.name
    return {"name": name, **described, schema_key: {"type": "object", "properties": {}} | schema}


def _with_json_types(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    fixed = dict(schema)
    if (kind := schema.get("type")) == "any":
        del fixed["type"]
    elif isinstance(kind, str):
        fixed["type"] = _PYTHON_TYPES.get(kind, kind)
    if "items" in schema:
        fixed["items"] = _with_json_types(schema["items"])
    if isinstance(properties := schema.get("properties"), dict):
        fixed["properties"] = {name: _with_json_types(each) for name, each in properties.items()}
    return fixed


def as_object(text: str, key: str) -> Json:
    """Read a JSON object. Anything else is kept as text, under this key."""
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {key: text}


def _result_text(result: "ToolResult") -> str:
    """OpenAI's formats have no field that marks an error."""
    is_marked = re.match("error", result.text, re.IGNORECASE)
    return f"Error: {result.text}" if result.error and not is_marked else result.text
