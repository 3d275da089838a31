"""What any store of a run provides. A store holds bytes; `LogReader` and `LogWriter` check them."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol, Self

import orjson

from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
from peerjury.events.layout import LOG_FILE
from peerjury.events.store.locks import DRIVER_LOCK, lock_folder


@dataclass(frozen=True)
class Head:
    """The last event of a log."""

    seq: int = 0
    hash: str = ""


def read_head(data: bytes) -> Head | None:
    try:
        stored = orjson.loads(data)
        return Head(int(stored["seq"]), str(stored["hash"]))
    except (ValueError, KeyError, TypeError):
        return None


class StoreUnavailable(PeerjuryError):
    """The store did not answer, or refused. An append may have landed, and may be sent again."""


def log_displaced(log: str | Path) -> PeerjuryError:
    return PeerjuryError(
        f"{log} was replaced, changed, moved or deleted while in use, so the run stopped. "
        "Keep editors, git and file syncing away from a live run. Put the log back if it has "
        "gone, then run the same command again."
    )


class Appender(Protocol):
    """The sole right to add to a log, until it is closed or its process dies."""

    def start(self, size: int, head: Head) -> None:
        """Go on from `head`, which ends at byte `size`. Drop the unfinished tail beyond it."""

    def append(self, data: bytes, head: Head) -> None:
        """Add lines that end with `head`, and return once they are durable."""

    def close(self) -> None: ...


class EventStore(ABC):
    """One run's log and attachments. It holds only its location, so it is cheap to pickle.

    Two stores are equal if their locations are, and `str` gives the location.
    """

    folder: Path
    """A local folder for locks and for disposable files, such as the cache. It may not exist."""

    @property
    def name(self) -> str:
        """The last part of the location."""
        return Path(str(self.resolve())).name

    @property
    def log_name(self) -> str:
        """What messages call the log."""
        return str(self)

    def resolve(self) -> Self:
        """Return the same store, under a location that holds in any working folder."""
        return self

    def missing(self) -> BadInput:
        """Return the error for a store that has no log."""
        return BadInput(
            f"{self} is not a run: it has no {LOG_FILE}. "
            "Make one with `peerjury run`, `peerjury import` or `peerjury demo`."
        )

    @abstractmethod
    def exists(self) -> bool:
        """Tell whether there is a log, even an empty one."""

    @abstractmethod
    def read(self, offset: int = 0) -> BinaryIO:
        """Open the log at a byte offset. It is safe while a writer appends."""

    @abstractmethod
    def head(self) -> Head | None:
        """Return the head as last acknowledged, if that is known. It may lag, but never leads."""

    @abstractmethod
    def version(self) -> str:
        """Return a value that changes whenever the log is added to or edited."""

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep other commands from writing, for the whole of one that may open several writers."""
        lock = lock_folder(self.folder, DRIVER_LOCK)
        try:
            yield
        finally:
            lock.release()

    def check_not_taken_over(self) -> None:
        """Refuse to go on with a run to which another machine wrote last, despite `hold`."""
        return

    @abstractmethod
    def lock(self, wait_s: float = 0.0) -> Appender:
        """Become the only writer, of an empty log if there is none yet."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager["EventStore"]:
        """Yield a copy to append to. The run gains all of it, or on an error none of it.

        The caller is inside `hold`, and has the writer's lock on `folder`.
        """

    def add_attachment(self, data: bytes) -> str:
        """Store the bytes durably, and return their SHA-256. Do so before an event names it."""
        sha256 = hashlib.sha256(data).hexdigest()
        if self._read_attachment(sha256) != data:
            self._write_attachment(sha256, data)
        return sha256

    def attachment(self, sha256: str) -> bytes:
        """Return the bytes that have this hash, or raise `LogDamaged`."""
        # The hash comes from a log, which may be a stranger's, and must not act as a path.
        data = self._read_attachment(sha256) if re.fullmatch("[0-9a-f]{64}", sha256) else None
        if data is None or hashlib.sha256(data).hexdigest() != sha256:
            fault = "is missing" if data is None else "was changed after it was written"
            raise LogDamaged(f"The attachment {sha256} of {self} {fault}. Restore it from a copy.")
        return data

    @abstractmethod
    def _read_attachment(self, name: str) -> bytes | None: ...

    @abstractmethod
    def _write_attachment(self, name: str, data: bytes) -> None: ...
