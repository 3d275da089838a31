"""The exact prompts of a run, rebuilt from its events and checked against their hashes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from peerjury.actors.protocols.outcomes import asked_again, fingerprint
from peerjury.actors.protocols.probe import PROBE, PROBE_STEP
from peerjury.actors.protocols.stages import is_folded, open_stage, stages_of
from peerjury.actors.protocols.work import EvaluationProtocol, Setup, Work
from peerjury.events.codec import stored_plan
from peerjury.events.log import LogReader
from peerjury.events.schema import Record, from_record
from peerjury.events.store import Location
from peerjury.projections.cache import open_tables


@dataclass(frozen=True)
class SentPrompt:
    """The prompt of the call at `seq`. Its text is None where this release builds another."""

    seq: int
    work_id: str
    model: str
    step: str
    text: str | None


def exact_prompts(run: Location) -> Iterator[SentPrompt]:
    """Yield a prompt for every recorded call, by living through each stretch of the run again."""
    tables = open_tables(run)
    calls = tables.read("calls", ["seq", "work_id", "model", "step"]).to_pylist()
    waiting = {call["seq"]: call for call in calls}
    ends = [opening["seq"] - 1 for opening in tables.openings[1:]] + [tables.head.seq]
    reopened: dict[str, int] = {}
    for opening, end in zip(tables.openings, ends, strict=True):
        reopened |= dict.fromkeys(opening.get("reopened", ()), opening["seq"])
        date = opening.get("date", tables.date)
        masking = opening.get("masking", 1)
        setup = Setup(stored_plan(opening), opening["templates"], date, reopened, masking)
        for stage in stages_of(setup.plan, opening.get("experiment")):
            first = next(iter(waiting), end + 1)
            if first > end:
                break
            protocol = open_stage(stage, setup, partial(tables.as_of, first - 1))
            records = islice(LogReader(run), end)
            for seq, text in _relive(protocol, records, opening["seq"], first):
                if seq in waiting:  # Jurors' calls on a fallback's answer suit two stages.
                    yield SentPrompt(**waiting.pop(seq), text=text)
        for seq in [seq for seq in waiting if seq <= end]:
            call = waiting.pop(seq)
            yield SentPrompt(**call, text=PROBE.text if call["step"] == PROBE_STEP else None)


def _relive(
    protocol: EvaluationProtocol, records: Iterator[Record], resumed: int, first_call: int
) -> Iterator[tuple[int, str]]:
    pending: dict[str, Work] = {}
    for record in records:
        if record["seq"] >= first_call:
            pending.update((work.id, work) for work in protocol.pending())
            if record["type"] == "CallRecorded" and (work := pending.get(record["work_id"])):
                prompt = protocol.prompt(work)
                for sent in (prompt, asked_again(prompt)):
                    if fingerprint(sent) == record["prompt_sha256"]:
                        yield record["seq"], sent.text
                        break
        live_failure = record["type"] == "WorkFailed" and record["seq"] > resumed
        if live_failure or is_folded(record, protocol.setup):
            protocol.fold(from_record(record))
            pending.pop(record.get("work_id", ""), None)
