"""How far a run has got."""

import time
from dataclasses import dataclass
from typing import Self

from peerjury.actors.engine.ledger import Tally
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.queues import ModelQueue


@dataclass(frozen=True)
class ModelProgress:
    model: str
    done: int
    failed: int
    expected: int
    in_flight: int
    usd: float | None
    seconds_left: float | None
    trouble: str | None

    @classmethod
    def of(cls, queue: ModelQueue, tally: Tally, forecast: int) -> Self:
        settled = tally.done + tally.failed
        expected = max(forecast, settled + queue.in_flight + len(queue))
        pace = tally.latency_s / (tally.replies or 1) / queue.config.endpoint.concurrency
        left = (expected - settled) * max(pace, queue.account.interval_s)
        return cls(
            model=queue.config.endpoint.name,
            done=tally.done,
            failed=tally.failed,
            expected=expected,
            in_flight=queue.in_flight,
            usd=tally.usd,
            seconds_left=left if tally.replies and not queue.outage else None,
            trouble=queue.outage.reason if queue.outage else None,
        )


@dataclass(frozen=True)
class BatchProgress:
    model: str
    batch: str
    state: str
    requests: int
    done: int | None
    age_s: float

    @classmethod
    def of(cls, batch: OpenBatch) -> Self:
        age_s = max(time.time() - batch.since, 0)
        return cls(batch.model, batch.name, batch.state, batch.size, batch.done, age_s)


@dataclass(frozen=True)
class Progress:
    models: tuple[ModelProgress, ...] = ()
    usd: float = 0.0
    unpriced_calls: int = 0
    budget_usd: float | None = None
    notices: tuple[str, ...] = ()
    """Everything worth telling the user so far, oldest first."""
    batches: tuple[BatchProgress, ...] = ()

    @property
    def seconds_left(self) -> float | None:
        """The slowest model's time; models work side by side. Nobody can say when a batch ends."""
        known = [model.seconds_left for model in self.models if model.seconds_left is not None]
        return None if self.batches else max(known, default=None)
