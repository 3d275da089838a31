"""Decides when a tournament's goal is met, and who answers until then."""

from collections.abc import Sequence
from typing import Protocol

from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import is_judged
from peerjury.events.schema import Event
from peerjury.projections.ranking.race import Race, is_graded, racing_models


class GoalTracker(Protocol):
    """Looks at whole questions in planned order, whichever of them finishes first."""

    @property
    def horizon(self) -> int:
        """How many questions the next look takes."""

    def entrants(self, index: int) -> Sequence[str]: ...

    def conclusion(self) -> str | None: ...

    def see(self, event: Event) -> None:
        """Note any event that the protocol is shown."""

    def take(self, index: int, event: Event) -> None:
        """Note an outcome on the question at this place in the agenda."""

    def finish(self, index: int, planned: int) -> None:
        """Note that one of the `planned` questions has no work left."""


def check_goal(plan: Plan) -> None:
    """Raise `ValueError`, with the remedy, if nothing in the plan could test its goal."""
    goal = spec_of(plan).goal
    if goal and not goal.gate and len(racing_models(plan)) <= (goal.top or 1):
        raise ValueError("too few models are left for the goal; take some out of exclude.models")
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
    # Arrow is slow to load, and only these two need it.
    from peerjury.actors.protocols.tournament.gate_goal import GateTracker
    from peerjury.actors.protocols.tournament.race_goal import RaceTracker

    if race := Race.of(plan):
        return RaceTracker(race)
    goal = spec_of(plan).goal
    assert goal and goal.gate, "The plan has no goal."
    return GateTracker(plan, goal.gate)
