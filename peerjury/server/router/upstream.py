"""One model behind the router: its address, its key and its connections."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx
import orjson

from peerjury.actors.calls import Endpoint, Fault, Prompt
from peerjury.actors.providers.bodies import NotAReply, at, list_at, parse, text_at
from peerjury.actors.providers.connections import MAX_REPLY_BYTES, Connections, Unusable
from peerjury.actors.providers.faults import ProviderError, error_in, fault_of, page_text
from peerjury.actors.providers.keys import Secrets
from peerjury.actors.providers.openai import OpenAI
from peerjury.actors.providers.presets import SIMULATED
from peerjury.actors.providers.wire import Request
from peerjury.events.base import storable
from peerjury.server.router.chat import DONE, Chat, as_completion, as_stream, data_of, events_in
from peerjury.server.router.dialects import compatible_request, native_request, needs_native
from peerjury.version import VERSION

_REST_S = 30
_DRAIN_S = 0.25
_LONGEST_MESSAGE = 600


class Failed(Exception):
    """A model gave no answer, or broke off. The message holds no key."""

    def __init__(self, fault: Fault, provider_error: ProviderError | None = None) -> None:
        super().__init__(fault.message)
        self.fault, self.provider_error = fault, provider_error


@dataclass(frozen=True)
class Answer:
    """A whole completion, or a stream whose first event is already in."""

    completion: dict[str, Any] | None = None
    content: bytes = b""
    events: AsyncIterator[tuple[bytes, Any]] | None = None
    """Each event as it was sent, with its data."""


class _Streams(Connections):
    @asynccontextmanager
    async def post(
        self, request: Request, headers: dict[str, str]
    ) -> AsyncIterator[httpx.Response]:
        sent = httpx.Request(
            "POST",
            request.url,
            headers=request.headers | headers,
            content=orjson.dumps(request.body),
            extensions=self._extensions,
        )
        transport = self._idle.pop() if self._idle else self._open()
        try:
            async with aclosing(await transport.handle_async_request(sent)) as response:
                yield response
        finally:
            self._idle.append(transport)


class Upstream:
    """Calls one model. Nothing of the caller's request but its body gets this far."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._release = None
        if endpoint.provider == SIMULATED:
            from peerjury.actors.simulator.embedded import simulated_endpoint

            endpoint, self._release = simulated_endpoint(endpoint)
        self.wire = OpenAI(endpoint)
        self._secrets = Secrets(endpoint)
        self._connections = _Streams(self.wire.base, min(5, 0.45 * endpoint.timeout_s))
        self._native_first = needs_native(endpoint)
        self._rests_until = 0.0

    @property
    def resting(self) -> bool:
        """It lately kept a caller waiting, or asked for a pause, so others should go first."""
        return time.monotonic() < self._rests_until

    async def aclose(self) -> None:
        await self._connections.aclose()
        if self._release:
            self._release()

    @asynccontextmanager
    async def answer(self, chat: Chat, stall_s: float | None = None) -> AsyncIterator[Answer]:
        """Raise `Failed` unless an answer begins in time. A stream may raise it later as well."""
        timeout_s = self.wire.endpoint.timeout_s
        # An answer in the provider's own format arrives whole, so silence is no stall.
        whole = self._native_first and native_request(self.wire.endpoint, chat) is not None
        wait_s = min(stall_s, timeout_s) if stall_s and chat.streams and not whole else timeout_s
        async with AsyncExitStack() as held:
            with self._failures(wait_s):
                async with asyncio.timeout(wait_s):
                    answer = await self._begin(chat, held)
            self._rests_until = 0
            if chat.streams and answer.completion is not None:
                answer = Answer(events=_replayed(answer.completion, chat.wants_usage))
            yield answer

    async def _begin(self, chat: Chat, held: AsyncExitStack) -> Answer:
        if self._native_first and (answer := await self._natively(chat)):
            return answer
        headers = self._headers(self.wire.authorization(self._secrets.key.value))
        request = compatible_request(self.wire, chat)
        response = await held.enter_async_context(self._connections.post(request, headers))
        streamed = "event-stream" in response.headers.get("content-type", "")
        if chat.streams and streamed and response.status_code < 300:
            arriving = await held.enter_async_context(aclosing(events_in(response.aiter_bytes())))
            events = await held.enter_async_context(aclosing(self._checked(arriving)))
            async for first in events:
                if first[1] is not None:
                    paced = aclosing(self._paced(first, events))
                    return Answer(events=await held.enter_async_context(paced))
        if response.status_code in (404, 405) and (answer := await self._natively(chat)):
            return answer
        content, document = await self._whole(response)
        choices = list_at(document, "choices")
        if not choices or not all(isinstance(at(each, "message"), dict) for each in choices):
            raise NotAReply("JSON with no message among its choices")
        return Answer(document, content)

    async def _natively(self, chat: Chat) -> Answer | None:
        if (translated := native_request(self.wire.endpoint, chat)) is None:
            return None
        wire, request = translated
        headers = self._headers(wire.authorization(self._secrets.key.value))
        async with self._connections.post(request, headers) as response:
            reply = wire.read((await self._whole(response))[1], Prompt(""))
        if reply.fault:
            raise Failed(reply.fault)
        self._native_first = True
        completion = as_completion(reply, wire.endpoint.model_id)
        return Answer(completion, orjson.dumps(completion))

    def _headers(self, authorization: dict[str, str]) -> dict[str, str]:
        return {
            "accept-encoding": "identity",
            "content-type": "application/json",
            "user-agent": f"peerjury/{VERSION}",
            **(authorization if self._secrets.key.value else {}),
            **self._secrets.headers,
        }

    async def _whole(self, response: httpx.Response) -> tuple[bytes, Any]:
        received = bytearray()
        async for chunk in response.aiter_bytes():
            received += chunk
            if len(received) > MAX_REPLY_BYTES:
                raise NotAReply(f"a body of more than {MAX_REPLY_BYTES >> 20} MiB")
        content, status = self._keyless(bytes(received)), response.status_code
        try:
            document = parse(content)
        except NotAReply:
            if status < 300:
                raise
            document = " ".join(page_text(content).split())
        self._check(status, document, dict(response.headers))
        return content, document

    async def _checked(
        self, events: AsyncIterator[bytes]
    ) -> AsyncGenerator[tuple[bytes, Any], None]:
        """Pass events on, refusing an error among them and a stream that just stops."""
        begun = finished = False
        async for event in events:
            data = data_of(event := self._keyless(event))
            if data is DONE:
                finished = begun
                # Reading to the end leaves the connection fit for the next request.
                with suppress(TimeoutError, httpx.HTTPError):
                    await asyncio.wait_for(anext(events, None), _DRAIN_S)
                break
            self._check(200, data, {})
            begun = begun or data is not None
            finished = finished or any(at(c, "finish_reason") for c in list_at(data, "choices"))
            yield event, data
        if not finished:
            raise NotAReply("a stream that ends before its answer does")

    async def _paced(
        self, first: tuple[bytes, Any], rest: AsyncIterator[tuple[bytes, Any]]
    ) -> AsyncGenerator[tuple[bytes, Any], None]:
        timeout_s = self.wire.endpoint.timeout_s
        event: tuple[bytes, Any] | None = first
        while event:
            yield event
            with self._failures(timeout_s):
                async with asyncio.timeout(timeout_s):
                    event = await anext(rest, None)
        yield DONE, None

    def _check(self, status: int, document: Any, headers: dict[str, str]) -> None:
        choice = at(document, "choices", 0)
        failed = choice if at(choice, "error") else document
        flagged = "error" in (at(failed, "object"), text_at(choice, "finish_reason"))
        if status >= 300 or flagged or at(failed, "error"):
            provider_error = error_in(status, failed)
            raise Failed(
                fault_of(provider_error, headers, self.wire.endpoint.provider), provider_error
            )

    def _keyless(self, content: bytes) -> bytes:
        return self._secrets.out_of_reply(content.decode("utf-8", "replace")).encode()

    @contextmanager
    def _failures(self, wait_s: float) -> Iterator[None]:
        """Turn whatever goes wrong in a call into `Failed`."""
        provider_error = None
        try:
            yield
            return
        except Failed as failure:
            fault, provider_error = failure.fault, failure.provider_error
        except (TimeoutError, httpx.ConnectTimeout):
            fault = Fault("timeout", f"No answer within {wait_s:g} s.", _REST_S)
        except NotAReply as flaw:
            fault = Fault("server", f"The server sent {flaw}.")
        except (httpx.HTTPError, httpx.StreamError, OSError, Unusable) as error:
            fault = Fault("server", f"The connection failed: {error or type(error).__name__}.")
        self._rests_until = time.monotonic() + min(fault.retry_after_s or 0, _REST_S)
        # Providers quote a refused key in part, which no search for the whole would find.
        if provider_error and provider_error.status in (401, 403) and fault.kind == "denied":
            remedy = self._secrets.key.variable or "api_key_env"
            fault = Fault(
                "denied", f"HTTP {provider_error.status}: the key was refused. Check {remedy}."
            )
        message = storable(self._secrets.out_of_message(fault.message))[:_LONGEST_MESSAGE]
        raise Failed(replace(fault, message=message), provider_error) from None


async def _replayed(completion: dict[str, Any], usage: bool) -> AsyncIterator[tuple[bytes, Any]]:
    for event in as_stream(completion, usage=usage):
        yield event, None if event is DONE else data_of(event)
