"""Gathering work into batches, and seeing each one from its intent to its last result.

The order carries the guarantees here too: the intent reaches the disk before a batch is created,
and its results before its upload is deleted. Each batch is followed by a task of its own, which
hands its events to the supervisor's loop to be written.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from peerjury.actors.calls import BatchStatus, Fault, Prompt, Reply
from peerjury.actors.engine.failures import AGAIN
from peerjury.actors.engine.lanes import Lane
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.queues import ModelQueue, Outage, Task
from peerjury.actors.engine.recording import Arrival, Recorder, SentCall, too_long
from peerjury.actors.protocols.outcomes import failure, fingerprint
from peerjury.actors.protocols.work import Work
from peerjury.events.schema import BatchCreated, BatchEnded, Event, RunStopped

FIRST_POLL_S = 1.0
_LAST_POLL_S = 60.0
_POLL_GROWTH = 1.5
LISTING_LAG_S = 5.0
"""How long a batch of a few requests may be absent from the provider's list, though it was sent."""
_REQUESTS_PER_LAG = 2500
_SETTLED_S = 3600
"""A batch that is still absent this long after its intent needs no second look."""
_LEAST_FAILURES = 4
_MOST_TRIES = 6
"""Batches that one piece of work may fail in before it is left for a later resume."""
_ORDER = {"ask": 0, "search": 1, "answer": 2}
"""Any other step comes last."""
_LAST = len(_ORDER)


class _Left(Exception):
    """A batch is left at its provider, for a later resume."""


class Batches:
    """The supervisor's work in batches. Without `wait`, a batch that is not ready is left."""

    def __init__(
        self,
        recorder: Recorder,
        lanes: Mapping[str, Lane],
        wake: Callable[[], None],
        *,
        wait: bool,
    ) -> None:
        self._recorder, self._lanes, self._wake = recorder, lanes, wake
        self._queues = {name: lane.queue for name, lane in lanes.items()}
        self._leaving = asyncio.Event()
        self._wait = wait
        self._parked: dict[str, Task] = {}
        """The work that is in a batch."""
        self._resumed: set[str] = set()
        """The part of it that was sent before this resume, perhaps under another plan."""
        self._following: dict[str, asyncio.Task[None]] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._gathering: asyncio.Task[None] | None = None
        self._reading = 0
        self._writes: list[asyncio.Event] = []
        self._doubts: list[str] = []
        self._short: tuple[ModelQueue, float] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def unaffordable(self) -> tuple[ModelQueue, float] | None:
        return self._short if any(lane.waiting for lane in self._lanes.values()) else None

    def claim(self, task: Task) -> bool:
        """Take a task, if it is in a batch already or its model uses them."""
        work = task.work
        if work.id in self._recorder.ledger.batches.work:
            self._parked[work.id] = task
            self._resumed.add(work.id)
            return True
        queue = self._queues[work.model]
        if taken := queue.config.batch and queue.outage is None:
            self._lanes[work.model].add(task, _ORDER.get(work.step, _LAST))
        return taken

    def advance(self, direct: Iterable[Work]) -> None:
        """Follow every open batch, and gather the work that nothing under way can add to."""
        for name, batch in self._recorder.ledger.batches.items():
            if name not in self._following:
                self._following[name] = self._start(self._follow(batch))
        waiting = [lane for lane in self._lanes.values() if lane.waiting]
        if waiting and self._recorder.protocol.settled():
            for lane in waiting:
                lane.drain()
        if not waiting or self._reading or self._gathering in self._running:
            return
        if self._short and not self._recorder.ledger.budget.has_room(self._short[1]):
            return
        if lanes := self._ready(direct):
            self._gathering = self._start(self._gather(lanes))

    def _ready(self, direct: Iterable[Work]) -> list[Lane]:
        batches = self._recorder.ledger.batches.values()
        occupied = {batch.model for batch in batches}
        lanes = [
            lane for name, lane in self._lanes.items() if lane.waiting and name not in occupied
        ]
        if not lanes:
            return []
        first = min(lane.order for lane in lanes)
        if any(_ORDER.get(step, _LAST) < first for batch in batches for step in batch.steps):
            return []
        # One arbiter's ruling leads to the others' next round.
        if any(_ORDER.get(w.step, _LAST) < first or w.step == "arbitrate" for w in direct):
            return []
        return [lane for lane in lanes if lane.order == first]

    async def _gather(self, lanes: list[Lane]) -> None:
        """Send the lanes' work, most urgent first, as far as the budget goes."""
        tasks = sorted((t for lane in lanes for t in lane.drain()), key=lambda t: t.work.priority)
        self._short, sent = None, 0
        for count, task in enumerate(tasks):
            lane = self._lanes[task.work.model]
            if self._leaving.is_set() or self._short or not lane.has_room():
                self._requeue(task)
            elif self._word(lane, task):
                sent += 1
                if lane.should_stage():
                    await self._stage(lane)
            if not count % 1000:
                await asyncio.sleep(0)
        for lane in () if self._leaving.is_set() else lanes:
            await self._stage(lane, last=True)
        if self._short and sent:
            self._recorder.notify(
                "budget_usd cannot cover the longest replies to all the work at once, so it takes "
                "more rounds of batches. A lower max_tokens or a higher budget needs fewer."
            )

    def _word(self, lane: Lane, task: Task) -> bool:
        """Give a lane the task's prompt, if it is fit to send and there is money for it."""
        queue, budget = self._queues[task.work.model], self._recorder.ledger.budget
        prompt: Prompt = self._recorder.prompt(task)
        if message := too_long(queue.config, prompt):
            self._recorder.write([failure(task.work, "too_long", message, retry=True)])
            return False
        most = budget.most(queue.config, prompt)
        if not budget.has_room(most):
            self._short = queue, most or 0
            self._requeue(task)
            return False
        budget.hold_for_batch(task.work.id, most)
        lane.take(SentCall(task, fingerprint(prompt), most), prompt)
        return True

    async def _stage(self, lane: Lane, *, last: bool = False) -> None:
        async for name, calls in lane.stage(last=last):
            if isinstance(name, Fault):
                for call in calls:
                    self._recorder.ledger.budget.release_from_batch(call.task.work.id)
                self._refused(lane, name)
                for call in calls:
                    self._requeue(call.task)
                continue
            self._parked.update((call.task.work.id, call.task) for call in calls)
            self._recorder.write([lane.intent(name, calls)])
            batch = self._recorder.ledger.batches[name]
            self._following[name] = self._start(self._follow(batch, staged=True))

    async def _follow(self, batch: OpenBatch, *, staged: bool = False) -> None:
        lane = self._lanes[batch.model]
        with suppress(_Left):
            if staged and not await self._create(lane, batch):
                return
            if batch.id is None and not await self._find(lane, batch):
                await self._close(lane, batch, "not created")
            else:
                await self._collect(lane, batch, fresh=staged)

    async def _create(self, lane: Lane, batch: OpenBatch) -> bool:
        """Return whether the batch may exist."""
        batch.state = "being sent"
        await self._written()
        created = await lane.do("create", batch.name)
        if isinstance(created, BatchStatus):
            await self._found(batch, created)
            lane.refusals = 0
            return True
        self._refused(lane, created)
        if created.maybe_billed:
            return True
        batch.state = "refused"
        if lane.queue.outage is None:
            await self._pause(max(created.retry_after_s or 0, FIRST_POLL_S * 2**lane.refusals / 2))
        await self._close(lane, batch, "not created", message=created.message)
        return False

    def _refused(self, lane: Lane, fault: Fault) -> None:
        """Take in that a whole batch came to nothing."""
        queue = lane.queue
        # While others of its batches are under way, the provider's queue may just be full.
        siblings = (b for b in self._recorder.ledger.batches.values() if b.model == lane.name)
        lane.refusals += fault.kind != "rate_limit" or not any(batch.id for batch in siblings)
        if fault.kind == "credit":
            queue.outage = Outage("credit", fault.message)
        elif fault.kind in ("denied", "rejected") or lane.refusals >= _MOST_TRIES:
            message = (
                f"Its batch was not taken. To call it directly, remove `batch`. {fault.message}"
            )
            queue.outage = Outage("unavailable", message)

    async def _found(self, batch: OpenBatch, status: BatchStatus) -> None:
        batch.state = status.state
        await self._written(BatchCreated(batch=batch.name, id=status.id))

    async def _find(self, lane: Lane, batch: OpenBatch) -> bool:
        """Look for a batch whose id never reached the log. False means that there is none."""
        batch.state = "being looked for"
        lag = LISTING_LAG_S * (1 + batch.size / _REQUESTS_PER_LAG)
        sure_at = time.monotonic() + (0 if time.time() - batch.since > _SETTLED_S else lag)
        for delay in _delays():
            asked, others = time.monotonic(), self._recorder.ledger.batches.ids
            found = await self._ask(lane, batch, "find", batch.size, batch.since, others)
            if isinstance(found, BatchStatus):
                await self._found(batch, found)
                return True
            if found:
                batch.state = "unconfirmed"
                self._recorder.notify(
                    f"It is not certain that batch {batch.name} of {batch.model} was created. A "
                    "batch of its size is under way, and only its results can tell whose it is. "
                    "No other is created meanwhile."
                )
                await self._pause(delay, for_provider=True)
            elif asked >= sure_at:
                break
            else:
                await self._pause(min(delay, sure_at - asked))
        return False

    async def _collect(self, lane: Lane, batch: OpenBatch, *, fresh: bool) -> None:
        broken = 0
        for polls, delay in enumerate(_delays(at_once=not fresh)):
            await self._pause(delay, for_provider=not broken and (fresh or polls > 0))
            status = await self._ask(lane, batch, "poll", batch.id)
            batch.state, batch.done = status.state, status.done
            if not status.ended:
                continue
            self._reading += 1
            try:
                if (fault := await self._read(lane, batch, status)) is None:
                    message = status.fault and status.fault.message
                    return await self._close(lane, batch, status.state, status.file, message)
            finally:
                self._reading -= 1
            if (broken := broken + 1) >= _LEAST_FAILURES:
                raise self._doubt(batch, fault)
        return None

    async def _read(self, lane: Lane, batch: OpenBatch, status: BatchStatus) -> Fault | None:
        """Put a result in the log for each request, or return what broke that off."""
        while batch.calls and (replies := await lane.do("read", batch.name, status.done or 0)):
            if isinstance(replies, Fault):
                return replies
            for work_id, reply in replies:
                if work_id in batch.calls:
                    self._receive(batch, work_id, reply)
            await self._written()
            await self._pause(0)
        if status.fault and batch.calls:
            lane.failed(batch.size, status.fault)
            self._recorder.notify(f"{batch.model}: {status.fault.message}")
        whole = status.state in ("completed", "succeeded", "ended")
        missing = f"The batch ({status.state}) gave no result for it."
        reply = Reply(fault=status.fault or Fault("server", missing, maybe_billed=whole))
        for work_id in list(batch.calls):
            self._receive(batch, work_id, reply)
        await self._written()
        return None

    def _receive(self, batch: OpenBatch, work_id: str, reply: Reply) -> None:
        """Record a result, which is paid for whether or not its work is owed at present."""
        recorder, call, queue = self._recorder, batch.calls[work_id], self._queues[batch.model]
        about: dict[str, Any] = {key: call.get(key) for key in ("question", "experiment")}
        as_sent = Task(Work(work_id, batch.model, call["step"], **about), call["attempt"])
        sent = SentCall(as_sent, call["prompt_sha256"], call.get("reserved_usd"), batch=batch)
        reply = recorder.record(Arrival(sent, replace(reply, max_tokens=batch.max_tokens), None))
        if (task := self._parked.get(work_id)) is None:
            return
        task.attempts, fault = as_sent.attempts, reply.fault
        if fault is None:
            stale = work_id in self._resumed and (
                fingerprint(recorder.prompt(task)) != sent.prompt_sha256
            )
            again = stale or not recorder.read(task, reply)
        elif fault.kind == "credit":
            queue.outage, again = Outage("credit", fault.message), True
        elif fault.kind == "denied" and not recorder.ledger.tallies[batch.model].replies:
            queue.outage, again = Outage("unavailable", fault.message), True
        elif not (again := fault.kind != "rejected" and task.attempts % _MOST_TRIES > 0):
            recorder.give_up(task, fault)
        self._unpark(work_id, again=again)

    def _unpark(self, work_id: str, *, again: bool) -> None:
        self._resumed.discard(work_id)
        if (task := self._parked.pop(work_id, None)) and again:
            self._requeue(task)

    def _requeue(self, task: Task) -> None:
        if not self.claim(task):
            self._queues[task.work.model].add(task)

    async def _close(
        self,
        lane: Lane,
        batch: OpenBatch,
        state: str,
        file: str | None = None,
        message: str | None = None,
    ) -> None:
        for delay in islice(_delays(at_once=True), _LEAST_FAILURES if file else 1):
            await asyncio.sleep(delay)
            if (kept := await lane.do("delete_upload", batch.name, file)) is None:
                break
        if kept and file:
            self._recorder.notify(
                f"The upload {file} of {batch.model} is still at its provider, so delete it "
                f"there. {kept.message}"
            )
        self._recorder.write([BatchEnded(batch=batch.name, state=state, message=message)])
        for work_id in batch.calls:
            self._unpark(work_id, again=True)
        if lane.queue.outage:
            for task in lane.drain():
                lane.queue.add(task)

    async def _ask(self, lane: Lane, batch: OpenBatch, action: str, *arguments: Any) -> Any:
        """Ask about a batch, which is free, until there is an answer or patience runs out."""
        give_up_at = time.monotonic() + lane.queue.config.patience_s
        for failures, delay in enumerate(_delays(), 1):
            if not isinstance(answer := await lane.do(action, batch.name, *arguments), Fault):
                break
            hopeless = answer.kind == "denied" or time.monotonic() >= give_up_at
            if failures >= _LEAST_FAILURES and hopeless:
                raise self._doubt(batch, answer)
            await self._pause(min(max(delay, answer.retry_after_s or 0), _LAST_POLL_S))
        return answer

    def _doubt(self, batch: OpenBatch, fault: Fault) -> _Left:
        batch.state = "out of reach"
        trouble = f"({batch.id}) cannot be collected" if batch.id else "may or may not exist"
        self._doubts.append(
            f"Batch {batch.name} of {batch.model} {trouble}, so its requests "
            f"were not sent again. {fault.message}\nMend that and {AGAIN}. To send them again, at "
            f"the risk of paying twice, add --give-up-batch {batch.name}."
        )
        return _Left()

    async def _pause(self, seconds: float, *, for_provider: bool = False) -> None:
        if seconds and (self._wait or not for_provider):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), seconds)
        if self._leaving.is_set() or (for_provider and not self._wait):
            raise _Left

    async def _written(self, *events: Event) -> None:
        """Return once these events, and all before them, are on disk."""
        self._recorder.write(events)
        self._writes.append(written := asyncio.Event())
        self._wake()
        await written.wait()

    def awaiting_disk(self) -> list[asyncio.Event]:
        """Return what the supervisor is to set, once it has written the events so far."""
        writes, self._writes = self._writes, []
        return writes

    def _start(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        task.add_done_callback(lambda _: self._wake())
        self._running.add(task)
        return task

    def reap(self) -> None:
        """Let go of finished tasks, and raise what any of them raised."""
        for task in [task for task in self._running if task.done()]:
            self._running.remove(task)
            if not task.cancelled():
                task.result()

    def stop(self) -> RunStopped | None:
        """Return the stop of a run that has left batches at their providers."""
        if self._doubts:
            return RunStopped(reason="unavailable", message="\n".join(self._doubts))
        if not (batches := self._recorder.ledger.batches.values()):
            return None
        lines = [f"Batch {batch.name} of {batch.model} is {batch.state}." for batch in batches]
        return RunStopped(reason="waiting", message="\n".join([*lines, f"To collect, {AGAIN}."]))

    def leave(self, *, at_once: bool) -> None:
        self._leaving.set()
        for task in self._running if at_once else ():
            task.cancel()

    async def close(self) -> None:
        self.leave(at_once=True)
        await asyncio.gather(*self._running, return_exceptions=True)
        await asyncio.gather(*(lane.close() for lane in self._lanes.values()))


def _delays(*, at_once: bool = False) -> Iterator[float]:
    if at_once:
        yield 0
    delay = FIRST_POLL_S
    while True:
        yield delay
        delay = min(delay * _POLL_GROWTH, _LAST_POLL_S)
