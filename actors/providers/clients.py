"""The client of one model or search service.

Every model actor imports this at start-up, so nothing heavy is imported for a real provider.
"""

import asyncio
import os
import re
import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import astuple, replace
from typing import Any

import httpx
import orjson

from peerjury.actors.calls import Client, Endpoint, Fault, Prompt, Reply, Usage
from peerjury.actors.providers.anthropic import Anthropic
from peerjury.actors.providers.bodies import NotAReply, at, parse
from peerjury.actors.providers.connections import Connections, Response, Unusable
from peerjury.actors.providers.faults import ProviderError, error_in, fault_of, page_text
from peerjury.actors.providers.gemini import Gemini
from peerjury.actors.providers.keys import Secrets
from peerjury.actors.providers.presets import PRESETS, SIMULATED
from peerjury.actors.providers.responses import ChatOrResponses
from peerjury.actors.providers.search import SearXNG, Tavily
from peerjury.actors.providers.wire import SIMULATED_HEADER, Request, Wire
from peerjury.events.errors import BadInput
from peerjury.version import VERSION

WIRES: dict[str, Callable[[Endpoint], Wire]] = {
    "openai": ChatOrResponses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "tavily": Tavily,
    "searxng": SearXNG,
}

_MOST_PARTS = 16
_LONGEST_MESSAGE = 600
_LONGEST_ID = 300
_CAP_FIELDS = r"max_tokens|max_completion_tokens|max_?output_?tokens"
_EFFORT_FIELDS = r"(reasoning[_. ])?effort|thinking[_ ]?(level|budget|config|\.type)"
_CAP_USED_UP = "could not finish the message because max_tokens"
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


def open_client(endpoint: Endpoint) -> Client:
    """Return a client. It connects on first use, inside the event loop that uses it."""
    release = None
    if endpoint.provider == SIMULATED:
        from peerjury.actors.simulator.embedded import simulated_endpoint

        endpoint, release = simulated_endpoint(endpoint)
    preset = PRESETS[endpoint.provider]
    endpoint = replace(endpoint, base_url=endpoint.base_url or preset.base_url)
    try:
        return HttpClient(WIRES[preset.wire](endpoint), release)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise BadInput(
            f"{endpoint.name} has no usable address ({error}). Check base_url."
        ) from None


class HttpClient:
    """Sends a prompt once. Whatever happens comes back as a `Reply` that is safe to log."""

    def __init__(self, wire: Wire, release: Callable[[], None] | None = None) -> None:
        self._wire, self._endpoint, self._release = wire, wire.endpoint, release
        self._secrets = Secrets(wire.endpoint)
        self._key = self._secrets.key
        self._simulated = wire.endpoint.persona is not None
        # Connecting and the TLS handshake both give up before the call's deadline, so a call
        # that reaches the deadline was sent.
        self._connections = Connections(wire.base, min(15, 0.45 * wire.endpoint.timeout_s))
        self._headers = {
            "accept": "application/json",
            "accept-encoding": "gzip",
            "content-type": "application/json",
            "user-agent": f"peerjury/{VERSION}",
            **(wire.authorization(self._key.value) if self._key.value else {}),
        }

    async def send(self, prompt: Prompt) -> Reply:
        if self._secrets.problem:
            return Reply(fault=Fault("denied", self._secrets.problem))
        started = time.perf_counter()
        deadline = asyncio.get_running_loop().time() + self._endpoint.timeout_s
        try:
            said = tuple(replace(each, text=_whole(each.text)) for each in prompt.messages)
            request = self._wire.request(replace(prompt, messages=said))
            reply, document = await self._exchange(request, prompt, deadline)
            for _ in range(_MOST_PARTS - 1):
                if reply.fault or not (sequel := self._wire.sequel(request, document, reply)):
                    break
                part, document = await self._exchange(sequel, prompt, deadline)
                reply = _joined(reply, part)
        except Exception as error:
            # Only the request can be at fault here: `_exchange` answers for all that follows.
            reply = Reply(fault=Fault("denied", f"No request could be made: {_cause(error)}"))
        return self._safe(reply, time.perf_counter() - started)

    async def aclose(self) -> None:
        try:
            await self._connections.aclose()
        finally:
            release, self._release = self._release, None
            if release:
                release()

    async def _exchange(
        self, request: Request, prompt: Prompt, deadline: float
    ) -> tuple[Reply, Any]:
        content = None if request.body is None else orjson.dumps(request.body)
        headers = self._headers | request.headers | self._secrets.headers
        try:
            # One deadline for the whole call: a trickle of blank lines outlasts any read timeout.
            async with asyncio.timeout_at(deadline):
                response = await self._connections.request(request.url, headers, content)
            reply, document = self._read(request, response, prompt)
        except TimeoutError:
            waited = f"No whole reply within {self._endpoint.timeout_s:g} s, the call's timeout_s."
            return Reply(fault=Fault("timeout", waited, maybe_billed=True)), None
        except Unusable as error:
            return Reply(fault=Fault("denied", str(error))), None
        except _NEVER_SENT as error:
            unreached = f"Cannot connect to {self._address}: {_cause(error)}"
            return Reply(fault=Fault("server", unreached)), None
        except Exception as error:
            lost = f"The call to {self._address} broke off: {_cause(error)}"
            return Reply(fault=Fault("server", lost, maybe_billed=True)), None
        self._simulated |= SIMULATED_HEADER in response.headers
        return reply, document

    @property
    def _address(self) -> str:
        return self._wire.base.netloc.decode("ascii")

    def _read(self, sent: Request, response: Response, prompt: Prompt) -> tuple[Reply, Any]:
        document = None
        try:
            if response.flaw:
                raise NotAReply(response.flaw)
            document = parse(response.body)
            failed = at(document, "choices", 0) if at(document, "choices", 0, "error") else document
            if response.status < 300 and not _is_error(failed):
                return self._wire.read(document, prompt), document
            provider_error = error_in(response.status, failed)
        except NotAReply as flaw:
            words = page_text(response.body).strip() if document is None else ""
            if document is None and response.status < 300 and _is_page(response):
                page = (
                    f"{self._address} sent a web page, so no model was reached. Sign in to the "
                    f"network or proxy, or check base_url. The page says: {words or 'nothing'}"
                )
                return Reply(fault=Fault("server", page)), None
            said = f"the server sent {flaw}" + (f": {words}" if words else ".")
            provider_error = ProviderError(response.status, said)
        if provider_error.status == 400 and provider_error.says(_CAP_USED_UP):
            # OpenAI's way to say that reasoning took the whole cap. The model ran, and is healthy.
            return Reply(finish="length", usage=self._wire.usage(document)), document
        fault, usage = self._fault(sent, response, provider_error), self._wire.usage(document)
        if usage is not None:
            fault = replace(fault, maybe_billed=False)
        elif response.status < 300 and fault.kind == "server":
            fault = replace(fault, maybe_billed=True)
        return Reply(usage=usage, fault=fault), document

    def _fault(self, sent: Request, response: Response, provider_error: ProviderError) -> Fault:
        fault = fault_of(provider_error, response.headers, self._endpoint.provider)
        if provider_error.status in (400, 422) and (remedy := self._plan_remedy(provider_error)):
            return Fault("denied", f"{remedy} {fault.message}")
        if fault.kind == "rejected" or provider_error.status in (404, 500, 501):
            if dropped := self._wire.lower_cap(sent, provider_error) or self._wire.adapt(
                sent, provider_error
            ):
                return Fault("adapted", f"The server refuses {dropped}. {fault.message}")
            # Every prompt would meet the same refusal, and a mended plan should try them again.
            if fault.kind == "rejected" and (setting := self._refused_setting(provider_error)):
                return Fault("denied", f"Change this model's {setting}. {fault.message}")
        if fault.kind == "denied" and (remedy := self._remedy(provider_error.status)):
            return replace(fault, message=f"{remedy} {fault.message}")
        return fault

    def _plan_remedy(self, provider_error: ProviderError) -> str | None:
        """Name what only the plan can mend. Without its effort, another model would be ranked."""
        if self._endpoint.effort is not None and provider_error.names(_EFFORT_FIELDS):
            return "Change this model's effort."
        if provider_error.names("anthropic-workspace-id"):
            return "Give this model headers: {anthropic-workspace-id: YOUR_WORKSPACE_ID}."
        return None

    def _refused_setting(self, provider_error: ProviderError) -> str | None:
        if provider_error.says(r"context|too long|prompt|input (length|tokens)"):
            return None
        if provider_error.names(_CAP_FIELDS):
            return "max_tokens"
        if self._endpoint.temperature is not None and provider_error.names("temperature"):
            return "temperature"
        blamed = (name for name in self._endpoint.params if provider_error.names(re.escape(name)))
        return next((f"params.{name}" for name in blamed), None)

    def _remedy(self, status: int) -> str | None:
        if status == 403 and self._endpoint.provider == "searxng":
            return "Add json to search.formats in SearXNG's settings.yml."
        if status in (401, 403) and self._endpoint.variables:
            return f"Check the key in {' and '.join(self._endpoint.variables)}."
        if status in (401, 403):
            return "No key was sent; name its variable in api_key_env."
        if 300 <= status < 400:
            return "Redirects are not followed; give the final address as base_url."
        return "Check the model's id and base_url." if status in (404, 405) else None

    def _safe(self, reply: Reply, latency_s: float) -> Reply:
        """Take out the key, which a server may echo anywhere, before anything is shortened."""
        fault, served = reply.fault, reply.served
        if fault:
            message = " ".join(_whole(self._secrets.out_of_message(fault.message)).split())
            shown = "".join(filter(str.isprintable, message[:_LONGEST_MESSAGE]))
            fault = replace(fault, message=shown)
        return replace(
            reply,
            text=_whole(self._secrets.out_of_reply(reply.text)),
            served=served and _whole(self._secrets.out_of_reply(served))[:_LONGEST_ID],
            latency_s=latency_s,
            simulated=self._simulated,
            fault=fault,
        )


def _is_page(response: Response) -> bool:
    """Go by the body first: careless servers call a reply HTML, and a broken one may be billed."""
    start = response.body[:1024].decode("utf-8-sig", "replace").lstrip()
    if not start or start.startswith(("{", "[", "data:", "event:", ":")):
        return False
    return start.startswith("<") or "html" in response.headers.get("content-type", "").lower()


def _is_error(document: Any) -> bool:
    return bool(at(document, "error")) or "error" in (at(document, "object"), at(document, "type"))


def _joined(first: Reply, then: Reply) -> Reply:
    """Add a part to a reply. If the part failed, so did the call, and every part is still owed."""
    usage = first.usage if then.fault else None
    if first.usage and then.usage:
        usage = Usage(*map(sum, zip(astuple(first.usage), astuple(then.usage), strict=True)))
    text = "" if then.fault else first.text + then.text
    return replace(then, text=text, usage=usage, served=then.served or first.served)


def _whole(text: str) -> str:
    """Replace lone surrogates, as `events.base.storable` does at the price of loading pydantic."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _cause(error: BaseException) -> str:
    """Prefer the system's own words, which "All connection attempts failed" wraps."""
    inner: BaseException | None = error
    for _ in range(10):
        if inner is None or isinstance(inner, ssl.SSLError | socket.gaierror):
            break
        if isinstance(inner, OSError) and inner.errno:
            return os.strerror(inner.errno)
        grouped = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else None
        inner = grouped or inner.__cause__ or inner.__context__
    return str(error) or type(error).__name__
