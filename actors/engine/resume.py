"""Folding a run's log into the state from which a supervisor carries on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from peerjury.actors.engine.job import Job
from peerjury.actors.engine.ledger import Ledger
from peerjury.actors.protocols.stages import Stage, is_folded, open_stage, stages_of
from peerjury.events.attachments.staging import store_staged
from peerjury.events.checkpoints import folded
from peerjury.events.conversation import unsendable
from peerjury.events.log import LogReader
from peerjury.events.schema import Event, QuestionAsked, Record, from_record, to_record
from peerjury.events.store import EventStore
from peerjury.events.store.locks import LOCK_WAIT_S
from peerjury.events.writer import LogWriter, Settled

if TYPE_CHECKING:
    from peerjury.projections.tables import Tables


def _cached(store: EventStore) -> "Tables":
    """Open the run's results so far. Arrow is slow to load, and only later stages need it."""
    from peerjury.projections.cache import open_tables

    return open_tables(store)


class ResumeState:
    """Where a stage stands. It keeps no text of finished work, so it is small enough to send."""

    def __init__(
        self, job: Job, stage: Stage, tables: Callable[[EventStore], "Tables"] = _cached
    ) -> None:
        self._setup = job.setup
        self.protocol = open_stage(stage, job.setup, partial(tables, job.store))
        self.ledger = Ledger(job)

    def take(self, record: Record) -> None:
        self.ledger.note(record, stored=True)
        if is_folded(record, self._setup):
            self.protocol.fold(from_record(record))


def begin(job: Job, header: Sequence[Event]) -> ResumeState:
    """Append the header, and return where the first stage then stands."""
    stage = stages_of(job.setup.plan, job.experiment)[0]
    # A protocol refuses what it cannot do, such as a ranked arbiter, before the log is touched.
    empty = ResumeState(job, stage)
    with LogWriter(job.store, wait_s=LOCK_WAIT_S) as log:
        state = _fold(job, stage, empty)
        for event in header:
            state.take(to_record(event))
        if any(isinstance(event, QuestionAsked) and unsendable(event) for event in header):
            state.protocol.forecast()  # Refuses it if a contestant would be asked.
        store_staged(map(to_record, header), job.store)
        log.append(header)
    return state


def recall(
    job: Job, stage: Stage, tables: Callable[[EventStore], "Tables"] = _cached
) -> ResumeState:
    return _fold(job, stage, ResumeState(job, stage, tables))


def refold(job: Job) -> None:
    """Bring up to date the checkpoints that `begin` starts from."""
    folded(job.store, Settled())
    if not (stage := stages_of(job.setup.plan, job.experiment)[0]).reads_results:
        recall(job, stage)


def _fold(job: Job, stage: Stage, state: ResumeState) -> ResumeState:
    if not stage.reads_results:
        return folded(job.store, state, (job, stage))[0]
    for record in LogReader(job.store):
        state.take(record)
    return state
