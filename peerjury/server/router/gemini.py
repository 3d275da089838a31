"""Tools, images and options in Gemini's own format, since its compatible endpoint has no `topK`."""

import re
import uuid
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import orjson

from peerjury.actors.bodies import at, list_at, text_at
from peerjury.actors.wire_messages import UNSIGNED, as_object
from peerjury.server.router.chat import Chat, text_of

_CONFIG = {
    "top_p": "topP",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}
_MODES = {"required": "ANY", "none": "NONE"}
FIELDS = {*_CONFIG, "stop", "response_format", "reasoning_effort", "n", "store", "metadata"}
FIELDS |= {"tools", "tool_choice", "parallel_tool_calls"}
"""The caller's fields that are translated, or that change no answer."""


def with_chat(body: dict[str, Any], chat: Chat) -> dict[str, Any]:
    """Put the caller's messages, tools and options into a request that has the plan's settings."""
    config = body["generationConfig"] | dict(_options(chat.body))
    fields = {"contents": list(_contents(chat)), "generationConfig": config}
    if tools := list_at(chat.body, "tools"):
        declared = [
            {
                "name": text_at(tool, "function", "name"),
                "description": text_at(tool, "function", "description"),
                "parametersJsonSchema": at(tool, "function", "parameters") or {"type": "object"},
            }
            for tool in tools
        ]
        fields["tools"] = [*list_at(body, "tools"), {"functionDeclarations": declared}]
        choice: dict[str, Any] = {"mode": _MODES.get(text_at(chat.body, "tool_choice"), "AUTO")}
        if name := text_at(chat.body, "tool_choice", "function", "name"):
            choice = {"mode": "ANY", "allowedFunctionNames": [name]}
        fields["toolConfig"] = {"functionCallingConfig": choice}
    return body | fields


def tool_calls(document: Any) -> list[dict[str, Any]]:
    """Return a reply's calls in OpenAI's shape, signed as by the compatible endpoint."""
    calls = []
    for part in list_at(document, "candidates", 0, "content", "parts"):
        if made := at(part, "functionCall"):
            arguments = orjson.dumps(at(made, "args") or {}).decode()
            call: dict[str, Any] = {"id": at(made, "id") or f"call_{uuid.uuid4().hex}"}
            call |= {
                "type": "function",
                "function": {"name": at(made, "name"), "arguments": arguments},
            }
            if signature := at(part, "thoughtSignature"):
                call["extra_content"] = {"google": {"thought_signature": signature}}
            calls.append(call)
    return calls


def _options(body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from ((its, body[name]) for name, its in _CONFIG.items() if body.get(name) is not None)
    if stop := body.get("stop"):
        yield "stopSequences", [stop] if isinstance(stop, str) else stop
    if text_at(body, "response_format", "type").startswith("json"):
        yield "responseMimeType", "application/json"
        if schema := at(body, "response_format", "json_schema", "schema"):
            yield "responseJsonSchema", schema


def _contents(chat: Chat) -> Iterator[dict[str, Any]]:
    """Neighbouring messages of one role are joined, as the results of parallel calls must be."""
    names: dict[str, str] = {}
    said = (each for each in chat.messages if each.get("role") not in ("system", "developer"))
    for role, messages in groupby(said, lambda each: each.get("role")):
        if parts := [part for each in messages for part in _parts(each, names)]:
            yield {"role": "model" if role == "assistant" else "user", "parts": parts}


def _parts(message: dict[str, Any], names: dict[str, str]) -> Iterator[dict[str, Any]]:
    """`names` gains each call's tool by the call's id, since a result must name its tool."""
    if message.get("role") == "tool":
        name = names.get(text_at(message, "tool_call_id"), "")
        yield {"functionResponse": {"name": name, "response": {"output": text_of(message)}}}
        return
    for part in list_at(message, "content") or [{"text": text_of(message)}]:
        url = text_at(part, "image_url", "url") or text_at(part, "file", "file_data")
        if inline := re.match(r"data:([^;,]+);base64,(.*)", url, re.DOTALL):
            yield {"inlineData": {"mimeType": inline[1], "data": inline[2]}}
        elif url:
            yield {"fileData": {"fileUri": url}}
        elif sound := at(part, "input_audio"):
            kind = f"audio/{text_at(sound, 'format')}"
            yield {"inlineData": {"mimeType": kind, "data": at(sound, "data")}}
        elif text := text_at(part, "text"):
            yield {"text": text}
    for call in list_at(message, "tool_calls"):
        name = names[text_at(call, "id")] = text_at(call, "function", "name")
        given = as_object(text_at(call, "function", "arguments") or "{}", "arguments")
        signature = text_at(call, "extra_content", "google", "thought_signature") or UNSIGNED
        yield {"functionCall": {"name": name, "args": given}, "thoughtSignature": signature}
