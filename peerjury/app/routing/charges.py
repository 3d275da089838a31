"""What a call cost that the engine did not make."""

from peerjury.actors.calls import Reply
from peerjury.events.cost import call_usd
from peerjury.events.schema import PriceInForce


def reply_usd(reply: Reply, price: PriceInForce | None) -> float | None:
    """Return the cost as the log would give it, or None where it cannot be known."""
    usage, fault = reply.usage, reply.fault
    return call_usd(
        {
            "billed_usd": reply.billed_usd,
            "fault": fault,
            "unconfirmed": usage is None and (fault is None or fault.maybe_billed),
            "price": price and price.model_dump(),
            "input_tokens": usage and usage.input,
            "cached_tokens": usage and usage.cached,
            "cache_write_tokens": usage and usage.cache_write,
            "output_tokens": usage and usage.output,
        }
    )
