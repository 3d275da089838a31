"""From replies to events. It is the same however and whenever a call was sent."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from peerjury.actors.calls import FUNCTION, SEARCH, Endpoint, Fault, Prompt, Reply
from peerjury.actors.engine.job import Job, ModelConfig
from peerjury.actors.engine.ledger import Ledger
from peerjury.actors.engine.open_batches import OpenBatch
from peerjury.actors.engine.queues import Task
from peerjury.actors.engine.resume import ResumeState
from peerjury.actors.protocols.outcomes import asked_again, failure, outcome
from peerjury.actors.protocols.probe import PROBE, PROBE_STEP
from peerjury.actors.protocols.prompts import prompt_tokens
from peerjury.actors.protocols.work import EvaluationProtocol
from peerjury.events.ballots import NO_MEDIA
from peerjury.events.cost import call_usd
from peerjury.events.errors import PeerjuryError
from peerjury.events.schema import (
    CallRecorded,
    Event,
    IdentityResolved,
    IdentityStatus,
    Outcome,
    Record,
    to_record,
)
from peerjury.projections.common.identity import is_deployment, served_status


@dataclass(frozen=True, slots=True)
class SentCall:
    """A call in flight."""

    task: Task
    prompt_sha256: str
    most_usd: float | None
    lowered_cap: int | None = None
    batch: OpenBatch | None = None
    tokens: int = 0
    """For a request on its way into a batch, an estimate of its prompt's."""


@dataclass(frozen=True, slots=True)
class Arrival:
    call: SentCall
    reply: Reply
    node: str | None


class Recorder:
    """Shows each new event to the ledger and the protocol, and holds it until it is written."""

    protocol: EvaluationProtocol
    retries_graders = False
    """A Python judge or check that raised is asked again, without `--retry-failed`."""

    def __init__(self, job: Job) -> None:
        self._configs, self._store = job.configs, job.store
        self.ledger = Ledger(job)
        self.unwritten: list[Record] = []
        self.notices: list[str] = []

    def resume(self, state: ResumeState) -> None:
        self.protocol, self.ledger = state.protocol, state.ledger
        self.notify(*self.protocol.notices())

    def prompt(self, task: Task) -> Prompt:
        if task.work.step == PROBE_STEP:
            return PROBE
        prompt = self.protocol.prompt(task.work)
        return asked_again(prompt) if task.asked_again else prompt

    def loaded(self, task: Task, prompt: Prompt) -> Prompt | None:
        """Add the bytes of a prompt's attachments. If one is lost, the work fails unsent."""
        if not all(each.sha256 for each in prompt.attachments):
            message = (
                "Not judged, because an image or other media cannot be shown. Give it as a PNG, "
                "JPEG, GIF, WebP or PDF, by path or inline, in a new run."
            )
            self.write([failure(task.work, NO_MEDIA, message, retry=False)])
            return None
        try:
            return prompt.loaded(self._store.attachment)
        except PeerjuryError as error:
            self.notify(str(error))
            self.write([failure(task.work, "attachment", str(error), retry=True)])
            return None

    def record(self, arrival: Arrival) -> Reply:
        """Write the call, and return its reply as it is to be taken."""
        work, reply = arrival.call.task.work, arrival.reply
        config = self._configs[work.model]
        if (batch := arrival.call.batch) and batch.price != config.price:
            # The plan has changed since it was sent.
            config = replace(config, price=batch.price, other_prices={})
        self.ledger.budget.release(work.id)
        if (cap := arrival.call.lowered_cap) and reply.finish == "length" and not reply.fault:
            # Judging it would mark the model down for the user's lack of money.
            why = f"The reply needs more than the {cap:,} tokens that the budget could cover."
            reply = replace(reply, fault=Fault("cut", why, maybe_billed=reply.usage is None))
        for data in reply.attached:
            self._store.add_attachment(data)
        called = call_record(
            reply,
            config,
            arrival.call.most_usd,
            work_id=work.id,
            step=work.step,
            question=work.question,
            experiment=work.experiment,
            attempt=arrival.call.task.attempts,
            prompt_sha256=arrival.call.prompt_sha256,
            node=arrival.node,
            batch=batch and batch.name,
        )
        self.write([called])
        if overrun := self.ledger.budget.overruns.get(work.model):
            self.notify(overrun)
        if reply.fault is None:
            self._identify(config.endpoint, reply.served)
        return reply

    def read(self, task: Task, reply: Reply) -> bool:
        """Write what a reply settles. Return False if the model is to be asked once more."""
        if task.work.step == PROBE_STEP:
            return True
        cap = self._configs[task.work.model].endpoint.max_tokens
        events = outcome(
            self.protocol, task.work, reply, max_tokens=cap, last_chance=task.asked_again
        )
        task.asked_again = True
        self.write(events)
        return bool(events)

    def give_up(self, task: Task, fault: Fault) -> None:
        # A model that has turned every prompt away is misconfigured, which can be fixed.
        final = fault.kind == "rejected" and self.ledger.tallies[task.work.model].replies > 0
        is_grader = task.work.step in ("judge", "check")
        final |= fault.kind == "exception" and not (is_grader and self.retries_graders)
        self.write([failure(task.work, fault.kind, fault.message, retry=not final)])

    def _identify(self, endpoint: Endpoint, served: str | None) -> None:
        name, requested = endpoint.name, endpoint.model_id
        seen = self.ledger.served[name, requested]
        if name == SEARCH or served in seen or (seen and served is None):
            return
        status = identity_of(endpoint, served)
        if status == "substituted":
            self.notify(f"{name} asked for {requested} and was served {served}.")
        elif earlier := sorted(filter(None, seen)):
            self.notify(f"{name} changed in mid-run from {earlier[-1]} to {served}.")
        event = IdentityResolved(model=name, requested=requested, reported=served, status=status)
        self.write([event])

    def write(self, events: Iterable[Event]) -> None:
        for event in events:
            record = to_record(event)
            if record["type"] == "WorkFailed" and record["step"] == PROBE_STEP:
                continue  # No work was lost.
            self.unwritten.append(record)
            self.ledger.note(record)
            if isinstance(event, Outcome):
                self.protocol.fold(event)

    def take_unwritten(self) -> list[Record]:
        records, self.unwritten = self.unwritten, []
        return records

    def notify(self, *notices: str) -> None:
        self.notices.extend(notice for notice in notices if notice not in self.notices)


def identity_of(endpoint: Endpoint, served: str | None) -> IdentityStatus:
    deployment = is_deployment(endpoint.provider, endpoint.base_url)
    return served_status(endpoint.model_id, served, deployment=deployment)


def too_long(config: ModelConfig, prompt: Prompt) -> str | None:
    """Say why a prompt is not to be sent, if it is over the model's stated context."""
    most = config.context_tokens
    if not most or (size := prompt_tokens(prompt)) <= most:
        return None
    return (
        f"The prompt is too long: about {size:,} tokens, where {config.endpoint.name} has "
        f"context_tokens {most:,}. Nothing was cut or sent. Shorten the input or use a model "
        "with a larger context."
    )


def call_record(
    reply: Reply, config: ModelConfig, most_usd: float | None = None, **request: Any
) -> CallRecorded:
    """Return the event of a call. `request` holds the fields that a reply cannot tell."""
    model, usage, fault = config.endpoint.name, reply.usage, reply.fault
    by_token = config.price is not None and bool(config.price.input or config.price.output)
    by_call = model == SEARCH or (config.endpoint.provider == FUNCTION and not by_token)
    unmetered = not by_call and usage is None and reply.billed_usd is None
    unconfirmed = fault.maybe_billed if fault else unmetered
    price = config.price_now(reply.service_tier)
    record = CallRecorded(
        **request,
        model=model,
        reply=(reply.text or None) if fault else reply.text,
        **(reply.chat._asdict() if reply.chat and not fault else {}),
        context=reply.context,
        finish=None if fault else reply.finish,
        served=reply.served,
        files=reply.files or None,
        fault=fault.kind if fault else None,
        message=fault.message if fault else None,
        input_tokens=usage.input if usage else None,
        cached_tokens=(usage.cached or None) if usage else None,
        cache_write_tokens=(usage.cache_write or None) if usage else None,
        output_tokens=usage.output if usage else None,
        reasoning_tokens=(usage.reasoning or None) if usage else None,
        latency_s=None if reply.latency_s is None else round(reply.latency_s, 4),
        price=price and price.at(usage.input if usage else 0),
        billed_usd=reply.billed_usd,
        unconfirmed=unconfirmed,
        reserved_usd=most_usd if unconfirmed else None,
        simulated=reply.simulated or config.endpoint.provider == "simulated",
    )
    # The margin is for rounding, ours and that of a provider who states its charge.
    cap = reply.max_tokens or config.endpoint.max_tokens
    over_cap = usage and usage.output > 1.01 * cap and config.endpoint.provider != FUNCTION
    if most_usd is not None and (over_cap or (call_usd(to_record(record)) or 0) > 1.01 * most_usd):
        return record.model_copy(update={"reserved_usd": most_usd})
    return record
