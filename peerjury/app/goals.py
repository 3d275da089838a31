"""The design that a plan with a goal gets where it does not give one."""

from typing import Any

from peerjury.events.checkpoints import folded
from peerjury.events.codec import stored_plan
from peerjury.events.log import has_log
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import TournamentSpec
from peerjury.events.state import RunState
from peerjury.events.store import EventStore

_JUDGES = 2


def with_goal_defaults(plan: Plan, out: EventStore | None = None) -> Plan:
    """Choose two judges an answer and no bias ballots. A run that has begun keeps its design."""
    if not ((spec := plan.tournament) and spec.goal):
        return plan
    if not (unset := {"judges_per_answer", "bias_sample"} - spec.model_fields_set):
        return plan
    begun = _stored_spec(out) if out and has_log(out) else None
    design = dict(begun) if begun else _cheapest(plan, spec)
    spec = spec.model_copy(update={key: design[key] for key in unset})
    return plan.model_copy(update={"tournament": spec})


def _cheapest(plan: Plan, spec: TournamentSpec) -> dict[str, Any]:
    judges = [judge for judge in plan.with_role("judge") if judge.provider != "python"]
    others = len(judges) - any("answer" in judge.roles for judge in judges)
    sparse = others >= _JUDGES and len(judges) > _JUDGES
    wants_biases = "modes" in spec.model_fields_set and len(spec.modes) > 1
    return {
        "judges_per_answer": _JUDGES if sparse else "all",
        "bias_sample": spec.bias_sample if wants_biases else 0.0,
    }


def _stored_spec(out: EventStore) -> TournamentSpec | None:
    state, _ = folded(out, RunState())
    return stored_plan(state.header).tournament if state.plan else None
