"""Reading a run's log: hash-chained JSON Lines, from any store."""

import gc
import hashlib
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import orjson

from peerjury.events.codec import Decoder
from peerjury.events.errors import BadInput, LogDamaged
from peerjury.events.layout import HEAD_FILE
from peerjury.events.packed import PACKED_TYPES, event_count, unpacked
from peerjury.events.schema import FORMAT, OPENINGS, Record
from peerjury.events.store import EventStore, Location, existing_store, open_store
from peerjury.events.store.base import Head

MAX_LINE_BYTES = 256 * 2**20

_SEAL_BYTES = len(b',"hash":""}\n') + 32
_RESTORE = "Restore the file from a copy."


@dataclass(frozen=True)
class Position:
    """The place just after a whole outcome, from which a reader can go on."""

    head: Head = field(default_factory=Head)
    offset: int = 0
    format: int = FORMAT
    """The format in force there."""
    checksum: int = 0
    """The CRC-32 of every byte before it."""
    lines: int = 0
    """How many lines come before it. A packed line holds many events."""


START = Position()


def seal(body: bytes, previous: bytes) -> tuple[bytes, bytes]:
    """Close an open JSON object with the hash that chains it. Return the line and that hash."""
    link = hashlib.sha256(previous + body).hexdigest()[:32].encode()
    return b'%b,"hash":"%b"}\n' % (body, link), link


def first_line(store: EventStore) -> bytes:
    with store.read() as log:
        return log.readline(MAX_LINE_BYTES)


def has_log(run: Location) -> bool:
    """Tell whether a run has begun here, which takes one whole line."""
    store = open_store(run)
    return store.exists() and (store.head() is not None or first_line(store).endswith(b"\n"))


def log_contains(store: EventStore, *needles: bytes) -> bool:
    """Search the log's bytes, which is far quicker than reading its events."""
    with store.read() as log:
        while lines := log.read(2**20) + log.readline(MAX_LINE_BYTES):
            if any(needle in lines for needle in needles):
                return True
    return False


def is_unchanged(store: EventStore, position: Position) -> bool:
    """Tell whether the log still begins with the bytes that were read up to a position.

    The format there must be the current one, since an older one is read from the start anyway.
    """
    if position.format != FORMAT:
        return False
    acknowledged, checksum, left = store.head(), 0, position.offset
    if acknowledged and acknowledged.seq == position.head.seq and acknowledged != position.head:
        return False
    with store.read() as log:
        while left and (data := log.read(min(left, 2**20))):
            checksum, left = zlib.crc32(data, checksum), left - len(data)
    return not left and checksum == position.checksum


def skim(
    store: EventStore, end: Position, wanted: Callable[[int, bytes], bool]
) -> Iterator[Record]:
    """Yield the records whose number and line are wanted, up to a position known to be unchanged.

    Records of an older format come wanted or not, since upgrading one may take those before it.
    A packed line comes as it is.
    """
    decoder, old, ahead = Decoder(), False, 0
    ahead_at_end = end.head.seq - end.lines
    with store.read() as log:
        for number, line in enumerate(islice(log, end.lines), 1):
            if ahead < ahead_at_end:  # This line or a later one is packed.
                ahead = _seq_of(line) - number
            # A header that follows the current format has it too, so it can be passed over.
            if number == 1 or old or wanted(number + ahead, line):
                if (record := decoder.read_usual(line)) is None:
                    if (record := orjson.loads(line))["type"] in OPENINGS:
                        decoder.take_header(record)
                        old = record.get("format", 1) < FORMAT
                    record = decoder.read(record)
                yield record


def _seq_of(line: bytes) -> int:
    if line.startswith(b'{"seq":'):
        return int(line[7 : line.index(b",")])
    return int(orjson.loads(line)["seq"])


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
    event is missing. Afterwards `position` is the end of the whole part, and `torn` tells
    whether anything lay beyond it.

    With `after`, an earlier reader's `position`, only later records are read and checked.
    With `packed`, a line of many events comes as one record, in columns.
    """

    def __init__(self, run: Location, after: Position = START, *, packed: bool = False) -> None:
        self.store = existing_store(run)
        # Read before the log, so that a live writer can only put the log ahead of it.
        self.acknowledged = self.store.head()
        self.position = self._after = after
        self.torn = False
        self._packed = packed
        self._ahead = 0
        """How far events' numbers are ahead of their lines', because of packed lines."""

    def line_of(self, record: Record) -> int:
        """Return the line of the record that was just read."""
        return int(record["seq"]) - self._ahead

    def __iter__(self) -> Iterator[Record]:
        after = self._after
        if after.offset:
            self._check_position(after)
        if after.format == FORMAT:
            return self._read(after)
        # Upgrading a record of an older format may take the records before it.
        return (record for record in self._read(START) if record["seq"] > after.head.seq)

    def _check_position(self, position: Position) -> None:
        with self.store.read(position.offset - _SEAL_BYTES) as log:
            if log.read(_SEAL_BYTES) != b',"hash":"%b"}\n' % position.head.hash.encode():
                raise self._damage(position.lines, "is not the event that was read before")

    def _read(self, start: Position) -> Iterator[Record]:
        seq, link = start.head.seq, start.head.hash.encode()
        offset, checksum = start.offset, start.checksum
        number, self._ahead = start.lines, seq - start.lines
        whole = (seq, link, offset, checksum, number)
        outcome: list[Record] = []
        decoder, self._format = Decoder(), start.format
        expected = self.acknowledged or Head()
        with self.store.read(offset) as file:
            while line := file.readline(MAX_LINE_BYTES):
                if not line.endswith(b"\n"):
                    if len(line) == MAX_LINE_BYTES:
                        raise self._damage(number + 1, f"is over {MAX_LINE_BYTES >> 20} MiB long")
                    self.torn = True
                    break
                number += 1
                offset, checksum = offset + len(line), zlib.crc32(line, checksum)
                try:
                    record, link = self._open(line, number, link, decoder)
                except BadInput as error:
                    raise type(error)(f"{self.store.log_name} line {number} {error}") from None
                before, seq = seq, record["seq"]
                if before < expected.seq <= seq and Head(seq, link.decode()) != expected:
                    raise self._damage(number, f"is not the event that {HEAD_FILE} acknowledges")
                if "more" in record:
                    outcome.append(record)
                    continue
                if outcome:
                    yield from outcome
                    outcome.clear()
                whole = (seq, link, offset, checksum, number)
                if self._packed or record["type"] not in PACKED_TYPES:
                    yield record
                else:
                    yield from unpacked(record)
        # A torn last line may be the acknowledged one; that costs one event and is tolerated.
        if expected.seq > seq + self.torn:
            raise LogDamaged(
                f"{self.store.log_name} ends at line {number}, but {expected.seq} events were "
                f"acknowledged: its tail was cut. {_RESTORE} To go on without those events, "
                f"delete {HEAD_FILE}."
            )
        self.torn = self.torn or bool(outcome)
        self.position = Position(
            Head(whole[0], whole[1].decode()), whole[2], self._format, *whole[3:]
        )

    def _open(
        self, line: bytes, number: int, previous: bytes, decoder: Decoder
    ) -> tuple[Record, bytes]:
        usual = decoder.read_usual(line)
        try:
            record = usual or orjson.loads(line)
        except orjson.JSONDecodeError:
            raise self._damage(number, "is not JSON") from None
        if not isinstance(record, dict):
            raise self._damage(number, "is not an event")
        # Before the hash: a newer format may chain its lines differently.
        if number == 1:
            decoder.take_header(record)
        sealed, link = seal(line[:-_SEAL_BYTES], previous)
        # A packed line can be counted only once it is known to be sound.
        packed = str(record.get("type")) in PACKED_TYPES
        if not packed:
            self._check_seq(record, number)
        if sealed != line:
            hint = " (its line ending is now CRLF)" if line.endswith(b"\r\n") else ""
            raise self._damage(number, f"was changed after it was written{hint}")
        if record.get("type") in OPENINGS:
            decoder.take_header(record)
            self._format = record.get("format", 1)
        elif number == 1:
            raise self._damage(number, "is not the start of a run")
        record = usual or decoder.read(record)
        if packed:
            self._ahead += event_count(record) - 1
            self._check_seq(record, number)
        return record, link

    def _check_seq(self, record: Record, number: int) -> None:
        if record.get("seq") != number + self._ahead:
            raise self._damage(
                number, f"holds event {record.get('seq')}: a line was removed, moved or changed"
            )

    def _damage(self, line: int, what: str) -> LogDamaged:
        return LogDamaged(f"{self.store.log_name} line {line} {what}. {_RESTORE}")
