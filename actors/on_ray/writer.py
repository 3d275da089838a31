"""The actor that alone writes the log."""

from collections.abc import Sequence

import ray

from peerjury.events.schema import Record
from peerjury.events.store import EventStore
from peerjury.events.store.locks import LOCK_WAIT_S
from peerjury.events.writer import LogWriter


@ray.remote
class WriterActor:
    def open(self, store: EventStore) -> int:
        self._log = LogWriter(store, wait_s=LOCK_WAIT_S, begun=True)
        return self._log.head.seq

    def append(self, records: Sequence[Record], after: int) -> int:
        """Append the records that follow event `after`, less any that a dead writer got to."""
        return self._log.append_records(records[self._log.head.seq - after :]).seq
