"""A run's scored ballots, which an import parses only for the questions that it adds to."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.log import Position, skim
from peerjury.events.schema import Record
from peerjury.events.store import EventStore
from peerjury.projections.tables import Tables


class UnreadBallots:
    def __init__(self, store: EventStore, tables: Tables, end: Position) -> None:
        self._store, self._end = store, end
        names = ["question", "judge", "role", "model"]
        marks = tables.read("marks", ["seq", "criteria", *names], coded=names)
        # People's labels may replace one another, so they are always read, in order.
        self._marks = marks.filter(pc.not_equal(marks["role"], "person"))
        self._unread = set(pc.unique(self._marks["seq"]).to_pylist())

    def others(self) -> Iterator[Record]:
        """Yield every other record."""
        for record in skim(self._store, self._end, lambda seq, _: seq not in self._unread):
            self._unread.discard(record["seq"])
            yield record

    def on(self, questions: Iterable[str | None]) -> Iterator[Record]:
        """Yield the ballots on these questions, each only once."""
        asked = pc.is_in(self._marks["question"], pa.array(list(questions), pa.string()))
        wanted = self._unread.intersection(pc.unique(self._marks["seq"].filter(asked)).to_pylist())
        self._unread -= wanted
        for record in skim(self._store, self._end, lambda seq, _: seq in wanted) if wanted else ():
            if record["seq"] in wanted:
                yield record

    def distinct(self, column: str) -> list[str]:
        found: list[str] = pc.unique(self._marks[column]).to_pylist()
        return found

    def criteria(self) -> list[str]:
        each = pc.list_flatten(self._marks["criteria"])
        found: list[str] = pc.unique(pc.struct_field(each, "name")).to_pylist()
        return found
