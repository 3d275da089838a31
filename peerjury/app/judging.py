"""One trace before a jury, from Python."""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from peerjury.app.running import run_plan
from peerjury.events.base import digest, storable
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.trimming import answer_fields, chat_in
from peerjury.plans.loading import PlanSource, load_plan
from peerjury.projections.cache import open_tables
from peerjury.projections.jury.verdicts import Verdict, verdicts

Trace = str | Sequence[Mapping[str, Any]] | Mapping[str, Any]


def judge(
    trace: Trace,
    plan: PlanSource,
    *,
    question: str | None = None,
    category: str | None = None,
    model: str = "candidate",
    out: str | PathLike[str] | None = None,
) -> Verdict:
    """Put one output, or a list of chat messages, before the plan's jury and wait for the verdict.

    `question` is what was asked, `category` its task type and `model` its author. The plan's
    `items` are not judged. Ray is not started, and a running event loop is no obstacle. With
    `out` the log is kept in that folder, where the same trace is never paid for twice.

    A juror that fails is listed in `absent`; if all do, the score is None. Raises `BadInput` for
    a bad plan or trace, and `PeerjuryError` when the budget stops the jury.
    """
    plan = load_plan(plan)
    if plan.jury is None:
        raise BadInput(f"{plan.where()}: there is no jury. Add a `jury:` section with a rubric.")
    plan = plan.model_copy(update={"jury": plan.jury.model_copy(update={"items": None})})
    text, model = _as_text(trace), storable(model)
    said = answer_fields(chat) if (chat := chat_in(text)) else {"text": text}
    question, category = (storable(each) if each else None for each in (question, category))
    item = f"trace-{digest(question, category, text)[:12]}"
    given = (
        QuestionAsked(
            work_id=digest("traced", item), question=item, text=question, category=category
        ),
        AnswerGiven(work_id=digest("traced", item, model), question=item, model=model, **said),
    )
    with TemporaryDirectory() if out is None else nullcontext(out) as folder:
        stop = run_plan(plan, folder, use_ray=False, extra_inputs=given)
        if stop.reason == "interrupted":
            raise KeyboardInterrupt
        tables = open_tables(folder)
        found = verdicts(tables, plan.rules or Rules())
    for verdict in found:
        if (verdict.question, verdict.model) == (item, model):
            if stop.reason == "budget" and verdict.absent:
                raise PeerjuryError(stop.message or "The budget is spent. Raise budget_usd.")
            return verdict
    raise BadInput(f"The plan's rules exclude the model {model!r}. Name another `model`.")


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
