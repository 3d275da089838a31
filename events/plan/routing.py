"""The `routing:` and `monitoring:` sections of a plan."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from peerjury.events.base import Name, Setting
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.models import is_web_address

DEFAULT_TASK = "default"
"""The task that stands for all questions together."""

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw]) ?")


def seconds(duration: str) -> float:
    """Read a duration such as `7d` or `1h30m`, or raise `ValueError`."""
    total = sum(float(count) * _UNITS[unit] for count, unit in _SPAN.findall(duration))
    if not total or _SPAN.sub("", duration).strip():
        raise ValueError(
            f"{duration!r} is not a duration. Write a number above 0 with s, m, h, d or w, "
            "such as 7d or 1h30m"
        )
    return total


def webhook_address(url: str) -> str:
    """Check an address without quoting it, since a webhook's path is often its secret."""
    if not is_web_address(url):
        raise ValueError("give the webhook's whole address, from https://")
    return url


def _duration(text: str) -> str:
    seconds(text)
    return text


_Duration = Annotated[str, AfterValidator(_duration)]


@dataclass(frozen=True)
class OutsideResult:
    """One model's score on one benchmark. Higher is better."""

    model: str
    task: str
    benchmark: str
    score: float
    cost_usd: float | None = None
    latency_s: float | None = None


class Strategy(Setting):
    """A route pinned by hand. It wins on every tier."""

    task_type: Name
    primary: Name
    fallback: Name | None = None
    """Unless set, the evidence chooses it."""


class Escalation(Setting):
    """The signs that send a request from the cheap tier to the best. Any one is enough."""

    chars: PositiveInt | None = 8000
    """More characters than this in all its messages."""
    messages: PositiveInt | None = None
    """More messages than this."""
    tools: bool = True
    """It offers tools, or holds their results."""
    phrases: tuple[Name, ...] = ()
    """Its last user message holds one of these, in any case."""


class ShadowSpec(Setting):
    """Try the routes on live requests, while callers hear only from the model they have now."""

    incumbent: Name
    sample: float = Field(0.1, gt=0, le=1)
    """The share of requests that also go to the routed model, and with both answers to the jury."""


class RoutingSpec(Setting):
    """Which model serves which task."""

    strategies: tuple[Strategy, ...] = ()
    min_questions: int = Field(10, ge=2)
    """Evidence from fewer questions is thin."""
    margin: float = Field(0.1, gt=0, lt=0.5)
    """The largest loss, as a share of the scale, that the cheap tier may fail to rule out."""
    max_cost_usd: NonNegativeFloat | None = None
    """The capped tier's limit on the mean cost of an answer."""
    max_latency_s: PositiveFloat | None = None
    """The capped tier's limit on the mean time for an answer."""
    escalate: Escalation = Field(default_factory=Escalation)
    stall_s: PositiveFloat = 60
    """How long a stream may take to begin before the fallback is called."""
    shadow: ShadowSpec | None = None

    @field_validator("strategies")
    @classmethod
    def _one_for_each_task(cls, strategies: tuple[Strategy, ...]) -> tuple[Strategy, ...]:
        tasks = [category_name(each.task_type) for each in strategies]
        if twice := [task for task in tasks if tasks.count(task) > 1]:
            raise ValueError(f"the task {twice[0]!r} has two strategies. Keep one")
        return strategies


class MonitoringSpec(Setting):
    """How `peerjury watch` repeats the plan."""

    continuous_eval: bool = True
    """Repeat it on the interval. If false, only a new version brings a new round."""
    re_eval_interval: _Duration = "7d"
    probe_interval: _Duration | None = "1h"
    """How often each model gets one tiny call, to see which version answers. Null for never."""
    alert_on_divergence: bool = True
    cost_tracking: bool = True
    """Report what the rounds and probes have cost."""
    budget_usd: PositiveFloat | None = None
    """The most that all rounds and probes together may spend."""
    webhook: Annotated[str, AfterValidator(webhook_address)] | None = Field(None, exclude=True)
    """Where alerts are posted. It is never written to a log."""

    @model_validator(mode="after")
    def _tracks_what_it_caps(self) -> Self:
        if self.budget_usd is not None and not self.cost_tracking:
            raise ValueError("budget_usd needs cost_tracking. Turn that on, or remove the budget")
        return self
