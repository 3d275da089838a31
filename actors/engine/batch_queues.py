"""One model's work on its way into batches, and the actor that holds them."""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Iterable
from typing import Any

from peerjury.actors.calls import Fault, Prompt
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.queues import ModelQueue, Outage, Task
from peerjury.actors.engine.recording import SentCall
from peerjury.actors.engine.runtime import CallerLost, Runtime, WorkerHandle
from peerjury.events.errors import PeerjuryError
from peerjury.events.schema import BatchedCall, BatchIntended

MOST_TRIES = 6
"""Batches that one piece of work may fail in before it is left for a later resume."""
_MOST_PROMPTS, _MOST_CHARACTERS = 500, 2**19
"""Prompts go to the actor's disk so many at a time, so the supervisor holds few."""


class BatchQueue:
    def __init__(self, queue: ModelQueue, config: ModelConfig, runtime: Runtime) -> None:
        self.queue, self.name = queue, config.endpoint.name
        self._config, self._runtime = config, runtime
        self.waiting: list[Task] = []
        self.order = math.inf
        """The place, among a run's steps, of the earliest that is waiting."""
        self.refusals = 0
        self._taken = 0
        """The tokens of the prompts that were taken since the last drain."""
        self._last_tokens = 0
        self._batch = _new_name()
        self._staged: list[SentCall] = []
        self._unstaged: list[tuple[SentCall, Prompt]] = []
        self._characters = 0
        self._worker: WorkerHandle | None = None
        self._client = 0
        self._starting = asyncio.Lock()

    def add(self, task: Task, order: int) -> None:
        self.waiting.append(task)
        self.order = min(self.order, order)

    def drain(self) -> list[Task]:
        tasks, self.waiting, self.order, self._taken = self.waiting, [], math.inf, 0
        return tasks

    def has_room(self, most_tokens: float) -> bool:
        """Say whether a prompt like the last would fit. One is taken whatever its size."""
        fits = not self._taken or self._taken + self._last_tokens <= most_tokens
        return fits and self.queue.outage is None

    def refused(self, fault: Fault, batches: Iterable[OpenBatch]) -> None:
        """Take in that a whole batch came to nothing. `batches` are the run's open ones."""
        # While others of its batches are under way, the provider's queue may just be full.
        under_way = any(batch.id for batch in batches if batch.model == self.name)
        self.refusals += fault.kind != "rate_limit" or not under_way
        if fault.kind == "credit":
            self.queue.outage = Outage("credit", fault.message)
        elif fault.kind in ("denied", "rejected") or self.refusals >= MOST_TRIES:
            message = (
                f"Its batch was not taken. To call it directly, remove `batch`. {fault.message}"
            )
            self.queue.outage = Outage("unavailable", message)

    def take(self, call: SentCall, prompt: Prompt) -> None:
        self._unstaged.append((call, prompt))
        self._characters += len(prompt.text) + sum(each.size or 0 for each in prompt.attachments)
        self._taken += call.tokens
        self._last_tokens = call.tokens

    def should_stage(self) -> bool:
        return len(self._unstaged) >= _MOST_PROMPTS or self._characters >= _MOST_CHARACTERS

    async def stage(self, *, last: bool) -> AsyncIterator[tuple[str | Fault, list[SentCall]]]:
        """Hand prompts to the actor. Yield each batch that is full, by its name or its fault."""
        rest, self._unstaged, self._characters = self._unstaged, [], 0
        while rest:
            prompts = [(call.task.work.id, prompt) for call, prompt in rest]
            taken = await self.do("stage", self._batch, len(self._staged), prompts)
            if isinstance(taken, Fault):
                yield taken, self._next_batch()[1] + [call for call, _ in rest]
                return
            self._staged += [call for call, _ in rest[:taken]]
            if rest := rest[taken:]:
                yield self._next_batch()
        if last and self._staged:
            yield self._next_batch()

    def _next_batch(self) -> tuple[str, list[SentCall]]:
        full, self._batch, self._staged = (self._batch, self._staged), _new_name(), []
        return full

    def intent(self, name: str, calls: list[SentCall]) -> BatchIntended:
        return BatchIntended(
            batch=name,
            model=self.name,
            max_tokens=self._config.endpoint.max_tokens,
            price=self._config.price,
            tokens=sum(call.tokens for call in calls),
            calls=tuple(
                BatchedCall(
                    work_id=call.task.work.id,
                    step=call.task.work.step,
                    question=call.task.work.question,
                    experiment=call.task.work.experiment,
                    attempt=call.task.attempts + 1,
                    prompt_sha256=call.prompt_sha256,
                    reserved_usd=call.most_usd,
                )
                for call in calls
            ),
        )

    async def do(self, action: str, *arguments: Any) -> Any:
        """Have the actor's `BatchClient` do something. What goes wrong comes back as a `Fault`."""
        async with self._starting:
            try:
                if self._worker is None:
                    self._worker, self._client = await self._runtime.spawn(self._config)
                worker, client = self._worker, self._client
            except Exception as error:
                why = f"Its actor did not start: {error}"
                return Fault("denied" if isinstance(error, PeerjuryError) else "lost", why)
        try:
            return await worker.batch(client, action, *arguments)
        except CallerLost:
            if worker is self._worker:
                self._worker = None
            return Fault("lost", "The model's actor died.", maybe_billed=True)

    async def close(self) -> None:
        if self._worker is not None:
            await self._worker.close()


def _new_name() -> str:
    return f"pj{secrets.token_hex(6)}"
