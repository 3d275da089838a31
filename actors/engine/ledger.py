"""What the supervisor knows of a run. All of it is folded from the log, so a restart loses none."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import mode

from peerjury.actors.calls import Reply, Usage
from peerjury.actors.engine.budget import Budget
from peerjury.actors.engine.failures import Failures
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.open_batches import OpenBatches
from peerjury.actors.protocols.stages import is_retried
from peerjury.events.messages.reading import stored_chat
from peerjury.events.schema import OPENINGS, Record
from peerjury.projections.warnings.truncation import truncation_warning


@dataclass
class Tally:
    """One model's share of the run so far."""

    done: int = 0
    failed: int = 0
    truncated: int = 0
    replies: int = 0
    latency_s: float = 0.0
    usd: float | None = 0.0


@dataclass
class Unsettled:
    """The calls already made for work that has no outcome yet."""

    model: str
    attempts: int = 0
    replies: list[tuple[str, Reply]] = field(default_factory=list)
    """Each with the hash of the prompt that it answers."""


class Ledger:
    """Money, identities, and the replies that are paid for but not yet read."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._own = job.experiment is None
        self._caps: dict[str, int | None] = {}
        self.budget = Budget(job.setup.plan.budget_usd, job.configs)
        self.batches = OpenBatches(self.budget)
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.unsettled: dict[str, Unsettled] = {}
        self.served: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        self.failures = Failures()

    def note(self, record: Record, *, stored: bool = False) -> None:
        """Take in a record: a new one, or with `stored`, one from before this resume."""
        kind = record["type"]
        if kind in OPENINGS:
            # An experiment has a budget of its own, and its calls are not the run's.
            self._own = record.get("experiment") == self._job.experiment
            self.failures.drop_retried(self._job.setup)
            models = record["plan"].get("models", ())
            self._caps = {model["name"]: model.get("max_tokens") for model in models}
        elif kind == "IdentityResolved":
            self.served[record["model"], record["requested"]].add(record.get("reported"))
        if not self._own:
            return
        self.budget.note(record)
        self.failures.note(record)
        if "batch" in record:
            self.batches.note(record)
        if kind == "CallRecorded":
            self._note_call(record)
        elif kind == "WorkFailed" and "origin" not in record:
            self._note_failure(record, stored)
        elif (calls := self.unsettled.pop(record.get("work_id", ""), None)) is not None:
            self.tallies[calls.model].done += 1
            # A simulated user's last call settles an answer that is not its own.
            if record.get("model") == calls.model:
                self.tallies[calls.model].truncated += record.get("truncated", False)

    def _note_call(self, call: Record) -> None:
        model = call["model"]
        calls = self.unsettled.setdefault(call["work_id"], Unsettled(model))
        calls.attempts = call["attempt"]
        tally, usd = self.tallies[model], self.budget.charge(call)
        tally.usd = None if usd is None or tally.usd is None else tally.usd + usd
        if "fault" not in call:
            tally.replies += 1
            tally.latency_s += call.get("latency_s", 0)
            calls.replies.append((call["prompt_sha256"], self._reply_in(call)))

    def _reply_in(self, call: Record) -> Reply:
        usage = None
        if "output_tokens" in call:
            reasoning = call.get("reasoning_tokens", 0)
            usage = Usage(call.get("input_tokens", 0), call["output_tokens"], reasoning=reasoning)
        text, finish = call.get("reply", ""), call.get("finish", "stop")
        cap = self._caps.get(call["model"])
        chat, context = stored_chat(call), call.get("context")
        return Reply(text, finish, usage=usage, max_tokens=cap, chat=chat, context=context)

    def _note_failure(self, failure: Record, stored: bool) -> None:
        work_id = failure.get("work_id", "")
        if stored and is_retried(failure, self._job.setup):
            if work_id in self.unsettled:
                self.unsettled[work_id].replies.clear()
            return
        self.unsettled.pop(work_id, None)
        self.tallies[failure["model"]].failed += 1

    def silent(self) -> dict[str, str]:
        """Return the models that turned away every call, or all their last, each with a reason."""
        messages = defaultdict(list)
        for failure in self.failures.standing.values():
            # Neither is an outage: a function's own failure, or a reply that ran out of room.
            if failure["reason"] in ("exception", "output_cap"):
                continue
            if (name := failure["model"]) in self._job.configs and not self.tallies[name].replies:
                messages[name].append(failure["message"])
        never = {name: mode(said) for name, said in messages.items()}
        return never | self.failures.turned_away(self._job.setup.plan)

    def warnings(self) -> Iterator[str]:
        """Yield what the user should hear as a stretch of work ends."""
        for name, tally in self.tallies.items():
            if tally.truncated:
                yield truncation_warning(name, tally.truncated)
        if excess := self.budget.excess():
            yield excess
        yield from self.failures.warnings(self._job.setup)
