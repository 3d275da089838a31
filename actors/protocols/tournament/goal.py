"""Feeds a tournament's blind scores to the race that decides when its goal is met."""

from collections import defaultdict
from dataclasses import dataclass, field

from peerjury.events.failures import counts_against
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, Event, JudgmentCast, WorkFailed
from peerjury.projections.ranking.race import Race


@dataclass
class _Result:
    """What came of one question, over all of its trials."""

    scores: list[tuple[str, str, float]] = field(default_factory=list)
    """Judge, author and score."""
    answered: set[tuple[str, int]] = field(default_factory=set)
    at_fault: set[tuple[str, int]] = field(default_factory=set)
    """The author and trial of each failure that was the author's own."""
    troubled: set[str] = field(default_factory=set)
    """The authors who lost an answer, a blind ballot or a score, for whatever cause."""
    finished: bool = False


class GoalTracker:
    """The race sees questions in planned order, whichever of them finishes first."""

    def __init__(self, plan: Plan) -> None:
        race = Race.of(plan)
        assert race is not None, "The plan has no goal."
        self.race = race
        self._contexts = {model.name: model.context_tokens for model in plan.models}
        self._results: defaultdict[int, _Result] = defaultdict(_Result)

    def take(self, index: int, event: Event) -> None:
        """Note an outcome on the question at this place in the agenda."""
        result = self._results[index]
        if isinstance(event, AnswerGiven):
            result.answered.add((event.model, event.trial))
        elif isinstance(event, JudgmentCast) and event.mode == "blind":
            self._take_ballot(result, event)
        elif isinstance(event, WorkFailed) and event.step == "answer":
            result.troubled.add(event.model)
            if counts_against(event.reason, event.max_tokens, self._contexts.get(event.model)):
                result.at_fault.add((event.model, event.trial))
        elif isinstance(event, WorkFailed) and event.mode == "blind":
            result.troubled.update(event.subjects)

    def _take_ballot(self, result: _Result, event: JudgmentCast) -> None:
        judge = event.judge or ""
        result.scores += [(judge, m.model, m.score) for m in event.marks if m.score is not None]
        if event.winner:
            first, second = (mark.model for mark in event.marks)
            result.scores += self.race.as_scores(judge, first, second, event.winner)
        else:
            result.troubled.update(mark.model for mark in event.marks if mark.score is None)

    def finish(self, index: int) -> None:
        self._results[index].finished = True
        while self._results[self.race.seen].finished and not self.race.over:
            result = self._results.pop(self.race.seen)
            at_fault = {author for author, _ in result.at_fault - result.answered}
            self.race.observe(result.scores, at_fault, result.troubled)
