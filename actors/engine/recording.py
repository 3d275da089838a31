"""The record of one call."""

from dataclasses import dataclass

from peerjury.actors.calls import SEARCH, Reply
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.queues import Task
from peerjury.events.cost import call_usd
from peerjury.events.schema import CallRecorded, to_record


@dataclass(frozen=True, slots=True)
class Call:
    """A call in flight."""

    task: Task
    prompt_sha256: str
    most_usd: float | None
    lowered_cap: int | None = None


def recorded(call: Call, config: ModelConfig, reply: Reply, node: str | None) -> CallRecorded:
    work, usage, fault = call.task.work, reply.usage, reply.fault
    unmetered = work.model != SEARCH and usage is None and reply.billed_usd is None
    unconfirmed = fault.maybe_billed if fault else unmetered
    record = CallRecorded(
        work_id=work.id,
        model=work.model,
        step=work.step,
        question=work.question,
        experiment=work.experiment,
        attempt=call.task.attempts,
        prompt_sha256=call.prompt_sha256,
        reply=(reply.text or None) if fault else reply.text,
        finish=None if fault else reply.finish,
        served=reply.served,
        fault=fault.kind if fault else None,
        message=fault.message if fault else None,
        input_tokens=usage.input if usage else None,
        cached_tokens=(usage.cached or None) if usage else None,
        cache_write_tokens=(usage.cache_write or None) if usage else None,
        output_tokens=usage.output if usage else None,
        reasoning_tokens=(usage.reasoning or None) if usage else None,
        latency_s=None if reply.latency_s is None else round(reply.latency_s, 4),
        price=config.price,
        billed_usd=reply.billed_usd,
        unconfirmed=unconfirmed,
        reserved_usd=call.most_usd if unconfirmed else None,
        node=node,
        simulated=reply.simulated or config.endpoint.provider == "simulated",
    )
    # The margin is for rounding, ours and that of a provider who states its charge.
    if call.most_usd is not None and (call_usd(to_record(record)) or 0) > 1.01 * call.most_usd:
        return record.model_copy(update={"reserved_usd": call.most_usd})
    return record
