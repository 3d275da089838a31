"""A run in a local folder: the log in one file, with its head and attachments beside it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import orjson

from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.layout import ATTACHMENTS_FOLDER, HEAD_FILE, LOG_FILE
from peerjury.events.store.base import Appender, EventStore, Head, log_displaced, read_head
from peerjury.events.store.locks import WRITER_LOCK, lock_folder

_DRAFT_FOLDER = ".importing"


@dataclass(frozen=True)
class FileStore(EventStore):
    folder: Path

    def __str__(self) -> str:
        return str(self.folder)

    @property
    def log_name(self) -> str:
        return str(self.folder / LOG_FILE)

    def resolve(self) -> Self:
        return replace(self, folder=self.folder.resolve())

    def missing(self) -> BadInput:
        if self.folder.is_file():
            return BadInput(f"{self} is a file. Give the run's folder, which holds {LOG_FILE}.")
        return super().missing()

    def exists(self) -> bool:
        return (self.folder / LOG_FILE).is_file()

    def read(self, offset: int = 0) -> BinaryIO:
        file = (self.folder / LOG_FILE).open("rb", buffering=2**20)
        file.seek(offset)
        return file

    def head(self) -> Head | None:
        try:
            return read_head((self.folder / HEAD_FILE).read_bytes())
        except OSError:
            return None

    def version(self) -> str:
        stat = (self.folder / LOG_FILE).stat()
        return f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"

    def lock(self, wait_s: float = 0.0) -> Appender:
        return FileAppender(self.folder, wait_s)

    @contextmanager
    def transaction(self) -> Iterator[EventStore]:
        """One rename adds everything. The head follows it, since a head may lag but never lead."""
        draft = self.folder / _DRAFT_FOLDER
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir()
            if self.exists():
                shutil.copy(self.folder / LOG_FILE, draft / LOG_FILE)
            yield FileStore(draft)
            for attachment in draft.glob(f"{ATTACHMENTS_FOLDER}/*"):
                self.add_attachment(attachment.read_bytes())
            # After a torn tail the old head leads the old log, and names no event of the new one.
            (self.folder / HEAD_FILE).unlink(missing_ok=True)
            (draft / LOG_FILE).replace(self.folder / LOG_FILE)
            with suppress(OSError):
                (draft / HEAD_FILE).replace(self.folder / HEAD_FILE)
            _sync_folder(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _read_attachment(self, name: str) -> bytes | None:
        path = self.folder / ATTACHMENTS_FOLDER / name
        return path.read_bytes() if path.is_file() else None

    def _write_attachment(self, name: str, data: bytes) -> None:
        # Written in place: a part left by a crash fails its hash, and is replaced next time.
        folder = self.folder / ATTACHMENTS_FOLDER
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).unlink(missing_ok=True)  # A link must not redirect the write.
            with (folder / name).open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise PeerjuryError(
                f"Cannot write to {folder}: {error.strerror}. Free some space, or check the "
                "folder's permissions, and run the same command again."
            ) from None
        _sync_folder(folder)
        _sync_folder(self.folder)


class FileAppender:
    def __init__(self, folder: Path, wait_s: float) -> None:
        self._path = folder / LOG_FILE
        self._size, self._head = 0, Head()
        with ExitStack() as resources:
            resources.callback(lock_folder(folder, WRITER_LOCK, wait_s).release)
            self._file = resources.enter_context(self._path.open("ab", buffering=0))
            _sync_folder(folder)
            self._resources = resources.pop_all()

    def start(self, size: int, head: Head) -> None:
        self._size, self._head = size, head
        if os.fstat(self._file.fileno()).st_size > size:
            self._store_head()
            self._file.truncate(size)

    def append(self, data: bytes, head: Head) -> None:
        opened = os.fstat(self._file.fileno())
        if opened.st_size != self._size:
            raise log_displaced(self._path)
        self._write(data)
        # Writing to an open file succeeds even when its name has gone. Checked last, so that
        # nothing is acknowledged unless it is in the file that a reader would open.
        if not self._is_in_place(opened):
            raise log_displaced(self._path)
        self._size, self._head = self._size + len(data), head
        self._store_head()

    def _is_in_place(self, opened: os.stat_result) -> bool:
        try:
            return os.path.samestat(opened, self._path.stat())
        except OSError:
            return False

    def _write(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise PeerjuryError(
                f"Cannot write to {self._path}: {error.strerror}. Everything up to "
                f"event {self._head.seq} is safe. Free some space and run the same command again."
            ) from None

    def _store_head(self) -> None:
        # The head may lag the log without harm, so it needs no fsync and may fail on a full disk.
        draft = self._path.with_name(f".{HEAD_FILE}")
        with suppress(OSError):
            draft.write_bytes(orjson.dumps(self._head))
            draft.replace(self._path.with_name(HEAD_FILE))

    def close(self) -> None:
        self._resources.close()


def _sync_folder(folder: Path) -> None:
    """Make a new file's name durable, where the system lets a folder be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
