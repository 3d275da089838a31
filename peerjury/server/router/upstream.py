"""One model behind the router: its address, its key and its connections."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from peerjury.actors.bodies import NotAReply, at, list_at, parse
from peerjury.actors.calls import Endpoint, Fault, Prompt
from peerjury.actors.providers.openai import OpenAI
from peerjury.actors.providers.transport import Failed, Transport
from peerjury.server.router import anthropic, gemini
from peerjury.server.router.chat import DONE, Chat, as_completion, as_event, as_stream, events_in
from peerjury.server.router.dialects import compatible_request, native_request

_CONNECT_S = 5
_REST_S = 30
_DRAIN_S = 0.25

_Event = tuple[bytes, Any]
"""An event as it is to be sent, with its data."""


@dataclass(frozen=True)
class UpstreamAnswer:
    """A whole completion, or a stream whose first event is already in."""

    completion: dict[str, Any] | None = None
    content: bytes = b""
    events: AsyncIterator[_Event] | None = None


class Upstream:
    """Calls one model. Nothing of the caller's request but its body gets this far."""

    def __init__(self, endpoint: Endpoint, system: str | None = None) -> None:
        self._system = system
        self._transport = Transport(endpoint, _CONNECT_S)
        self._native = self._transport.wire
        self.wire = OpenAI(self._native.endpoint, self._native.provider)
        self._native_first = self._native.avoids_chat()
        self._rests_until = 0.0

    @property
    def resting(self) -> bool:
        """It lately kept a caller waiting, or asked for a pause, so others should go first."""
        return time.monotonic() < self._rests_until

    async def aclose(self) -> None:
        await self._transport.aclose()

    @asynccontextmanager
    async def answer(
        self, chat: Chat, stall_s: float | None = None
    ) -> AsyncIterator[UpstreamAnswer]:
        """Raise `Failed` unless an answer begins in time. A stream may raise it later as well."""
        chat, timeout_s = chat.under(self._system), self.wire.endpoint.timeout_s
        # An answer in the provider's own format arrives whole, so silence is no stall.
        whole = self._goes_natively(chat) and native_request(self._native, chat) is not None
        wait_s = min(stall_s, timeout_s) if stall_s and chat.streams and not whole else timeout_s
        async with AsyncExitStack() as held:
            with self._failures(wait_s):
                async with asyncio.timeout(wait_s):
                    answer = await self._begin(chat, held)
            self._rests_until = 0
            if chat.streams and answer.completion is not None:
                answer = UpstreamAnswer(events=_replayed(answer.completion, chat.wants_usage))
            yield answer

    def _goes_natively(self, chat: Chat) -> bool:
        has_schema = self._native.name == "anthropic" and anthropic.wanted_schema(chat)
        return self._native_first or bool(has_schema)

    async def _begin(self, chat: Chat, held: AsyncExitStack) -> UpstreamAnswer:
        if self._goes_natively(chat) and (answer := await self._natively(chat)):
            return answer
        if self._native.chat_path is None:
            raise Failed(Fault("denied", "Its provider can be sent plain conversations only."))
        if self._native.name == "gemini" and self._native.avoids_chat():
            why = "The request has a field that cannot be sent with the model's `params`."
            raise Failed(Fault("denied", f"{why} Leave out `n`, `functions` or the like."))
        try:
            return await self._compatibly(chat, held)
        except Failed as failure:
            error = failure.provider_error
            if error and self._native.lacks_chat(error) and (answer := await self._natively(chat)):
                return answer
            raise

    async def _compatibly(self, chat: Chat, held: AsyncExitStack) -> UpstreamAnswer:
        sending = self._transport.open(self.wire, compatible_request(self._native, chat))
        response = await held.enter_async_context(sending)
        streamed = "event-stream" in response.headers.get("content-type", "")
        if chat.streams and streamed and response.status_code < 300:
            arriving = await held.enter_async_context(aclosing(events_in(response)))
            events = await held.enter_async_context(aclosing(self._checked(arriving)))
            async for first in events:
                if first[1] is not None:
                    paced = aclosing(self._paced(first, events))
                    return UpstreamAnswer(events=await held.enter_async_context(paced))
        body, _ = await self._transport.receive(response)
        return self._whole(body)

    async def _natively(self, chat: Chat) -> UpstreamAnswer | None:
        if (translated := native_request(self._native, chat)) is None:
            return None
        wire, request = translated
        async with self._transport.open(wire, request) as response:
            _, document = await self._transport.receive(response)
        reply = wire.read(document, Prompt(""))
        if reply.fault:
            raise Failed(reply.fault)
        self._native_first |= not self._goes_natively(chat)
        calls = anthropic.tool_calls(document) or gemini.tool_calls(document)
        completion = as_completion(reply, wire.endpoint.model_id, calls)
        return self._whole(orjson.dumps(completion))

    def _whole(self, body: bytes) -> UpstreamAnswer:
        content, document = self._passed_on(body.decode("utf-8", "replace"))
        choices = list_at(document, "choices")
        if not choices or not all(isinstance(at(each, "message"), dict) for each in choices):
            raise NotAReply("JSON with no message among its choices")
        return UpstreamAnswer(document, content)

    def _passed_on(self, text: str) -> tuple[bytes, Any]:
        """Return a completion or a chunk without the key, and its JSON, unless it is an error."""
        content = self._transport.secrets.out_of_routed(text).encode()
        document = parse(content) if content else None
        self._transport.check(200, document, {})
        if at(document, "choices", 0, "finish_reason") == "error":
            raise NotAReply("an answer that ends in an error")
        return content, document

    async def _checked(self, events: AsyncIterator[str]) -> AsyncGenerator[_Event, None]:
        """Pass events on, refusing an error among them and a stream that just stops."""
        begun = finished = False
        async for event in events:
            if event == "[DONE]":
                finished = begun
                # Reading to the end leaves the connection fit for the next request.
                with suppress(TimeoutError, httpx.HTTPError):
                    await asyncio.wait_for(anext(events, None), _DRAIN_S)
                break
            content, data = self._passed_on(event)
            begun = begun or data is not None
            finished = finished or any(at(c, "finish_reason") for c in list_at(data, "choices"))
            yield as_event(content), data
        if not finished:
            raise NotAReply("a stream that ends before its answer does")

    async def _paced(
        self, event: _Event | None, rest: AsyncIterator[_Event]
    ) -> AsyncGenerator[_Event, None]:
        timeout_s = self.wire.endpoint.timeout_s
        while event:
            yield event
            with self._failures(timeout_s):
                async with asyncio.timeout(timeout_s):
                    event = await anext(rest, None)
        yield DONE, None

    @contextmanager
    def _failures(self, wait_s: float) -> Iterator[None]:
        """Raise only `Failed`, with no key in its message, and rest the model if it needs it."""
        try:
            with self._transport.failures():
                yield
        except Failed as failure:
            fault, error = failure.fault, failure.provider_error
            if isinstance(failure.__cause__, TimeoutError | httpx.ConnectTimeout):
                fault = Fault("timeout", f"No answer within {wait_s:g} s.", _REST_S)
            # Providers quote a refused key in part, which no search for the whole would find.
            if error and error.status in (401, 403) and fault.kind == "denied":
                remedy = f"Check {self.wire.endpoint.key_env or 'api_key_env'}."
                fault = Fault("denied", f"HTTP {error.status}: the key was refused. {remedy}")
            self._rests_until = time.monotonic() + min(fault.retry_after_s or 0, _REST_S)
            raise Failed(self._transport.without_key(fault), error) from None


async def _replayed(completion: dict[str, Any], usage: bool) -> AsyncIterator[_Event]:
    for chunk in as_stream(completion, usage=usage):
        yield as_event(orjson.dumps(chunk)), chunk
    yield DONE, None
