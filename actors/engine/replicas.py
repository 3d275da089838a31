"""The supervisor's hold on its callers: it sends them calls and replaces the ones that die."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Fault, Prompt, Reply
from peerjury.actors.engine.caller import Order
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.recording import Arrival, SentCall
from peerjury.actors.engine.runtime import CallerLost, Runtime, WorkerHandle
from peerjury.events.errors import PeerjuryError

_MOST_FAILED_STARTS = 3
_OVERDUE_S = 60
"""A caller that is silent this long past a call's deadline is taken for dead."""


class Workers:
    """The callers that have started. Their replies gather in `arrivals`."""

    def __init__(self, runtime: Runtime, wake: Callable[[], None]) -> None:
        self.runtime, self.wake = runtime, wake
        self.arrivals: list[Arrival] = []
        self._by_handle: dict[WorkerHandle, Worker] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def at(self, handle: WorkerHandle) -> "Worker":
        if handle not in self._by_handle:
            self._by_handle[handle] = Worker(handle, self)
        return self._by_handle[handle]

    def calls(self) -> Iterator[SentCall]:
        for worker in self._by_handle.values():
            yield from (call for _, call in worker.calls.values())

    def send(self) -> None:
        for worker in self._by_handle.values():
            worker.send()

    def abandon(self, why: str) -> None:
        for worker in self._by_handle.values():
            worker.abandon(why)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(w.handle.close() for w in self._by_handle.values() if not w.lost))

    def in_background(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class Worker:
    """One caller, with the calls that it has been given. They may be of several models."""

    def __init__(self, handle: WorkerHandle, workers: Workers) -> None:
        self.handle, self._workers = handle, workers
        self.calls: dict[str, tuple[Replica, SentCall]] = {}
        self.unsent: list[Order] = []
        self.timeout_s = 0.0
        """The longest of its models'."""
        self.lost = False
        self._exchanges = 0

    def send(self) -> None:
        """Send the assigned calls, and keep an exchange open while any is in flight."""
        if self.unsent or (self.calls and not self._exchanges):
            self._exchanges += 1
            self._workers.in_background(self._exchange(self.unsent))
            self.unsent = []

    async def _exchange(self, orders: Sequence[Order]) -> None:
        try:
            async with asyncio.timeout(self.timeout_s + _OVERDUE_S):
                replies = await self.handle.exchange(orders)
        except (CallerLost, TimeoutError):
            self.abandon("The model's actor died with the call in flight.")
            return
        if self.lost:
            return
        self._exchanges -= 1
        for work_id, reply in replies:
            self._arrive(work_id, reply)
        if replies or not self._exchanges:
            self._workers.wake()

    def _arrive(self, work_id: str, reply: Reply) -> None:
        replica, call = self.calls.pop(work_id)
        replica.in_flight -= 1
        self._workers.arrivals.append(Arrival(call, reply, self.handle.node))

    def abandon(self, why: str) -> None:
        """Let the caller go. Whatever it had been sent may have been billed."""
        if self.lost:
            return
        unsent = {work_id for _, work_id, _ in self.unsent}
        for work_id in list(self.calls):
            lost = Fault("lost", why, maybe_billed=work_id not in unsent)
            self._arrive(work_id, Reply(fault=lost))
        self.lost, self.unsent = True, []
        self._workers.in_background(self.handle.close())
        self._workers.wake()


class Replica:
    """One client of a model, on whichever caller the runtime gives it."""

    def __init__(self, config: ModelConfig, workers: Workers) -> None:
        self._room = math.ceil(config.endpoint.concurrency / config.replicas)
        self._config = replace(config, endpoint=replace(config.endpoint, concurrency=self._room))
        self._workers = workers
        self.in_flight = 0
        self.problem: str | None = None
        """Why no caller could be started, once that is final."""
        self._worker: Worker | None = None
        self._client = 0
        self._starting = False

    @property
    def _is_ready(self) -> bool:
        return self._worker is not None and not self._worker.lost

    @property
    def has_room(self) -> bool:
        return self.in_flight < self._room and self._is_ready

    def start(self) -> None:
        if not (self._is_ready or self._starting) and self.problem is None:
            self._starting = True
            self._workers.in_background(self._start())

    async def _start(self) -> None:
        for tries_left in reversed(range(_MOST_FAILED_STARTS)):
            try:
                handle, self._client = await self._workers.runtime.spawn(self._config)
            except Exception as error:
                if isinstance(error, PeerjuryError) or not tries_left:
                    self.problem = f"Its actor did not start: {error}"
                    break
            else:
                worker = self._worker = self._workers.at(handle)
                worker.timeout_s = max(worker.timeout_s, self._config.endpoint.timeout_s)
                break
        self._starting = False
        self._workers.wake()

    def assign(self, call: SentCall, prompt: Prompt) -> None:
        assert self._worker is not None
        self.in_flight += 1
        self._worker.calls[call.task.work.id] = self, call
        self._worker.unsent.append((self._client, call.task.work.id, prompt))
