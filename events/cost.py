"""What a call cost, from the facts recorded about it."""

from collections.abc import Mapping
from typing import Any


def call_usd(call: Mapping[str, Any]) -> float | None:
    """Return the cost of a `CallRecorded` record, or None where it cannot be known.

    The provider's own charge wins over arithmetic. A call that was turned away costs nothing.
    """
    if (billed := call.get("billed_usd")) is not None:
        return float(billed)
    if call.get("unconfirmed"):
        return None
    tokens_in, tokens_out = call.get("input_tokens"), call.get("output_tokens")
    if call.get("fault") and not tokens_in and not tokens_out:
        return 0.0
    if (price := call.get("price")) is None:
        return None
    cached, written = call.get("cached_tokens") or 0, call.get("cache_write_tokens") or 0
    per_million = (
        max((tokens_in or 0) - cached - written, 0) * price["input"]
        + cached * _rate(price, "cached_input")
        + written * _rate(price, "cache_write")
        + (tokens_out or 0) * price["output"]
    )
    return float(per_million / 1e6 + (price.get("call") or 0))


def _rate(price: Mapping[str, Any], name: str) -> float:
    return float(price["input"] if price.get(name) is None else price[name])
