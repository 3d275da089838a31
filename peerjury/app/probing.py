"""Trying a model before a run: a judge with real ballots, any other with one small call."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TypeVar

from peerjury.actors.calls import FUNCTION, SEARCH, Client, Message, Prompt, Reply
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.queues import MOST_ADAPTATIONS
from peerjury.actors.engine.recording import identity_of
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.outcomes import asked_again
from peerjury.actors.protocols.probe import PROBE
from peerjury.actors.protocols.prompts import prompt_tokens
from peerjury.actors.protocols.work import Sample
from peerjury.actors.providers.clients import open_client
from peerjury.app.metering import Meter
from peerjury.events.attachments.staging import staged
from peerjury.events.messages.types import Attachment, Part
from peerjury.events.schema import IdentityStatus

_PROBE_TOKENS = 256
_PROBE_S = 60
_SCHEMA_REFUSED = re.compile(r"The server refuses [\w. ]*?(format|schema|mimetype)", re.IGNORECASE)
_QUOTED_CHARACTERS = 120

_T = TypeVar("_T")


@dataclass(frozen=True)
class Probe:
    """What came of trying a model."""

    ok: bool
    message: str | None
    """Why it is not `ok`, or else a warning about it."""
    served: str | None = None
    identity: IdentityStatus | None = None
    latency_s: float | None = None
    ballot: bool = False
    """It was tried with a real ballot, and is `ok` only if the reply could be read."""
    schema_dropped: str | None = None
    """The server's refusal, where the ballot had to go without its schema."""


def at_once(
    configs: Mapping[str, ModelConfig], call: Callable[[ModelConfig], Awaitable[_T]]
) -> dict[str, _T]:
    async def gathered() -> list[_T]:
        return await asyncio.gather(*map(call, configs.values()))

    return dict(zip(configs, asyncio.run(gathered()), strict=True))


async def try_model(
    config: ModelConfig, ballots: Sequence[Sample], meter: Meter, samples: Sequence[Attachment] = ()
) -> Probe | None:
    """Return None if the budget did not allow the model to be tried.

    `samples` has an attachment of each type that the run will send to the model.
    """
    if config.endpoint.provider == FUNCTION:
        # It has been imported. A made-up question would lack the columns that it reads.
        return Probe(True, None)
    small = None
    if samples or not ballots:
        async with aclosing(meter.open(_small(config))) as client:
            small = await _try_small(client, config, samples)
        if not (small and small.ok and ballots):
            return small
    refusals: list[str] = []
    async with aclosing(meter.open(config)) as client:
        for ballot in ballots:
            verdict, reply = await cast_ballot(client, config, ballot, refusals)
            if _is_unpaid(reply):
                return None
            if not verdict.ok:
                break
    dropped = next(filter(_SCHEMA_REFUSED.match, refusals), None)
    message = verdict.message or (small.message if small else None)
    return replace(verdict, message=message, ballot=True, schema_dropped=dropped)


async def _try_small(
    client: Client, config: ModelConfig, samples: Sequence[Attachment]
) -> Probe | None:
    """Make one small call, and then the same with each attachment."""
    plain = await _send(client, PROBE, [])
    verdict = _verdict(config, plain)
    for sample in () if plain.fault else samples:
        said = Message("user", PROBE.text, (Part(attachment=sample), Part(text=PROBE.text)))
        reply = await _send(client, Prompt([said]), [])
        if _is_unpaid(reply):
            return None
        if reply.fault:
            message = (
                f"It answers text, but did not take an attachment ({sample.media_type}). Choose a "
                f"model that takes that type. {reply.fault.message}"
            )
            return replace(verdict, ok=False, message=message)
        before, after = plain.usage, reply.usage
        if before and after and after.input <= before.input and not reply.simulated:
            message = (
                f"Its server counted no tokens for an attachment ({sample.media_type}), so it may "
                "drop attachments unseen. Make sure that this model takes that type."
            )
            verdict = replace(verdict, message=message)
    return None if _is_unpaid(plain) else verdict


def _is_unpaid(reply: Reply | None) -> bool:
    return bool(reply and reply.fault and reply.fault.kind == "cut")


async def probe(config: ModelConfig) -> Reply:
    """Make one small call."""
    async with aclosing(open_client(_small(config).endpoint)) as client:
        return await _send(client, PROBE, [])


def _small(config: ModelConfig) -> ModelConfig:
    endpoint = replace(
        config.endpoint,
        concurrency=1,
        timeout_s=min(config.endpoint.timeout_s, _PROBE_S),
        # A thinking budget in `params` must stay under the cap, so then the cap is left alone.
        max_tokens=config.endpoint.max_tokens if config.endpoint.params else _PROBE_TOKENS,
    )
    return replace(config, endpoint=endpoint)


async def _send(client: Client, prompt: Prompt, refusals: list[str]) -> Reply:
    """Send again for as long as the client drops a field that was refused, and note each."""
    for _ in range(MOST_ADAPTATIONS + 1):
        reply = await client.send(prompt.loaded(staged))
        if not reply.fault or reply.fault.kind != "adapted":
            break
        refusals.append(reply.fault.message)
    return reply


async def cast_ballot(
    client: Client, config: ModelConfig, ballot: Sample, refusals: list[str]
) -> tuple[Probe, Reply | None]:
    """Have a ballot cast as a run does, asking once more if the reply cannot be read."""
    size = prompt_tokens(ballot.prompt)
    if config.context_tokens and size > config.context_tokens:
        too_long = (
            f"A ballot has about {size:,} tokens, over its context_tokens of "
            f"{config.context_tokens:,}. Make the ballots smaller, or choose another judge."
        )
        return Probe(False, too_long), None
    for prompt in (ballot.prompt, asked_again(ballot.prompt)):
        reply = await _send(client, prompt, refusals)
        if reply.fault or (problem := _unread(config, ballot, reply)) is None:
            return _verdict(config, reply), reply
        if reply.finish != "stop":
            break
    return replace(_verdict(config, reply), ok=False, message=problem), reply


def _unread(config: ModelConfig, ballot: Sample, reply: Reply) -> str | None:
    if reply.finish == "refusal":
        return "The model or its provider declined the ballot. Choose another judge."
    try:
        ballot.read(reply)
    except Unreadable as unreadable:
        if reply.finish == "length":
            return (
                f"The output cap of {config.endpoint.max_tokens:,} tokens ran out before a usable "
                "ballot. Raise its max_tokens."
            )
        return (
            f"Its ballot could not be read, twice ({str(unreadable).rstrip('.')}). It replied "
            f"{reply.text[:_QUOTED_CHARACTERS]!r}. Choose another judge."
        )
    return None


def _verdict(config: ModelConfig, reply: Reply) -> Probe:
    if reply.fault:
        return Probe(False, reply.fault.message, latency_s=reply.latency_s)
    identity = (
        None if config.endpoint.name == SEARCH else identity_of(config.endpoint, reply.served)
    )
    return Probe(True, None, reply.served, identity, reply.latency_s)
