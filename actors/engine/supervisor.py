"""The supervisor: it turns owed work into calls and replies into events, and alone retries.

One loop does it all, in an order that carries the guarantees: replies become events, the next
calls are chosen and their money set aside, the events reach the disk, and only then do those
calls go out. So a slot is never used again before its last reply is safe.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from peerjury.actors.calls import SEARCH, Fault, Prompt, Reply
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.ledger import Ledger
from peerjury.actors.engine.progress import ModelProgress, Progress
from peerjury.actors.engine.queues import ModelQueue, Outage, Task, queues_for
from peerjury.actors.engine.recording import Call, recorded
from peerjury.actors.engine.replicas import Arrival, Replica
from peerjury.actors.engine.resume import ResumeState, recall
from peerjury.actors.engine.runtime import Runtime
from peerjury.actors.protocols.outcomes import asked_again, failure, fingerprint, outcome
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.stages import stages_of
from peerjury.actors.protocols.work import EvaluationProtocol, Work
from peerjury.events.schema import (
    BudgetReserved,
    Event,
    IdentityResolved,
    Outcome,
    Record,
    RunStopped,
    to_record,
)
from peerjury.projections.identity import is_deployment, served_status
from peerjury.projections.truncation import truncation_warning


class Supervisor:
    """Carries a job on from wherever its log ends."""

    _protocol: EvaluationProtocol

    def __init__(self, job: Job, runtime: Runtime) -> None:
        self._job, self._runtime = job, runtime
        self._ledger = Ledger(job)
        self._queues = queues_for(job.configs)
        self._awake = asyncio.Event()
        self._arrivals: list[Arrival] = []
        self._replicas = {
            name: [
                Replica(config, runtime, self._arrivals, self._awake.set)
                for _ in range(config.replicas)
            ]
            for name, config in job.configs.items()
        }
        self._unwritten: list[Record] = []
        self._expected: Counter[str] = Counter()
        self._notices: list[str] = []
        self._interrupted = False
        self._unaffordable: tuple[ModelQueue, float] | None = None

    async def run(self, first: ResumeState) -> RunStopped:
        """Go through the job's stages, given where the first one stands."""
        members = [replica for replicas in self._replicas.values() for replica in replicas]
        try:
            stop = RunStopped(reason="complete")
            for index, stage in enumerate(stages_of(self._job.setup.plan, self._job.experiment)):
                self._resume(recall(self._job, stage) if index else first)
                await self._work()
                if early := self._stopped_early():
                    stop = early
                    break
                if goal := self._protocol.settled():
                    stop = RunStopped(reason="settled", message=goal)
            else:
                stop = (
                    self._ledger.failures.stop(self._job.setup.plan, self._job.experiment) or stop
                )
            for name, tally in self._ledger.tallies.items():
                if tally.truncated:
                    self._notify(truncation_warning(name, tally.truncated))
            await self._runtime.append([to_record(stop)])
            return stop
        finally:
            await asyncio.gather(*(replica.close() for replica in members))

    def interrupt(self, *, at_once: bool = False) -> None:
        """Make no more calls. Those in flight are paid for, so they finish unless `at_once`."""
        self._interrupted = True
        if at_once:
            for replicas in self._replicas.values():
                for replica in replicas:
                    replica.abandon("The run was interrupted with the call in flight.")
        self._awake.set()

    def _resume(self, state: ResumeState) -> None:
        self._protocol, self._ledger = state.protocol, state.ledger
        self._notices.extend(self._protocol.notices())
        for forecast in self._protocol.forecast():
            self._expected[forecast.model] += forecast.calls

    async def _work(self) -> None:
        budget, queues = self._ledger.budget, self._queues.values()
        while True:
            self._awake.clear()
            now = time.monotonic()
            for arrival in self._arrivals:
                self._receive(arrival, now)
            self._arrivals.clear()
            self._advance(now)
            if budget.limit is not None and (held := budget.held) != budget.reserved:
                self._write([BudgetReserved(usd=held)])
            if self._unwritten:
                records, self._unwritten = self._unwritten, []
                await self._runtime.append(records)
            for replicas in self._replicas.values():
                for replica in replicas:
                    replica.send()
            stopping = self._interrupted or self._unaffordable
            if not any(queue.in_flight or (len(queue) and not stopping) for queue in queues):
                return
            times = [] if stopping else [at for queue in queues if (at := queue.wakes_at(now))]
            with suppress(TimeoutError):
                async with asyncio.timeout(min(times) - time.monotonic() if times else None):
                    await self._awake.wait()

    def _advance(self, now: float) -> None:
        """Queue what is owed and choose calls, again for as long as that itself settles work."""
        while not self._interrupted:
            written = len(self._unwritten)
            for work in list(self._protocol.owed()):
                self._admit(work)
            if self._protocol.settled():
                for queue in self._queues.values():
                    queue.drain()
            self._choose(now)
            if len(self._unwritten) == written:
                return

    def _admit(self, work: Work) -> None:
        task = Task(work)
        if (past := self._ledger.unsettled.get(work.id)) is not None:
            task.attempts = past.attempts
            # A crash came between a reply and its outcome. The reply is read, not bought again.
            for asked, reply in past.replies:
                if asked == fingerprint(self._prompt(task)) and self._read(task, reply):
                    return
        self._queues[work.model].add(task)

    def _choose(self, now: float) -> None:
        queues = list(self._queues.values())
        for queue in queues:
            self._staff(queue)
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

    def _staff(self, queue: ModelQueue) -> None:
        """Start a queue's callers if it has work, or fail that work if it is out of service."""
        if not len(queue):
            return
        name = queue.config.endpoint.name
        members = self._replicas[name]
        if queue.outage is None and all(replica.problem for replica in members):
            queue.outage = Outage("unavailable", members[0].problem or "")
        if queue.outage is None:
            for replica in members:
                replica.start()
            return
        self._notify(f"{name} gets no more calls in this run. {queue.outage.message}")
        for task in queue.drain():
            self._write([failure(task.work, queue.outage.reason, queue.outage.message, retry=True)])

    def _call(self, queue: ModelQueue, now: float) -> bool:
        """Assign the queue's next task to a caller. Return whether it could take another."""
        if (task := queue.due(now)) is None:
            return False
        config, work = queue.config, task.work
        free = [
            replica
            for replica in self._replicas[work.model]
            if replica.worker and len(replica.calls) < replica.room
        ]
        if not free:
            return False
        prompt = self._prompt(task)
        if (
            config.context_tokens
            and (size := approximate_tokens([prompt.text])) > config.context_tokens
        ):
            message = (
                f"The prompt is too long: about {size:,} tokens, where {work.model} has "
                f"context_tokens {config.context_tokens:,}. Nothing was cut or sent. Shorten the "
                "input or use a model with a larger context."
            )
            queue.take()
            self._write([failure(work, "too_long", message, retry=True)])
            return True
        budget = self._ledger.budget
        prompt = budget.fitted(config, prompt)
        most = budget.most(config, prompt)
        if budget.is_too_soon(work.model, most):
            return False
        if not budget.hold(work.id, work.model, most):
            self._unaffordable = queue, most or 0
            return False
        queue.take()
        queue.called(now)
        task.attempts += 1
        replica = min(free, key=lambda replica: len(replica.calls))
        replica.assign(Call(task, fingerprint(prompt), most, prompt.max_tokens), prompt)
        return True

    def _prompt(self, task: Task) -> Prompt:
        prompt = self._protocol.prompt(task.work)
        return asked_again(prompt) if task.asked_again else prompt

    def _receive(self, arrival: Arrival, now: float) -> None:
        task, reply = arrival.call.task, arrival.reply
        work, queue = task.work, self._queues[task.work.model]
        queue.in_flight -= 1
        self._ledger.budget.release(work.id)
        if (cap := arrival.call.lowered_cap) and reply.finish == "length" and not reply.fault:
            # Judging it would mark the model down for the user's lack of money.
            why = f"The reply needs more than the {cap:,} tokens that the budget could cover."
            reply = replace(reply, fault=Fault("cut", why, maybe_billed=reply.usage is None))
        self._write([recorded(arrival.call, queue.config, reply, arrival.node)])
        if overrun := self._ledger.budget.overruns.get(work.model):
            self._notify(overrun)
        if (fault := reply.fault) is None:
            queue.replied()
            self._identify(queue, reply)
            if not self._read(task, reply):
                queue.add(task)
        elif not queue.faulted(task, fault, now, billed=reply.usage is not None):
            # A model that has turned every prompt away is misconfigured, which can be mended.
            final = fault.kind == "rejected" and self._ledger.tallies[work.model].replies > 0
            self._write([failure(work, fault.kind, fault.message, retry=not final)])

    def _read(self, task: Task, reply: Reply) -> bool:
        """Write what a reply settles. Return False if the model is to be asked once more."""
        cap = self._job.configs[task.work.model].endpoint.max_tokens
        events = outcome(
            self._protocol, task.work, reply, max_tokens=cap, last_chance=task.asked_again
        )
        task.asked_again = True
        self._write(events)
        return bool(events)

    def _identify(self, queue: ModelQueue, reply: Reply) -> None:
        name, requested = queue.config.endpoint.name, queue.config.endpoint.model_id
        seen = self._ledger.served[name, requested]
        if name == SEARCH or reply.served in seen or (seen and reply.served is None):
            return
        deployment = is_deployment(queue.config.endpoint.provider, queue.config.endpoint.base_url)
        status = served_status(requested, reply.served, deployment=deployment)
        if status == "substituted":
            self._notify(f"{name} asked for {requested} and was served {reply.served}.")
        elif earlier := sorted(filter(None, seen)):
            self._notify(f"{name} changed in mid-run from {earlier[-1]} to {reply.served}.")
        self._write(
            [
                IdentityResolved(
                    model=name, requested=requested, reported=reply.served, status=status
                )
            ]
        )

    def _write(self, events: Iterable[Event]) -> None:
        for event in events:
            record = to_record(event)
            self._unwritten.append(record)
            self._ledger.note(record)
            if isinstance(event, Outcome):
                self._protocol.fold(event)

    def _notify(self, notice: str) -> None:
        if notice not in self._notices:
            self._notices.append(notice)

    def _stopped_early(self) -> RunStopped | None:
        again = "run the same command again"
        if self._interrupted:
            return RunStopped(reason="interrupted", message=f"Interrupted. To go on, {again}.")
        budget = self._ledger.budget
        if self._unaffordable:
            queue, most = self._unaffordable
            message = f"{budget.shortfall(queue.config, most)}\nRaise budget_usd and {again}."
            return RunStopped(reason="budget", message=message)
        silent = self._ledger.never_answered()
        silent |= self._ledger.failures.turned_away(self._job.setup.plan)
        outages = {name: Outage("unavailable", why) for name, why in silent.items()}
        outages |= {name: queue.outage for name, queue in self._queues.items() if queue.outage}
        outages.pop(SEARCH, None)  # Without it questions are ungrounded, which the report says.
        if not outages:
            return None
        spent = any(outage.reason == "credit" for outage in outages.values())
        causes = "\n".join(
            f"{name} {'is out of credit' if outage.reason == 'credit' else 'did not answer'}: "
            f"{outage.message}"
            for name, outage in outages.items()
        )
        message = f"{causes}\nMend that and {again}; it fills in only what is missing."
        return RunStopped(reason="credit" if spent else "unavailable", message=message)

    def progress(self) -> Progress:
        models = []
        for name, queue in self._queues.items():
            tally = self._ledger.tallies[name]
            settled = tally.done + tally.failed
            expected = max(self._expected[name], settled + queue.in_flight + len(queue))
            pace = tally.latency_s / (tally.replies or 1) / queue.config.endpoint.concurrency
            left = (expected - settled) * max(pace, queue.account.interval_s)
            models.append(
                ModelProgress(
                    model=name,
                    done=tally.done,
                    failed=tally.failed,
                    expected=expected,
                    in_flight=queue.in_flight,
                    usd=tally.usd,
                    seconds_left=left if tally.replies and not queue.outage else None,
                    trouble=queue.outage.reason if queue.outage else None,
                )
            )
        budget = self._ledger.budget
        notices = tuple(self._notices)
        return Progress(tuple(models), budget.spent, budget.unpriced, budget.limit, notices)
