"""The server's side of each wire format: reading a request, and shaping a reply or an error."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import parse_qs

from peerjury.actors.bodies import at, count_at, list_at, text_at
from peerjury.events.messages.reading import read_chat, read_tools
from peerjury.events.messages.types import Tool

Finish = Literal["stop", "length", "refusal"]

_ATTACHMENT_LABEL = re.compile(r"\(Attachment \w+: \S+\)")
_GEMINI_PATH = re.compile(r"/models/(.+):generateContent$")
_FINISH = {
    "openai": {"stop": "stop", "length": "length", "refusal": "content_filter"},
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"},
    "gemini": {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"},
}
_ERROR_NAMES = {  # status: OpenAI's code, Anthropic's type, Gemini's status
    400: ("invalid_request", "invalid_request_error", "INVALID_ARGUMENT"),
    401: ("invalid_api_key", "authentication_error", "UNAUTHENTICATED"),
    402: ("insufficient_quota", "billing_error", "RESOURCE_EXHAUSTED"),
    404: ("model_not_found", "not_found_error", "NOT_FOUND"),
    429: ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    500: ("server_error", "api_error", "INTERNAL"),
    503: ("server_error", "overloaded_error", "UNAVAILABLE"),
}
FORMAT_FIELD = {
    "openai": "response_format",
    "anthropic": "output_config.format",
    "gemini": "responseJsonSchema",
}


@dataclass(frozen=True)
class WireCall:
    """A request, whichever format it came in. A search's model is the service's name."""

    wire: str
    model: str
    prompt: str
    """All that was sent, as one text."""
    cap: int | None = None
    """The most tokens, or search results, that were asked for."""
    has_schema: bool = False
    last: str = ""
    """The last message, which is the one to reply to."""
    replies: int = 0
    """How many of the messages are the model's own."""
    tools: tuple[Tool, ...] = ()
    """Those that it may call now. After a tool's result it answers in words."""

    @property
    def is_search(self) -> bool:
        return self.wire in ("tavily", "searxng")


def read_call(path: str, query: str, body: Any) -> WireCall | None:
    if (call := _read_text(path, query, body)) is None:
        return None
    turns = list_at(body, "messages") or list_at(body, "contents")
    replies = sum(at(turn, "role") in ("assistant", "model") for turn in turns)
    tools = read_tools(at(body, "tools"))
    has_result = bool(tools) and read_chat(turns[-1:]).messages[-1].role == "tool"
    return replace(call, replies=replies, tools=() if has_result else tools)


def _read_text(path: str, query: str, body: Any) -> WireCall | None:
    if path.endswith("/search"):
        if body is None:
            return WireCall("searxng", "searxng", parse_qs(query).get("q", [""])[0])
        return WireCall("tavily", "tavily", text_at(body, "query"), count_at(body, "max_results"))
    if named := _GEMINI_PATH.search(path):
        config = at(body, "generationConfig")
        turns = (at(body, "systemInstruction"), *list_at(body, "contents"))
        prompt, last = _texts(at(turn, "parts") for turn in turns)
        cap = count_at(config, "maxOutputTokens")
        schema = at(config, "responseJsonSchema") or at(config, "responseSchema")
        return WireCall("gemini", named[1], prompt, cap, bool(schema), last)
    if not path.endswith(("/chat/completions", "/messages")):
        return None
    contents = (at(turn, "content") for turn in list_at(body, "messages"))
    prompt, last = _texts((at(body, "system"), *contents))
    return WireCall(
        "anthropic" if path.endswith("/messages") else "openai",
        text_at(body, "model"),
        prompt,
        count_at(body, "max_completion_tokens") or count_at(body, "max_tokens"),
        bool(at(body, "response_format", "json_schema") or at(body, "output_config", "format")),
        last,
    )


def _texts(turns: Any) -> tuple[str, str]:
    """Return all of the messages as one text, and the last alone."""
    texts = [
        turn if isinstance(turn, str) else "".join(map(_words, list_at(turn)))
        for turn in turns
        if turn is not None
    ]
    return "\n\n".join(texts), "".join(texts[-1:])


def _words(part: Any) -> str:
    """A simulated model does not look at attachments, nor at their labels."""
    return "" if _ATTACHMENT_LABEL.fullmatch(text := text_at(part, "text")) else text


def tokens_in(text: str) -> int:
    return -(-len(text) // 4)


def reply_body(
    call: WireCall, served: str, text: str, finish: Finish = "stop", thought: int = 0
) -> dict[str, Any]:
    """Shape a reply, counting `thought` tokens of reasoning as that provider would."""
    read, written, reason = tokens_in(call.prompt) + 7, tokens_in(text), _FINISH[call.wire][finish]
    if call.wire == "gemini":
        return {
            "candidates": [
                {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": reason}
            ],
            "modelVersion": served,
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "thoughtsTokenCount": thought,
                "totalTokenCount": read + written + thought,
            },
        }
    if call.wire == "anthropic":
        return {
            "id": "msg_simulated",
            "type": "message",
            "role": "assistant",
            "model": served,
            "content": [{"type": "text", "text": text}] if text else [],
            "stop_reason": reason,
            "usage": {
                "input_tokens": read,
                "output_tokens": written + thought,
                "output_tokens_details": {"thinking_tokens": thought},
            },
        }
    message = {"role": "assistant", "content": text or None}
    return {
        "id": "chatcmpl-simulated",
        "object": "chat.completion",
        "created": 0,
        "model": served,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written + thought,
            "total_tokens": read + written + thought,
            "completion_tokens_details": {"reasoning_tokens": thought},
        },
    }


def tool_call_body(call: WireCall, served: str, name: str, arguments: object) -> dict[str, Any]:
    """Shape a reply that is one tool call."""
    body = reply_body(call, served, text := json.dumps(arguments))
    if call.wire == "gemini":
        part = {"functionCall": {"name": name, "args": arguments}}
        body["candidates"][0]["content"]["parts"] = [part]
    elif call.wire == "anthropic":
        block = {"type": "tool_use", "id": "toolu_simulated", "name": name, "input": arguments}
        body |= {"content": [block], "stop_reason": "tool_use"}
    else:
        function = {"name": name, "arguments": text}
        made = {"id": "call_simulated", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [made]}
        body["choices"][0] |= {"message": message, "finish_reason": "tool_calls"}
    return body


def search_body(call: WireCall) -> dict[str, Any]:
    topic = hashlib.sha256(call.prompt.encode()).hexdigest()[:8]
    dated = "published_date" if call.wire == "tavily" else "publishedDate"
    results = [
        {
            "title": f"Simulated source {rank}",
            "url": f"https://simulated.example/{topic}/{rank}",
            "content": f"Simulated report {topic}-{rank}, which stands in for a page on the topic.",
            "score": 1 / rank,
            dated: f"2026-01-{rank:02}",
        }
        for rank in range(1, min(call.cap or 10, 20) + 1)
    ]
    return {"query": call.prompt, "results": results}


def error_body(wire: str, status: int, message: str) -> tuple[int, dict[str, Any]]:
    """Shape an error. For 402, the status returned is the one that provider gives spent credit."""
    code, kind, google = _ERROR_NAMES[status]
    if wire == "anthropic":
        return status, {"type": "error", "error": {"type": kind, "message": message}}
    if wire == "gemini":
        return status, {"error": {"code": status, "message": message, "status": google}}
    if wire == "tavily":
        return 432 if status == 402 else status, {"detail": {"error": message}}
    if wire == "searxng":
        return status, {"error": message}
    error = {"message": message, "type": code, "param": None, "code": code}
    return 429 if status == 402 else status, {"error": error}
