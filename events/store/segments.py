"""A log in a bucket as numbered segments, which are fetched once and kept on this machine."""

import io
import re
import threading
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from peerjury.events.base import digest
from peerjury.events.errors import LogDamaged
from peerjury.events.store.s3 import Objects

_FETCHES = 16
_KEY = re.compile(r"log/\d{12}\.jsonl")


class Segment(NamedTuple):
    key: str
    etag: str
    start: int
    end: int


def segment_key(number: int) -> str:
    return f"log/{number:012}.jsonl"


class LocalCopies:
    """Disposable copies of objects. One that is damaged or cannot be saved is fetched again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, *name: str) -> bool:
        return (self._folder / digest(*name)).is_file()

    def get(self, *name: str) -> bytes | None:
        with suppress(OSError), (self._folder / digest(*name)).open("rb") as file:
            checksum, data = file.read(4), file.read()
            if checksum == zlib.crc32(data).to_bytes(4):
                return data
        return None

    def keep(self, data: bytes, *name: str) -> None:
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self._folder / digest(*name)).open("wb") as file:
                file.writelines([zlib.crc32(data).to_bytes(4), data])


class Segments:
    """Lists a log in full once, which shows any edit, and afterwards only its end."""

    def __init__(self, objects: Objects, copies: LocalCopies) -> None:
        self._objects, self._copies = objects, copies
        self._known: list[Segment] = []
        self._listing = threading.Lock()

    def listed(self) -> list[Segment]:
        with self._listing:
            # The last is listed again, to notice a log that was replaced.
            known, newer = self._known, self._after(self._known[:-1])
            self._known = newer if newer[: len(known)] == known else self._after([])
            return self._known

    def _after(self, earlier: list[Segment]) -> list[Segment]:
        found = list(earlier)
        for each in self._objects.listed("log", earlier[-1].key if earlier else None):
            if not _KEY.fullmatch(each["path"]):
                continue
            if each["path"] != (key := segment_key(len(found))):
                raise self._damage(key, "is missing")
            start = found[-1].end if found else 0
            found.append(Segment(key, each["e_tag"] or "", start, start + each["size"]))
        return found

    def content(self, segment: Segment) -> bytes:
        if segment.start == segment.end:
            return b""
        if (data := self._copies.get(segment.key, segment.etag)) is not None:
            return data
        if (stored := self._objects.get(segment.key)) is None:
            raise self._damage(segment.key, "is missing")
        self._copies.keep(stored.data, segment.key, stored.etag)
        return stored.data

    def open(self, offset: int) -> BinaryIO:
        segments = self.listed()
        wanted = segments[bisect_right(segments, offset, key=lambda segment: segment.end) :]
        skipped = offset - wanted[0].start if wanted else 0
        return io.BufferedReader(_Joined(self._contents(wanted), skipped), 2**20)

    def _contents(self, segments: Sequence[Segment]) -> Iterator[bytes]:
        """Fetch several at once, but the first alone, since some readers want only one line."""
        yield from map(self.content, segments[:1])
        with ThreadPoolExecutor(_FETCHES) as pool:
            for first in range(1, len(segments), _FETCHES):
                group = segments[first : first + _FETCHES]
                absent = (each for each in group if not self._copies.has(each.key, each.etag))
                fetches = {each: pool.submit(self.content, each) for each in absent}
                for each in group:
                    yield fetches.pop(each).result() if each in fetches else self.content(each)

    def _damage(self, key: str, what: str) -> LogDamaged:
        return LogDamaged(f"{self._objects.url}/{key} {what}. Restore it from a copy.")


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes], skipped: int) -> None:
        self._parts, self._part = parts, io.BytesIO(next(parts, b""))
        self._part.seek(skipped)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._part.readinto(buffer)):
            if (part := next(self._parts, None)) is None:
                break
            self._part = io.BytesIO(part)
        return count
