"""Where attachments wait between the reading of a table and the writing of a run.

Tables are read before a run's folder exists, and by `check`, which writes nothing. So reading only
notes how to get the bytes again. The notes are by hash, which lets the whole process share them.
"""

import base64
import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from peerjury.events.attachments.formats import Unusable, check_size, describe
from peerjury.events.attachments.types import BY_HASH, Attachment
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.store import EventStore

_ENCODED = re.compile(r"data:[^,]{0,200};base64,|(?=(iVBORw0K|/9j/|R0lGOD|UklGR|JVBERi0)[^.]{30})")
"""A data URL's start, or that of an image or a PDF in bare base64."""

_sources: dict[str, Callable[[], bytes]] = {}
_spool_lock = threading.Lock()


def stage_file(path: Path) -> Attachment:
    check_size(path.stat().st_size)
    attachment = describe(path.read_bytes())
    _sources[str(attachment.sha256)] = partial(_read_again, path, str(attachment.sha256))
    return attachment


def stage_bytes(data: bytes) -> str:
    """Keep bytes in a temporary file, and return a reference that `stage_inline` reads."""
    sha256 = hashlib.sha256(data).hexdigest()
    if getattr(_sources.get(sha256), "func", None) is not _read_spool:
        with _spool_lock:
            start = _spool().seek(0, os.SEEK_END)
            _sources[sha256] = partial(_read_spool, start, _spool().write(data))
    return BY_HASH + sha256


def stage_run(records: Iterable[Mapping[str, Any]], run: EventStore) -> None:
    """Note the attachments of an earlier run, from which a new one may take rows."""
    for sha256 in hashes_in(records):
        _sources[sha256] = partial(run.attachment, sha256)


def stage_inline(source: str) -> Attachment | None:
    """Take a data URL, bare base64 or a staged hash. Return None for anything else."""
    if source.startswith(BY_HASH):
        try:
            data = staged(source.removeprefix(BY_HASH))
        except (KeyError, PeerjuryError):  # Its file or its run may have gone since.
            return None
        return describe(data)
    if not (start := _ENCODED.match(source)):
        return None
    check_size((len(source) - start.end()) * 3 // 4 - 2)
    try:
        data = base64.b64decode(source[start.end() :] + "==")
    except ValueError:
        raise Unusable("is not valid base64. Encode it again.") from None
    attachment = describe(data)
    stage_bytes(data)
    return attachment


def if_inline(media_type: str, source: str) -> Attachment:
    """The `Attach` of a chat with no folder. What cannot be had is marked so, and not refused."""
    with suppress(Unusable):
        if attachment := stage_inline(source):
            return attachment
    return Attachment(media_type=media_type)


def staged(sha256: str, run: EventStore | None = None) -> bytes:
    """Return bytes that this process has read, or else those that the run has stored."""
    return run.attachment(sha256) if run and sha256 not in _sources else _sources[sha256]()


def store_staged(records: Iterable[Mapping[str, Any]], store: EventStore) -> None:
    """Store what these records name, one file at a time. Call it before they are appended."""
    for sha256 in dict.fromkeys(hashes_in(records)):
        store.add_attachment(staged(sha256, store))


def hashes_in(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield the hash of each stored attachment that the log's records or table rows name."""
    for record in records:
        if "attachments" in record or "messages" in record:
            parts = (p for each in record.get("messages") or () for p in each.get("parts") or ())
            named = (*(record.get("attachments") or ()), *(p.get("attachment") for p in parts))
            yield from (each["sha256"] for each in named if each and each.get("sha256"))


def _read_again(path: Path, sha256: str) -> bytes:
    with suppress(OSError):
        if hashlib.sha256(data := path.read_bytes()).hexdigest() == sha256:
            return data
    raise BadInput(f"{path} was changed or removed while it was being read. Run this again.")


@cache
def _spool() -> IO[bytes]:
    return tempfile.TemporaryFile()


def _read_spool(start: int, size: int) -> bytes:
    with _spool_lock:
        _spool().seek(start)
        return _spool().read(size)
