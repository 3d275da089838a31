"""Following a live run's log, so that a resume after a kill has little of it to read."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from peerjury.events.checkpoints import Checkpoint, catch_up
from peerjury.events.errors import PeerjuryError
from peerjury.events.plan.plan import Plan
from peerjury.events.store import EventStore

_EVERY_S = 3
_LEAST_EVENTS = 4000
"""A shorter log is read in a moment, so it is not followed."""
_REST = 30
"""It rests this many times as long as saving took, since saving grows with the run."""


def without_amount(plan: Plan) -> Plan:
    """Return a plan as checkpoints compare it, so that they outlast a raised budget.

    Having a budget changes the order of work. Its amount is only the ledger's limit.
    """
    return plan.model_copy(update={"budget_usd": plan.budget_usd and 1.0})


@contextmanager
def checkpointing(
    store: EventStore, empty: Callable[[], Sequence[Checkpoint[Any]]]
) -> Iterator[None]:
    """Keep a resume's states up to date in memory, and save them now and then.

    This is the driver's work, so the supervisor never waits for it.
    """
    done = threading.Event()

    def follow() -> None:
        followed: Sequence[Checkpoint[Any]] = ()
        took = 0.0
        while not done.wait(max(_EVERY_S, took * _REST)):
            # An error leaves the states partly updated, so they are kept only after a success.
            checkpoints, followed = followed, ()
            with suppress(PeerjuryError, OSError):  # The writer reports any trouble with the log.
                if not checkpoints:
                    if not (head := store.head()) or head.seq < _LEAST_EVENTS:
                        continue
                    for each in (checkpoints := empty()):
                        each.load(checked=True)
                catch_up(store, *checkpoints)
                began = time.thread_time()
                for each in checkpoints:
                    each.save()
                followed, took = checkpoints, time.thread_time() - began

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        done.set()
