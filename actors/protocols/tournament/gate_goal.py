"""Stops a tournament once the gate can decide."""

from collections.abc import Iterator, Sequence
from itertools import count

from peerjury.actors.protocols.tournament.race_goal import tables_so_far
from peerjury.events.errors import BadInput
from peerjury.events.plan.checks import MEASURED
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.events.plan.tournament import GATE_LOOKS, GateGoal
from peerjury.events.schema import Event, Record, to_record
from peerjury.projections.comparing.gate import gate_of
from peerjury.projections.comparing.gate_result import Gate
from peerjury.projections.pairing.verdicts import GateVerdict

_ALARMING = 5
"""In margins: a fall so large in any part is worth more questions, although it is not yet sure."""


def looks() -> Iterator[int]:
    yield from GATE_LOOKS
    yield from (GATE_LOOKS[-1] * 3**n for n in count(1))


def decides(verdict: GateVerdict, questions: int, planned: int) -> bool:
    """Tell whether a verdict ends the run. The first look is too small to show rare disasters."""
    return verdict == "fail" or (verdict == "pass" and questions >= min(GATE_LOOKS[1], planned))


def _needs_more(gate: Gate) -> bool:
    """A requirement on every answer needs them all, and a small category needs more to fail."""
    on_all = any(each.rule == "all" for each in gate.requirements)
    alarming = any((test.difference.value or 0) < -_ALARMING * test.margin for test in gate.tests)
    return gate.verdict == "pass" and (on_all or alarming)


def _without_unseen(plan: Plan) -> Rules:
    """Lift the requirements on latency and cost. Those are in the calls, which no protocol sees."""
    require = plan.rules.require if plan.rules else {}
    return Rules(require={name: "any" for name in require if name in MEASURED})


class GateTracker:
    """Runs the gate itself on the events so far, so that `gate` later finds the same verdict."""

    def __init__(self, plan: Plan, goal: GateGoal) -> None:
        self._goal, self._rules = goal, _without_unseen(plan)
        self._authors = [model.name for model in plan.with_role("answer")]
        self._records: list[Record] = []
        self._finished: set[int] = set()
        self._seen = self._begun = 0
        self._looks = looks()
        self.horizon = next(self._looks)
        self._conclusion: str | None = None

    def entrants(self, index: int) -> Sequence[str]:
        return self._authors

    def conclusion(self) -> str | None:
        return self._conclusion

    def see(self, event: Event) -> None:
        self._records.append(to_record(event))

    def take(self, index: int, event: Event) -> None:
        if getattr(event, "work_id", None) and not getattr(event, "origin", None):
            self._begun = max(self._begun, index + 1)

    def finish(self, index: int, planned: int) -> None:
        self._finished.add(index)
        while self._seen in self._finished:
            self._seen += 1
        if self._seen < min(self.horizon, planned):
            return
        # A resumed run does not repeat the looks that it has already gone past.
        if self._begun <= self._seen and self._decides(planned):
            self._conclusion = f"The gate could decide after {self._seen} questions."
        else:
            self.horizon = next(self._looks)

    def _decides(self, planned: int) -> bool:
        goal, runs = self._goal, [("The run", tables_so_far(self._records))]
        try:
            gate = gate_of(runs, goal.baseline, goal.candidate, goal.margin, self._rules)
        except BadInput:  # A side has no answer yet. If it stays so, `gate` says that.
            return False
        goes_on = self._seen < planned and _needs_more(gate)
        return decides(gate.verdict, self._seen, planned) and not goes_on
