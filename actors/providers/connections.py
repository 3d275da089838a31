"""HTTP to one address: one request at a time on each connection, and bounded replies."""

import functools
import ipaddress
import os
import socket
import ssl
import sys
import urllib.request
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from urllib.parse import urlsplit

import httpx

from peerjury.actors.bodies import MAX_REPLY_BYTES, NotAReply

Content = bytes | AsyncIterator[bytes] | None

# Common servers drop an idle connection after five seconds. A request sent at that moment
# fails in a way that cannot be told from one that was processed.
IDLE_S = 4
_DEFAULT_PORTS = {"http": 80, "https": 443}
_TOO_LARGE = f"a body of more than {MAX_REPLY_BYTES >> 20} MiB"

# A model may think for minutes in silence, and routers forget a connection that is idle so long.
# macOS calls the idle time TCP_KEEPALIVE. httpcore does not apply these behind a proxy.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in _PROBES.items()
    if hasattr(socket, name)
]


class Unusable(Exception):
    """This machine's settings allow no connection."""


class Connections:
    """A stack of httpx transports, each of one connection. No redirects, cookies or retries.

    An httpx pool scans all its connections for every request, so its cost grows with the calls
    in flight. A stack costs the same at any size, and reuses the warmest connection first.
    """

    def __init__(self, address: httpx.URL, connect_s: float) -> None:
        self._address = address
        # The caller sets one deadline for the whole call, so reads and writes need none.
        self._extensions = {"timeout": {"connect": connect_s}}
        self._all: list[httpx.AsyncHTTPTransport] = []
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @asynccontextmanager
    async def open(
        self, method: str, url: httpx.URL, headers: dict[str, str], content: Content
    ) -> AsyncIterator[httpx.Response]:
        """Send a request. The response's body is still to come."""
        request = httpx.Request(
            method, url, headers=headers, content=content, extensions=self._extensions
        )
        connection = self._idle.pop() if self._idle else self._another()
        try:
            async with aclosing(await connection.handle_async_request(request)) as response:
                yield response
        finally:
            self._idle.append(connection)

    async def aclose(self) -> None:
        for connection in self._all:
            await connection.aclose()

    def _another(self) -> httpx.AsyncHTTPTransport:
        try:
            made = httpx.AsyncHTTPTransport(
                _tls(self._address.scheme == "https"),
                limits=httpx.Limits(max_connections=1, keepalive_expiry=IDLE_S),
                proxy=self._proxy,
                socket_options=_KEEP_ALIVE,
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            # The error's own words may quote a proxy's password.
            raise Unusable(
                f"A connection cannot be set up ({type(error).__name__}). Check SSL_CERT_FILE "
                "and the proxy variables; a SOCKS proxy needs httpx[socks] installed."
            ) from None
        self._all.append(made)
        return made

    @functools.cached_property
    def _proxy(self) -> str | None:
        return proxy_for(self._address)


def proxy_for(address: httpx.URL) -> str | None:
    """Return the proxy that the environment names for an address. Loopback never has one."""
    proxies = urllib.request.getproxies()
    if is_loopback(address.host) or _bypasses(address, proxies.get("no")):
        return None
    proxy = proxies.get(address.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _bypasses(address: httpx.URL, no_proxy: str | None) -> bool:
    if no_proxy is None:  # macOS and Windows keep the exceptions in the system's settings.
        return bool(urllib.request.proxy_bypass(address.netloc.decode("ascii")))
    return any(_covers(entry.strip().lower(), address) for entry in no_proxy.split(","))


def _covers(entry: str, address: httpx.URL) -> bool:
    """Match one entry of NO_PROXY as the providers' SDKs do. urllib and httpx know no ranges."""
    with suppress(ValueError):
        network = ipaddress.ip_network(entry.strip("[]"), strict=False)
        return ipaddress.ip_address(address.host) in network
    try:
        named = urlsplit(entry if "://" in entry else f"all://{entry}")
        port, host = named.port, named.hostname or ""
    except ValueError:
        return False
    if named.scheme not in ("all", address.scheme):
        return False
    if port not in (None, address.port or _DEFAULT_PORTS.get(address.scheme)):
        return False
    domain = host.removeprefix("*")
    below = domain if domain.startswith(".") else f".{domain}"
    return host == "*" or address.host == domain or (bool(domain) and address.host.endswith(below))


def is_loopback(host: str) -> bool:
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return number.is_loopback or number.is_unspecified


@functools.cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Load the certificates once, and not for plain HTTP, where httpx still wants a context."""
    return trusted_certificates() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def trusted_certificates() -> ssl.SSLContext:
    """Trust what the environment names, or else the system's store and the public authorities."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return httpx.create_ssl_context()
    if sys.platform == "darwin":  # Only there is the store out of the ssl module's reach.
        import certifi
        import truststore

        keychain = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        keychain.load_verify_locations(certifi.where())
        return keychain
    # On Linux, truststore would read the whole store again for each connection.
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _refuse_unbounded_compression(response: httpx.Response) -> None:
    """httpx decompresses each network read whole, before its size can be checked.

    One layer of gzip expands a read to 64 MiB at most. These could expand it to gigabytes.
    """
    layers = response.headers.get("content-encoding", "").lower()
    if "," in layers or layers in ("br", "zstd"):
        raise NotAReply("a body in a compression that was not asked for")


async def read_body(response: httpx.Response) -> bytes:
    """Return the decompressed body, or raise `NotAReply` as soon as it is too large."""
    if int(response.headers.get("content-length", 0)) > MAX_REPLY_BYTES:
        raise NotAReply(_TOO_LARGE)
    _refuse_unbounded_compression(response)
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            if len(body) + len(chunk) > MAX_REPLY_BYTES:
                raise NotAReply(_TOO_LARGE)
            body += chunk
    except httpx.DecodingError:
        raise NotAReply("a compressed body that is damaged") from None
    return bytes(body)
