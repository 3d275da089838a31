"""Gathering work into batches, and holding it until their results come back."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Fault, Prompt, Reply
from peerjury.actors.engine.batch_queues import MOST_TRIES, BatchQueue
from peerjury.actors.engine.failures import AGAIN, is_account_closed
from peerjury.actors.engine.following import Follower, Pace
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.queues import ModelQueue, Outage, Task
from peerjury.actors.engine.recording import Arrival, Recorder, SentCall, too_long
from peerjury.actors.protocols.outcomes import failure, fingerprint
from peerjury.actors.protocols.prompts import prompt_tokens
from peerjury.actors.protocols.work import Work
from peerjury.events.schema import RunStopped

_ORDER = {"ask": 0, "search": 1, "answer": 2}
"""Any other step comes last."""
_LAST = len(_ORDER)


class Batches:
    """The supervisor's work in batches."""

    def __init__(
        self,
        recorder: Recorder,
        batch_queues: Mapping[str, BatchQueue],
        wake: Callable[[], None],
        *,
        wait: bool,
    ) -> None:
        self._recorder, self._batch_queues, self._wake = recorder, batch_queues, wake
        self.pace = Pace(recorder, wake, wait=wait)
        self._parked: dict[str, Task] = {}
        """The work that is in a batch."""
        self._resumed: set[str] = set()
        """The part of it that was sent before this resume, perhaps under another plan."""
        self._followers: dict[str, Follower] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._gathering: asyncio.Task[None] | None = None
        self._short: tuple[ModelQueue, float] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def unaffordable(self) -> tuple[ModelQueue, float] | None:
        return (
            self._short
            if any(batch_queue.waiting for batch_queue in self._batch_queues.values())
            else None
        )

    def claim(self, task: Task) -> bool:
        """Take a task, if it is in a batch already or its model uses them."""
        work = task.work
        if work.id in self._recorder.ledger.batches.work:
            self._parked[work.id] = task
            self._resumed.add(work.id)
            return True
        queue = self._batch_queues[work.model].queue
        if taken := queue.config.batch and queue.outage is None:
            self._batch_queues[work.model].add(task, _ORDER.get(work.step, _LAST))
        return taken

    def advance(self, direct: Iterable[Work]) -> None:
        """Follow every open batch, and gather the work that nothing under way can add to."""
        for name, batch in self._recorder.ledger.batches.items():
            if name not in self._followers:
                self._follow(batch, staged=False)
        waiting = [
            batch_queue for batch_queue in self._batch_queues.values() if batch_queue.waiting
        ]
        if waiting and self._recorder.protocol.settled():
            for batch_queue in waiting:
                batch_queue.drain()
        if not waiting or self._gathering in self._running:
            return
        if any(follower.reading for follower in self._followers.values()):
            return
        if self._short and not self._recorder.ledger.budget.has_room(self._short[1]):
            return
        if batch_queues := self._ready(direct):
            self._gathering = self._start(self._gather(batch_queues))

    def _ready(self, direct: Iterable[Work]) -> list[BatchQueue]:
        batches = self._recorder.ledger.batches.values()
        occupied = {batch.model for batch in batches}
        batch_queues = [
            batch_queue
            for name, batch_queue in self._batch_queues.items()
            if batch_queue.waiting and name not in occupied
        ]
        if not batch_queues:
            return []
        first = min(batch_queue.order for batch_queue in batch_queues)
        if any(_ORDER.get(step, _LAST) < first for batch in batches for step in batch.steps):
            return []
        # One arbiter's ruling leads to the others' next round.
        if any(_ORDER.get(w.step, _LAST) < first or w.step == "arbitrate" for w in direct):
            return []
        return [batch_queue for batch_queue in batch_queues if batch_queue.order == first]

    async def _gather(self, batch_queues: list[BatchQueue]) -> None:
        """Send the queues' work, most urgent first, as far as the budget goes."""
        tasks = sorted(
            (t for batch_queue in batch_queues for t in batch_queue.drain()),
            key=lambda t: t.work.priority,
        )
        self._short, sent = None, 0
        for count, task in enumerate(tasks):
            batch_queue = self._batch_queues[task.work.model]
            limit = self._recorder.ledger.batches.limits[batch_queue.name]
            if self.pace.leaving.is_set() or self._short or not batch_queue.has_room(limit.tokens):
                self._requeue(task)
            elif self._add_prompt(batch_queue, task):
                sent += 1
                if batch_queue.should_stage():
                    await self._stage(batch_queue)
            if not count % 1000:
                await asyncio.sleep(0)
        for batch_queue in () if self.pace.leaving.is_set() else batch_queues:
            await self._stage(batch_queue, last=True)
        if self._short and sent:
            self._recorder.notify(
                "budget_usd cannot cover the longest replies to all the work at once, so it takes "
                "more rounds of batches. A lower max_tokens or a higher budget needs fewer."
            )

    def _add_prompt(self, batch_queue: BatchQueue, task: Task) -> bool:
        """Add the task's prompt to the next batch, if it can be sent and the budget covers it."""
        queue, budget = batch_queue.queue, self._recorder.ledger.budget
        prompt: Prompt = self._recorder.prompt(task)
        if message := too_long(queue.config, prompt):
            self._recorder.write([failure(task.work, "too_long", message, retry=True)])
            return False
        most = budget.most(queue.config, prompt)
        if not budget.has_room(most):
            self._short = queue, most or 0
            self._requeue(task)
            return False
        if (loaded := self._recorder.loaded(task, prompt)) is None:
            return False
        budget.hold_for_batch(task.work.id, most)
        call = SentCall(task, fingerprint(prompt), most, tokens=prompt_tokens(prompt))
        batch_queue.take(call, loaded)
        return True

    async def _stage(self, batch_queue: BatchQueue, *, last: bool = False) -> None:
        async for name, calls in batch_queue.stage(last=last):
            if isinstance(name, Fault):
                for call in calls:
                    self._recorder.ledger.budget.release_from_batch(call.task.work.id)
                batch_queue.refused(name, self._recorder.ledger.batches.values())
                for call in calls:
                    self._requeue(call.task)
                continue
            self._parked.update((call.task.work.id, call.task) for call in calls)
            self._recorder.write([batch_queue.intent(name, calls)])
            self._follow(self._recorder.ledger.batches[name], staged=True)

    def _follow(self, batch: OpenBatch, *, staged: bool) -> None:
        follower = Follower(batch, self._batch_queues[batch.model], self._recorder, self.pace, self)
        self._followers[batch.name] = follower
        self._start(follower.follow(staged=staged))

    def receive(self, batch: OpenBatch, work_id: str, reply: Reply) -> None:
        """Record a result, which is paid for whether or not its work is pending at present."""
        recorder, call, queue = (
            self._recorder,
            batch.calls[work_id],
            self._batch_queues[batch.model].queue,
        )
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
        elif is_account_closed(fault.message) or (
            fault.kind == "denied" and not recorder.ledger.tallies[batch.model].replies
        ):
            queue.outage, again = Outage("unavailable", fault.message), True
        elif not (again := fault.kind != "rejected" and task.attempts % MOST_TRIES > 0):
            recorder.give_up(task, fault)
        self._unpark(work_id, again=again)

    def ended(self, batch: OpenBatch) -> None:
        """Take back the work that a batch gave no result for."""
        for work_id in batch.calls:
            self._unpark(work_id, again=True)
        if (batch_queue := self._batch_queues[batch.model]).queue.outage:
            for task in batch_queue.drain():
                batch_queue.queue.add(task)

    def _unpark(self, work_id: str, *, again: bool) -> None:
        self._resumed.discard(work_id)
        if (task := self._parked.pop(work_id, None)) and again:
            self._requeue(task)

    def _requeue(self, task: Task) -> None:
        if not self.claim(task):
            self._batch_queues[task.work.model].queue.add(task)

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
        if problems := [each.problem for each in self._followers.values() if each.problem]:
            return RunStopped(reason="unavailable", message="\n".join(problems))
        if not (batches := self._recorder.ledger.batches.values()):
            return None
        lines = [f"Batch {batch.name} of {batch.model} is {batch.state}." for batch in batches]
        return RunStopped(reason="waiting", message="\n".join([*lines, f"To collect, {AGAIN}."]))

    def leave(self, *, at_once: bool) -> None:
        self.pace.leaving.set()
        for task in self._running if at_once else ():
            task.cancel()

    async def close(self) -> None:
        self.leave(at_once=True)
        await asyncio.gather(*self._running, return_exceptions=True)
        await asyncio.gather(*(batch_queue.close() for batch_queue in self._batch_queues.values()))
