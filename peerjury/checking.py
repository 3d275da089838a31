"""Checking a plan before it is run: is it sound, do its models answer, what will it cost."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from peerjury.actors import preflight
from peerjury.actors.calls import SEARCH, Prompt, Reply
from peerjury.actors.job import Seat
from peerjury.actors.opening import fresh_setup
from peerjury.actors.protocols.arbitration.protocol import forecast_arbiters
from peerjury.actors.protocols.stages import open_stage, stages_of
from peerjury.actors.protocols.tournament.forecast import full_design
from peerjury.actors.protocols.work import Forecast, Protocol, Setup
from peerjury.actors.providers.clients import open_client
from peerjury.events.cost import call_usd
from peerjury.events.plan.loading import load_plan
from peerjury.events.schema import Event, IdentityStatus
from peerjury.projections.identity import is_deployment, served_status

_PROBE = Prompt("Reply with the one word: ready")
_PROBE_TOKENS = 256
_PROBE_S = 60


@dataclass(frozen=True)
class Bill:
    """Estimated use. The cost is None if any price is unknown."""

    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None


@dataclass(frozen=True)
class Probe:
    """One small call."""

    ok: bool
    message: str | None
    served: str | None
    identity: IdentityStatus | None
    latency_s: float | None


@dataclass(frozen=True)
class ModelCheck:
    model: str
    requested: str
    estimate: Bill
    probe: Probe | None


@dataclass(frozen=True)
class PlanCheck:
    kind: str
    simulated: bool
    budget_usd: float | None
    estimate: Bill
    full_design: Bill | None
    """Everyone judging everything, where the plan asks for less."""
    models: list[ModelCheck]
    warnings: list[str]


def check_plan(path: Path, *, offline: bool) -> PlanCheck:
    plan, today = load_plan(path), date.today().isoformat()
    warnings = preflight.check_panel(plan, arbiters_only=plan.arbiters_only)
    preflight.load_keys(plan)
    seats = preflight.seats_for(plan, today)
    warnings += preflight.check_keys(plan, seats, calling=not offline)
    setup, given = fresh_setup(plan, today), plan.section.given(plan.folder)
    arbiters = forecast_arbiters(plan)
    forecasts = [*arbiters]
    if not plan.arbiters_only:
        protocol = _opened(setup, given)
        forecasts += protocol.forecast()
        warnings += protocol.notices()
    estimate = _bill(forecasts, seats)
    full = estimate
    kind = "arbitration" if plan.arbiters_only else plan.kind
    if kind == "tournament":
        everyone = _opened(replace(setup, plan=full_design(plan)), given)
        full = _bill([*everyone.forecast(), *arbiters], seats)
    if len(stages_of(plan)) > 1:
        warnings.append("Arbiters are estimated at their most; fallback answers are left out.")
    if plan.budget_usd and estimate.usd and estimate.usd > plan.budget_usd:
        warnings.append("The estimate is over budget_usd, so the run will probably stop early.")
    probes = {} if offline else asyncio.run(_probe_all(seats))
    models = [
        ModelCheck(
            name,
            f"{seat.endpoint.provider}/{seat.endpoint.model_id}".rstrip("/"),
            _bill([forecast for forecast in forecasts if forecast.model == name], seats),
            probes.get(name),
        )
        for name, seat in seats.items()
    ]
    simulated = any(model.provider == "simulated" for model in plan.models)
    sparse = full != estimate
    return PlanCheck(
        kind, simulated, plan.budget_usd, estimate, full if sparse else None, models, warnings
    )


def _opened(setup: Setup, given: Sequence[Event]) -> Protocol:
    protocol = open_stage(stages_of(setup.plan)[0], setup)
    for event in given:
        protocol.fold(event)
    return protocol


def _bill(forecasts: Sequence[Forecast], seats: Mapping[str, Seat]) -> Bill:
    costs = [_usd(forecast, seats[forecast.model]) for forecast in forecasts if forecast.calls]
    return Bill(
        sum(forecast.calls for forecast in forecasts),
        sum(forecast.input_tokens for forecast in forecasts),
        sum(forecast.output_tokens for forecast in forecasts),
        None if None in costs else sum(filter(None, costs)),
    )


def _usd(forecast: Forecast, seat: Seat) -> float | None:
    average_call = {
        "input_tokens": forecast.input_tokens / forecast.calls,
        "output_tokens": forecast.output_tokens / forecast.calls,
        "price": seat.price and seat.price.model_dump(),
    }
    usd = call_usd(average_call)
    return None if usd is None else usd * forecast.calls


async def _probe_all(seats: Mapping[str, Seat]) -> dict[str, Probe]:
    replies = await asyncio.gather(*map(probe, seats.values()))
    return {name: _verdict(seats[name], reply) for name, reply in zip(seats, replies, strict=True)}


async def probe(seat: Seat) -> Reply:
    """Make one small call."""
    endpoint = replace(
        seat.endpoint,
        concurrency=1,
        timeout_s=min(seat.endpoint.timeout_s, _PROBE_S),
        # A thinking budget in `params` must stay under the cap, so then the cap is left alone.
        max_tokens=seat.endpoint.max_tokens if seat.endpoint.params else _PROBE_TOKENS,
    )
    client = open_client(endpoint)
    try:
        reply = await client.send(_PROBE)
        if reply.fault and reply.fault.kind == "adapted":
            reply = await client.send(_PROBE)
    finally:
        await client.aclose()
    return reply


def _verdict(seat: Seat, reply: Reply) -> Probe:
    if reply.fault:
        return Probe(False, reply.fault.message, None, None, reply.latency_s)
    endpoint, identity = seat.endpoint, None
    if endpoint.name != SEARCH:
        deployment = is_deployment(endpoint.provider, endpoint.base_url)
        identity = served_status(endpoint.model_id, reply.served, deployment=deployment)
    return Probe(True, None, reply.served, identity, reply.latency_s)
