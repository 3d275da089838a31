"""What a model's tokens cost, and who says so."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from peerjury.actors.providers.presets import provider_of
from peerjury.actors.providers.registry import PROVIDERS
from peerjury.events.plan.models import ModelSpec
from peerjury.events.schema import PriceInForce, PriceTier

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Azure is absent because a deployment's name says nothing certain about its model.
_LISTED_AS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek",
    "gemini": "google",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
    "openrouter": "openrouter",
    "together": "together",
    "xai": "x-ai",
}
_UNITS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
_STANDARD_TIERS = {"auto", "default", "standard", "standard_only", "unspecified"}
_HALF_HOURS = range(48)
_SNAPSHOT = re.compile(r"[-@]20\d\d-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])$")


def price_of(
    model: ModelSpec, date: str, half_hours: Iterable[int] = _HALF_HOURS
) -> PriceInForce | None:
    """Return the plan's price, else the list price on an ISO date, else None: never a guess.

    A list price applies only at the provider's own address. Where it varies with the hour, the
    highest in these half hours of the UTC day is taken, so that a budget holds.
    """
    if model.price is not None:
        return PriceInForce(**model.price.model_dump(), source="plan", date=date)
    provider = provider_of(model)
    if provider not in _LISTED_AS or not PROVIDERS[provider].is_own_address(model.base_url):
        return None
    if (listed := _listed(_LISTED_AS[provider], model.model_id.removeprefix("models/"))) is None:
        return None
    tier = _tier(model) if provider in ("openai", "anthropic", "gemini") else {}
    if tier and not any(variant.when == tier for variant in listed.price_variants or ()):
        return None
    day = datetime.fromisoformat(date).replace(tzinfo=UTC)
    hourly = [listed.get_prices(day + timedelta(minutes=30 * n + 15), tier) for n in half_hours]
    rates = {
        name: [rate for prices in hourly if (rate := getattr(prices, unit)) is not None]
        for name, unit in _UNITS.items()
    }
    if not (rates["input"] and rates["output"]):
        return None

    def highest(tokens: int) -> dict[str, Any]:
        return {name: max(_rate(r, tokens) for r in each) for name, each in rates.items() if each}

    starts = {t.start for each in rates.values() for r in each for t in getattr(r, "tiers", ())}
    from genai_prices import __version__

    return PriceInForce(
        **highest(0),
        tiers=tuple(PriceTier(above=start, **highest(start + 1)) for start in sorted(starts)),
        source=", ".join((f"genai-prices {__version__}", *tier.values())),
        date=date,
    )


def other_prices(model: ModelSpec, date: str) -> dict[str | int, PriceInForce]:
    """Return the list prices that a call may turn out to have, by service tier or by half hour."""
    found: dict[str | int, PriceInForce | None] = {}
    if provider_of(model) == "openai" and not model.batch:
        # A project can make any tier its default, and only the reply tells.
        for tier in ("default", "flex", "priority"):
            params = {**model.params, "service_tier": tier}
            found[tier] = price_of(model.model_copy(update={"params": params}), date)
    elif provider_of(model) == "deepseek":
        found = {n: price_of(model, date, [n]) for n in _HALF_HOURS}
    return {key: price for key, price in found.items() if price and model.price is None}


def _rate(listed: Any, input_tokens: int) -> float:
    """Read a listed rate, which is a number or rises with the length of the prompt."""
    reached = [tier.price for tier in getattr(listed, "tiers", ()) if input_tokens > tier.start]
    return float(reached[-1] if reached else getattr(listed, "base", listed))


def batch_price(price: PriceInForce) -> PriceInForce:
    """Halve a price, as every provider with a batch API does."""

    def halved(rates: PriceInForce | PriceTier) -> dict[str, Any]:
        given = rates.model_dump(include={*_UNITS, "call"}, exclude_none=True)
        return {name: rate / 2 for name, rate in given.items()}

    tiers = tuple(PriceTier(above=tier.above, **halved(tier)) for tier in price.tiers)
    source = f"{price.source}, batch"
    return PriceInForce(**halved(price), tiers=tiers, source=source, date=price.date)


def _tier(model: ModelSpec) -> dict[str, str]:
    """Return the dearer or cheaper service that the params ask for, in the list's terms."""
    asked = {
        "service_tier": model.params.get("service_tier") or model.params.get("serviceTier"),
        "speed": model.params.get("speed"),
    }
    tiers = {name: str(value).lower() for name, value in asked.items() if value}
    return {name: tier for name, tier in tiers.items() if tier not in _STANDARD_TIERS}


def _listed(provider: str, model_id: str) -> "ModelInfo | None":
    """Find an id that the list spells out. Its own matching prices any id with a known start."""
    from genai_prices.data import providers

    models = [model for each in providers if each.id == provider for model in each.models]
    for wanted in (model_id.lower(), _SNAPSHOT.sub("", model_id.lower())):
        for model in models:
            if wanted == model.id.lower() or wanted in _spelled_out(model.match):
                return model
    return None


def _spelled_out(clause: Any) -> set[str]:
    """Return the whole ids in a matching rule: those that it names, and would also accept."""
    if alternatives := getattr(clause, "or_", None):
        return set().union(*map(_spelled_out, alternatives))
    names = (getattr(clause, kind, None) for kind in ("equals", "starts_with", "contains"))
    return {name.lower() for name in names if name}
