"""Verdicts on a few questions of a growing log, at a cost that does not depend on its length."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

import orjson

from peerjury.events.schema import OPENINGS, Record
from peerjury.projections.tables import Tables, tabulate

_FOR_EVERY_QUESTION = ("TableImported", "LabelWithdrawn")


class QuestionRecords:
    """Folds a log into each question's records. They are kept as JSON, which is smaller."""

    def __init__(self) -> None:
        self._of: defaultdict[str, list[bytes]] = defaultdict(list)
        self._shared: list[Record] = []
        self._latest_opening: list[Record] = []
        self._seq = 0
        self.arbitrated: set[str] = set()

    def take(self, record: Record) -> None:
        kind, self._seq = record["type"], record.get("seq", self._seq + 1)
        if kind in OPENINGS and not record.get("scale"):
            self._latest_opening = [record]
        elif kind in (*OPENINGS, *_FOR_EVERY_QUESTION):
            self._shared.append(record)
        elif kind != "CallRecorded" and (question := record.get("question")):
            # orjson over-allocates, and the copy does not.
            stored = bytes(memoryview(orjson.dumps({**record, "seq": self._seq})))
            self._of[question].append(stored)
            if record.get("role") == "arbiter":
                self.arbitrated.add(question)

    def take_all(self, records: Iterable[Record]) -> None:
        for record in records:
            self.take(record)

    def of(self, question: str) -> list[Record]:
        return list(map(orjson.loads, self._of.get(question, ())))

    def has_others(self, question: str) -> bool:
        return len(self._of) > (question in self._of)

    def tables(self, questions: Sequence[str]) -> Tables:
        """Return the tables of a finished log that holds these questions alone."""
        own = (record for question in questions for record in self.of(question))
        records = sorted([*self._shared, *self._latest_opening, *own], key=itemgetter("seq"))
        stop = {"type": "RunStopped", "reason": "complete", "seq": self._seq + 1, "hash": "part"}
        return tabulate([*records, stop])
