"""HTTP for batches, whose bodies are too large to hold in memory."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Any

import httpx

from peerjury.actors.bodies import MAX_REPLY_BYTES, NotAReply, parse
from peerjury.actors.calls import SIMULATED_HEADER
from peerjury.actors.providers.transport import Transport
from peerjury.actors.providers.wire import Request

_CHUNK_BYTES = 2**20
_MOST_BYTES = 2**32
_SLOWEST_BYTES_PER_S = 50_000
"""A transfer has this long on top of the model's `timeout_s`."""


@dataclass(frozen=True)
class Upload:
    size: int
    chunks: AsyncIterator[bytes]


class Spool:
    """A batch's requests in a temporary file, with a `sample` that shows how they were worded."""

    def __init__(self, sample: Request) -> None:
        self.sample, self.count = sample, 0
        self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def between(self, head: bytes, tail: bytes) -> Upload:
        async def chunks() -> AsyncIterator[bytes]:
            yield head
            self.file.seek(0)
            while chunk := self.file.read(_CHUNK_BYTES):
                yield chunk
            yield tail

        return Upload(len(head) + self.file.seek(0, 2) + len(tail), chunks())


class BatchHttp:
    def __init__(self, transport: Transport, sample: Request) -> None:
        self._transport, self.wire, self._headers = transport, transport.wire, sample.headers
        self.simulated = False

    async def json(
        self,
        method: str,
        url: httpx.URL,
        body: bytes | Upload | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        with await self._received(method, url, body, {**(headers or {})}) as file:
            return parse(file.read() or b"{}")

    async def lines(self, url: httpx.URL) -> AsyncIterator[Any]:
        """Yield the documents of a JSON Lines file. A damaged line costs only its own reply."""
        with await self._received("GET", url, None, {"accept": "*/*"}) as file:
            while line := file.readline(MAX_REPLY_BYTES):
                with suppress(NotAReply):
                    yield parse(line)

    async def _received(
        self, method: str, url: httpx.URL, body: bytes | Upload | None, headers: dict[str, str]
    ) -> IO[bytes]:
        seconds = self.wire.endpoint.timeout_s
        if isinstance(body, Upload):
            headers["content-length"] = str(body.size)
            seconds += body.size / _SLOWEST_BYTES_PER_S
        content = body.chunks if isinstance(body, Upload) else body
        sending = self._transport.stream(self.wire, method, url, self._headers | headers, content)
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_CHUNK_BYTES))
            async with asyncio.timeout(seconds) as deadline, sending as response:
                self.simulated |= SIMULATED_HEADER in response.headers
                if response.status_code >= 300:
                    await self._transport.receive(response)
                async for chunk in response.aiter_bytes():
                    extra = file.write(chunk) / _SLOWEST_BYTES_PER_S
                    deadline.reschedule((deadline.when() or 0) + extra)
                    if file.tell() > _MOST_BYTES:
                        raise NotAReply(f"a body of more than {_MOST_BYTES >> 30} GiB")
            on_failure.pop_all()
        file.seek(0)
        return file
