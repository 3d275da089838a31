"""A run played through without a model, to find the work and the prompts that it will come to."""

import heapq
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols.arbitration.answer_disputes import sample_dispute
from peerjury.actors.protocols.arbitration.disputes import ArbitrationRound
from peerjury.actors.protocols.arbitration.matrix_disputes import sample_matrix
from peerjury.actors.protocols.outcomes import failure
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Setup, Work
from peerjury.events.claims import Claim
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, Event, QuestionAsked

_QUESTION = "Why is the sky blue by day and red at sunset?"
_SENTENCE = "Air scatters short waves more than long ones, and at dusk light crosses more air. "
_ANSWER = (_SENTENCE * 14).strip()
"""About the 300 tokens that a forecast assumes."""
_QUESTIONS_AT_ONCE = 100
_JUDGING_STEPS = ("judge", "matrix", "score", "arbitrate")
_BALLOTS_COMPARED = 50
"""A judge's largest ballot is looked for among this many, since each must be worded."""


@dataclass(frozen=True)
class Sample:
    """A prompt as a run will send it, and the run's own reader of the reply."""

    prompt: Prompt
    read: Callable[[Reply], object]
    """Raises `Unreadable`."""


def rehearse(protocol: EvaluationProtocol, *, leave_ballots: bool = False) -> Iterator[Work]:
    """Yield the work that is owed, and what follows from it if nothing fails or is settled early.

    This uses the protocol up. Ballots that are left uncast can still be worded and read.
    """
    due: list[tuple[float, int, Work]] = []
    arrival = itertools.count()
    while True:
        for work in protocol.owed():
            heapq.heappush(due, (work.priority, next(arrival), work))
        if not due:
            return
        _, _, work = heapq.heappop(due)
        yield work
        if not (leave_ballots and work.step in ("judge", "arbitrate")):
            for event in _made_up(protocol, work):
                protocol.fold(event)


def _made_up(protocol: EvaluationProtocol, work: Work) -> Sequence[Event]:
    if work.step == "ask":
        questions = [f"{_QUESTION} ({number})" for number in range(1, _QUESTIONS_AT_ONCE + 1)]
        return protocol.read(work, Reply(json.dumps({"questions": questions})))
    if work.step in ("answer", "matrix"):
        audit = protocol.setup.plan.audit
        claims = tuple(Claim(metric=name, value="50") for name in (audit.metrics if audit else ()))
        question = work.question or ""
        return [
            AnswerGiven(
                work_id=work.id, question=question, model=work.model, text=_ANSWER, claims=claims
            )
        ]
    # No further work waits on what a search or a ballot says, so a failure settles it as well.
    return [failure(work, "rehearsed", "No call was made.", retry=False)]


def sample_ballots(protocol: EvaluationProtocol) -> dict[str, list[Sample]]:
    """Return each judge's largest ballot of each kind, among the first that it is owed."""
    plan = protocol.setup.plan
    if plan.jury and not any(forecast.calls for forecast in protocol.forecast()):
        protocol.fold(QuestionAsked(question="sample", text=_QUESTION))
        protocol.fold(AnswerGiven(question="sample", model="sample", text=_ANSWER))
    judges = {each.model for each in protocol.forecast() if each.step in _JUDGING_STEPS}
    seen: Counter[str] = Counter()
    largest: dict[tuple[str, str], Sample] = {}
    for work in rehearse(protocol, leave_ballots=True):
        if work.step not in _JUDGING_STEPS or work.model not in judges:
            continue
        sample = Sample(protocol.prompt(work), partial(protocol.read, work))
        kind = work.model, work.step
        largest[kind] = max(largest.get(kind, sample), sample, key=partial(_size, plan, work.model))
        seen[work.model] += 1
        if seen[work.model] == _BALLOTS_COMPARED:
            judges.remove(work.model)
        if not judges:
            break
    samples: dict[str, list[Sample]] = {}
    for (judge, _), sample in largest.items():
        samples.setdefault(judge, []).append(sample)
    return samples


def _size(plan: Plan, judge: str, sample: Sample) -> tuple[bool, int]:
    """Rank the ballots that a run would send above those that it would hold back as too long."""
    limit = next(model.context_tokens for model in plan.models if model.name == judge)
    tokens = approximate_tokens([sample.prompt.text])
    return limit is None or tokens <= limit, tokens


def sample_round(setup: Setup, arbiter: str) -> Sample:
    """Return a case of the plan's kind for an arbiter, before anything is in dispute."""
    plan = setup.plan
    case = sample_matrix(plan.audit) if plan.audit else sample_dispute(plan, _QUESTION, _ANSWER)
    work, round_ = Work(case.key, arbiter, "arbitrate"), ArbitrationRound(1, case.cells)
    return Sample(
        case.prompt(setup.templates, round_),
        lambda reply: case.read(work, round_, reply.text),
    )
