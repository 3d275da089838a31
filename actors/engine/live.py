"""A supervisor that stays alive between requests, for work that arrives one question at a time."""

import asyncio
from collections.abc import Callable, Sequence

from peerjury.actors.engine.job import Job
from peerjury.actors.engine.resume import ResumeState
from peerjury.actors.engine.runtime import Runtime
from peerjury.actors.engine.supervisor import Supervisor
from peerjury.actors.protocols.by_question import ByQuestion
from peerjury.actors.protocols.work import EvaluationProtocol
from peerjury.events.errors import PeerjuryError
from peerjury.events.schema import Event, Record, RunStopped, settled_work

CLOSED = "The jury closed before the verdict. Send the trace again; what was paid for is kept."


class LiveSupervisor(Supervisor):
    """Runs until it is interrupted. `on_written` is shown each batch of records once it is safe."""

    def __init__(
        self, job: Job, runtime: Runtime, on_written: Callable[[Sequence[Record]], None]
    ) -> None:
        super().__init__(job, runtime)
        self._recorder.retries_graders = True
        self._on_written = on_written
        self._questions = ByQuestion(job.setup)
        self._inbox: list[tuple[str, EvaluationProtocol, Sequence[Event]]] = []
        self._waiting: dict[str, asyncio.Future[None]] = {}
        self._left_undone: set[str] = set()
        """Work that was pending in the log at the start, and that nobody has asked for since."""
        self._cut_short: RunStopped | None = None
        self._ended: str | None = None

    async def settle(
        self, question: str, protocol: EvaluationProtocol, new: Sequence[Event]
    ) -> None:
        """Write the new events and do the protocol's work. Return once all of it is on disk."""
        if self._ended:
            raise PeerjuryError(self._ended)
        done = self._waiting[question] = asyncio.get_running_loop().create_future()
        self._inbox.append((question, protocol, new))
        self._awake.set()
        await done

    async def run(self, first: ResumeState) -> RunStopped:
        try:
            return await super().run(first)
        except Exception as error:
            self._ended = f"The jury stopped: {error}"
            raise
        finally:
            self._ended = self._ended or CLOSED
            self._fail(list(self._waiting), self._ended)

    async def _stages(self, first: ResumeState) -> RunStopped:
        self._left_undone = {work.id for work in first.protocol.pending()}
        first.protocol = self._questions
        self._recorder.resume(first)
        while True:
            await self._work()
            if self._interrupted:
                break
            if self._unaffordable:
                self._refuse_unaffordable()
            await self._awake.wait()
        if self._waiting or self._left_undone:
            return RunStopped(reason="interrupted", message="Some traces have no verdict yet.")
        return self._cut_short or self._outage_stop() or RunStopped(reason="complete")

    def _refuse_unaffordable(self) -> None:
        """Nothing is in flight, so no money will come free. The work stays pending in the log."""
        self._cut_short = stop = self._stopped_early()
        self._unaffordable = None
        for queue in self._queues.values():
            queue.drain()
        self._fail(self._questions.drop_unfinished(), (stop and stop.message) or CLOSED)

    def _fail(self, questions: Sequence[str], why: str) -> None:
        for question in questions:
            self._waiting.pop(question).set_exception(PeerjuryError(why))

    def _advance(self, now: float) -> None:
        arrived, self._inbox = self._inbox, []
        for question, protocol, new in arrived:
            self._questions.add(question, protocol)
            self._recorder.write(new)
        for queue in self._queues.values():
            # An outage ends a run, but here it ends only the work that it caught.
            if arrived and queue.outage and not (queue.in_flight or len(queue)):
                queue.restore()
        super()._advance(now)

    def _written(self, records: Sequence[Record]) -> None:
        self._on_written(records)
        if self._left_undone:
            self._left_undone.difference_update(map(settled_work, records))
        for question in self._questions.take_finished():
            self._waiting.pop(question).set_result(None)
