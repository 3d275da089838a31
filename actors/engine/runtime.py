"""Where the supervisor's callers and writer live. Here, in its own process."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol

from peerjury.actors.calls import Reply
from peerjury.actors.engine.caller import Caller, Order
from peerjury.actors.engine.job import ModelConfig
from peerjury.events.schema import Record
from peerjury.events.store import EventStore
from peerjury.events.writer import LogWriter
from peerjury.version import VERSION


class CallerLost(Exception):
    """A caller died or was cut off, and its calls in flight went with it."""


class WorkerHandle(Protocol):
    """The supervisor's end of one caller."""

    node: str | None
    """Where it runs, if there are several."""

    async def exchange(self, orders: Sequence[Order]) -> list[tuple[str, Reply]]: ...

    async def batch(self, client: int, action: str, *arguments: Any) -> Any:
        """Call a method of the model's `BatchClient`."""

    async def close(self) -> None: ...


class Runtime(Protocol):
    async def spawn(self, config: ModelConfig) -> tuple[WorkerHandle, int]:
        """Return a caller that is ready to call this model, and the number of its client there."""

    async def append(self, records: Sequence[Record]) -> None:
        """Return once the records are on disk."""


class LocalRuntime:
    """Runs everything on one event loop, for small jobs and for tests."""

    def __init__(self, store: EventStore) -> None:
        self._writer = LogWriter(store, begun=True)

    async def spawn(self, config: ModelConfig) -> tuple[WorkerHandle, int]:
        caller = Caller()
        return caller, caller.open(VERSION, config.endpoint)

    async def append(self, records: Sequence[Record]) -> None:
        await asyncio.to_thread(self._writer.append_records, records)

    def close(self) -> None:
        self._writer.close()
