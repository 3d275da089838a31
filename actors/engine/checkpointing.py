"""Following a live run's log, so that a resume after a kill has little of it to read."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from peerjury.events.errors import PeerjuryError
from peerjury.events.store import EventStore

_EVERY_S = 10
_LEAST_EVENTS = 4000
"""Fewer new events seldom fill a checkpoint, and without one the next fold reads them again."""
_REST = 10
"""It rests this many times as long as it worked, and so takes under a tenth of a core."""


@contextmanager
def checkpointing(store: EventStore, *folds: Callable[[], object]) -> Iterator[None]:
    """Now and then, fold the log just as a resume would, which leaves checkpoints behind."""
    done = threading.Event()

    def follow() -> None:
        took, folded_to = 0.0, 0
        while not done.wait(max(_EVERY_S, took * _REST)):
            began = time.thread_time()
            with suppress(PeerjuryError, OSError):  # The writer reports any trouble with the log.
                if (head := store.head()) and head.seq - folded_to >= _LEAST_EVENTS:
                    for fold in folds:
                        fold()
                    folded_to = head.seq
            took = time.thread_time() - began

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        done.set()
