"""Sockets that stay alive in silence, and send a request's headers and body in one write.

httpx writes the two apart, and each write costs a system call and a turn of the event loop.
"""

import socket
import ssl
from contextlib import suppress
from typing import Any

import httpcore
import httpx

# A model may think for minutes in silence, and routers forget a connection that is idle so long.
# macOS calls the idle time TCP_KEEPALIVE.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _PROBES.items()
        if hasattr(socket, name)
    ),
]


class _Joining(httpcore.AsyncNetworkStream):
    """Holds what is written until the reply is asked for."""

    def __init__(self, stream: httpcore.AsyncNetworkStream) -> None:
        self._stream, self._held = stream, b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held += buffer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        held, self._held = self._held, b""
        # A server may refuse a request before it has read it all. Its refusal is still to be read.
        with suppress(httpcore.WriteError):
            await self._stream.write(held)
        return await self._stream.read(max_bytes, timeout)

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.AsyncNetworkStream:
        return _Joining(await self._stream.start_tls(ssl_context, server_hostname, timeout))

    async def aclose(self) -> None:
        await self._stream.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _Backend(httpcore.AnyIOBackend):
    async def connect_tcp(self, *args: Any, **kwargs: Any) -> httpcore.AsyncNetworkStream:
        kwargs["socket_options"] = _KEEP_ALIVE  # httpx's own setting is lost behind a proxy.
        return _Joining(await super().connect_tcp(*args, **kwargs))


def join_writes(transport: httpx.AsyncHTTPTransport) -> None:
    # httpx has no setting for httpcore's backend. Where it has moved, calls still work.
    with suppress(AttributeError):
        transport._pool._network_backend = _Backend()
