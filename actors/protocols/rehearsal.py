"""A run played through without a model, to find the work and the prompts that it will come to."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial

from peerjury.actors.calls import Reply
from peerjury.actors.protocols.outcomes import failure
from peerjury.actors.protocols.prompts import prompt_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Sample, Work
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, QuestionAsked

QUESTION = "Why is the sky blue by day and red at sunset?"
_SENTENCE = "Air scatters short waves more than long ones, and at dusk light crosses more air. "
ANSWER = (_SENTENCE * 14).strip()
"""About the 300 tokens that a forecast assumes."""
_BALLOTS_COMPARED = 50
"""A judge's largest ballot is looked for among this many, since each must be worded."""


def rehearse(protocol: EvaluationProtocol, *, leave_ballots: bool = False) -> Iterator[Work]:
    """Yield the pending work, and what follows from it if nothing fails or is settled early.

    This uses the protocol up. Ballots that are left uncast can still be worded and read.
    """
    due: list[tuple[float, int, Work]] = []
    arrival = itertools.count()
    while True:
        for work in protocol.pending():
            heapq.heappush(due, (work.priority, next(arrival), work))
        if not due:
            return
        _, _, work = heapq.heappop(due)
        yield work
        if (reply := protocol.made_up_reply(work)) is not None:
            for event in protocol.read(work, Reply(reply)):
                protocol.fold(event)
        elif not (leave_ballots and work.step in protocol.ballot_steps):
            # No further work waits on what it says, so a failure settles it as well.
            protocol.fold(failure(work, "rehearsed", "No call was made.", retry=False))


def sample_ballots(protocol: EvaluationProtocol) -> dict[str, list[Sample]]:
    """Return each judge's largest ballot of each kind, among its first few."""
    plan = protocol.setup.plan
    if not any(forecast.calls for forecast in protocol.forecast()):
        protocol.fold(QuestionAsked(question="sample", text=QUESTION))
        protocol.fold(AnswerGiven(question="sample", model="sample", text=ANSWER))
    judges = {each.model for each in protocol.forecast() if each.step in protocol.ballot_steps}
    seen: Counter[str] = Counter()
    largest: dict[str, dict[str, Sample]] = {}
    for work in rehearse(protocol, leave_ballots=True):
        if work.step not in protocol.ballot_steps or work.model not in judges:
            continue
        sample = Sample(protocol.prompt(work), partial(protocol.read, work))
        own = largest.setdefault(work.model, {})
        own[work.step] = max(own.get(work.step, sample), sample, key=partial(_size, plan, work))
        seen[work.model] += 1
        if seen[work.model] == _BALLOTS_COMPARED:
            judges.remove(work.model)
        if not judges:
            break
    return {judge: list(by_step.values()) for judge, by_step in largest.items()}


def _size(plan: Plan, work: Work, sample: Sample) -> tuple[bool, int]:
    """Rank the ballots that a run would send above those that it would hold back as too long."""
    limit = next(model.context_tokens for model in plan.models if model.name == work.model)
    tokens = prompt_tokens(sample.prompt)
    return limit is None or tokens <= limit, tokens
