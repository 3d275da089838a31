"""The simulated provider as an ASGI application, with its planted latency and faults."""

import asyncio
import contextlib
import itertools
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from peerjury.actors.bodies import MAX_REPLY_BYTES, NotAReply, parse
from peerjury.actors.calls import SIMULATED_HEADER
from peerjury.actors.simulator import agents, formats
from peerjury.actors.simulator.batches import Answered, BatchService
from peerjury.actors.simulator.formats import WireCall
from peerjury.actors.simulator.replies import as_first_asked, dice, good_reply, refuses
from peerjury.events.plan.persona import FAULTS, Persona

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

_ERRORS = {
    "down": (503, "The simulated service is down."),
    "denied": (401, "The simulated service refuses this key."),
    "credit": (402, "The simulated account has no credit left."),
    "rate_limit": (429, "The simulated account is over its rate limit."),
    "server_error": (500, "The simulated service failed."),
}
_DAMAGE = {"bad_utf8": b"\xff\xfe", "surrogate": rb"\ud83d"}
_DAMAGE_HERE = "<damage>"
_PAGE = b"<html><head><title>502 Bad Gateway</title></head><body>Simulated.</body></html>"
_OF_MODELS_ONLY = {"no_schema", "garbage", "empty", "refusal"}


class Received(NamedTuple):
    """A request that reached the server. A search's model is `tavily` or `searxng`."""

    model: str
    prompt: str


@dataclass(frozen=True)
class _Response:
    status: int
    chunks: Iterable[bytes]
    headers: tuple[tuple[str, str], ...] = ()
    pause_s: float = 0.0
    """The wait before each chunk."""


class Service:
    """Serves these personas. The mapping is read at every call, so it may change meanwhile.

    It knows the built-in templates, and any `templates` that replace them.
    """

    def __init__(
        self,
        personas: Mapping[str, Persona],
        requests: list[Received] | None = None,
        templates: Mapping[str, str] | None = None,
    ) -> None:
        self._personas, self._requests, self._templates = personas, requests, templates
        self._seen: Counter[int] = Counter()
        self.batches = BatchService(
            self._in_batch, lambda name: personas.get(name, Persona()).latency_s
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        chunks, more = [], True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            chunks.append(message["body"])
            more = message["more_body"]
        await _send(await self._serve(scope, b"".join(chunks)), receive, send)

    async def _serve(self, scope: Scope, content: bytes) -> _Response:
        if answered := self.batches.serve(scope, content):
            return _json(*answered)
        try:
            body = orjson.loads(content) if content else None
        except orjson.JSONDecodeError:
            return _error("openai", 400, "The body is not JSON.")
        call = formats.read_call(scope["path"], scope["query_string"].decode("latin-1"), body)
        if call is None:
            return _error("openai", 404, "There is no such path.")
        started = asyncio.get_running_loop().time()
        response, persona = self._respond(call)
        if persona and persona.latency_s:
            due = started + planted_latency(call.model, persona, call.prompt)
            await asyncio.sleep(due - asyncio.get_running_loop().time())
        return response

    def _in_batch(self, call: WireCall) -> Answered:
        """A fault of the connection has no place in a batch, so it becomes an error there."""
        response, _ = self._respond(call)
        if isinstance(response.chunks, list):
            with contextlib.suppress(NotAReply):
                return response.status, parse(response.chunks[0])
        return formats.error_body(call.wire, *_ERRORS["server_error"])

    def _respond(self, call: WireCall) -> tuple[_Response, Persona | None]:
        """Return the response, with the persona if it took the time to reply."""
        if self._requests is not None:
            self._requests.append(Received(call.model, call.prompt))
        persona = self._personas.get(call.model, Persona() if call.is_search else None)
        if persona is None:
            return _error(call.wire, 404, f"There is no simulated model {call.model!r}."), None
        fault = self._fault(call, persona)
        if turned_away := _turned_away(call, persona, fault):
            return turned_away, None
        try:
            return _reply(call, persona, fault, self._templates), persona
        except Exception as error:
            logging.getLogger(__name__).exception("The simulated model %s failed.", call.model)
            return _error(call.wire, 400, f"The simulated model failed: {error!r}"), None

    def _fault(self, call: WireCall, persona: Persona) -> str | None:
        """Draw by the prompt and how often it has come, so that arrival order changes nothing."""
        if not persona.faults:
            return None
        prompt = hash((call.model, call.prompt))
        self._seen[prompt] += 1
        rng = dice(f"fault {self._seen[prompt]} {call.model}\n{call.prompt}")
        for fault in FAULTS:
            share = persona.faults.get(fault, 0)
            if rng.random() < share and _can_meet(call, fault, share):
                return fault
        return None


def planted_latency(name: str, persona: Persona, prompt: str) -> float:
    """Return a lognormal latency whose median is the persona's."""
    rng = dice(f"latency {name}\n{as_first_asked(prompt)}")
    return persona.latency_s * rng.lognormvariate(0, persona.latency_spread)


def _can_meet(call: WireCall, fault: str, share: float) -> bool:
    if call.is_search:
        return fault not in _OF_MODELS_ONLY
    if fault == "garbage":
        # Nobody can tell a garbled answer from a bad one, so only replies in JSON are garbled.
        wants_json = call.has_schema or "JSON" in call.prompt
        return wants_json and (share == 1 or as_first_asked(call.prompt) == call.prompt)
    return fault != "no_schema" or call.has_schema


def _turned_away(call: WireCall, persona: Persona, fault: str | None) -> _Response | None:
    if fault in _ERRORS:
        wait = (("retry-after", f"{persona.retry_after_s:g}"),) if fault == "rate_limit" else ()
        return _error(call.wire, *_ERRORS[fault], headers=wait)
    match fault:
        case "no_schema":
            return _error(call.wire, 400, f"{formats.FORMAT_FIELD[call.wire]} is not supported.")
        case "html":
            return _Response(502, [_PAGE], (("content-type", "text/html"),))
        case "error_in_200":
            return _json(200, formats.error_body(call.wire, 500, "It failed in mid-reply.")[1])
        case "stall":
            return _Response(200, itertools.repeat(b""), pause_s=3600)
        case "trickle":
            return _Response(200, itertools.repeat(b"\n"), pause_s=0.05)
        case "enormous":
            return _Response(200, itertools.repeat(b" " * (MAX_REPLY_BYTES // 8)), pause_s=0.002)
    return None


def _reply(
    call: WireCall, persona: Persona, fault: str | None, templates: Mapping[str, str] | None
) -> _Response:
    served = persona.serves or call.model
    if call.is_search:
        body = formats.search_body(call)
    elif fault == "empty":
        body = formats.reply_body(call, served, "", "length", thought=call.cap or 4096)
    elif fault == "refusal" or refuses(call.model, persona, as_first_asked(call.last), templates):
        body = formats.reply_body(call, served, "", "refusal")
    elif fault == "garbage":
        body = formats.reply_body(call, served, "They all have their merits, I would say.")
    elif call.tools and not call.has_schema:
        body = formats.tool_call_body(call, served, *agents.tool_call(call))
    elif agents.is_user(call):
        body = formats.reply_body(call, served, agents.user_turn(call))
    else:
        # It replies to the last message, and differently after another system prompt or past.
        seed = f"{call.model}\n{as_first_asked(call.prompt).rstrip()}"
        text = good_reply(call.model, persona, as_first_asked(call.last), templates, seed)
        if call.cap and formats.tokens_in(text) > call.cap:
            body = formats.reply_body(call, served, text[: 4 * call.cap], "length")
        else:
            # Damage inside an answer would make it another answer; after JSON it changes nothing.
            damaged = fault in _DAMAGE and call.has_schema
            body = formats.reply_body(call, served, f"{text}\n{_DAMAGE_HERE}" if damaged else text)
    if fault not in _DAMAGE:
        return _json(200, body)
    content = orjson.dumps({**body, "note": _DAMAGE_HERE})
    return _Response(200, [content.replace(_DAMAGE_HERE.encode(), _DAMAGE[fault])])


def _error(
    wire: str, status: int, message: str, headers: tuple[tuple[str, str], ...] = ()
) -> _Response:
    return _json(*formats.error_body(wire, status, message), headers)


def _json(status: int, body: object, headers: tuple[tuple[str, str], ...] = ()) -> _Response:
    content = body if isinstance(body, bytes) else orjson.dumps(body)
    sized = (("content-type", "application/json"), ("content-length", str(len(content))))
    return _Response(status, [content], sized + headers)


async def _send(response: _Response, receive: Receive, send: Send) -> None:
    headers = [(n.encode(), v.encode()) for n, v in (*response.headers, (SIMULATED_HEADER, "1"))]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    for chunk in response.chunks:
        if response.pause_s:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(receive(), response.pause_s)
                return  # The client has hung up.
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body"})
