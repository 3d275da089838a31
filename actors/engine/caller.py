"""What a model actor does: make calls, and hand back replies in batches."""

import asyncio
import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Client, Endpoint, Fault, Prompt, Reply
from peerjury.actors.engine.first_writes import FirstWrites
from peerjury.actors.providers.clients import open_client
from peerjury.events.errors import BadInput
from peerjury.version import VERSION

# A message between actors costs as much CPU as a call, so replies that arrive close together
# travel together: each waits this long for the next, and the first no longer than the most.
_LINGER_S = 0.004
_MOST_LINGER_S = 0.05

Order = tuple[int, str, Prompt]
"""A call to make: the number of its model's client, the id of its work, and its prompt."""


def _allow_sockets() -> None:
    """Each call in flight holds a socket, and the usual limit on open files is 1,024 or less."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard if hard > 0 else 10_240), hard))


class Caller:
    """Holds connections to models. It never retries and remembers nothing that matters."""

    node: str | None = None

    def __init__(self) -> None:
        self._clients: list[tuple[Endpoint, Client, FirstWrites]] = []
        self._calls: set[asyncio.Task[None]] = set()
        self._replies: list[tuple[str, Reply]] = []
        self._changed = asyncio.Event()
        self._turn = 0
        self._batches: dict[int, Any] = {}

    def open(self, version: str, endpoint: Endpoint) -> int:
        """Get ready to call a model and return its client's number, or say what this node lacks."""
        node = socket.gethostname()
        if version != VERSION:
            raise BadInput(f"{node} has peerjury {VERSION}. Install {version} there.")
        for variable in endpoint.variables:
            if not os.environ.get(variable):
                raise BadInput(f"{node} lacks {variable}. Set it there before Ray starts.")
        _allow_sockets()
        self._clients.append((endpoint, open_client(endpoint), FirstWrites()))
        return len(self._clients) - 1

    async def exchange(self, orders: Sequence[Order]) -> list[tuple[str, Reply]]:
        """Start these calls, then wait for replies to any. A later exchange takes over the wait."""
        self._turn = turn = self._turn + 1
        for order in orders:
            self._calls.add(asyncio.create_task(self._call(*order)))
        self._wake()
        while turn == self._turn and self._calls and not self._replies:
            await self._changed.wait()
        deadline, seen = time.monotonic() + _MOST_LINGER_S, 0
        while self._calls and seen < len(self._replies) and time.monotonic() < deadline:
            seen = len(self._replies)
            await asyncio.sleep(_LINGER_S)
        replies, self._replies = self._replies, []
        return replies

    async def _call(self, number: int, work_id: str, prompt: Prompt) -> None:
        _, client, first_writes = self._clients[number]
        started = time.perf_counter()
        try:
            reply = await first_writes.send(client, prompt)
        except Exception as error:
            # A fault in a client must cost one call, not the actor. Its text might hold a key.
            message = f"The reply could not be handled ({type(error).__name__})."
            reply = Reply(fault=Fault("server", message, maybe_billed=True))
        if reply.latency_s is None:
            reply = replace(reply, latency_s=time.perf_counter() - started)
        self._calls.discard(asyncio.current_task())
        self._replies.append((work_id, reply))
        self._wake()

    async def batch(self, client: int, action: str, *arguments: Any) -> Any:
        if client not in self._batches:
            from peerjury.actors.providers.batch_client import BatchClient

            self._batches[client] = BatchClient(self._clients[client][0])
        return await self._batches[client].do(action, *arguments)

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        for each in (*(client for _, client, _ in self._clients), *self._batches.values()):
            await each.aclose()
