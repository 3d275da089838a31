"""Appending to a run's log: one writer at a time, durable before it acknowledges."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import orjson
from filelock import FileLock, Timeout

from peerjury.events.codec import check_written
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.log import HEAD_FILE, LOG_FILE, MAX_LINE_BYTES, Head, LogReader, has_log, seal
from peerjury.events.outputs import check_output
from peerjury.events.schema import Event, Record, settled_work, to_record

LOCK_FILE = ".lock"
DRIVER_LOCK_FILE = ".driver.lock"
"""Held for the whole of a command, since the writer's own lock is free while Ray starts."""
LOCK_WAIT_S = 20
"""Long enough for the writer of a run that was killed to notice, and die too."""


class RunLocked(PeerjuryError):
    """Another process is writing to the run."""


def lock_run(folder: Path, *, wait_s: float = 0.0, name: str = LOCK_FILE) -> FileLock:
    """Take a lock that the system releases if this process dies."""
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


class LogWriter:
    """Holds the run's lock, drops an unfinished tail, and refuses a second outcome for any work."""

    def __init__(
        self,
        folder: Path,
        *,
        wait_s: float = 0.0,
        begun: bool = False,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        on_read: Callable[[Record], None] = lambda record: None,
    ) -> None:
        """With `begun`, the run is under way, so a log that has gone is not started afresh."""
        self._folder, self._clock = folder, clock
        if begun and not has_log(folder):
            raise self._displaced()
        self.stamp = ""
        """When the last batch was written."""
        self._lock = lock_run(folder, wait_s=wait_s)
        try:
            (folder / LOG_FILE).touch()
            reader = LogReader(folder)
            self._settled: set[str] = set()
            for record in reader:
                on_read(record)
                self._settled.difference_update(record.get("reopened", ()))
                if work := settled_work(record):
                    self._settled.add(work)
            self.head, self._size = reader.head, reader.size
            self._file = (folder / LOG_FILE).open("ab", buffering=0)
            if reader.torn:
                self._store_head()
                self._file.truncate(self._size)
            sync_folder(folder)
        except BaseException:
            self._lock.release()
            raise

    def append(self, events: Iterable[Event]) -> Head:
        return self.append_records([to_record(event) for event in events])

    def append_records(self, records: Sequence[Record]) -> Head:
        """Write all of the records or none, and return the new head once they are on disk."""
        if not records:
            return self.head
        for record in records:
            check_written(record)
        self.stamp = stamp = self._clock().isoformat(timespec="milliseconds")
        works = [settled_work(record) for record in records]
        seq, link = self.head.seq, self.head.hash.encode()
        lines: list[bytes] = []
        settled: set[str] = set()
        for record, work, following in zip(records, works, [*works[1:], None], strict=True):
            seq += 1
            stored = {"seq": seq, "at": stamp, **record}
            if work is not None:
                if work in self._settled or work in settled:
                    raise PeerjuryError(
                        f"Work {work} already has an outcome in {self._folder}; "
                        "a second was refused and the log is unchanged."
                    )
                if work == following:
                    # Lets a reader drop the first half of an outcome that a crash cut in two.
                    stored["more"] = True
                else:
                    settled.add(work)
            line, link = seal(orjson.dumps(stored)[:-1], link)
            if len(line) > MAX_LINE_BYTES:
                raise BadInput(f"An event is over {MAX_LINE_BYTES >> 20} MiB. Shorten its text.")
            lines.append(line)
        self._write(b"".join(lines))
        self._settled.difference_update(*(record.get("reopened", ()) for record in records))
        self._settled |= settled
        self.head = Head(seq, link.decode())
        self._store_head()
        return self.head

    def _write(self, data: bytes) -> None:
        opened = os.fstat(self._file.fileno())
        if opened.st_size != self._size:
            raise self._displaced()
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise PeerjuryError(
                f"Cannot write to {self._folder / LOG_FILE}: {error.strerror}. Everything up to "
                f"event {self.head.seq} is safe. Free some space and run the same command again."
            ) from None
        self._size += len(data)
        # Writing to an open file succeeds even when its name has gone. Checked last, so that
        # nothing is acknowledged unless it is in the file that a reader would open.
        with suppress(OSError):
            if os.path.samestat(opened, (self._folder / LOG_FILE).stat()):
                return
        raise self._displaced()

    def _displaced(self) -> PeerjuryError:
        return PeerjuryError(
            f"{self._folder / LOG_FILE} was replaced, changed, moved or deleted while in use, so "
            "the run stopped. Keep editors, git and file syncing away from a live run. Put the "
            "log back if it has gone, then run the same command again."
        )

    def _store_head(self) -> None:
        # The head may lag the log without harm, so it needs no fsync and may fail on a full disk.
        draft = self._folder / f".{HEAD_FILE}"
        with suppress(OSError):
            draft.write_bytes(orjson.dumps(self.head))
            draft.replace(self._folder / HEAD_FILE)

    def close(self) -> None:
        self._file.close()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def sync_folder(folder: Path) -> None:
    """Make a new file's name durable, where the system lets a folder be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
