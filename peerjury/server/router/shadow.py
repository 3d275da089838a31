"""Shadow mode: the routed model also answers a sample, unseen, and a jury scores both answers."""

import asyncio
import random
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import orjson

from peerjury.actors.bodies import NotAReply
from peerjury.actors.calls import FUNCTION, Fault, Prompt, Reply
from peerjury.actors.engine import preflight
from peerjury.actors.engine.header import header_for
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.recording import call_record
from peerjury.actors.protocols.outcomes import fingerprint
from peerjury.actors.providers.tool_calls import with_tool_calls
from peerjury.actors.providers.transport import Failed
from peerjury.app.routing.policy import Policy
from peerjury.app.running import run_plan
from peerjury.events.base import digest, storable
from peerjury.events.conversation import readable
from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput, PeerjuryError, suggest
from peerjury.events.log import has_log
from peerjury.events.messages.reading import Chat as Trace
from peerjury.events.messages.reading import UnknownShape, read_chat
from peerjury.events.outputs import replace_file
from peerjury.events.plan.jury import JurySpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.routing import RoutingSpec, ShadowSpec
from peerjury.events.redaction import Redactor
from peerjury.events.schema import (
    SHADOW_STEP,
    AnswerGiven,
    CallRecorded,
    Event,
    QuestionAsked,
    WorkFailed,
    from_record,
    to_record,
)
from peerjury.events.store import EventStore
from peerjury.events.store.locks import lock_folder
from peerjury.events.thinking import without_thinking
from peerjury.events.trimming import answer_fields
from peerjury.plans.pipeline import DEFAULT_RUBRIC
from peerjury.projections.cache import open_tables
from peerjury.projections.jury.shadow import QUESTION_PREFIX
from peerjury.projections.ranking.cost import cost
from peerjury.server.router.chat import Chat
from peerjury.server.router.route_table import RouteTable

_MOST_IN_FLIGHT = 16
_MOST_WAITING = 200
_GATHER_S = 1
_RETRY_S = 60
_FAREWELL_S = 20


@dataclass(frozen=True)
class TimedReply:
    model: str
    completion: dict[str, Any]
    latency_s: float


class ShadowTrial:
    """Pairs wait as files until they are in the log, so a restart loses none that was paid for."""

    def __init__(
        self, table: RouteTable, spec: ShadowSpec, store: EventStore, tell: Callable[[str], None]
    ) -> None:
        policy, today = table.policy, date.today().isoformat()
        self._table, self._store, self._tell, self._sample = table, store, tell, spec.sample
        if (model := policy.models.get(spec.incumbent)) is None:
            raise BadInput(
                f"routing.shadow names the incumbent {spec.incumbent!r}, which is not among the "
                f"models. {suggest(spec.incumbent, policy.models)}"
            )
        self.incumbent, self.incumbent_names = model.name, {model.name, model.model, model.model_id}
        self._plan = _jury_plan(policy, spec)
        preflight.check_panel(self._plan)
        self._configs = preflight.configs_for(self._plan, today, direct=True)
        preflight.check_keys(self._plan, self._configs)
        self._check_run(today)
        self._lock = lock_folder(store.folder, "shadow.lock")
        self._pending = store.folder / "pending"
        self._pending.mkdir(exist_ok=True)
        self._calls: set[asyncio.Task[None]] = set()
        self._waiting = len(self._spooled())
        self._paused = False
        self._redactor = Redactor()
        self._count_spending()
        self._closing = threading.Event()
        self._jury = threading.Thread(target=self._sit, name="shadow jury", daemon=True)

    def _check_run(self, today: str) -> None:
        if has_log(self._store):
            routing = open_tables(self._store).plan.routing
            if not (routing and routing.shadow and routing.shadow.incumbent == self.incumbent):
                raise BadInput(
                    f"{self._store} holds a run that is not a shadow trial of {self.incumbent}. "
                    "Choose another --out."
                )
        header_for(self._store, self._plan, today, inputs=(), experiment=None)

    def _count_spending(self) -> None:
        self._usd = self._uncalled_usd = 0.0
        if not (self._plan.budget_usd and has_log(self._store)):
            return
        tables = open_tables(self._store)
        # A log of format 1 has the cost of the routed models' answers, and not their calls.
        called = set(tables.read("calls", ["work_id"])["work_id"].to_pylist())
        for row in tables.read("answers", ["work_id", "model", "cost_usd"]).to_pylist():
            if row["model"] != self.incumbent and row["work_id"] not in called:
                self._uncalled_usd += row["cost_usd"] or 0
        self._usd = self._uncalled_usd + cost(tables).known_usd

    def start(self) -> None:
        self._jury.start()

    async def finish(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=_FAREWELL_S)
        self._closing.set()
        await asyncio.to_thread(self._jury.join, _FAREWELL_S)
        self._lock.release()

    def draws(self, chat: Chat, routed: str) -> bool:
        """Decide whether to sample a request. None is, while the jury is behind or out of money."""
        budget = self._plan.budget_usd
        able = not self._paused and not (budget and self._usd >= budget)
        free = len(self._calls) < _MOST_IN_FLIGHT and self._waiting < _MOST_WAITING
        comparable = routed != self.incumbent and chat.is_text
        return able and free and comparable and random.random() < self._sample

    def compare(self, chat: Chat, task: str, routed: str, usual: TimedReply) -> None:
        call = asyncio.create_task(self._compare(chat, task, routed, usual))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)

    async def _compare(self, chat: Chat, task: str, routed: str, usual: TimedReply) -> None:
        question = f"{QUESTION_PREFIX}{uuid.uuid4().hex[:12]}"
        try:
            asked = _question(chat, question, task)
        except UnknownShape as problem:
            self._tell(f"A request was not sampled. {problem}")
            return
        # The incumbent's call is the client's own, which the trial did not cause.
        given = _outcome(self._call(asked, usual.model, self._reply(usual)), usual)
        if not isinstance(given, AnswerGiven):
            return  # There is nothing to compare with.
        whole = Chat({key: v for key, v in chat.body.items() if not key.startswith("stream")})
        started = time.perf_counter()
        try:
            async with self._table.upstream(routed).answer(whole) as answer:
                timed = TimedReply(routed, answer.completion or {}, time.perf_counter() - started)
            reply = self._reply(timed)
        except Failed as failure:
            timed, reply = TimedReply(routed, {}, 0), Reply(fault=failure.fault)
        call = self._call(asked, routed, reply)
        outcome = _outcome(call, timed)
        events: list[Event] = [asked, call, outcome]
        if isinstance(outcome, AnswerGiven):
            events.append(given)
        self._usd += call_usd(to_record(call)) or 0
        try:
            await asyncio.to_thread(self._spool, question, events)
        except OSError as error:
            self._tell(f"A shadow sample was lost: {error}")

    def _reply(self, timed: TimedReply) -> Reply:
        try:
            reply = self._table.upstream(timed.model).wire.read(timed.completion, Prompt(""))
        except NotAReply as flaw:
            reply = Reply(fault=Fault("server", f"The server sent {flaw}.", maybe_billed=True))
        reply = replace(reply, text=storable(reply.text), latency_s=timed.latency_s)
        return with_tool_calls(reply, timed.completion)

    def _call(self, asked: QuestionAsked, model: str, reply: Reply) -> CallRecorded:
        return call_record(
            reply,
            # The routes may have gained a model since the trial began.
            self._configs.get(model) or ModelConfig(self._table.upstream(model).wire.endpoint),
            work_id=digest(asked.question, model),
            step=SHADOW_STEP,
            question=asked.question,
            attempt=1,
            prompt_sha256=fingerprint(Prompt(asked.text or "")),
        )

    def _spool(self, question: str, events: Sequence[Event]) -> None:
        records = [self._redactor.record(to_record(each)) for each in events]
        replace_file(self._pending / f"{question}.json", orjson.dumps(records))
        self._waiting += 1

    def _spooled(self) -> list[Path]:
        return sorted(self._pending.glob("*.json"))

    def _sit(self) -> None:
        """Hand the waiting pairs to the engine in batches, since each start reads the whole log."""
        owing, last = has_log(self._store), False
        while not last:
            last = self._closing.wait(_RETRY_S if self._paused else _GATHER_S)
            if not (files := self._spooled()) and not owing:
                continue
            try:
                trouble = self._judge(files)
            except (PeerjuryError, OSError, ValueError) as error:
                trouble = str(error)
            if trouble and not self._paused:
                self._tell(f"The shadow trial is paused. {trouble}")
            self._paused = owing = trouble is not None
            self._waiting = len(self._spooled())

    def _judge(self, files: Sequence[Path]) -> str | None:
        given = [from_record(each) for file in files for each in orjson.loads(file.read_bytes())]
        plan = self._plan
        if plan.budget_usd:
            left = max(plan.budget_usd - self._uncalled_usd, 1e-9)
            plan = plan.model_copy(update={"budget_usd": left})
        stop = run_plan(plan, self._store, use_ray=False, extra_inputs=given)
        for file in files:
            file.unlink()
        self._count_spending()
        return None if stop.reason in ("complete", "failed") else stop.message or stop.reason


def _jury_plan(policy: Policy, spec: ShadowSpec) -> Plan:
    """Make the plan's judges jurors, under its rubric. Other models are named for masking."""
    plan = policy.plan
    # A run imports its plan's functions, and these may be named by someone else's log.
    uncalled = ("imported", FUNCTION)
    models = {name: each for name, each in policy.models.items() if each.provider not in uncalled}
    listed = {each.name for each in plan.models if each.provider not in uncalled} or set(models)
    panel = [
        each
        if name in listed and "judge" in each.roles
        else each.model_copy(update={"roles": ("answer",)})
        for name, each in models.items()
    ]
    jury = plan.jury or JurySpec(rubric=DEFAULT_RUBRIC)
    return Plan(
        seed=plan.seed,
        budget_usd=plan.budget_usd,
        models=tuple(panel),
        jury=jury.model_copy(update={"items": None, "on_divergence": "review"}),
        routing=RoutingSpec(shadow=spec),
    )


def _outcome(call: CallRecorded, timed: TimedReply) -> AnswerGiven | WorkFailed:
    said: dict[str, Any] = {"text": without_thinking(call.reply or "")}
    if call.messages:
        said = answer_fields(Trace(call.messages))
    if call.fault or not said["text"].strip():
        return WorkFailed(
            work_id=call.work_id,
            model=call.model,
            step="answer",
            question=call.question,
            reason=call.fault or "empty",
            message=call.message or "The reply holds no answer.",
            retry=False,
        )
    return AnswerGiven(
        work_id=call.work_id,
        question=call.question or "",
        model=call.model,
        **said,
        truncated=call.finish == "length",
        latency_s=call.latency_s,
        cost_usd=call_usd(to_record(call)),
    )


def _question(chat: Chat, question: str, task: str) -> QuestionAsked:
    """Give the jurors all that the models saw."""
    messages, tools = read_chat(chat.body)
    return QuestionAsked(
        work_id=digest(question),
        question=question,
        text=readable(messages, ()),
        messages=messages if messages[1:] else (),
        tools=tools,
        category=task,
    )
