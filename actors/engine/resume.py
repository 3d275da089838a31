"""Folding a run's log into the state from which a supervisor carries on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from peerjury.actors.engine.checkpointing import without_amount
from peerjury.actors.engine.job import Job, ModelConfig
from peerjury.actors.engine.ledger import Ledger
from peerjury.actors.protocols.stages import Stage, is_folded, open_stage, stages_of
from peerjury.events.attachments.staging import store_staged
from peerjury.events.checkpoints import Checkpoint, catch_up
from peerjury.events.conversation import unsendable
from peerjury.events.log import has_log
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
    """Append the header, and return where the first stage then stands.

    The header comes from `header_for`, which has checked the log.
    """
    stage = stages_of(job.setup.plan, job.experiment)[0]
    # A protocol refuses what it cannot do, such as a ranked arbiter, before the log is touched.
    checkpoint = _checkpoint(job, stage)
    if begun := has_log(job.store):
        _renew(job, stage, checkpoint)
    checked = checkpoint.position if begun else None
    with LogWriter(job.store, wait_s=LOCK_WAIT_S, checked=checked) as log:
        catch_up(job.store, checkpoint)  # A dying writer may have added more before it let go.
        state = checkpoint.state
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
    """Return where a stage stands, in a log that `header_for` has checked."""
    _renew(job, stage, checkpoint := _checkpoint(job, stage, tables))
    return checkpoint.state


def resume_checkpoints(job: Job) -> list[Checkpoint[Any]]:
    """Return the checkpoints that `begin` and the writer start from, with nothing taken yet."""
    stage = stages_of(job.setup.plan, job.experiment)[0]
    settled = Checkpoint(job.store, Settled())
    return [settled] if stage.reads_results else [settled, _checkpoint(job, stage)]


def _checkpoint(
    job: Job, stage: Stage, tables: Callable[[EventStore], "Tables"] = _cached
) -> Checkpoint[ResumeState]:
    # The state uses none of what is evened out here, which differs from one day to the next.
    configs = {name: _undated(config) for name, config in job.configs.items()}
    job = replace(job, store=job.store.resolve(), configs=configs, wait=True)
    plan = without_amount(job.setup.plan)
    # To `==`, the order of a plan's criteria makes no difference. To a prompt it does.
    basis = replace(job, setup=replace(job.setup, plan=plan)), repr(plan.stored())
    name = f"{stage.__qualname__} {job.experiment}"
    return Checkpoint(job.store, ResumeState(job, stage, tables), basis, name)


def _undated(config: ModelConfig) -> ModelConfig:
    price = config.price and config.price.model_copy(update={"date": ""})
    return replace(config, price=price, other_prices={})


def _renew(job: Job, stage: Stage, checkpoint: Checkpoint[ResumeState]) -> None:
    if stage.reads_results:  # It was built from the results so far, so no earlier state fits.
        catch_up(job.store, checkpoint)
    else:
        checkpoint.renewed(checked=True).ledger.budget.limit = job.setup.plan.budget_usd
