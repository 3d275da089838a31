"""The supervisor's hold on its callers: it sends them calls and replaces the ones that die."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Fault, Prompt, Reply
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.recording import Arrival, SentCall
from peerjury.actors.engine.runtime import CallerLost, Runtime, WorkerHandle
from peerjury.events.errors import PeerjuryError

_MOST_FAILED_STARTS = 3
_OVERDUE_S = 60
"""A caller that is silent this long past a call's deadline is taken for dead."""


class Replica:
    """One caller of a model, with the calls that it has been given."""

    def __init__(
        self,
        config: ModelConfig,
        runtime: Runtime,
        arrivals: list[Arrival],
        wake: Callable[[], None],
    ) -> None:
        self._room = math.ceil(config.endpoint.concurrency / config.replicas)
        self._config = replace(config, endpoint=replace(config.endpoint, concurrency=self._room))
        self._runtime, self._arrivals, self._wake = runtime, arrivals, wake
        self.calls: dict[str, SentCall] = {}
        self.worker: WorkerHandle | None = None
        self.problem: str | None = None
        """Why no caller could be started, once that is final."""
        self._node: str | None = None
        self._unsent: list[tuple[str, Prompt]] = []
        self._starting = False
        self._exchanges = 0
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def has_room(self) -> bool:
        return self.worker is not None and len(self.calls) < self._room

    def start(self) -> None:
        if self.worker is None and not self._starting and self.problem is None:
            self._starting = True
            self._in_background(self._start())

    async def _start(self) -> None:
        for tries_left in reversed(range(_MOST_FAILED_STARTS)):
            try:
                self.worker, self._node = await self._runtime.spawn(self._config)
                break
            except Exception as error:
                if isinstance(error, PeerjuryError) or not tries_left:
                    self.problem = f"Its actor did not start: {error}"
                    break
        self._starting = False
        self._wake()

    def assign(self, call: SentCall, prompt: Prompt) -> None:
        self.calls[call.task.work.id] = call
        self._unsent.append((call.task.work.id, prompt))

    def send(self) -> None:
        """Send the assigned calls, and keep an exchange open while any is in flight."""
        if self.worker is not None and (self._unsent or (self.calls and not self._exchanges)):
            self._exchanges += 1
            self._in_background(self._exchange(self.worker, self._unsent))
            self._unsent = []

    async def _exchange(self, worker: WorkerHandle, prompts: list[tuple[str, Prompt]]) -> None:
        try:
            async with asyncio.timeout(self._config.endpoint.timeout_s + _OVERDUE_S):
                replies = await worker.exchange(prompts)
        except (CallerLost, TimeoutError):
            if worker is self.worker:
                self.abandon("The model's actor died with the call in flight.")
            return
        if worker is self.worker:
            self._exchanges -= 1
            self._arrivals.extend(
                Arrival(self.calls.pop(work_id), reply, self._node) for work_id, reply in replies
            )
            if replies or not self._exchanges:
                self._wake()

    def abandon(self, why: str) -> None:
        """Let the caller go. Whatever it had been sent may have been billed."""
        unsent = {work_id for work_id, _ in self._unsent}
        for work_id, call in self.calls.items():
            lost = Fault("lost", why, maybe_billed=work_id not in unsent)
            self._arrivals.append(Arrival(call, Reply(fault=lost), self._node))
        if self.worker is not None:
            self._in_background(self.worker.close())
        self.worker, self.calls, self._unsent, self._exchanges = None, {}, [], 0
        self._wake()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.worker is not None:
            await self.worker.close()

    def _in_background(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
