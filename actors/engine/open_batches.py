"""The batches that a log shows as intended or under way."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from peerjury.actors.engine.budget import Budget
from peerjury.events.schema import PriceInForce, Record

_SHRINK, _GROWTH = 4, 2
_ROUNDS_BEFORE_GROWING = 3


@dataclass
class QueueLimit:
    """The prompt tokens that a model may queue at once, as far as its batches have shown.

    Other work shares the provider's queue, and its limit can be raised, so this one rises again.
    """

    tokens: float = math.inf
    largest_taken: int = 0
    rounds_to_wait: int = 0

    def refused(self, tokens: int) -> None:
        if tokens / _SHRINK <= self.largest_taken < tokens:
            self.tokens, self.rounds_to_wait = self.largest_taken, _ROUNDS_BEFORE_GROWING
        else:
            self.tokens, self.largest_taken, self.rounds_to_wait = tokens / _SHRINK, 0, 0

    def taken(self, tokens: int) -> None:
        self.largest_taken = max(self.largest_taken, tokens)
        self.rounds_to_wait = max(self.rounds_to_wait - 1, 0)
        if not self.rounds_to_wait:
            self.tokens = max(self.tokens, _GROWTH * tokens)


@dataclass
class OpenBatch:
    name: str
    model: str
    since: float
    size: int
    steps: frozenset[str]
    price: PriceInForce | None
    max_tokens: int
    calls: dict[str, Record]
    """By work id, the requests whose result is not in the log."""
    tokens: int | None
    id: str | None = None
    """The provider's, once it is known."""
    state: str = "not yet checked"
    done: int | None = None


class OpenBatches(dict[str, OpenBatch]):
    """By name. Folding them keeps their money set aside in the budget, through any crash."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._budget = budget
        self.work: set[str] = set()
        """The ids of the work that awaits a result from any of them."""
        self.ids: set[str] = set()
        """The provider's ids of all the run's batches, ended ones too."""
        self.limits: defaultdict[str, QueueLimit] = defaultdict(QueueLimit)
        """By model."""

    def note(self, record: Record) -> None:
        match record["type"]:
            case "BatchIntended":
                self._open(record)
            case "BatchCreated":
                self[record["batch"]].id = record["id"]
                self.ids.add(record["id"])
            case "CallRecorded":
                del self[record["batch"]].calls[record["work_id"]]
                self._release(record["work_id"])
            case "BatchEnded":
                self._end(self.pop(record["batch"]), record)

    def _end(self, batch: OpenBatch, ending: Record) -> None:
        for work_id in batch.calls:
            self._release(work_id, lost=ending.get("unconfirmed", False))
        if batch.tokens and ending.get("queue_full"):
            self.limits[batch.model].refused(batch.tokens)
        elif batch.tokens and batch.id:
            self.limits[batch.model].taken(batch.tokens)

    def _open(self, intent: Record) -> None:
        calls = {call["work_id"]: call for call in intent["calls"]}
        self[intent["batch"]] = OpenBatch(
            name=intent["batch"],
            model=intent["model"],
            since=datetime.fromisoformat(intent["at"]).timestamp()
            if "at" in intent
            else time.time(),
            size=len(calls),
            steps=frozenset(call["step"] for call in calls.values()),
            price=PriceInForce(**intent["price"]) if "price" in intent else None,
            max_tokens=intent["max_tokens"],
            calls=calls,
            tokens=intent.get("tokens"),
        )
        self.work.update(calls)
        for work_id, call in calls.items():
            self._budget.hold_for_batch(work_id, call.get("reserved_usd"))

    def _release(self, work_id: str, *, lost: bool = False) -> None:
        self.work.discard(work_id)
        self._budget.release_from_batch(work_id, lost=lost)
