"""The actor that alone writes the log."""

from collections.abc import Sequence
from pathlib import Path

import ray

from peerjury.events.schema import Record
from peerjury.events.writer import LOCK_WAIT_S, LogWriter


@ray.remote
class WriterActor:
    def open(self, folder: Path) -> int:
        self._log = LogWriter(folder, wait_s=LOCK_WAIT_S, begun=True)
        return self._log.head.seq

    def append(self, records: Sequence[Record], after: int) -> int:
        """Append the records that follow event `after`, less any that a dead writer got to."""
        return self._log.append_records(records[self._log.head.seq - after :]).seq
