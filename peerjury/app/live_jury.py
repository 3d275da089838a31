"""An open jury: one supervisor on a thread of its own, shared by all who judge into one run."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory
from weakref import WeakValueDictionary

import numpy as np
import orjson

from peerjury.actors.engine.header import redacted
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.live import LiveSupervisor
from peerjury.actors.engine.resume import ResumeState, begin
from peerjury.actors.engine.runtime import LocalRuntime
from peerjury.actors.protocols.arbitration.protocol import Arbitration
from peerjury.actors.protocols.stages import Stage, is_folded, open_stage, stages_of
from peerjury.app.running import held_for_live_calls
from peerjury.events.attachments.staging import store_staged
from peerjury.events.base import digest
from peerjury.events.errors import BadInput
from peerjury.events.log import MAX_LINE_BYTES, LogReader
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.events.redaction import Redactor
from peerjury.events.schema import (
    AnswerGiven,
    Event,
    QuestionAsked,
    Record,
    from_record,
    to_record,
)
from peerjury.events.store import EventStore, Location, open_store
from peerjury.projections.cache import open_tables
from peerjury.projections.common.grouping import group_by
from peerjury.projections.jury.live import QuestionRecords
from peerjury.projections.jury.verdicts import Verdict, verdicts
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.truth.weights import judge_weights

_LINE_MARGIN = 1024
"""Room for the number, time and hash that the writer adds to an event."""
_GATHER_S = 0.05
"""Under load, verdicts wait this long for others, which leaves the processor to the calls."""
_NOT_OUTAGES = ("too_long", "output_cap", "attachment")


def as_item(
    item: str, asked: QuestionAsked, answer: AnswerGiven
) -> tuple[QuestionAsked, AnswerGiven]:
    """Give a trace and its question the ids of this item."""
    work = digest("traced", item, answer.model)
    return (
        asked.model_copy(update={"question": item, "work_id": digest("traced", item)}),
        answer.model_copy(update={"question": item, "work_id": work}),
    )


def _content(asked: Record, answer: Record) -> str:
    about = [asked.get(key) for key in ("text", "reference", "category")]
    return digest(about, [answer.get(key) for key in ("text", "messages", "tools")])


class OpenJury:
    """Its public methods may be called from any thread. The others run on its own loop."""

    def __init__(self, job: Job, first: ResumeState) -> None:
        plan = job.setup.plan
        self._job, self._stages = job, stages_of(plan)
        self._rules, self._redactor = _fixed_rules(job), Redactor(folders=[plan.folder])
        self._records = QuestionRecords()
        self._items: dict[str, str] = {}
        """Each item's id, by the hash of what jurors see of it."""
        for record in LogReader(job.store):
            self._records.take(record)
            if record["type"] == "AnswerGiven" and record.get("messages"):
                self._recall(record)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._judging: dict[str | None, asyncio.Task[Verdict]] = {}
        self._unread: dict[str, asyncio.Future[list[Verdict]]] = {}
        self._reader: asyncio.Task[None] | None = None
        self._runtime = LocalRuntime(job.store)
        self._supervisor = LiveSupervisor(job, self._runtime, self._records.take_all)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="jury", daemon=True)
        self._thread.start()
        self._serving = asyncio.run_coroutine_threadsafe(self._supervisor.run(first), self._loop)

    def submit(self, asked: QuestionAsked, answer: AnswerGiven) -> Future[Verdict]:
        """Start on a verdict. Cancelling the future leaves the work going."""
        return asyncio.run_coroutine_threadsafe(self._once(asked, answer), self._loop)

    def close(self) -> None:
        """Make no more calls, and log those in flight unless the wait for them is interrupted."""
        try:
            self._stop(at_once=False)
        except KeyboardInterrupt:
            self._stop(at_once=True)
            raise
        finally:
            asyncio.run_coroutine_threadsafe(self._finish(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._runtime.close()

    def _stop(self, *, at_once: bool) -> None:
        self._loop.call_soon_threadsafe(partial(self._supervisor.interrupt, at_once=at_once))
        self._serving.result()

    async def _finish(self) -> None:
        await asyncio.gather(*self._judging.values(), return_exceptions=True)
        await self._loop.shutdown_asyncgens()
        await self._loop.shutdown_default_executor()

    def _recall(self, answer: Record) -> None:
        item = answer["question"]
        for asked in self._records.of(item):
            if asked.get("work_id") == digest("traced", item):
                self._items.setdefault(_content(asked, answer), item)

    async def _once(self, asked: QuestionAsked, answer: AnswerGiven) -> Verdict:
        if answer.messages:
            # An id hashes the caller's JSON, as earlier releases did, so key order changes it.
            content = _content(*(self._redactor.record(to_record(e)) for e in (asked, answer)))
            asked, answer = as_item(self._items.setdefault(content, asked.question), asked, answer)
        if (task := self._judging.get(answer.work_id)) is None:
            task = self._judging[answer.work_id] = asyncio.create_task(self._judge(asked, answer))
            # Reading the error keeps asyncio from reporting it when every caller has gone.
            task.add_done_callback(lambda done: done.exception())
        return await asyncio.shield(task)

    async def _judge(self, asked: QuestionAsked, answer: AnswerGiven) -> Verdict:
        question = asked.question
        try:
            # Two authors of one text share a question, whose work has one protocol at a time.
            async with self._locks.setdefault(question, asyncio.Lock()):
                await self._settle(question, self._stages[0], self._new(asked, answer))
                verdict = await self._verdict(answer)
                if later := [each for each in self._stages[1:] if self._is_due(each, verdict)]:
                    for stage in later:
                        await self._settle(question, stage)
                    verdict = await self._verdict(answer)
                return verdict
        finally:
            del self._judging[answer.work_id]

    def _new(self, asked: QuestionAsked, answer: AnswerGiven) -> list[Event]:
        """Return what the log lacks, made ready for it. A fault here stops this call alone."""
        stored = {record.get("work_id") for record in self._records.of(asked.question)}
        given: list[QuestionAsked | AnswerGiven] = [asked, answer]
        new = redacted([e for e in given if e.work_id not in stored], self._redactor)
        if any(len(orjson.dumps(to_record(e))) > MAX_LINE_BYTES - _LINE_MARGIN for e in new):
            raise BadInput(f"The trace is over {MAX_LINE_BYTES >> 20} MiB. Shorten it.")
        store_staged(map(to_record, given), self._job.store)
        return new

    async def _settle(self, question: str, stage: Stage, new: Sequence[Event] = ()) -> None:
        setup = self._job.setup
        protocol = open_stage(stage, setup, partial(self._records.tables, [question]))
        protocol.more_to_come = len(self._judging) > 1 or self._records.has_others(question)
        for record in self._records.of(question):
            if is_folded(record, setup):
                protocol.fold(from_record(record))
        await self._supervisor.settle(question, protocol, new)

    def _is_due(self, stage: Stage, verdict: Verdict) -> bool:
        if not stage.reads_results:
            return True
        if not verdict.review_reasons or self._met_outage(verdict.question):
            return False
        spec, arbitrated = self._job.setup.plan.arbitration, self._records.arbitrated
        if stage is not Arbitration or not (spec and spec.disputes):
            return True
        if len(arbitrated) < spec.disputes:
            arbitrated.add(verdict.question)
        return verdict.question in arbitrated

    def _met_outage(self, question: str) -> bool:
        """As in a run, an arbiter does not stand in for a juror who can be asked again."""
        last = {record.get("work_id"): record for record in self._records.of(question)}
        return any(
            each.get("retry") and each.get("role") == "juror" and each["reason"] not in _NOT_OUTAGES
            for each in last.values()
        )

    async def _verdict(self, answer: AnswerGiven) -> Verdict:
        found: asyncio.Future[list[Verdict]] = self._loop.create_future()
        self._unread[answer.question] = found
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_verdicts())
        for verdict in await found:
            if verdict.id == answer.id:
                return verdict
        raise BadInput(f"The plan's rules exclude {answer.model!r}. Name another `model`.")

    async def _read_verdicts(self) -> None:
        """Read all that are ready together, since one costs nearly as much as a hundred."""
        while self._unread:
            waiting, self._unread = self._unread, {}
            try:
                found = await asyncio.to_thread(self._verdicts_on, list(waiting))
            except Exception as error:
                for each in waiting.values():
                    each.set_exception(error)
            else:
                for question, each in waiting.items():
                    each.set_result(found.get(question, []))
            if self._unread:
                await asyncio.sleep(_GATHER_S)

    def _verdicts_on(self, questions: list[str]) -> dict[str, list[Verdict]]:
        found = verdicts(self._records.tables(questions), self._rules)
        return group_by(found, lambda verdict: verdict.question)


def _fixed_rules(job: Job) -> Rules:
    """Weights that are learned from the whole log are worked out once, as the jury opens."""
    rules = job.setup.plan.rules or Rules()
    if isinstance(rules.judge_weights, dict) or rules.judge_weights in ("equal", "by_lab"):
        return rules
    scores = read_scores(open_tables(job.store), rules)
    shares = judge_weights(scores) if scores.judges else np.zeros(0)
    if not shares.any():
        return rules.model_copy(update={"judge_weights": "equal"})
    # A juror who has yet to judge weighs 1, so that is made the mean.
    weights = dict(zip(scores.judges, (shares / shares[shares > 0].mean()).tolist(), strict=False))
    return rules.model_copy(update={"judge_weights": weights})


@contextmanager
def _opened(plan: Plan, store: EventStore) -> Iterator[OpenJury]:
    with held_for_live_calls(plan, store) as (job, header):
        first = begin(job, header)
        if first.ledger.batches:
            raise BadInput(f"{store} has batches to collect. Finish it with `peerjury run` first.")
        with closing(OpenJury(job, first)) as jury:
            yield jury


@dataclass
class _Shared:
    """The users of one run in this process."""

    changed: threading.Condition = field(default_factory=threading.Condition)
    resources: ExitStack = field(default_factory=ExitStack)
    jury: OpenJury | None = None
    plan: object = None
    users: int = 0
    lasting_users: int = 0


_SHARED: WeakValueDictionary[EventStore, _Shared] = WeakValueDictionary()
_SHARED_LOCK = threading.Lock()


@contextmanager
def open_jury(plan: Plan, out: Location | None, *, lasting: bool) -> Iterator[OpenJury]:
    """Join the jury that this process has open on `out`, or open one. The last to leave closes it.

    A caller with another plan waits for its turn, unless a `lasting` user holds the run.
    """
    if out is None:
        with TemporaryDirectory() as folder, _opened(plan, open_store(folder)) as jury:
            yield jury
        return
    store, stored = open_store(out).resolve(), plan.stored()
    with _SHARED_LOCK:
        shared = _SHARED.setdefault(store, _Shared())
    with shared.changed:
        while shared.jury and shared.plan != stored:
            if shared.lasting_users:
                raise BadInput(
                    f"A jury with another plan is open on {store}. Close it, or choose another out."
                )
            shared.changed.wait()
        jury = shared.jury = shared.jury or shared.resources.enter_context(_opened(plan, store))
        shared.plan = stored
        shared.users += 1
        shared.lasting_users += lasting
        shared.changed.notify_all()
    try:
        yield jury
    finally:
        with shared.changed:
            shared.users -= 1
            shared.lasting_users -= lasting
            if not shared.users:
                shared.jury = None
                shared.changed.notify_all()
                shared.resources.close()
