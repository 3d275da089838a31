"""Traces before a jury, from Python."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any, Self

from pydantic import BaseModel

from peerjury.app.live_jury import OpenJury, as_item, open_jury
from peerjury.events.base import digest, storable
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.trimming import answer_fields, chat_in
from peerjury.plans.loading import PlanSource, load_plan
from peerjury.projections.jury.verdicts import Verdict

Trace = str | Sequence[Mapping[str, Any]] | Mapping[str, Any]


class Jury:
    """A plan's jury that stays open, for reward functions and live traffic. Use `async with`.

    With `out` the log is kept in that run, where the same trace is never paid for twice. The
    plan's `items` are not judged, and Ray is not started.
    """

    def __init__(self, plan: PlanSource, out: str | PathLike[str] | None = None) -> None:
        self._plan, self._out = _jury_plan(plan), out
        self._resources = ExitStack()
        self._jury: OpenJury | None = None
        self._calls: set[asyncio.Future[Verdict]] = set()

    async def __aenter__(self) -> Self:
        if self._jury is not None:
            raise BadInput("The jury is already open. Enter it once, and share it.")
        joining = open_jury(self._plan, self._out, lasting=True)
        opening = asyncio.create_task(asyncio.to_thread(self._resources.enter_context, joining))
        try:
            self._jury = await asyncio.shield(opening)
        except asyncio.CancelledError:
            await asyncio.wait([opening])  # A thread cannot be cancelled, and it takes the lock.
            await self.__aexit__(asyncio.CancelledError)
            raise
        return self

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        """Answer those who still wait, unless there was an error. Calls in flight are logged."""
        self._jury = None
        try:
            if self._calls and raised is None:
                await asyncio.wait(self._calls)
        finally:
            loop = asyncio.get_running_loop()
            await asyncio.shield(loop.run_in_executor(None, self._resources.close))

    async def judge(
        self,
        trace: Trace,
        *,
        question: str | None = None,
        reference: str | float | None = None,
        category: str | None = None,
        model: str = "candidate",
    ) -> Verdict:
        """Put one output, or a list of chat messages, before the jury. Calls may overlap.

        `question` is what was asked, `reference` a right answer, `category` the task type and
        `model` the author. A juror that fails is listed in `absent`; if all do, the score is None.
        Raises `BadInput` for a bad trace, and `PeerjuryError` when the budget stops the jury.
        """
        if self._jury is None:
            raise BadInput("The jury is not open. Use it inside `async with peerjury.Jury(...)`.")
        events = _events(trace, question, reference, category, model)
        self._calls.add(call := asyncio.wrap_future(self._jury.submit(*events)))
        try:
            return await call
        finally:
            self._calls.discard(call)


def judge(
    trace: Trace,
    plan: PlanSource,
    *,
    question: str | None = None,
    reference: str | float | None = None,
    category: str | None = None,
    model: str = "candidate",
    out: str | PathLike[str] | None = None,
) -> Verdict:
    """Open a `Jury`, wait for its verdict on one trace, and close it.

    It may be called from several threads at once, and inside a running event loop.
    """
    plan, events = _jury_plan(plan), _events(trace, question, reference, category, model)
    with open_jury(plan, out, lasting=False) as jury:
        return jury.submit(*events).result()


def _jury_plan(source: PlanSource) -> Plan:
    plan = load_plan(source)
    if plan.jury is None:
        raise BadInput(f"{plan.where()}: there is no jury. Add a `jury:` section with a rubric.")
    return plan.model_copy(update={"jury": plan.jury.model_copy(update={"items": None})})


def _events(
    trace: Trace,
    question: str | None,
    reference: str | float | None,
    category: str | None,
    model: str,
) -> tuple[QuestionAsked, AnswerGiven]:
    if isinstance(reference, int | float):
        reference = str(reference)
    named = {"question": question, "reference": reference, "category": category, "model": model}
    for name, value in named.items():
        if not isinstance(value, str | None):
            raise BadInput(f"`{name}` is a {type(value).__name__}. Give it as text.")
    text, model = _as_text(trace), storable(model)
    said = answer_fields(chat) if (chat := chat_in(text)) else {"text": text}
    question, reference, category = (
        storable(each) if each else None for each in (question, reference, category)
    )
    # Without a reference, the id is the one that earlier releases gave.
    item = f"trace-{digest(question, category, text, *filter(None, [reference]))[:12]}"
    asked = QuestionAsked(question=item, text=question, reference=reference, category=category)
    return as_item(item, asked, AnswerGiven(question=item, model=model, **said))


def _as_text(trace: Trace) -> str:
    if isinstance(trace, str):
        return storable(trace)
    if not trace or not isinstance(trace, Sequence | Mapping):
        raise BadInput("There is no trace to judge. Give text or chat messages.")
    try:
        return storable(json.dumps(trace, ensure_ascii=False, allow_nan=False, default=_as_mapping))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"The trace is not JSON: {error}. Give text or chat messages.") from None


def _as_mapping(message: Any) -> Any:
    """Take the message objects of providers' SDKs, which are pydantic models, as they come."""
    if isinstance(message, BaseModel):
        return message.model_dump(mode="json", exclude_none=True)
    if isinstance(message, Mapping):
        return dict(message)
    raise TypeError(f"it holds a {type(message).__name__}")
