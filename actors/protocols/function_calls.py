"""Calling Python checks and Python judges, each on one answer at a time.

A function sees no other answer and no order, so it needs none of a tournament's ballot design.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from peerjury.actors.calls import FUNCTION, Prompt, Reply
from peerjury.actors.judges.function import function_prompt, read_check, read_score
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work, work_id
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    AnswerGiven,
    AnswerId,
    CheckRun,
    Event,
    JudgmentCast,
    Mark,
    QuestionAsked,
    WorkFailed,
)

_Role = Literal["check", "judge"]


class FunctionCalls:
    """The work of a plan's functions in some roles, on the answers that it is handed."""

    def __init__(self, plan: Plan, *roles: _Role) -> None:
        self._plan, self._retired = plan, plan.retired
        self.names = {
            model.name: role
            for role in roles
            for model in plan.with_role(role)
            if model.provider == FUNCTION
        }
        """Each function's role, which is also its step."""
        self._questions: dict[str, QuestionAsked] = {}
        self._seen: set[AnswerId] = set()
        self._settled: set[str] = set()
        self._due: defaultdict[str, dict[str, Work]] = defaultdict(dict)
        self._open: defaultdict[str, dict[str, AnswerGiven]] = defaultdict(dict)
        """By question, the answer that each piece of unsettled work is about."""

    def fold(self, event: Event) -> bool:
        """Take in a question or an outcome. Return whether it was one of these functions'."""
        if self.names and isinstance(event, QuestionAsked):
            self._questions[event.question] = event
        if not (isinstance(event, CheckRun | JudgmentCast | WorkFailed) and event.work_id):
            return False
        if _caller(event) not in self.names:
            return False
        self._settled.add(event.work_id)
        for unsettled in (self._due, self._open):
            unsettled.get(event.question or "", {}).pop(event.work_id, None)
        return True

    def add(self, answer: AnswerGiven) -> None:
        if not self.names or answer.id in self._seen:
            return
        self._seen.add(answer.id)
        for work in self._work_on(answer.id):
            if work.id not in self._settled:
                self._due[answer.question][work.id] = work
                self._open[answer.question][work.id] = answer

    def _work_on(self, answer: AnswerId) -> Iterator[Work]:
        question, author, trial = answer
        for name, role in self.names.items():
            judging = role == "judge"
            for repeat in range(self._calls_per_answer(name)):
                yield Work(
                    work_id("function", name, question, author, trial=trial, repeat=repeat),
                    name,
                    role,
                    priority=len(self._seen),
                    question=question,
                    mode="blind" if judging else None,
                    role=("juror" if self._plan.jury else "peer") if judging else None,
                    subjects=(author,),
                    trial=trial,
                    repeat=repeat,
                )

    def _calls_per_answer(self, name: str) -> int:
        if name in self._retired:
            return 0
        return self._plan.judged.repeats if self.names[name] == "judge" else 1

    def awaits(self, question: str) -> bool:
        return bool(self._open.get(question))

    def pending(self, questions: Iterable[str] | None = None) -> list[Work]:
        """Hand out the work that is due, on these questions or on all."""
        wanted = [*self._due] if questions is None else questions if self._due else ()
        return [work for each in wanted for work in self._due.pop(each, {}).values()]

    def prompt(self, work: Work) -> Prompt:
        answer = self._open[work.question or ""][work.id]
        asked = self._questions.get(answer.question) or QuestionAsked(question=answer.question)
        return function_prompt(asked, answer, judging=work.step == "judge")

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        answer = AnswerId(work.question or "", work.subjects[0], work.trial)
        if work.step == "judge":
            score = read_score(reply.text, self._plan.scale)
            mark = Mark(model=answer.model, trial=answer.trial, **score._asdict())
            return [steps.judgment(work, [mark])]
        passed, reason = read_check(reply.text)
        about = answer._asdict()
        return [CheckRun(work_id=work.id, check=work.model, passed=passed, reason=reason, **about)]

    def forecast(self, answers: int | None = None) -> list[Forecast]:
        """Count the calls on so many answers, or on those that were handed over."""
        count = len(self._seen) if answers is None else answers
        return [
            Forecast(name, role, count * calls, 0, 0)
            for name, role in self.names.items()
            if (calls := self._calls_per_answer(name))
        ]


def _caller(event: CheckRun | JudgmentCast | WorkFailed) -> str | None:
    if isinstance(event, CheckRun):
        return event.check
    return event.judge if isinstance(event, JudgmentCast) else event.model


class Checks(EvaluationProtocol):
    """Runs every Python check on every answer in the log, wherever that came from."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._calls = FunctionCalls(setup.plan, "check")

    def fold(self, event: Event) -> None:
        if isinstance(event, AnswerGiven) and event.role is None and not event.claims:
            self._calls.add(event)
        else:
            self._calls.fold(event)

    def pending(self) -> Iterable[Work]:
        return self._calls.pending()

    def prompt(self, work: Work) -> Prompt:
        return self._calls.prompt(work)

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        return self._calls.read(work, reply)

    def forecast(self) -> Sequence[Forecast]:
        return self._calls.forecast()

    @classmethod
    def check(cls, plan: Plan) -> Sequence[str]:
        for model in plan.with_role("check"):
            if plan.audit:
                raise BadInput(f"An audit has no answers to check. Remove {model.name}.")
            if model.provider != FUNCTION:
                raise BadInput(
                    f"{plan.where('models')}: {model.name} has the role check, which is for a "
                    "function, such as python/checks.py:valid_sql. Give a model the role judge."
                )
        return ()
