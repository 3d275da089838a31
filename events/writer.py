"""Appending to a run's log: one writer at a time, durable before it acknowledges."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

import orjson

from peerjury.events.checkpoints import folded
from peerjury.events.codec import check_written
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.log import MAX_LINE_BYTES, LogReader, Position, has_log, seal, skim
from peerjury.events.packed import event_count
from peerjury.events.schema import FORMAT, OPENINGS, Event, Record, settled_work, to_record
from peerjury.events.store import EventStore, Location, open_store
from peerjury.events.store.base import Head, log_displaced


class Settled(set[str]):
    """The work that has an outcome."""

    def take(self, record: Record) -> None:
        self.difference_update(record.get("reopened", ()))
        if work := settled_work(record):
            self.add(work)

    def __reduce__(self) -> tuple[Callable[[bytes], "Settled"], tuple[bytes]]:
        """Pickle would take several times as long over a million ids."""
        return _settled_from, (orjson.dumps(list(self)),)


def _settled_from(ids: bytes) -> Settled:
    return Settled(orjson.loads(ids))


def _settled_before(store: EventStore, end: Position) -> Settled:
    settled = Settled()
    for record in skim(store, end, lambda _, line: b'"work_id"' in line or b'"reopened"' in line):
        settled.take(record)
    return settled


def _end_of(store: EventStore, checked: Position) -> Position:
    deque(rest := LogReader(store, checked, packed=True), maxlen=0)
    return rest.position


class LogWriter:
    """Holds the run's lock, drops an unfinished tail, and refuses a second outcome for any work."""

    def __init__(
        self,
        run: Location,
        *,
        wait_s: float = 0.0,
        begun: bool = False,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        checked: Position | None = None,
    ) -> None:
        """With `begun`, the run is under way, so a log that has gone is not started afresh.
        The log was checked when the run began or resumed.

        `checked` is a position up to which the caller has just found the log sound.
        """
        self._store, self._clock = open_store(run), clock
        if begun and not has_log(self._store):
            raise log_displaced(self._store.log_name)
        self.stamp = ""
        """When the last batch was written."""
        self._appender = self._store.lock(wait_s)
        self._unconfirmed: list[Record] | None = None
        try:
            if begun:
                self._store.check_not_taken_over()
            if checked is None:
                self._settled, self.position = folded(self._store, Settled(), checked=begun)
            else:
                self.position = _end_of(self._store, checked)
            self._appender.start(self.position.offset, self.head)
        except BaseException:
            self.close()
            raise

    @cached_property
    def _settled(self) -> Settled:
        """Read only when it is needed, since imported events have no work id."""
        return _settled_before(self._store, self.position)

    @property
    def head(self) -> Head:
        return self.position.head

    def append(self, events: Iterable[Event]) -> Head:
        return self.append_records([to_record(event) for event in events])

    def append_records(self, records: Sequence[Record]) -> Head:
        """Write all of the records or none, and return the new head once they are on disk."""
        if not records:
            return self.head
        for record in records:
            check_written(record)
        # A batch that may have landed is sent again byte for byte, so the store can recognise it.
        if self._unconfirmed is None or self._unconfirmed != list(records):
            self.stamp = self._clock().isoformat(timespec="milliseconds")
        works = [settled_work(record) for record in records]
        seq, link = self.head.seq, self.head.hash.encode()
        lines: list[bytes] = []
        settled: set[str] = set()
        for record, work, following in zip(records, works, [*works[1:], None], strict=True):
            seq += event_count(record)
            stored = {"seq": seq, "at": self.stamp, **record}
            if work is not None:
                if work in self._settled or work in settled:
                    raise PeerjuryError(
                        f"Work {work} already has an outcome in {self._store}; "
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
        head, data, before = Head(seq, link.decode()), b"".join(lines), self.position
        self._unconfirmed = list(records)
        self._appender.append(data, head)
        self._unconfirmed = None
        reopened = [work for record in records for work in record.get("reopened", ())]
        if reopened or settled:
            self._settled.difference_update(reopened)
            self._settled |= settled
        opened = any(record["type"] in OPENINGS for record in records)
        self.position = Position(
            head,
            before.offset + len(data),
            FORMAT if opened else before.format,
            zlib.crc32(data, before.checksum),
            before.lines + len(lines),
        )
        return head

    def close(self) -> None:
        self._appender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()
