"""What has been spent, and what the calls in flight could still cost."""

from collections.abc import Mapping

import orjson

from peerjury.actors.calls import Prompt
from peerjury.actors.job import Seat
from peerjury.events.cost import call_usd
from peerjury.events.schema import Record

_FRAMING_TOKENS = 64


def most_usd(seat: Seat, prompt: Prompt) -> float | None:
    """Return a bound on a call's cost: a token for every byte, and the whole output cap."""
    if (price := seat.price) is None:
        return None
    tokens = len(prompt.text.encode()) + len(orjson.dumps(prompt.schema)) + _FRAMING_TOKENS
    rate = max(price.input, price.cache_write or 0)
    return (tokens * rate + seat.endpoint.max_tokens * price.output) / 1e6 + (price.call or 0)


class Budget:
    """Counts as spent whatever may have been: unconfirmed calls, and those that a crash hid."""

    def __init__(self, limit: float | None, seats: Mapping[str, Seat]) -> None:
        self.limit = limit
        self.spent = 0.0
        self.unpriced = 0
        self.reserved = 0.0
        """What the log's last `BudgetReserved` says."""
        self._seats = seats
        self._held: dict[str, float] = {}

    def note(self, record: Record) -> None:
        match record["type"]:
            case "CallRecorded":
                usd = self.charge(record)
                self.spent += usd or 0
                self.unpriced += usd is None
            case "BudgetReserved":
                self.reserved = record["usd"]
            case "RunResumed" | "ExperimentStarted":
                self.spent += self.reserved
                self.reserved = 0.0

    def charge(self, call: Record) -> float | None:
        if (usd := call_usd(call)) is not None:
            return usd
        seat = self._seats.get(call["model"])
        if call.get("unconfirmed") or seat is None or seat.price is None:
            return call.get("reserved_usd")
        # The call was made before the plan gave a price.
        return call_usd({**call, "price": seat.price.model_dump()})

    @property
    def held(self) -> float:
        return sum(self._held.values())

    def hold(self, work_id: str, usd: float | None) -> bool:
        """Set money aside for a call, if there is enough."""
        if self.limit is None:
            return True
        if usd is None or self.spent + self.held + usd > self.limit:
            return False
        self._held[work_id] = usd
        return True

    def release(self, work_id: str) -> None:
        self._held.pop(work_id, None)
