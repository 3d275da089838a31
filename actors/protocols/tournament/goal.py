"""Decides when a tournament's goal is met, and who answers until then."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.events.failures import counts_against
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import is_judged
from peerjury.events.schema import AnswerGiven, Event, JudgmentCast, WorkFailed
from peerjury.projections.ranking.race import Race, Trial, is_graded


class GoalTracker(Protocol):
    """Looks at whole questions in planned order, whichever of them finishes first."""

    @property
    def horizon(self) -> int:
        """How many questions the next look takes."""

    def entrants(self, index: int) -> Sequence[str]: ...

    def conclusion(self) -> str | None: ...

    def see(self, event: Event) -> None:
        """Note any event that the protocol is shown."""

    def take(self, index: int, trial: int, event: Event) -> None:
        """Note an outcome on the question at this place in the agenda."""

    def finish(self, index: int, planned: int) -> None:
        """Note that one of the `planned` questions has no work left."""


def check_goal(plan: Plan) -> None:
    """Raise `ValueError`, with the remedy, if nothing in the plan could test its goal."""
    goal = spec_of(plan).goal
    if is_graded(plan):
        if goal and (goal.margin or 0) >= 1:
            raise ValueError(
                f"goal.margin is {goal.margin:g}, but accuracy and pass rates go from 0 to 1; "
                "write 0.05 for five points in a hundred"
            )
    elif not is_judged(plan.models):
        raise ValueError(
            "rank_by names a figure from judges, and no other model can judge; give one the role "
            "judge, or remove rank_by to test the goal on references or checks"
        )
    elif len({model.name for model in (*plan.with_role("answer"), *plan.with_role("judge"))}) < 3:
        raise ValueError("a goal needs a judge that sees both answers; add a third model")


def tracker_for(plan: Plan) -> GoalTracker:
    race = Race.of(plan)
    if race and not is_graded(plan):
        return RaceTracker(plan, race)
    # Arrow is slow to load, and only these two need it.
    from peerjury.actors.protocols.tournament.gate_goal import GateTracker
    from peerjury.actors.protocols.tournament.graded_goal import GradeTracker

    if race:
        return GradeTracker(race)
    goal = spec_of(plan).goal
    assert goal and goal.gate, "The plan has no goal."
    return GateTracker(plan, goal.gate)


@dataclass
class _Result:
    """What came of one question."""

    trials: defaultdict[int, Trial] = field(default_factory=lambda: defaultdict(Trial))
    answered: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    finished: bool = False


class RaceTracker:
    """Feeds the blind scores to the race for a winner, a top or a margin."""

    def __init__(self, plan: Plan, race: Race) -> None:
        self._race = race
        self._contexts = {model.name: model.context_tokens for model in plan.models}
        self._results: defaultdict[int, _Result] = defaultdict(_Result)

    @property
    def horizon(self) -> int:
        return self._race.horizon

    def entrants(self, index: int) -> Sequence[str]:
        return self._race.entrants(index)

    def conclusion(self) -> str | None:
        return self._race.conclusion()

    def see(self, event: Event) -> None:
        """The race needs only the outcomes."""

    def take(self, index: int, trial: int, event: Event) -> None:
        result = self._results[index].trials[trial]
        if isinstance(event, AnswerGiven):
            self._results[index].answered[trial].add(event.model)
        elif isinstance(event, JudgmentCast) and event.mode == "blind":
            self._take_ballot(result, event)
        elif isinstance(event, WorkFailed) and event.step == "answer":
            result.troubled.add(event.model)
            if counts_against(event.reason, event.max_tokens, self._contexts.get(event.model)):
                result.failed.add(event.model)
        elif isinstance(event, WorkFailed) and (event.mode == "blind" or event.step == "user"):
            result.troubled.update(event.subjects)

    def _take_ballot(self, result: Trial, event: JudgmentCast) -> None:
        judge = event.judge or ""
        result.scores += [(judge, m.model, m.score) for m in event.marks if m.score is not None]
        if event.winner:
            first, second = (mark.model for mark in event.marks)
            result.scores += Race.as_scores(judge, first, second, event.winner)
        else:
            result.troubled.update(mark.model for mark in event.marks if mark.score is None)

    def finish(self, index: int, planned: int) -> None:
        race, self._results[index].finished = self._race, True
        while self._results[race.seen].finished and not race.over:
            result = self._results.pop(race.seen)
            for number, trial in result.trials.items():
                trial.failed -= result.answered[number]
            race.observe_trials([trial for _, trial in sorted(result.trials.items())])
        if race.seen == planned:
            race.end()
