"""The starts of ballots that are worth a provider's cache: long ones, which are sent again.

A built-in template has the instructions with the rubric, then the question with its context, then
the answers. So there are two prefixes, and each is marked only if it adds enough by itself.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.ballots import ballot_template
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Prefix, Work
from peerjury.events.plan.plan import Plan

_LEAST_TOKENS = 1024
_FIRST_ANSWER = "\n<<<Answer A "


def with_prefixes(prompt: Prompt, protocol: EvaluationProtocol, work: Work) -> Prompt:
    if work.step != "judge" or not prompt.is_plain:
        return prompt
    text = prompt.text
    # Finding the prefixes renders the ballot again, and most have too little before their answers.
    if approximate_tokens([text.partition(_FIRST_ANSWER)[0]]) < _LEAST_TOKENS:
        return prompt
    ends = [0]
    for end in protocol.reused_prefixes(work) if _is_built_in(protocol.setup.plan) else ():
        if approximate_tokens([text[ends[-1] : end]]) >= _LEAST_TOKENS:
            ends.append(end)
    return replace(prompt, prefixes=tuple(ends[1:]))


def _is_built_in(plan: Plan) -> bool:
    """A user's own template may start with anything, so nothing in it is marked."""
    return ballot_template(plan) not in plan.prompts


@dataclass(frozen=True)
class BallotGroup:
    """One judge's ballots on each of some like questions."""

    context_tokens: int
    ballots: int
    questions: int = 1
    shown: int = 1
    """The answers on a ballot. They shape its schema, and another schema has another cache."""


def prefixes(plan: Plan, groups: Iterable[BallotGroup]) -> tuple[Prefix, ...]:
    """Foresee what `with_prefixes` will mark for one judge. The template's words are left out."""
    if not _is_built_in(plan):
        return ()
    rubric = approximate_tokens([plan.judged.rubric or "", *plan.judged.criteria.values()])
    apart = rubric if rubric >= _LEAST_TOKENS else 0
    found, ballots = [], Counter[int]()
    for each in groups:
        ballots[each.shown] += each.questions * each.ballots
        end = rubric + each.context_tokens
        if each.ballots > 1 and end - apart >= _LEAST_TOKENS:
            reads = each.questions * (each.ballots - 1)
            found.append(Prefix(end - apart, end, each.questions, reads))
    if apart and ballots.total() > 1:
        found.append(Prefix(rubric, rubric, len(ballots), ballots.total() - len(ballots)))
    return tuple(found)
