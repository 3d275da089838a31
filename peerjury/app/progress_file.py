"""Whether a run is going on, and how far it has got, for readers in other processes.

A log cannot tell a killed run from a slow one, and holds no forecast. So the driver keeps its
progress in a file beside it, under a lock that the system frees when the driver dies.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from peerjury.actors.engine.progress import Progress
from peerjury.events.log import Head, stored_head
from peerjury.events.writer import LOCK_WAIT_S, lock_run

_FILE = ".progress.json"
_LOCK_FILE = ".progress.lock"
"""Not the driver's own, which a reader must never hold when a run is about to start."""
_OTHER_READERS_S = 0.1


class Posted(BaseModel):
    seq: int
    progress: Progress


@contextmanager
def posting(folder: Path) -> Iterator[Callable[[Progress], None]]:
    """Mark the run as going on, and yield the function that posts its progress."""

    def post(progress: Progress) -> None:
        seq = (stored_head(folder) or Head()).seq
        posted = Posted(seq=seq, progress=replace(progress, notices=()))
        draft = folder / f"{_FILE}.draft"
        # Nothing rests on it, so a full disk is left to the writer to report.
        with suppress(OSError):
            draft.write_text(posted.model_dump_json(), encoding="utf-8")
            draft.replace(folder / _FILE)

    lock = lock_run(folder, wait_s=LOCK_WAIT_S, name=_LOCK_FILE)
    try:
        post(Progress())
        yield post
    finally:
        lock.release()


def last_posted(folder: Path) -> Posted | None:
    try:
        return Posted.model_validate_json((folder / _FILE).read_bytes())
    except (OSError, ValueError):
        return None


def is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK_FILE, timeout=_OTHER_READERS_S):
            return False
    except OSError as error:
        return isinstance(error, Timeout)
