"""The supervisor's callers and writer as Ray actors.

Ray restarts and retries nothing here. A call that it sent again would be paid for twice, with no
record of the first, so the supervisor replaces dead actors itself.
"""

import asyncio
import itertools
import os
import pickle
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from peerjury.actors.calls import FUNCTION, Endpoint, Reply
from peerjury.actors.engine.caller import Order
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.runtime import CallerLost, WorkerHandle
from peerjury.actors.on_ray.model import ModelActor
from peerjury.actors.on_ray.writer import WriterActor
from peerjury.events.errors import PeerjuryError
from peerjury.events.schema import Record
from peerjury.events.store import EventStore
from peerjury.events.store.base import StoreUnavailable
from peerjury.version import VERSION

_SHARE = 0.01
"""Of a CPU or a resource. An actor mostly waits, but Ray spreads only those that claim some."""
_UNREPORTED = {"enable_task_events": False}
"""Ray would report every message to its dashboard, at a cost in CPU."""
_START_S = 120
_MOST_WRITERS = 4
_SMALL_PANEL = 12


def on_this_node() -> dict[str, Any]:
    """Return the options that keep an actor beside the run's folder."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here, **_UNREPORTED}


@contextmanager
def own_errors() -> Iterator[None]:
    """Raise what an actor raised as itself, without Ray's account of where it happened."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, PeerjuryError):
            raise error.cause from None
        raise


class _ActorHandle:
    def __init__(self, options: dict[str, Any], *, private: bool) -> None:
        self._actor = ModelActor.options(**options, **_UNREPORTED).remote()  # type: ignore[attr-defined]
        self._private = private
        self.node: str | None = None
        self.closed = False

    async def open(self, endpoint: Endpoint, *, shared: bool) -> int:
        try:
            with own_errors():
                async with asyncio.timeout(_START_S):
                    client, node = await self._actor.open.remote(VERSION, endpoint)
        except Exception as error:
            # What one model lacks is no reason to end the calls of the others.
            if not (shared and isinstance(error, PeerjuryError | RayTaskError)):
                await self.close()
            if isinstance(error, TimeoutError):
                raise TimeoutError(f"no node had room for it within {_START_S} s.") from None
            raise
        self.node = None if self._private else node
        return int(client)

    async def exchange(self, orders: Sequence[Order]) -> list[tuple[str, Reply]]:
        pickled = await self._ask("exchange", pickle.dumps(orders))
        replies: list[tuple[str, Reply]] = pickle.loads(pickled)
        return replies

    async def batch(self, client: int, action: str, *arguments: Any) -> Any:
        return await self._ask("batch", client, action, *arguments)

    async def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._actor, method).remote(*arguments)
        except RayError as error:
            raise CallerLost from error

    async def close(self) -> None:
        self.closed = True
        ray.kill(self._actor)


class RayRuntime:
    def __init__(
        self,
        store: EventStore,
        configs: Collection[ModelConfig],
        *,
        private: bool,
        actors: int | None,
    ) -> None:
        """Each model gets an actor of its own, unless they are to share a number of `actors`."""
        self._store, self._private, self._sharing = store, private, actors is not None
        self._seq: int | None = None
        self._start_writer()
        # Starting an actor takes a second of CPU. A large panel's start in turn, so that the first
        # can call meanwhile. A small one's start together, since any ballot needs them all.
        cores = os.cpu_count() if private else ray.cluster_resources().get("CPU")
        callers = sum(config.replicas for config in configs)
        at_once = _SMALL_PANEL if callers <= _SMALL_PANEL else max(int(cores or 0), 2)
        self._starts = asyncio.Semaphore(at_once)
        self._shared: dict[int, _ActorHandle] = {}
        self._turns = itertools.cycle(range(min(actors or 0, callers)))
        if any(map(self._is_shared, configs)):
            # It starts while the supervisor works out which models have calls to make.
            self._shared[0] = _ActorHandle({"num_cpus": 0}, private=True)

    def _is_shared(self, config: ModelConfig) -> bool:
        """A function's processes end with its actor, and batches keep theirs busy with files."""
        return self._sharing and not config.batch and config.endpoint.provider != FUNCTION

    def _start_writer(self) -> None:
        self._writer: Any = WriterActor.options(**on_this_node()).remote()  # type: ignore[attr-defined]
        self._opened: Any = self._writer.open.remote(self._store)

    async def spawn(self, config: ModelConfig) -> tuple[WorkerHandle, int]:
        if self._is_shared(config):
            handle = self._next_shared()
            return handle, await handle.open(config.endpoint, shared=True)
        options: dict[str, Any] = {"num_cpus": 0}
        if not self._private:
            options = {"num_cpus": _SHARE, "scheduling_strategy": "SPREAD"}
            if config.resource:
                options = {"num_cpus": 0, "resources": {config.resource: _SHARE}}
        async with self._starts:
            handle = _ActorHandle(options, private=self._private)
            return handle, await handle.open(config.endpoint, shared=False)

    def _next_shared(self) -> _ActorHandle:
        turn = next(self._turns)
        if turn not in self._shared or self._shared[turn].closed:
            self._shared[turn] = _ActorHandle({"num_cpus": 0}, private=True)
        return self._shared[turn]

    async def append(self, records: Sequence[Record]) -> None:
        for _ in range(_MOST_WRITERS):
            try:
                with own_errors():
                    if self._opened is not None:
                        head, self._opened = await self._opened, None
                        self._seq = head if self._seq is None else self._seq
                    self._seq = await self._writer.append.remote(records, self._seq)
                return
            except (RayError, StoreUnavailable) as error:
                if isinstance(error, RayError) or self._opened is not None:
                    ray.kill(self._writer)
                    self._start_writer()
                if isinstance(error, StoreUnavailable):
                    raise
        raise PeerjuryError(
            "The log's writer keeps dying. Check this machine's memory, then run the same "
            "command again."
        )
