"""A run in an S3 bucket. Each append is the next numbered segment, created only if it is absent.

So of two writers only one can add any segment, and the other stops before its next calls.
"""

import os
import re
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Self

import orjson

from peerjury.events.base import digest
from peerjury.events.errors import BadInput
from peerjury.events.layout import ATTACHMENTS_FOLDER, HEAD_FILE, LOG_FILE, user_cache
from peerjury.events.store.base import Appender, EventStore, Head, StoreUnavailable, read_head
from peerjury.events.store.files import FileAppender, FileStore
from peerjury.events.store.lease import check_free, leased
from peerjury.events.store.locks import WRITER_LOCK, RunLocked, lock_folder
from peerjury.events.store.s3 import Objects, Taken
from peerjury.events.store.segments import LocalCopies, Segments, segment_key


@dataclass(frozen=True)
class BucketStore(EventStore):
    url: str
    folder: Path

    @classmethod
    def at(cls, url: str) -> Self:
        url = url.rstrip("/")
        parts = url.split("/")[2:]
        if not re.fullmatch(r"s3://[\w.-]+(/[^/]+)*", url) or {".", ".."} & set(parts):
            raise BadInput(f"{url} names no place in a bucket. Write it as s3://BUCKET/PATH.")
        place = digest(url, os.environ.get("AWS_ENDPOINT_URL"))
        return cls(url, user_cache() / "buckets" / place)

    def __str__(self) -> str:
        return self.url

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.url, self.folder)

    @cached_property
    def _objects(self) -> Objects:
        return Objects(self.url)

    @cached_property
    def _copies(self) -> LocalCopies:
        return LocalCopies(self.folder / "objects")

    @cached_property
    def _segments(self) -> Segments:
        return Segments(self._objects, self._copies)

    @cached_property
    def _writer(self) -> str:
        """Names the processes that share `folder`, whose locks keep them apart."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), (self.folder / ".writer").open("xb") as file:
            file.write(secrets.token_bytes(16))
        return digest(socket.gethostname(), (self.folder / ".writer").read_bytes().hex())

    def missing(self) -> BadInput:
        return BadInput(
            f"{self} is not a run: it has no {segment_key(0)}. "
            "Make one with `peerjury run`, `peerjury import` or `peerjury demo`."
        )

    def exists(self) -> bool:
        if self._segments.listed():
            return True
        if self._objects.has(LOG_FILE):  # A new run here would pay for all of that log again.
            raise BadInput(
                f"{self} holds a copy of a run's folder, but a bucket keeps its log in segments. "
                f"To use it, copy {self}/{LOG_FILE} to {self}/{segment_key(0)}."
            )
        return False

    def read(self, offset: int = 0) -> BinaryIO:
        return self._segments.open(offset)

    def head(self) -> Head | None:
        stored = self._objects.get(HEAD_FILE)
        return read_head(stored.data) if stored else None

    def version(self) -> str:
        return digest([segment.etag for segment in self._segments.listed()])

    @contextmanager
    def hold(self) -> Iterator[None]:
        with super().hold(), leased(self._objects, self._writer):
            yield

    def lock(self, wait_s: float = 0.0) -> Appender:
        with ExitStack() as held:
            held.callback(lock_folder(self.folder, WRITER_LOCK, wait_s).release)
            check_free(self._objects, self._writer)
            if not self.exists():
                _BucketAppender(self).add(b"")
            appender = _BucketAppender(self)
            appender.held.push(held.pop_all())
            return appender

    def check_not_taken_over(self) -> None:
        last = self._objects.get(self._segments.listed()[-1].key)
        if last is None or last.writer != self._writer:
            raise _taken_over(self)

    @contextmanager
    def transaction(self) -> Iterator[EventStore]:
        """Everything is added as one segment."""
        appender = _BucketAppender(self)
        with TemporaryDirectory(prefix="peerjury-") as folder:
            draft = _Draft(Path(folder))
            with self.read() as log, (draft.folder / LOG_FILE).open("wb") as copy:
                shutil.copyfileobj(log, copy)
            yield draft
            for attachment in draft.folder.glob(f"{ATTACHMENTS_FOLDER}/*"):
                self.add_attachment(attachment.read_bytes())
            if draft.starts and (head := draft.head()):
                appender.start(*draft.starts[0])
                with draft.read(draft.starts[0][0]) as added:
                    appender.append(added.read(), head)

    def attachment(self, sha256: str) -> bytes:
        if (data := self._copies.get(sha256)) is None:
            self._copies.keep(data := super().attachment(sha256), sha256)
        return data

    def _read_attachment(self, name: str) -> bytes | None:
        stored = self._objects.get(f"{ATTACHMENTS_FOLDER}/{name}")
        return stored.data if stored else None

    def _write_attachment(self, name: str, data: bytes) -> None:
        self._objects.put(f"{ATTACHMENTS_FOLDER}/{name}", data)


@dataclass(frozen=True)
class _Draft(FileStore):
    """Notes where its writers began, which is before the copy's end if that was unfinished."""

    starts: list[tuple[int, Head]] = field(default_factory=list)

    def lock(self, wait_s: float = 0.0) -> Appender:
        return _DraftAppender(self, wait_s)


class _DraftAppender(FileAppender):
    def __init__(self, draft: _Draft, wait_s: float) -> None:
        super().__init__(draft.folder, wait_s)
        self._starts = draft.starts

    def start(self, size: int, head: Head) -> None:
        super().start(size, head)
        self._starts.append((size, head))


class _BucketAppender:
    """Goes on from the segments that there were when it was made."""

    def __init__(self, store: BucketStore) -> None:
        self._store, self._found = store, store._segments.listed()
        self._next = len(self._found)
        self.held = ExitStack()

    def close(self) -> None:
        self.held.close()

    def start(self, size: int, head: Head) -> None:
        if size > (self._found[-1].end if self._found else 0):
            raise _taken_over(self._store)
        # Only a log that was uploaded from a folder can have an unfinished tail.
        for segment in (each for each in self._found if each.end > size):
            self._store_head(head)
            whole = self._store._segments.content(segment)[: max(size - segment.start, 0)]
            self._store._objects.put(segment.key, whole)

    def append(self, data: bytes, head: Head) -> None:
        self.add(data)
        self._store_head(head)

    def add(self, data: bytes) -> None:
        store, key = self._store, segment_key(self._next)
        try:
            etag = store._objects.put(key, data, "create", store._writer)
        except Taken:
            raise _taken_over(store) from None
        self._next += 1
        store._copies.keep(data, key, etag)

    def _store_head(self, head: Head) -> None:
        with suppress(StoreUnavailable):  # The head may lag the log without harm.
            self._store._objects.put(HEAD_FILE, orjson.dumps(head))


def _taken_over(store: BucketStore) -> RunLocked:
    return RunLocked(
        f"Another peerjury has written to {store} meanwhile, so this one stopped. The log is "
        "whole. Let the other finish, or run the same command again."
    )
