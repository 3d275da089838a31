"""A request's headers and body, sent in one write.

httpx writes them apart, and each write costs a system call and a turn of the event loop.
"""

import ssl
from contextlib import suppress
from typing import Any

import httpcore
import httpx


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
        return _Joining(await super().connect_tcp(*args, **kwargs))


def join_writes(transport: httpx.AsyncHTTPTransport) -> None:
    # httpx has no setting for httpcore's backend. Where it has moved, calls only cost more CPU.
    with suppress(AttributeError):
        transport._pool._network_backend = _Backend()
