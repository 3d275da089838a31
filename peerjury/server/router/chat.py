"""Chat requests and completions in OpenAI's shape, and their streams."""

import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import httpx
import orjson
from httpx_sse import EventSource

from peerjury.actors.bodies import MAX_REPLY_BYTES, NotAReply, at, list_at, text_at
from peerjury.actors.calls import Reply
from peerjury.events.plan.routing import Escalation
from peerjury.server.router.errors import Refused

DONE = b"data: [DONE]\n\n"


@dataclass(frozen=True)
class Chat:
    """A caller's request. Fields that routing does not need are passed on unread."""

    body: dict[str, Any]

    @classmethod
    def read(cls, content: bytes) -> "Chat":
        try:
            body = orjson.loads(content)
            orjson.dumps(body)  # It reads deeper nesting than it can write.
        except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
            raise Refused(400, "invalid_json", f"The body is not usable JSON: {error}.") from None
        if not text_at(body, "model"):
            message = "Name a task as the model, such as `default`. /v1/models lists them."
            raise Refused(400, "invalid_request", message, param="model")
        messages = list_at(body, "messages")
        if not messages or not all(isinstance(each, dict) for each in messages):
            message = "Give `messages` as a list of objects, each with a role and content."
            raise Refused(400, "invalid_request", message, param="messages")
        if not isinstance(body.get("stream"), bool | None):
            raise Refused(400, "invalid_request", "`stream` is true or false.", param="stream")
        return cls(body)

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list_at(self.body, "messages")

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def wants_usage(self) -> bool:
        return bool(at(self.body, "stream_options", "include_usage"))

    @property
    def uses_tools(self) -> bool:
        offered = self.body.get("tools") or self.body.get("functions")
        return bool(offered) or any(m.get("role") in ("tool", "function") for m in self.messages)

    @property
    def is_text(self) -> bool:
        parts = (part for message in self.messages for part in list_at(message, "content"))
        return all(at(part, "type") == "text" for part in parts)

    def under(self, system: str | None) -> "Chat":
        """Put a model's own system prompt before the caller's, in one message as in a run."""
        if not system:
            return self
        first, *rest = self.messages
        if first.get("role") in ("system", "developer"):
            opening = [{**first, "content": f"{system}\n\n{text_of(first)}"}]
        else:
            opening = [{"role": "system", "content": system}, first]
        return Chat({**self.body, "messages": [*opening, *rest]})

    def complexity(self, signs: Escalation) -> str | None:
        """Name the first sign that the request is too much for the cheap tier."""
        if signs.tools and self.uses_tools:
            return "tools"
        if signs.chars and sum(len(text_of(each)) for each in self.messages) > signs.chars:
            return "chars"
        if signs.messages and len(self.messages) > signs.messages:
            return "messages"
        asked = [each for each in self.messages if each.get("role") == "user"]
        last = text_of(asked[-1]).casefold() if asked and signs.phrases else ""
        return "phrases" if any(phrase.casefold() in last for phrase in signs.phrases) else None


def text_of(message: Any) -> str:
    parts = (text_at(part, "text") for part in list_at(message, "content"))
    return text_at(message, "content") or "".join(parts)


async def events_in(response: httpx.Response) -> AsyncGenerator[str, None]:
    """Yield the data of each server-sent event. A mere sign of life has none."""
    unended = 0

    async def chunks() -> AsyncIterator[bytes]:
        nonlocal unended
        previous = b"\n"
        async for chunk in response.aiter_bytes():
            if (unended := unended + len(chunk)) > MAX_REPLY_BYTES:
                raise NotAReply("an event without an end")
            # The parser drops comments, which keep a caller waiting while a model thinks.
            if previous.endswith(b"\n") and chunk.startswith(b":"):
                yield b"event: comment\n"
            yield (previous := chunk)
        yield b"\n\n"  # Some servers do not end their last event.

    bounded = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=chunks())
    async for event in EventSource(bounded).aiter_sse():
        unended = 0
        yield event.data.strip()


def as_event(data: bytes) -> bytes:
    return b"data: %b\n\n" % data.replace(b"\n", b"\ndata: ") if data else b":\n\n"


def as_stream(completion: dict[str, Any], *, usage: bool) -> Iterator[dict[str, Any]]:
    """Cut a whole completion into chunks, for a server that cannot stream."""
    head = {key: value for key, value in completion.items() if key not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for index, choice in enumerate(list_at(completion, "choices")):
        delta = {"role": "assistant", **at(choice, "message")}
        if calls := [call for call in list_at(delta, "tool_calls") if isinstance(call, dict)]:
            delta["tool_calls"] = [{**call, "index": place} for place, call in enumerate(calls)]
        for part, finish in ((delta, None), ({}, at(choice, "finish_reason") or "stop")):
            step = {"index": index, "delta": part, "finish_reason": finish}
            yield {**head, "choices": [step]}
    if usage and completion.get("usage"):
        yield {**head, "choices": [], "usage": completion["usage"]}


def gathered(chunks: Iterable[Any]) -> dict[str, Any]:
    """Put a stream's first choice together again, as a completion."""
    whole: dict[str, Any] = {}
    texts: dict[str, list[str]] = {"content": [], "refusal": []}
    calls: dict[str, dict[str, str]] = {}
    finish = None
    for chunk in chunks:
        whole |= {key: chunk[key] for key in ("model", "usage") if at(chunk, key)}
        for choice in (each for each in list_at(chunk, "choices") if not at(each, "index")):
            finish = at(choice, "finish_reason") or finish
            for key, parts in texts.items():
                parts.append(text_at(choice, "delta", key))
            for step in list_at(choice, "delta", "tool_calls"):
                call = calls.setdefault(str(at(step, "index")), {"name": "", "arguments": ""})
                for key in call:
                    call[key] += text_at(step, "function", key)
    message: dict[str, Any] = {key: "".join(parts) for key, parts in texts.items()}
    message["tool_calls"] = [{"type": "function", "function": call} for call in calls.values()]
    return {**whole, "choices": [{"message": message, "finish_reason": finish}]}


def as_completion(reply: Reply, model_id: str, calls: list[dict[str, Any]]) -> dict[str, Any]:
    """Shape a reply that came in another provider's format."""
    finishes = {"refusal": "content_filter", "stop": "tool_calls" if calls else "stop"}
    finish = finishes.get(reply.finish, reply.finish)
    message = {"role": "assistant", "content": reply.text} | (
        {"tool_calls": calls} if calls else {}
    )
    completion = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.served or model_id,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    if usage := reply.usage:
        completion["usage"] = {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cached},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        }
    return completion
