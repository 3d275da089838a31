"""One HTTP/1.1 connection with no proxy: h11 speaks, and anyio connects.

httpx rests on the same two. Its pool, locks and time-outs, which a connection with one caller
and one deadline does not need, cost more CPU than all the rest of a call.
"""

import select
import socket
import ssl
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

import anyio
import h11
import httpx
from anyio.abc import ByteStream, SocketAttribute
from anyio.streams.tls import TLSStream

Content = bytes | AsyncIterator[bytes] | None

# Common servers drop an idle connection after five seconds. A request sent at that moment
# fails in a way that cannot be told from one that was processed.
IDLE_S = 4
_MOST_HEADER_BYTES = 100 * 2**10
_BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError)


class Direct(httpx.AsyncByteStream):
    """Is also the body of its current response. It fails as httpx does, and never retries."""

    def __init__(
        self, tls: ssl.SSLContext, connect_s: float, options: Iterable[tuple[int, int, int]]
    ) -> None:
        self._tls, self._connect_s, self._options = tls, connect_s, options
        self._stream: ByteStream | None = None
        self._origin: tuple[str, bytes] | None = None
        self._fresh_until = 0.0

    async def send(
        self, method: str, url: httpx.URL, headers: dict[str, str], content: Content
    ) -> httpx.Response:
        """Return the response once its headers are in. The caller must close it."""
        given = {"host": url.netloc.decode("ascii")}
        given.update((name.lower(), text) for name, text in headers.items())
        if isinstance(content, bytes) or (content is None and method == "POST"):
            given["content-length"] = str(len(content or b""))
        elif content and "content-length" not in given:
            given["transfer-encoding"] = "chunked"
        request = h11.Request(method=method, target=url.raw_path, headers=list(given.items()))
        try:
            stream = await self._ready(url)
            # A server may refuse a request before it has read it all, and say why.
            with suppress(*_BROKEN):
                await self._write(stream, request, content)
            while not isinstance(head := await self._next(), h11.Response):
                if not isinstance(head, h11.InformationalResponse):
                    raise httpx.RemoteProtocolError("The server left HTTP.")
            return httpx.Response(head.status_code, headers=head.headers.raw_items(), stream=self)
        except BaseException:
            await self.disconnect()
            raise

    async def _ready(self, url: httpx.URL) -> ByteStream:
        origin = url.scheme, url.netloc
        fresh = origin == self._origin and time.monotonic() < self._fresh_until
        # All that a server can say to an idle connection is goodbye.
        if self._stream and fresh and not _has_input(self._socket):
            return self._stream
        await self.disconnect()
        try:
            self._stream = await self._connect(url)
        except TimeoutError as error:
            raise httpx.ConnectTimeout(str(error)) from error
        except (OSError, anyio.EndOfStream, *_BROKEN) as error:
            raise httpx.ConnectError(str(error)) from error
        self._origin = origin
        self._http = h11.Connection(h11.CLIENT, _MOST_HEADER_BYTES)
        return self._stream

    async def _connect(self, url: httpx.URL) -> ByteStream:
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("The address must start with http:// or https://.")
        host, secure = url.raw_host.decode("ascii"), url.scheme == "https"
        with anyio.fail_after(self._connect_s):
            self._stream = await anyio.connect_tcp(host, url.port or (443 if secure else 80))
        self._socket = self._stream.extra(SocketAttribute.raw_socket)
        for option in self._options:
            self._socket.setsockopt(*option)
        if not secure:
            return self._stream
        self._tls.set_alpn_protocols(["http/1.1"])
        with anyio.fail_after(self._connect_s):
            return await TLSStream.wrap(
                self._stream, hostname=host, ssl_context=self._tls, standard_compatible=False
            )

    async def _write(self, stream: ByteStream, request: h11.Request, content: Content) -> None:
        unsent = self._http.send(request)
        if isinstance(content, bytes):
            unsent += self._http.send(h11.Data(content))
        elif content:
            async for chunk in content:
                await stream.send(unsent + self._http.send(h11.Data(chunk)))
                unsent = b""
        if unsent := unsent + self._http.send(h11.EndOfMessage()):
            await stream.send(unsent)

    async def _next(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._read())
        except h11.RemoteProtocolError as error:
            raise httpx.RemoteProtocolError(str(error)) from error
        return event

    async def _read(self) -> bytes:
        try:
            if self._stream is None:
                raise anyio.ClosedResourceError
            return await self._stream.receive()
        except anyio.EndOfStream:
            if self._http.their_state is h11.SEND_RESPONSE:
                silent = "Server disconnected without sending a response."
                raise httpx.RemoteProtocolError(silent) from None
            return b""
        except (OSError, *_BROKEN) as error:
            raise httpx.ReadError(str(error)) from error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        """End the response. Only one that was read to its end leaves the connection usable."""
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            # Anything after the response would be taken for the next request's.
            if not self._http.trailing_data[0]:
                self._fresh_until = time.monotonic() + IDLE_S
                return
        await self.disconnect()

    async def disconnect(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            await stream.aclose()


def _has_input(connection: socket.socket) -> bool:
    if (descriptor := connection.fileno()) < 0:
        return True
    if not hasattr(select, "poll"):  # Windows, whose select takes a descriptor of any number.
        return bool(select.select([descriptor], [], [], 0)[0])
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))
