"""Reading a run's log: hash-chained JSON Lines, with the head kept beside it."""

import gc
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from peerjury.events.codec import Decoder
from peerjury.events.errors import BadInput, LogDamaged
from peerjury.events.schema import OPENINGS, Record

LOG_FILE = "events.jsonl"
HEAD_FILE = "head.json"
MAX_LINE_BYTES = 256 * 2**20

_SEAL_BYTES = len(b',"hash":""}\n') + 32
_RESTORE = "Restore the file from a copy."


@dataclass(frozen=True)
class Head:
    """The last event of a log."""

    seq: int = 0
    hash: str = ""


def seal(body: bytes, previous: bytes) -> tuple[bytes, bytes]:
    """Close an open JSON object with the hash that chains it. Return the line and that hash."""
    link = hashlib.sha256(previous + body).hexdigest()[:32].encode()
    return b'%b,"hash":"%b"}\n' % (body, link), link


def check_local(path: Path) -> None:
    """Refuse a URL, which would be taken for a folder with a name such as `s3:`."""
    if url := re.match(r"([A-Za-z][\w+.-]+):(/|$)", path.as_posix()):
        raise BadInput(
            f"{url[1]}:// is a URL, and peerjury reads and writes only local paths. "
            "Give a local path, and copy the result there afterwards."
        )


def log_path(folder: Path) -> Path:
    """Return the log of an existing run, or explain why there is none."""
    path = folder / LOG_FILE
    if path.is_file():
        return path
    check_local(folder)
    if folder.is_file():
        raise BadInput(f"{folder} is a file. Give the run's folder, which holds {LOG_FILE}.")
    raise BadInput(
        f"{folder} is not a run: it has no {LOG_FILE}. "
        "Make one with `peerjury run`, `peerjury import` or `peerjury demo`."
    )


def has_log(folder: Path) -> bool:
    """Tell whether a run has begun here, which takes one whole line."""
    path = folder / LOG_FILE
    if not path.is_file():
        check_local(folder)
        return False
    with path.open("rb") as file:
        return file.readline(MAX_LINE_BYTES).endswith(b"\n") or stored_head(folder) is not None


def stored_head(folder: Path) -> Head | None:
    """Return the head as last acknowledged. It is optional, so an unreadable one is absent."""
    try:
        stored = orjson.loads((folder / HEAD_FILE).read_bytes())
        return Head(int(stored["seq"]), str(stored["hash"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector, which would scan millions of records that hold no cycle."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class LogReader:
    """Yields a log's records in order, checked and upgraded. Safe while a writer appends.

    An unfinished tail is skipped: a torn line, or the first events of an outcome whose last
    event is missing. Afterwards `head` and `size` describe the whole part, and `torn` tells
    whether anything lay beyond it.
    """

    def __init__(self, folder: Path) -> None:
        self.path = log_path(folder)
        # Read before the log, so that a live writer can only put the log ahead of it.
        self.acknowledged = stored_head(folder)
        self.head = Head()
        self.size = 0
        self.torn = False

    def __iter__(self) -> Iterator[Record]:
        link, seq, offset = b"", 0, 0
        whole = (0, b"", 0)
        outcome: list[Record] = []
        decoder = Decoder()
        expected = self.acknowledged or Head()
        with self.path.open("rb", buffering=2**20) as file:
            while line := file.readline(MAX_LINE_BYTES):
                if not line.endswith(b"\n"):
                    if len(line) == MAX_LINE_BYTES:
                        raise self._damage(seq + 1, f"is over {MAX_LINE_BYTES >> 20} MiB long")
                    self.torn = True
                    break
                seq += 1
                offset += len(line)
                try:
                    record, link = self._open(line, seq, link, decoder)
                except BadInput as error:
                    raise type(error)(f"{self.path} line {seq} {error}") from None
                if seq == expected.seq and link.decode() != expected.hash:
                    raise self._damage(seq, f"is not the event that {HEAD_FILE} acknowledges")
                if "more" in record:
                    outcome.append(record)
                    continue
                if outcome:
                    yield from outcome
                    outcome.clear()
                whole = (seq, link, offset)
                yield record
        # A torn last line may be the acknowledged one; that costs one event and is tolerated.
        if expected.seq > seq + self.torn:
            raise LogDamaged(
                f"{self.path} ends at line {seq}, but {expected.seq} events were acknowledged: "
                f"its tail was cut. {_RESTORE} To go on without those events, delete {HEAD_FILE}."
            )
        self.torn = self.torn or bool(outcome)
        self.head, self.size = Head(whole[0], whole[1].decode()), whole[2]

    def _open(
        self, line: bytes, seq: int, previous: bytes, decoder: Decoder
    ) -> tuple[Record, bytes]:
        usual = decoder.read_usual(line)
        try:
            record = usual or orjson.loads(line)
        except orjson.JSONDecodeError:
            raise self._damage(seq, "is not JSON") from None
        if not isinstance(record, dict):
            raise self._damage(seq, "is not an event")
        # Before the hash: a newer format may chain its lines differently.
        if seq == 1:
            decoder.take_header(record)
        sealed, link = seal(line[:-_SEAL_BYTES], previous)
        if record.get("seq") != seq:
            raise self._damage(
                seq, f"holds event {record.get('seq')}: a line was removed, moved or changed"
            )
        if sealed != line:
            hint = " (its line ending is now CRLF)" if line.endswith(b"\r\n") else ""
            raise self._damage(seq, f"was changed after it was written{hint}")
        if record.get("type") in OPENINGS:
            decoder.take_header(record)
        elif seq == 1:
            raise self._damage(seq, "is not the start of a run")
        return usual or decoder.read(record), link

    def _damage(self, line: int, what: str) -> LogDamaged:
        return LogDamaged(f"{self.path} line {line} {what}. {_RESTORE}")
