"""Requests to one endpoint, and what their failures mean. Runs and the router share it."""

import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import httpx
import orjson

from peerjury.actors.bodies import NotAReply, at, parse
from peerjury.actors.calls import Endpoint, Fault
from peerjury.actors.providers.connections import Connections, Content, Unusable, read_body
from peerjury.actors.providers.faults import ProviderError, error_in, fault_of, page_text
from peerjury.actors.providers.google_tokens import GoogleTokens
from peerjury.actors.providers.keys import Secrets
from peerjury.actors.providers.registry import SIMULATED, wire_for
from peerjury.actors.providers.wire import Request, Wire
from peerjury.events.errors import BadInput
from peerjury.version import VERSION

_LONGEST_MESSAGE = 600
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "gzip",
    "content-type": "application/json",
    "user-agent": f"peerjury/{VERSION}",
}


@dataclass(eq=False)
class Failed(Exception):
    """A call gave no answer, or broke off. `document` is the body, which may say what it cost."""

    fault: Fault
    provider_error: ProviderError | None = None
    document: Any = None

    def __str__(self) -> str:
        return self.fault.message


class Transport:
    """It connects on first use, inside the event loop that uses it, and never retries."""

    def __init__(self, endpoint: Endpoint, connect_s: float) -> None:
        self._simulator = ExitStack()
        if endpoint.provider == SIMULATED:
            from peerjury.actors.simulator.embedded import simulated_endpoint

            endpoint, release = simulated_endpoint(endpoint)
            if release:
                self._simulator.callback(release)
        try:
            self.wire = wire_for(endpoint)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise BadInput(
                f"{endpoint.name} has no usable address ({error}). Check base_url."
            ) from None
        self.secrets = Secrets(endpoint)
        self.tokens = GoogleTokens() if self.wire.provider.gets_google_token(endpoint) else None
        self._address = self.wire.base.netloc.decode("ascii")
        # Connecting and the TLS handshake both give up before the call's deadline, so a call
        # that reaches the deadline was sent.
        self._connections = Connections(self.wire.base, min(connect_s, 0.45 * endpoint.timeout_s))

    async def aclose(self) -> None:
        with self._simulator:
            await self._connections.aclose()

    def open(self, wire: Wire, request: Request) -> AbstractAsyncContextManager[httpx.Response]:
        """Return a context that sends the request, with the key where this format wants it."""
        if request.body is None:
            return self.stream(wire, "GET", request.url, request.headers, None)
        return self.stream(wire, "POST", request.url, request.headers, orjson.dumps(request.body))

    def stream(
        self, wire: Wire, method: str, url: httpx.URL, headers: dict[str, str], content: Content
    ) -> AbstractAsyncContextManager[httpx.Response]:
        if self.tokens:
            return self._with_token(self.tokens, wire, method, url, headers, content)
        return self._with_key(wire, method, url, headers, content)

    @asynccontextmanager
    async def _with_token(
        self,
        tokens: GoogleTokens,
        wire: Wire,
        method: str,
        url: httpx.URL,
        headers: dict[str, str],
        content: Content,
    ) -> AsyncIterator[httpx.Response]:
        if fault := await tokens.renew():
            raise Failed(fault)
        self.secrets.use_token(tokens.token)
        async with self._with_key(wire, method, url, tokens.headers | headers, content) as response:
            yield response

    def _with_key(
        self, wire: Wire, method: str, url: httpx.URL, headers: dict[str, str], content: Content
    ) -> AbstractAsyncContextManager[httpx.Response]:
        key = wire.authorization(self.secrets.key) if self.secrets.key else {}
        headers = _HEADERS | key | headers | self.secrets.headers
        return self._connections.open(method, url, headers, content)

    async def receive(self, response: httpx.Response) -> tuple[bytes, Any]:
        """Return a whole body and its JSON, or raise `Failed` if it is an error or not JSON."""
        status, headers, body = response.status_code, response.headers, b""
        try:
            document = parse(body := await read_body(response))
        except NotAReply as flaw:
            words = page_text(body).strip()
            if status < 300 and _is_page(body, headers):
                page = (
                    f"{self._address} sent a web page, so no model was reached. Sign in to the "
                    f"network or proxy, or check base_url. The page says: {words or 'nothing'}"
                )
                raise Failed(Fault("server", page)) from None
            said = f"the server sent {flaw}" + (f": {words}" if words else ".")
            raise self._failure(ProviderError(status, said), headers) from None
        self.check(status, document, headers)
        return body, document

    def check(self, status: int, document: Any, headers: Mapping[str, str]) -> None:
        """Raise `Failed` for an error, which may come with any status or in mid-stream."""
        part = at(document, "choices", 0) if at(document, "choices", 0, "error") else document
        if status >= 300 or at(part, "error") or "error" in (at(part, "object"), at(part, "type")):
            failure = self._failure(error_in(status, part), headers)
            if status < 300 and failure.fault.kind == "server":
                failure.fault = replace(failure.fault, maybe_billed=True)
            raise replace(failure, document=document)

    def _failure(self, error: ProviderError, headers: Mapping[str, str]) -> Failed:
        return Failed(fault_of(error, headers, self.wire.endpoint.provider), error)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn whatever goes wrong in a call into `Failed`."""
        try:
            yield
        except Failed:
            raise
        except NotAReply as flaw:
            raise self._failure(ProviderError(200, f"the server sent {flaw}."), {}) from None
        except Exception as error:
            raise Failed(self._fault(error)) from error

    def _fault(self, error: Exception) -> Fault:
        if isinstance(error, TimeoutError):
            waited = f"No whole reply within {self.wire.endpoint.timeout_s:g} s"
            return Fault("timeout", f"{waited}, the call's timeout_s.", maybe_billed=True)
        if isinstance(error, Unusable):
            return Fault("denied", str(error))
        if isinstance(error, _NEVER_SENT):
            return Fault("server", f"Cannot connect to {self._address}: {cause_of(error)}")
        lost = f"The call to {self._address} broke off: {cause_of(error)}"
        return Fault("server", lost, maybe_billed=True)

    def without_key(self, fault: Fault) -> Fault:
        """Take out the key, which a server may echo anywhere, before the message is shortened."""
        message = " ".join(encodable(self.secrets.out_of_message(fault.message)).split())
        return replace(fault, message="".join(filter(str.isprintable, message[:_LONGEST_MESSAGE])))


def _is_page(body: bytes, headers: Mapping[str, str]) -> bool:
    """Go by the body first: careless servers call a reply HTML, and a broken one may be billed."""
    start = body[:1024].decode("utf-8-sig", "replace").lstrip()
    if not start or start.startswith(("{", "[", "data:", "event:", ":")):
        return False
    return start.startswith("<") or "html" in headers.get("content-type", "").lower()


def encodable(text: str) -> str:
    """Replace lone surrogates, as `events.base.storable` does at the price of loading pydantic."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cause_of(error: BaseException) -> str:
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
