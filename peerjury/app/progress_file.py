"""Whether a run is going on, and how far it has got, for readers in other processes.

A log cannot tell a killed run from a slow one, and holds no forecast. So the driver keeps its
progress in a local file, under a lock that the system frees when the driver dies.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import FileLock, Timeout
from pydantic import BaseModel

from peerjury.actors.engine.progress import Progress
from peerjury.events.outputs import replace_file
from peerjury.events.store import EventStore
from peerjury.events.store.base import Head, StoreUnavailable
from peerjury.events.store.locks import LOCK_WAIT_S, lock_folder

_FILE = ".progress.json"
_LOCK_FILE = ".progress.lock"
"""Not the driver's own, which a reader must never hold when a run is about to start."""
_OTHER_READERS_S = 0.1


class SavedProgress(BaseModel):
    seq: int
    progress: Progress


@contextmanager
def saving_progress(store: EventStore) -> Iterator[Callable[[Progress], None]]:
    """Mark the run as running, and yield the function that saves its progress."""

    def save(progress: Progress) -> None:
        # Nothing rests on it, so a full disk or an outage is left to the writer to report.
        with suppress(OSError, StoreUnavailable):
            seq = (store.head() or Head()).seq
            saved = SavedProgress(seq=seq, progress=replace(progress, notices=()))
            replace_file(store.folder / _FILE, saved.model_dump_json().encode())

    lock = lock_folder(store.folder, _LOCK_FILE, LOCK_WAIT_S)
    try:
        save(Progress())
        yield save
    finally:
        lock.release()


def saved_progress(store: EventStore) -> SavedProgress | None:
    try:
        return SavedProgress.model_validate_json((store.folder / _FILE).read_bytes())
    except (OSError, ValueError):
        return None


def is_running(store: EventStore) -> bool:
    try:
        with FileLock(store.folder / _LOCK_FILE, timeout=_OTHER_READERS_S):
            return False
    except OSError as error:
        return isinstance(error, Timeout)
