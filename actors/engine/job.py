"""Everything the supervisor needs to carry a plan out, resolved before anything is spent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from peerjury.actors.calls import Endpoint
from peerjury.actors.protocols.work import Setup
from peerjury.events.schema import PriceInForce
from peerjury.events.store import EventStore

_SHORTEST_PREFIX = {"openai": 1024, "azure": 1024, "anthropic": 4096}
"""Anthropic's varies by model, and a mark on a shorter prefix costs nothing."""


@dataclass(frozen=True)
class ModelConfig:
    """A model, or the search service, with its price and its limits."""

    endpoint: Endpoint
    price: PriceInForce | None = None
    requests_per_minute: float | None = None
    patience_s: float = 30
    context_tokens: int | None = None
    replicas: int = 1
    resource: str | None = None
    batch: bool = False
    """Its work goes in batches, and `price` is theirs."""
    other_prices: Mapping[str | int, PriceInForce] = field(default_factory=dict)
    """By the service tier that a reply names, or by the half hour of the UTC day."""

    def price_now(self, service_tier: str | None) -> PriceInForce | None:
        """Return the price of a call that has just ended."""
        now = datetime.now(UTC)
        by_time = self.other_prices.get(2 * now.hour + now.minute // 30, self.price)
        return self.other_prices.get(service_tier or "", by_time)

    @property
    def shortest_prefix(self) -> int | None:
        """The tokens from which a prefix is sure to be cached, or None where none is marked.

        A batch's requests run side by side, so all might pay to write what none would read.
        """
        return None if self.batch else _SHORTEST_PREFIX.get(self.endpoint.provider)

    def knowing(self, templates: Mapping[str, str]) -> "ModelConfig":
        """Tell a simulated model how the run words its prompts."""
        if self.endpoint.provider != "simulated":
            return self
        return replace(self, endpoint=replace(self.endpoint, templates=templates))


@dataclass(frozen=True)
class Job:
    """A run to carry on, or with `experiment`, an arbitration of one."""

    store: EventStore
    setup: Setup
    configs: Mapping[str, ModelConfig]
    experiment: str | None = None
    wait: bool = True
    """Stay until its batches are done, rather than leave them for a later resume."""
