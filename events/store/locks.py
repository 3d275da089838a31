"""Locks on a local folder, which the system releases if their process dies."""

from pathlib import Path
from typing import TYPE_CHECKING

from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.outputs import check_output

if TYPE_CHECKING:
    from filelock import FileLock

WRITER_LOCK = ".lock"
DRIVER_LOCK = ".driver.lock"
"""Held for the whole of a command, since the writer's own lock is free while Ray starts."""
LOCK_WAIT_S = 20
"""Long enough for the writer of a run that was killed to notice, and die too."""


class RunLocked(PeerjuryError):
    """Another process is writing to the run."""


def lock_folder(folder: Path, name: str, wait_s: float = 0.0) -> "FileLock":
    """Take the lock of this name, and make the folder if need be."""
    from filelock import FileLock, Timeout  # It is slow to import, and readers never need it.

    check_output(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / name, thread_local=False)
        lock.acquire(timeout=wait_s)
    except Timeout:
        raise RunLocked(
            f"{folder} is locked: another peerjury is already writing to it. Wait for that one "
            "to finish, or choose another folder. Reports can be read meanwhile."
        ) from None
    except OSError as error:
        raise BadInput(
            f"Cannot write a run to {folder}: {error.strerror}. Choose a writable folder."
        ) from None
    return lock
