"""The batches that a log shows as intended or under way."""

import time
from dataclasses import dataclass
from datetime import datetime

from peerjury.actors.engine.budget import Budget
from peerjury.events.schema import PriceInForce, Record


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
                for work_id in self.pop(record["batch"]).calls:
                    self._release(work_id, lost=record.get("unconfirmed", False))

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
        )
        self.work.update(calls)
        for work_id, call in calls.items():
            self._budget.hold_for_batch(work_id, call.get("reserved_usd"))

    def _release(self, work_id: str, *, lost: bool = False) -> None:
        self.work.discard(work_id)
        self._budget.release_from_batch(work_id, lost=lost)
