"""When a model may be called: its queue, its back-off, and when to give up on it."""

import heapq
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from peerjury.actors.calls import SEARCH, Fault
from peerjury.actors.engine.failures import (
    AGAIN,
    blames_account,
    is_account_closed,
    turned_away,
)
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.protocols.probe import PROBE_STEP
from peerjury.actors.protocols.work import Work, work_id
from peerjury.actors.providers.retired import KEEP_ITS_WORK
from peerjury.events.ballots import is_prompts_fault, is_too_long
from peerjury.events.failures import is_not_found
from peerjury.events.schema import RunStopped

_MOST_STRIKES = 12
"""Failures of one piece of work while the model answers others."""
_MOST_WASTED = 5
"""Calls for one piece of work that may have been billed, and gave nothing."""
MOST_ADAPTATIONS = 6
"""More than the fields that a client can drop, one at a time, when a server refuses them."""
_RATE_PATIENCE = 4
"""A rate limit is expected to pass, so it is borne this many times longer than a failure."""
_LONGEST_WAIT = 30
"""A provider that asks for a wait of this many patiences is left for a later resume."""
_LEAST_PATIENCE_S = 10
"""However short the plan's patience, a provider's usual minute of waiting is borne."""
_FIRST_DELAY_S = 0.25
"""It doubles with each failure."""
_TRIES_IN_PATIENCE = 8
"""The delay stops growing where so many tries still fit before a model is given up."""
_LEAST_TRIES = 4
_TASK_PATIENCE = 1.25
"""A task outlasts its model's patience, so that an outage is not blamed on one prompt."""
_WIDESPREAD = 3
"""So many prompts failing with no reply between them show the fault to be the model's."""
_LEAST_RECOVERY = 0.1
"""Slots regained with each reply after a rate limit. TCP's 1/limit is too slow for wide queues."""


@dataclass(slots=True)
class Task:
    """Work, with how its calls have gone."""

    work: Work
    attempts: int = 0
    asked_again: bool = False
    failures: int = 0
    strikes: int = 0
    wasted: int = 0
    adaptations: int = 0
    failing_since: float = 0.0
    replies_at_failure: int = 0
    called_at: float = 0.0


@dataclass
class Account:
    """The rate limit that the models on one key share."""

    interval_s: float = 0.0
    free_at: float = 0.0
    limited_rounds: int = 0
    limited_until: float = 0.0
    queues: list["ModelQueue"] = field(default_factory=list)


@dataclass(frozen=True)
class Outage:
    """Why a model gets no more calls until the next resume."""

    reason: Literal["credit", "unavailable"]
    message: str


class ModelQueue:
    """One model's waiting work. Times are seconds on a clock that the caller passes in."""

    def __init__(self, config: ModelConfig, account: Account) -> None:
        self.config, self.account = config, account
        account.queues.append(self)
        self.in_flight = 0
        self.replies = 0
        self.outage: Outage | None = None
        self._limit = float(config.endpoint.concurrency)
        self._ready: list[tuple[bool, float, int, Task]] = []
        self._resting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self._paused_until = 0.0
        self._failing_rounds = 0
        self._failing_since: float | None = None
        self._failing_work: set[str] = set()
        self._rejected: dict[str, str | None] = {}
        self.unexplained: list[tuple[float, Task, str]] = []
        """Rejections that may be the account's: no call that was sent later has had a reply."""

    def __len__(self) -> int:
        return len(self._ready) + len(self._resting)

    def add(self, task: Task) -> None:
        # While nothing succeeds, untried work goes first: it shows whether the fault is the
        # model's or one prompt's.
        suspect = task.failures > 1 and self._failing_since is not None
        heapq.heappush(self._ready, (suspect, task.work.priority, next(self._order), task))

    def due(self, now: float) -> Task | None:
        """Return the task to call next, if one may be called now. `take` then removes it."""
        while self._resting and self._resting[0][0] <= now:
            self.add(heapq.heappop(self._resting)[-1])
        if not self._ready or self.in_flight >= int(self._limit) or now < self._free_at():
            return None
        # Rejections come back sooner than replies, so the calls in flight are heard out first.
        return None if self.in_flight and blames_account(self._rejected) else self._ready[0][-1]

    def take(self) -> None:
        heapq.heappop(self._ready)

    def called(self, now: float) -> None:
        self.in_flight += 1
        if self.account.interval_s:
            self.account.free_at = now + self.account.interval_s

    def drain(self) -> list[Task]:
        tasks = [entry[-1] for entry in self._ready] + [entry[-1] for entry in self._resting]
        self._ready, self._resting = [], []
        return tasks

    def works(self) -> Iterator[Work]:
        yield from (entry[-1].work for entry in self._resting)
        yield from (entry[-1].work for entry in self._ready)

    def wakes_at(self, now: float) -> float | None:
        """Return when time alone will next make a task due."""
        times = [self._resting[0][0]] if self._resting else []
        if self._ready and self._free_at() > now:
            times.append(self._free_at())
        return min(times, default=None)

    def _free_at(self) -> float:
        return max(self._paused_until, self.account.free_at, self.account.limited_until)

    def replied(self, called_at: float = math.inf) -> None:
        self.replies += 1
        self.unexplained = [each for each in self.unexplained if each[0] > called_at]
        regained = max(1 / self._limit, _LEAST_RECOVERY)
        self._limit = min(self._limit + regained, self.config.endpoint.concurrency)
        self.account.limited_rounds = 0
        self._forget_failures()

    def restore(self) -> None:
        """End an outage, so that the model is tried again with its whole patience."""
        self.outage = None
        self._forget_failures()

    def _forget_failures(self) -> None:
        self._failing_since = None
        self._failing_rounds = 0
        self._failing_work.clear()
        self._rejected.clear()

    def faulted(self, task: Task, fault: Fault, now: float, *, billed: bool = False) -> bool:
        """Take a fault in. Return whether the task is queued again."""
        task.wasted += billed or fault.maybe_billed
        task.adaptations += fault.kind == "adapted"
        if fault.kind in ("rejected", "denied") and is_account_closed(fault.message):
            self.outage = Outage("unavailable", fault.message)
            self.add(task)
            return True
        if fault.kind == "rejected":
            self._note_rejection(task, fault, now)
        if (
            fault.kind in ("rejected", "exception")
            or task.wasted >= _MOST_WASTED
            or task.adaptations > MOST_ADAPTATIONS
        ):
            return False
        if fault.kind == "credit":
            self.outage = Outage("credit", fault.message)
            # Some quotas are for one model. The account's others find out with one free call.
            for queue in self.account.queues:
                queue._limit = 1
        elif fault.kind == "denied" and not self.replies:
            self.outage = Outage("unavailable", fault.message)
        elif fault.kind == "rate_limit":
            self._slow_down(fault, now)
        elif fault.kind not in ("adapted", "cut", "lost"):
            return self._rest(task, fault, now)
        self.add(task)
        return True

    def _note_rejection(self, task: Task, fault: Fault, now: float) -> None:
        # Only first calls count, so that a resume gets past a row of prompts that are all bad.
        if task.attempts - task.adaptations == 1 and not is_too_long(fault.message):
            self._rejected[task.work.id] = task.work.question
        if not is_prompts_fault(fault.message):
            self.unexplained.append((now, task, fault.message))
        if not self.in_flight and blames_account(self._rejected):
            self.outage = Outage("unavailable", turned_away(fault.message))

    def add_probe(self) -> None:
        """Try a harmless prompt if the last ones were rejected again.

        Only a reply to it shows that the prompts were at fault, and not the account.
        """
        tasks = [task for _, task, _ in self.unexplained]
        name = self.config.endpoint.name
        if not tasks or self.outage or name == SEARCH:
            return
        if all(task.attempts - task.adaptations > 1 for task in tasks):
            probe = work_id(PROBE_STEP, tasks[-1].work.id, tasks[-1].attempts)
            self.add(Task(Work(probe, name, PROBE_STEP, experiment=tasks[-1].work.experiment)))

    def _slow_down(self, fault: Fault, now: float) -> None:
        account = self.account
        if now >= self._paused_until:
            self._limit = max(self._limit / 2, 1)
        # Calls that were in flight together meet one limit, so they count as one round.
        account.limited_rounds += now >= account.limited_until
        wait = fault.retry_after_s
        if wait is None:
            wait = 2 * _delay(account.limited_rounds, self.config.patience_s / 2)
        if self._may_wait(wait, fault):
            self._paused_until = account.limited_until = max(account.limited_until, now + wait)
        if self._failing_for(now) > _RATE_PATIENCE * self.config.patience_s:
            self.outage = Outage("unavailable", f"The rate limit did not lift. {fault.message}")

    def _rest(self, task: Task, fault: Fault, now: float) -> bool:
        patience = self.config.patience_s
        longest = patience / _TRIES_IN_PATIENCE
        if not task.failures:
            task.failing_since = now
        elif self.replies > task.replies_at_failure:
            task.strikes += 1
        task.failures += 1
        task.replies_at_failure = self.replies
        if not task.strikes:
            self._failing_work.add(task.work.id)
            widespread = len(self._failing_work) >= _WIDESPREAD or not self.replies
            if self._failing_for(now) >= patience and widespread:
                self.outage = Outage("unavailable", f"No reply for {patience:g} s. {fault.message}")
            elif len(self._failing_work) > self._limit and now >= self._paused_until:
                self._failing_rounds += 1
                self._paused_until = now + _delay(self._failing_rounds, longest)
        overdue = now - task.failing_since > _TASK_PATIENCE * patience
        hopeless = task.failures >= _LEAST_TRIES and overdue
        if self.outage is None and (task.strikes >= _MOST_STRIKES or hopeless):
            return False
        wait = max(_delay(task.failures, longest), fault.retry_after_s or 0)
        self._may_wait(wait, fault)
        heapq.heappush(self._resting, (now + wait, next(self._order), task))
        return True

    def _may_wait(self, wait: float, fault: Fault) -> bool:
        if wait <= _LONGEST_WAIT * max(self.config.patience_s, _LEAST_PATIENCE_S):
            return True
        self.outage = Outage("unavailable", f"It asks for a wait of {wait:.0f} s. {fault.message}")
        return False

    def _failing_for(self, now: float) -> float:
        if self._failing_since is None:
            self._failing_since = now
        return now - self._failing_since


def _delay(failures: int, most: float) -> float:
    return min(_FIRST_DELAY_S * 2.0 ** min(failures - 1, 19), most)  # The power must not overflow.


def last_rejections(queues: Mapping[str, ModelQueue]) -> dict[str, Outage]:
    """Return the models whose work ended in rejections. Even one may be the account's."""
    last = [each for name, q in queues.items() if name != SEARCH for each in q.unexplained]
    why = "Its last prompts were rejected, so check the account and the model."
    return {task.work.model: Outage("unavailable", f"{why} {said}") for _, task, said in last}


def outage_stop(outages: Mapping[str, Outage], replied: Collection[str] = ()) -> RunStopped | None:
    """Explain the outages. A model that has `replied` and is now not found may be withdrawn."""
    # Without the search service questions are ungrounded, which the report says.
    models = {name: outage for name, outage in outages.items() if name != SEARCH}
    if not models:
        return None
    spent = any(outage.reason == "credit" for outage in models.values())
    causes = "\n".join(
        f"{name} {'is out of credit' if outage.reason == 'credit' else 'did not answer'}: "
        f"{outage.message}"
        for name, outage in models.items()
    )
    message = f"{causes}\nFix that and {AGAIN}; it fills in only what is missing."
    for name, outage in models.items():
        if name in replied and is_not_found(outage.message):
            message += f"\n{name} answered before, so it may have been retired. {KEEP_ITS_WORK}"
    return RunStopped(reason="credit" if spent else "unavailable", message=message)


def queues_for(configs: Mapping[str, ModelConfig]) -> dict[str, ModelQueue]:
    accounts: dict[object, Account] = {}
    queues = {}
    for name, config in configs.items():
        account = accounts.setdefault(config.endpoint.account, Account())
        if config.requests_per_minute:
            account.interval_s = max(account.interval_s, 60 / config.requests_per_minute)
        queues[name] = ModelQueue(config, account)
    return queues
