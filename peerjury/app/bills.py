"""What forecast calls will cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.protocols.work import Forecast
from peerjury.events.cost import call_usd


@dataclass(frozen=True)
class Bill:
    """Estimated use. The cost is None if any price is unknown."""

    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None


def bill(forecasts: Sequence[Forecast], configs: Mapping[str, ModelConfig]) -> Bill:
    costs = [_usd(forecast, configs[forecast.model]) for forecast in forecasts if forecast.calls]
    return Bill(
        sum(forecast.calls for forecast in forecasts),
        sum(forecast.input_tokens for forecast in forecasts),
        sum(forecast.output_tokens for forecast in forecasts),
        None if None in costs else sum(filter(None, costs)),
    )


def _usd(forecast: Forecast, config: ModelConfig) -> float | None:
    shortest = config.shortest_prefix
    cached = [each for each in forecast.prefixes if shortest and each.end >= shortest]
    tokens = {
        "input_tokens": forecast.input_tokens,
        "output_tokens": forecast.output_tokens,
        "cached_tokens": sum(each.tokens * each.reads for each in cached),
        "cache_write_tokens": sum(each.tokens * each.writes for each in cached),
    }
    average_call = {kind: count / forecast.calls for kind, count in tokens.items()}
    price = config.price and config.price.at(average_call["input_tokens"])
    usd = call_usd({**average_call, "price": price and price.model_dump()})
    return None if usd is None else usd * forecast.calls
