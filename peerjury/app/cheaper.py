"""Cheaper ways to a plan's answer, and the size of study that a margin or a budget calls for."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from peerjury.actors.calls import FUNCTION
from peerjury.actors.protocols.tournament.design import PERIOD, spec_of
from peerjury.app.bills import Bill
from peerjury.app.goals import with_goal_defaults
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import GATE_LOOKS, Goal, is_judged
from peerjury.events.schema import AnswerGiven, Event, QuestionAsked
from peerjury.events.store import Location
from peerjury.projections.ranking.precision import TYPICAL, Spread, measurable
from peerjury.projections.ranking.race import LOOKS
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS

_JUDGES, _BIAS_SAMPLE = 3, 0.2
_PANELS = (2, 3, 5)
"""The sparse designs to choose from. With one judge, nothing shows whether judges agree."""
_SIZES = range(FEWEST_QUESTIONS, 1_000_001)


@dataclass(frozen=True)
class CostOption:
    """The plan with some settings changed."""

    name: str
    change: str
    estimate: Bill
    margin: float | None
    batched: bool
    at_most: bool
    """It stops when its goal is met, which cannot be foreseen."""
    least_usd: float | None = None
    """With a goal: the cost if its first look meets it."""


@dataclass(frozen=True)
class Recommendation:
    total_questions: int
    judges_per_answer: int | str
    bias_sample: float
    margin: float
    usd: float | None


@dataclass(frozen=True)
class SizingTarget:
    """A pilot run, and what to size the study for."""

    pilot: Location | None = None
    margin: float | None = None
    budget_usd: float | None = None

    def check(self, plan: Plan, *, fresh: bool) -> None:
        stated = [each for each in (self.margin, self.budget_usd) if each is not None]
        if len(stated) > 1 or not all(0 < each < math.inf for each in stated):
            raise BadInput("Give either --margin or --budget, as a number above 0.")
        if stated and not self.pilot:
            raise BadInput(
                "A recommendation needs a pilot. Run 30 questions, then add --pilot RUN."
            )
        if self.pilot and not _has_margins(plan):
            raise BadInput("A pilot can only size a tournament whose ballots are scores.")
        if self.pilot and not fresh:
            raise BadInput("A pilot sizes a fresh run. Remove --out.")


class Advice:
    """`price` estimates a fresh run of a plan, on the same `inputs`."""

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[Event],
        price: Callable[[Plan], Bill],
        target: SizingTarget,
    ) -> None:
        self._plan, self._price, self._target, self._spec = plan, price, target, spec_of(plan)
        self.warnings: list[str] = []
        self._spread = self._measured(target.pilot) if target.pilot else TYPICAL
        self._rows = sum(isinstance(event, QuestionAsked) for event in inputs)
        self._given = {event.model for event in inputs if isinstance(event, AnswerGiven)}
        asked = (self._spec.questions_per_model or 0) * len(plan.with_role("ask"))
        self._questions = self._rows or self._spec.total_questions or asked
        judges = [judge for judge in plan.with_role("judge") if judge.provider != FUNCTION]
        self._panel = len(judges) - any("answer" in judge.roles for judge in judges)

    def _measured(self, pilot: Location) -> Spread:
        from peerjury.projections.cache import open_tables
        from peerjury.projections.fitting import rules_in_force
        from peerjury.projections.ranking.standings import Fits
        from peerjury.projections.scores.reading import read_scores
        from peerjury.projections.scores.weighted import WeightedScores
        from peerjury.projections.truth.weights import judge_weights

        tables = open_tables(pilot)
        scores = read_scores(tables, rules_in_force(tables))
        fits = Fits(WeightedScores.of(scores, judge_weights(scores)))
        if not (models := measurable(fits)):
            raise BadInput(
                f"In {pilot}, no model has scores on {FEWEST_QUESTIONS} questions, so it cannot "
                "serve as a pilot. Run about 30."
            )
        names = {model.name for model in self._plan.with_role("answer")}
        if not (ours := [model for model in models if scores.models[model] in names]):
            self.warnings.append("The pilot has none of the plan's models, which may vary more.")
        spread = Spread.of(fits, ours or models)
        if not spread.judge:
            self.warnings.append(
                "The pilot has no answer on which two judges differ, so it cannot show what more "
                "judges would gain."
            )
        return spread

    def margin(self, plan: Plan, questions: int | None = None) -> float | None:
        """Return half the width of the interval to expect around a typical adjusted score."""
        questions, judges = questions or self._questions, spec_of(plan).judges_per_answer
        if not _has_margins(plan) or spec_of(plan).goal or questions < 2:
            return None
        return self._spread.margin(
            questions, self._panel if judges == "all" else judges, plan.scale
        )

    def least_usd(self, plan: Plan, estimate: Bill) -> float | None:
        """Return the cost of a plan whose goal is met at its first look, given its whole cost."""
        if not (goal := spec_of(plan).goal) or estimate.usd is None:
            return None
        first = GATE_LOOKS[0] if goal.gate else LOOKS[0]
        return estimate.usd * first / max(self._questions, first)

    def options(self, estimate: Bill, batchable: Collection[str]) -> list[CostOption]:
        """List the changes that would cost less than the plan's own `estimate`."""
        options: list[CostOption] = []
        for name, change, plan in self._changes(batchable):
            batched, goal = plan.models != self._plan.models, spec_of(plan).goal
            bill = self._price(plan)
            least = self.least_usd(plan, bill)
            option = CostOption(name, change, bill, self.margin(plan), batched, bool(goal), least)
            if batched and options and option.estimate == options[0].estimate:
                continue  # It saves nothing beyond what batches alone do.
            if batched or goal != self._spec.goal or _size(option.estimate) < _size(estimate):
                options.append(option)
        return options

    def _changes(self, batchable: Collection[str]) -> Iterator[tuple[str, str, Plan]]:
        plan, spec = self._plan, self._spec
        if batchable:
            whose = "" if len(batchable) == len(plan.models) else f" on {', '.join(batchable)}"
            yield "Batches", f"batch: true{whose}", _batched(plan, batchable)
        if not (_is_tournament(plan) and _has_panel(plan)):
            return
        less: dict[str, Any] = {}
        if spec.bias_sample > _BIAS_SAMPLE:
            less["bias_sample"] = _BIAS_SAMPLE
            yield "A bias sample", _written(less), _with(plan, **less)
        if (self._panel if spec.judges_per_answer == "all" else spec.judges_per_answer) > _JUDGES:
            less = {"judges_per_answer": _JUDGES, **less}
            yield "Fewer judges", _written(less), _with(plan, **less)
        if less and batchable:
            name = "Fewer judges" if "judges_per_answer" in less else "A bias sample"
            yield (
                f"{name}, in batches",
                "those, and batch: true",
                _batched(_with(plan, **less), batchable),
            )
        if self._panel > 1 and spec.judges_per_answer != 1 and self._answers_are_free():
            one = {"judges_per_answer": 1, "bias_sample": 0}
            yield "One judge in rotation", _written(one), _with(plan, **one)
        if not spec.goal and len(plan.models) > 2 and len(plan.with_role("answer")) > 1:
            yield "A goal", "goal: winner", with_goal_defaults(_with(plan, goal=Goal(top=1)))

    def _answers_are_free(self) -> bool:
        """Only then do more questions with one judge each cost less than fewer with three."""
        authors = self._plan.with_role("answer")
        return self._spec.ballot == "scores" and all(
            m.provider == FUNCTION or m.name in self._given or not self._spec.is_asked(m)
            for m in authors
        )

    def recommendation(self) -> Recommendation | None:
        """Return the cheapest design that meets the margin, or the most precise in the budget."""
        margin, budget = self._target.margin, self._target.budget_usd or self._plan.budget_usd
        if not self._target.pilot or not (margin or budget):
            return None
        panels: list[int | str] = [*(k for k in _PANELS if k < self._panel), "all"]
        sized = [found for judges in panels if (found := self._sized(judges, margin, budget or 0))]
        if not sized:
            raise BadInput(
                f"That margin would take over {_SIZES[-1]:,} questions. Widen it."
                if margin
                else f"That budget cannot cover {_SIZES[0]} questions. Raise it."
            )
        _, best = min(sized, key=lambda each: each[0] if margin else each[1].margin)
        if 0 < self._rows < best.total_questions:
            self.warnings.append(
                f"The plan takes {self._rows:,} questions from its table. The recommendation "
                "needs more, and is priced as if they were like those."
            )
        return best

    def _sized(
        self, judges: int | str, margin: float | None, budget: float
    ) -> tuple[float, Recommendation] | None:
        sample = min(self._spec.bias_sample, _BIAS_SAMPLE)
        plan = _with(self._plan, judges_per_answer=judges, bias_sample=sample, goal=None)
        if not self._rows:  # The layout repeats, so one period prices any number of questions.
            plan = _with(plan, questions_per_model=None, total_questions=PERIOD)
        bill, priced = self._price(plan), self._rows or PERIOD
        if margin:
            place = bisect_left(_SIZES, True, key=lambda n: (self.margin(plan, n) or 0) <= margin)
            questions = _SIZES[0] + place
        elif bill.usd:
            questions = min(int(budget / bill.usd * priced), _SIZES[-1])
        else:
            raise BadInput("Sizing for a budget needs a price above 0. Give each model's `price`.")
        if questions not in _SIZES:
            return None
        usd = bill.usd and bill.usd * questions / priced
        found = Recommendation(questions, judges, sample, self.margin(plan, questions) or 0, usd)
        return _size(bill) * questions, found


def _is_tournament(plan: Plan) -> bool:
    return plan.kind == "tournament" and not plan.arbiters_only


def _has_margins(plan: Plan) -> bool:
    return _is_tournament(plan) and spec_of(plan).ballot == "scores" and _has_panel(plan)


def _has_panel(plan: Plan) -> bool:
    """Tell whether models cast ballots, which is what a design's settings and margins are about."""
    return is_judged([m for m in plan.models if m.provider != FUNCTION or "answer" in m.roles])


def _size(bill: Bill) -> float:
    return bill.usd or bill.input_tokens + bill.output_tokens


def _with(plan: Plan, **settings: Any) -> Plan:
    return plan.model_copy(update={"tournament": spec_of(plan).model_copy(update=settings)})


def _batched(plan: Plan, names: Collection[str]) -> Plan:
    models = (m.model_copy(update={"batch": m.batch or m.name in names}) for m in plan.models)
    return plan.model_copy(update={"models": tuple(models)})


def _written(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in settings.items())
