"""A fresh answer from the task's fallback model for each disputed verdict, judged in its turn."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.answering import as_written, templated
from peerjury.actors.protocols.jury.protocol import REPLY_TOKENS, Jury
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work
from peerjury.events.base import digest
from peerjury.events.conversation import attachments_of, request_in, unsendable
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, Event, QuestionAsked, WorkFailed
from peerjury.projections.jury.cases import answered
from peerjury.projections.jury.verdicts import fallback_of, unrouted, verdicts
from peerjury.projections.tables import Tables

_ANSWER_TOKENS = 500


class Fallback(EvaluationProtocol):
    """A question has one fallback, which answers once: a dispute over that answer ends there."""

    template_names = ("jury_fallback", *Jury.template_names)
    reads_results = True

    def __init__(self, setup: Setup, tables: Tables) -> None:
        super().__init__(setup)
        plan = setup.plan
        self._jury = Jury(setup)
        found = verdicts(tables, plan.rules or Rules())
        disputed = [each for each in found if each.disputed and each.decision is None]
        self._unrouted = unrouted(plan, {verdict.category for verdict in disputed})
        present = {(each.question, each.model) for each in answered(tables)}
        self._wanted: dict[str, Work] = {}
        retired: set[str] = set()
        for verdict in disputed:
            question, model = verdict.question, fallback_of(plan, verdict.category)
            if model is None or (question, model) in present:
                continue
            if model in plan.retired:
                retired.add(model)
            else:
                work = Work(digest("fallback", question, model), model, "answer", 0, question)
                self._wanted[question] = work
        self._unrouted += [
            f"The fallback {model} is retired, so its disputed verdicts stay in the review queue. "
            "Name another under routing.strategies."
            for model in sorted(retired)
        ]
        self._asked: dict[str, QuestionAsked] = {}
        self._attached_in_trace: set[str] = set()
        self._requests: dict[str, str] = {}
        self._due = dict(self._wanted)

    def fold(self, event: Event) -> None:
        work = self._wanted.get(getattr(event, "question", None) or "")
        if work is None:
            return
        question = work.question or ""
        settles = isinstance(event, AnswerGiven | WorkFailed) and event.work_id == work.id
        if settles:
            self._due.pop(question, None)
        if isinstance(event, AnswerGiven) and not settles:
            opening = takewhile(lambda each: each.role in ("system", "user"), event.messages)
            if any(each.attachments for each in opening):
                self._attached_in_trace.add(question)
            if request := request_in(event):
                # Of several traces' openings, the same one whatever the order of events.
                self._requests[question] = min(request, self._requests.get(question, request))
            return
        if isinstance(event, QuestionAsked):
            self._asked[question] = event
        self._jury.fold(event)

    def _request(self, question: str) -> str | None:
        asked = self._asked.get(question)
        if asked and unsendable(asked):
            return None
        if question in self._attached_in_trace and not (asked and attachments_of(asked)):
            return None
        return (asked and asked.text) or self._requests.get(question)

    def pending(self) -> Iterable[Work]:
        ready = [question for question in self._due if self._request(question)]
        return [*map(self._due.pop, ready), *self._jury.pending()]

    def prompt(self, work: Work) -> Prompt:
        if work.step != "answer":
            return self._jury.prompt(work)
        question = work.question or ""
        asked = self._asked.get(question) or QuestionAsked(question=question)
        system = next(each.system for each in self.setup.plan.models if each.name == work.model)
        if asked.messages:
            return as_written(asked, system)
        # A fallback answers once, so several turns are put to it as one request.
        asked = asked.model_copy(update={"text": self._request(question), "turns": ()})
        return templated(asked, system, self.setup.templates["jury_fallback"], date=self.setup.date)

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        if work.step == "answer":
            return [steps.answer(work, reply)]
        return self._jury.read(work, reply)

    def forecast(self) -> Sequence[Forecast]:
        jurors = self.setup.plan.active("judge") * self.setup.plan.judged.repeats
        forecasts = []
        for question, work in self._wanted.items():
            if request := self._request(question):
                asked = approximate_tokens([request])
                forecasts.append(Forecast(work.model, "answer", 1, asked, _ANSWER_TOKENS))
                forecasts += (
                    Forecast(juror.name, "judge", 1, asked + _ANSWER_TOKENS, REPLY_TOKENS)
                    for juror in jurors
                )
        return forecasts

    def notices(self) -> Sequence[str]:
        silent = [question for question in self._wanted if not self._request(question)]
        if not silent:
            return self._unrouted
        return [
            *self._unrouted,
            f"{len(silent)} disputed item(s), such as {silent[0]!r}, do not say what was asked, or "
            "need tools or media. So the fallback cannot answer, and they stay in the review "
            "queue. Give the table a question_text column.",
        ]
