"""The supervisor: it turns pending work into calls, has their replies recorded, and alone retries.

One loop does it all, in an order that carries the guarantees: replies become events, the next
calls are chosen and their money set aside, the events reach the disk, and only then do those
calls go out. So a slot is never used again before its last reply is safe.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from peerjury.actors.engine.batch_queues import BatchQueue
from peerjury.actors.engine.batching import Batches
from peerjury.actors.engine.durable import PatientWriter
from peerjury.actors.engine.failures import AGAIN
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.progress import BatchProgress, ModelProgress, Progress
from peerjury.actors.engine.queues import (
    ModelQueue,
    Outage,
    Task,
    last_rejections,
    outage_stop,
    queues_for,
)
from peerjury.actors.engine.recording import Arrival, Recorder, SentCall, too_long
from peerjury.actors.engine.replicas import Replica, Workers
from peerjury.actors.engine.resume import ResumeState, recall
from peerjury.actors.engine.runtime import Runtime
from peerjury.actors.protocols.caching import with_prefixes
from peerjury.actors.protocols.outcomes import failure, fingerprint
from peerjury.actors.protocols.stages import stages_of
from peerjury.actors.protocols.work import Work
from peerjury.events.schema import BudgetReserved, Record, RunStopped, to_record


class Supervisor:
    """Carries a job on from wherever its log ends."""

    def __init__(self, job: Job, runtime: Runtime) -> None:
        self._job = job
        self._recorder = Recorder(job)
        self._log = PatientWriter(runtime, self._recorder.notify)
        self._queues = queues_for(job.configs)
        self._awake = asyncio.Event()
        self._workers = Workers(runtime, self._awake.set)
        self._replicas = {
            name: [
                Replica(config.knowing(job.setup.templates), self._workers)
                for _ in range(config.replicas)
            ]
            for name, config in job.configs.items()
        }
        batch_queues = {
            name: BatchQueue(queue, queue.config.knowing(job.setup.templates), runtime)
            for name, queue in self._queues.items()
        }
        self._batches = Batches(self._recorder, batch_queues, self._awake.set, wait=job.wait)
        self._expected: Counter[str] = Counter()
        self._interrupted = False
        self._unaffordable: tuple[ModelQueue, float] | None = None

    async def run(self, first: ResumeState) -> RunStopped:
        """Go through the job's stages, given where the first one stands."""
        try:
            stop = await self._stages(first)
            self._recorder.notify(*self._recorder.ledger.warnings())
            await self._log.append([to_record(stop)])
            return stop
        finally:
            await self._batches.close()
            await self._workers.close()

    async def _stages(self, first: ResumeState) -> RunStopped:
        job, recorder, stop = self._job, self._recorder, RunStopped(reason="complete")
        for index, stage in enumerate(stages_of(job.setup.plan, job.experiment)):
            recorder.resume(recall(job, stage) if index else first)
            for forecast in recorder.protocol.forecast():
                self._expected[forecast.model] += forecast.calls
            await self._work()
            for queue in self._queues.values():
                queue.add_probe()
            if any(map(len, self._queues.values())) and not self._unaffordable:
                await self._work()
            if early := self._stopped_early():
                return early
            if goal := recorder.protocol.settled():
                stop = RunStopped(reason="settled", message=goal)
        if failed := recorder.ledger.failures.stop(job.setup.plan, job.experiment):
            return failed.model_copy(update={"settled": stop.reason == "settled"})
        return stop

    def _stopped_early(self) -> RunStopped | None:
        ledger = self._recorder.ledger
        if self._interrupted:
            left = " Batches carry on at their providers." if ledger.batches else ""
            message = f"Interrupted.{left} To go on, {AGAIN}."
            return RunStopped(reason="interrupted", message=message)
        if waiting := self._batches.stop():
            return waiting
        if unaffordable := self._unaffordable or self._batches.unaffordable:
            queue, most = unaffordable
            why = ledger.budget.shortfall(queue.config, most)
            return RunStopped(reason="budget", message=f"{why}\nRaise budget_usd and {AGAIN}.")
        return self._outage_stop()

    def _outage_stop(self) -> RunStopped | None:
        outages, ledger = last_rejections(self._queues), self._recorder.ledger
        outages |= {name: Outage("unavailable", why) for name, why in ledger.silent().items()}
        outages |= {name: queue.outage for name, queue in self._queues.items() if queue.outage}
        return outage_stop(outages, [name for name in outages if ledger.tallies[name].replies])

    def interrupt(self, *, at_once: bool = False) -> None:
        """Make no more calls. Those in flight are paid for, so they finish unless `at_once`."""
        self._interrupted = True
        self._batches.leave(at_once=at_once)
        if at_once:
            self._log.given_up = True
            self._workers.abandon("The run was interrupted with the call in flight.")
        self._awake.set()

    async def _work(self) -> None:
        budget, queues = self._recorder.ledger.budget, self._queues.values()
        while True:
            self._awake.clear()
            now = time.monotonic()
            for arrival in self._workers.arrivals:
                self._receive(arrival, now)
            self._workers.arrivals.clear()
            self._batches.reap()
            self._advance(now)
            if not self._interrupted:
                self._batches.advance(self._direct_work())
            if budget.limit is not None and (in_flight := budget.in_flight) != budget.reserved:
                self._recorder.write([BudgetReserved(usd=in_flight)])
            writes = self._batches.pace.awaiting_disk()
            if records := self._recorder.take_unwritten():
                await self._log.append(records)
            self._written(records)
            for written in writes:
                written.set()
            self._workers.send()
            stopping = self._interrupted or self._unaffordable
            calling = any(queue.in_flight or (len(queue) and not stopping) for queue in queues)
            if not (calling or self._batches.busy):
                return
            times = [] if stopping else [at for queue in queues if (at := queue.wakes_at(now))]
            with suppress(TimeoutError):
                async with asyncio.timeout(min(times) - time.monotonic() if times else None):
                    await self._awake.wait()

    def _written(self, records: Sequence[Record]) -> None:
        """For a subclass: these records, which may be none, and all before them are on disk."""

    def _direct_work(self) -> Iterator[Work]:
        yield from (call.task.work for call in self._workers.calls())
        for queue in self._queues.values():
            yield from queue.works()

    def _advance(self, now: float) -> None:
        """Queue pending work and choose calls, again for as long as that itself settles work."""
        while not self._interrupted:
            written = len(self._recorder.unwritten)
            for work in list(self._recorder.protocol.pending()):
                self._admit(work)
            if self._recorder.protocol.settled():
                for queue in self._queues.values():
                    queue.drain()
            self._choose(now)
            if len(self._recorder.unwritten) == written:
                return

    def _admit(self, work: Work) -> None:
        task, recorder = Task(work), self._recorder
        if (past := recorder.ledger.unsettled.get(work.id)) is not None:
            task.attempts = past.attempts
            # A crash came between a reply and its outcome. The reply is read, not paid for again.
            for asked, reply in past.replies:
                if asked == fingerprint(recorder.prompt(task)) and recorder.read(task, reply):
                    return
        if not self._batches.claim(task):
            self._queues[work.model].add(task)

    def _choose(self, now: float) -> None:
        queues = list(self._queues.values())
        for queue in queues:
            self._start_or_fail(queue)
        # The queue that money last stopped goes first, or cheap models would starve dear ones.
        if self._unaffordable:
            queues.insert(0, self._unaffordable[0])
        self._unaffordable = None
        # A call from each in turn, so that a shared rate limit or budget is shared evenly.
        queues.sort(
            key=lambda queue: bool(queue.account.interval_s) and queue.replies + queue.in_flight
        )
        while queues:
            queues = [
                queue for queue in queues if not self._unaffordable and self._call(queue, now)
            ]

    def _start_or_fail(self, queue: ModelQueue) -> None:
        """Start a queue's callers if it has work, or fail that work if it is out of service."""
        if not len(queue):
            return
        name = queue.config.endpoint.name
        replicas = self._replicas[name]
        if queue.outage is None and all(replica.problem for replica in replicas):
            queue.outage = Outage("unavailable", replicas[0].problem or "")
        if queue.outage is None:
            for replica in replicas:
                replica.start()
            return
        self._recorder.notify(f"{name} gets no more calls in this run. {queue.outage.message}")
        for task in queue.drain():
            self._recorder.write(
                [failure(task.work, queue.outage.reason, queue.outage.message, retry=True)]
            )

    def _call(self, queue: ModelQueue, now: float) -> bool:
        """Assign the queue's next task to a caller. Return whether it could take another."""
        if (task := queue.due(now)) is None:
            return False
        config, work = queue.config, task.work
        free = [replica for replica in self._replicas[work.model] if replica.has_room]
        if not free:
            return False
        prompt = self._recorder.prompt(task)
        if message := too_long(config, prompt):
            queue.take()
            self._recorder.write([failure(work, "too_long", message, retry=True)])
            return True
        budget = self._recorder.ledger.budget
        prompt = budget.fitted(config, prompt)
        most = budget.most(config, prompt)
        if budget.is_too_soon(work.model, most):
            return False
        if not budget.hold(work.id, work.model, most):
            self._unaffordable = queue, most or 0
            return False
        queue.take()
        if (loaded := self._recorder.loaded(task, prompt)) is None:
            budget.release(work.id)
            return True
        queue.called(now)
        task.attempts += 1
        task.called_at = now
        if config.shortest_prefix:
            loaded = with_prefixes(loaded, self._recorder.protocol, work)
        replica = min(free, key=lambda replica: replica.in_flight)
        replica.assign(SentCall(task, fingerprint(prompt), most, prompt.max_tokens), loaded)
        return True

    def _receive(self, arrival: Arrival, now: float) -> None:
        task, queue = arrival.call.task, self._queues[arrival.call.task.work.model]
        queue.in_flight -= 1
        reply = self._recorder.record(arrival)
        if (fault := reply.fault) is None:
            queue.replied(task.called_at)
            if not self._recorder.read(task, reply):
                queue.add(task)
        elif not queue.faulted(task, fault, now, billed=reply.usage is not None):
            self._recorder.give_up(task, fault)

    def progress(self) -> Progress:
        ledger = self._recorder.ledger
        models = tuple(
            ModelProgress.of(queue, ledger.tallies[name], self._expected[name])
            for name, queue in self._queues.items()
        )
        budget, notices = ledger.budget, tuple(self._recorder.notices)
        batches = tuple(map(BatchProgress.of, list(ledger.batches.values())))
        return Progress(models, budget.spent, budget.unpriced, budget.limit, notices, batches)
