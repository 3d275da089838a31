"""Seeing one batch from its intent to its last result.

The order carries the guarantees here too: the intent reaches the disk before a batch is created,
and its results before its upload is deleted. Each batch is followed by a task of its own, which
hands its events to the supervisor's loop to be written.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

from peerjury.actors.calls import BatchStatus, Fault, Reply
from peerjury.actors.engine.batch_queues import BatchQueue
from peerjury.actors.engine.failures import AGAIN
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.recording import Recorder
from peerjury.events.schema import BatchCreated, BatchEnded, Event

FIRST_POLL_S = 1.0
_LAST_POLL_S = 60.0
_POLL_GROWTH = 1.5
LISTING_LAG_S = 120.0
"""How long a batch of a few requests may be absent from the provider's list, though it was sent."""
_REQUESTS_PER_LAG = 2500
_SETTLED_S = 24 * 3600
"""Providers finish a batch within a day, so one that is not listed by then was never created."""
_LEAST_FAILURES = 4


class _LeftAtProvider(Exception):
    """A batch is left at its provider, for a later resume."""


class Sender(Protocol):
    """Whoever holds a batch's work until its results are in."""

    def receive(self, batch: OpenBatch, work_id: str, reply: Reply) -> None: ...

    def ended(self, batch: OpenBatch) -> None: ...


class Pace:
    """Waiting for providers and for the disk. Without `wait`, a batch that is not ready is left."""

    def __init__(self, recorder: Recorder, wake: Callable[[], None], *, wait: bool) -> None:
        self._recorder, self._wake, self._wait = recorder, wake, wait
        self.leaving = asyncio.Event()
        self._writes: list[asyncio.Event] = []

    async def pause(self, seconds: float, *, for_provider: bool = False) -> None:
        if seconds and (self._wait or not for_provider):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.leaving.wait(), seconds)
        if self.leaving.is_set() or (for_provider and not self._wait):
            raise _LeftAtProvider

    async def written(self, *events: Event) -> None:
        """Return once these events, and all before them, are on disk."""
        self._recorder.write(events)
        self._writes.append(written := asyncio.Event())
        self._wake()
        await written.wait()

    def awaiting_disk(self) -> list[asyncio.Event]:
        """Return what the supervisor is to set, once it has written the events so far."""
        writes, self._writes = self._writes, []
        return writes


class Follower:
    def __init__(
        self,
        batch: OpenBatch,
        batch_queue: BatchQueue,
        recorder: Recorder,
        pace: Pace,
        sender: Sender,
    ) -> None:
        self._batch, self._batch_queue, self._recorder = batch, batch_queue, recorder
        self._pace, self._sender = pace, sender
        self.reading = False
        self.problem: str | None = None
        """Why the batch was left out of reach, with the remedy."""

    async def follow(self, *, staged: bool) -> None:
        """With `staged`, the batch is yet to be created. Otherwise it is from the log."""
        with suppress(_LeftAtProvider):
            if staged and not await self._create():
                return
            if self._batch.id is None and not await self._find():
                await self._close("not created")
            else:
                await self._collect(fresh=staged)

    async def _create(self) -> bool:
        """Return whether the batch may exist."""
        batch, batch_queue = self._batch, self._batch_queue
        batch.state = "being sent"
        await self._pace.written()
        created = await batch_queue.do("create", batch.name)
        if isinstance(created, BatchStatus):
            await self._found(created)
            batch_queue.refusals = 0
            return True
        batch_queue.refused(created, self._recorder.ledger.batches.values())
        if created.maybe_billed:
            return True
        batch.state = "refused"
        if batch_queue.queue.outage is None:
            await self._pace.pause(
                max(created.retry_after_s or 0, FIRST_POLL_S * 2**batch_queue.refusals / 2)
            )
        # Gemini answers 429 when its queue is full. One that names a wait may be a rate limit.
        is_full = created.kind == "rate_limit" and (
            created.retry_after_s is None or batch_queue.refusals > 1
        )
        await self._close("not created", message=created.message, queue_full=is_full)
        return False

    async def _found(self, status: BatchStatus) -> None:
        self._batch.state = status.state
        await self._pace.written(BatchCreated(batch=self._batch.name, id=status.id))

    async def _find(self) -> bool:
        """Look for a batch whose id never reached the log. False means that there is none."""
        batch = self._batch
        batch.state = "being looked for"
        lag = LISTING_LAG_S * (1 + batch.size / _REQUESTS_PER_LAG)
        give_up_at = time.monotonic() + lag
        for delay in _delays():
            asked, others = time.monotonic(), self._recorder.ledger.batches.ids
            found = await self._ask("find", batch.size, batch.since, others)
            if isinstance(found, BatchStatus):
                await self._found(found)
                return True
            if found:
                batch.state = "unconfirmed"
                self._recorder.notify(
                    f"It is not certain that batch {batch.name} of {batch.model} was created. A "
                    "batch of its size is under way, and only its results can tell whose it is. "
                    "No other is created meanwhile."
                )
                await self._pace.pause(delay, for_provider=True)
            elif time.time() - batch.since > _SETTLED_S:
                break
            elif asked >= give_up_at:
                unlisted = "Its provider does not list it, but may do so later."
                remedy = f"Wait, and {AGAIN}. It is sent again if it is not listed within a day."
                raise self._unreachable(unlisted, remedy)
            else:
                self._recorder.notify(
                    f"It is not certain that batch {batch.name} of {batch.model} was created. It "
                    f"is looked for until {lag / 60:.0f} minutes have passed."
                )
                await self._pace.pause(min(delay, give_up_at - asked), for_provider=True)
        return False

    async def _collect(self, *, fresh: bool) -> None:
        broken = 0
        for polls, delay in enumerate(_delays(at_once=not fresh)):
            await self._pace.pause(delay, for_provider=not broken and (fresh or polls > 0))
            status = await self._ask("poll", self._batch.id)
            self._batch.state, self._batch.done = status.state, status.done
            if not status.ended:
                continue
            self.reading = True
            try:
                if (fault := await self._read(status)) is None:
                    message = status.fault and status.fault.message
                    return await self._close(
                        status.state, status.file, message, queue_full=_is_queue_full(status)
                    )
            finally:
                self.reading = False
            if (broken := broken + 1) >= _LEAST_FAILURES:
                raise self._unreachable(fault.message)
        return None

    async def _read(self, status: BatchStatus) -> Fault | None:
        """Put a result in the log for each request, or return what broke that off."""
        batch, batch_queue = self._batch, self._batch_queue
        while batch.calls and (
            replies := await batch_queue.do("read", batch.name, status.done or 0)
        ):
            if isinstance(replies, Fault):
                return replies
            for work_id, reply in replies:
                if work_id in batch.calls:
                    self._sender.receive(batch, work_id, reply)
            await self._pace.written()
            await self._pace.pause(0)
        if status.fault and batch.calls:
            self._recorder.notify(f"{batch.model}: {status.fault.message}")
            if _is_queue_full(status) and batch.size > 1:
                return None  # A smaller batch may fit, so this uses up none of a request's tries.
        whole = status.state in ("completed", "succeeded", "ended")
        missing = f"The batch ({status.state}) gave no result for it."
        reply = Reply(fault=status.fault or Fault("server", missing, maybe_billed=whole))
        for work_id in list(batch.calls):
            self._sender.receive(batch, work_id, reply)
        await self._pace.written()
        return None

    async def _close(
        self,
        state: str,
        file: str | None = None,
        message: str | None = None,
        *,
        queue_full: bool = False,
    ) -> None:
        batch = self._batch
        for delay in islice(_delays(at_once=True), _LEAST_FAILURES if file else 1):
            await asyncio.sleep(delay)
            if (kept := await self._batch_queue.do("delete_upload", batch.name, file)) is None:
                break
        if kept and file:
            self._recorder.notify(
                f"The upload {file} of {batch.model} is still at its provider, so delete it "
                f"there. {kept.message}"
            )
        ended = BatchEnded(batch=batch.name, state=state, message=message, queue_full=queue_full)
        self._recorder.write([ended])
        self._sender.ended(batch)

    async def _ask(self, action: str, *arguments: Any) -> Any:
        """Ask about a batch, which is free, until there is an answer or patience runs out."""
        batch, batch_queue = self._batch, self._batch_queue
        give_up_at = time.monotonic() + batch_queue.queue.config.patience_s
        for failures, delay in enumerate(_delays(), 1):
            if not isinstance(
                answer := await batch_queue.do(action, batch.name, *arguments), Fault
            ):
                break
            hopeless = answer.kind == "denied" or time.monotonic() >= give_up_at
            if failures >= _LEAST_FAILURES and hopeless:
                raise self._unreachable(answer.message)
            await self._pace.pause(min(max(delay, answer.retry_after_s or 0), _LAST_POLL_S))
        return answer

    def _unreachable(self, why: str, remedy: str = f"Fix that and {AGAIN}.") -> _LeftAtProvider:
        batch = self._batch
        batch.state = "out of reach"
        trouble = f"({batch.id}) cannot be collected" if batch.id else "may or may not exist"
        self.problem = (
            f"Batch {batch.name} of {batch.model} {trouble}, so its requests "
            f"were not sent again. {why}\n{remedy} To send them now, at "
            f"the risk of paying twice, add --give-up-batch {batch.name}."
        )
        return _LeftAtProvider()


def _is_queue_full(status: BatchStatus) -> bool:
    return status.fault is not None and status.fault.kind == "rate_limit"


def _delays(*, at_once: bool = False) -> Iterator[float]:
    if at_once:
        yield 0
    delay = FIRST_POLL_S
    while True:
        yield delay
        delay = min(delay * _POLL_GROWTH, _LAST_POLL_S)
