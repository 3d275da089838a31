"""The jury: every juror scores every answer against the rubric, alone and without its author."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.judges.reading.shapes import ballot_schema
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.answering import template_values
from peerjury.actors.protocols.caching import BallotGroup, prefixes
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.rubrics import criteria_of, judged_by, unshown
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work
from peerjury.actors.templates import fill
from peerjury.events.base import digest
from peerjury.events.conversation import exchange, request_in
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    AnswerGiven,
    Event,
    JudgmentCast,
    Mark,
    QuestionAsked,
    WorkFailed,
)

REPLY_TOKENS = 150


@dataclass
class _OpenItem:
    """An answer that some juror has yet to score."""

    text: str
    masked: bool
    waiting: dict[str, Work]


class Jury(EvaluationProtocol):
    """Judges every answer that it folds, whether from a table, a router or a fallback."""

    template_names = ("jury_judge",)
    ballot_steps = ("judge",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        plan = setup.plan
        if plan.jury is None:
            raise BadInput("The plan has no jury. Add a `jury:` section with a rubric.")
        if plan.jury.on_divergence == "fallback":
            _check_fallbacks(plan)
        self._spec = plan.jury
        self._models = {model.name: model for model in plan.models}
        self._jurors = [model.name for model in plan.with_role("judge")]
        self._schema = ballot_schema(
            ["A"],
            self._spec.scale,
            list(self._spec.taxonomy),
            flags_key="failure_categories",
            criteria=self._spec.criteria,
        )
        self._questions: dict[str, QuestionAsked] = {}
        self._tokens: dict[tuple[str, str], int] = {}
        self._open_items: dict[tuple[str, str], _OpenItem] = {}
        self._answers: Counter[str] = Counter()
        self._blank: list[str] = []
        self._without_request: dict[str, None] = {}
        self._settled: set[str] = set()
        self._due: dict[str, Work] = {}

    def fold(self, event: Event) -> None:
        if isinstance(event, QuestionAsked):
            self._questions[event.question] = event
        elif isinstance(event, AnswerGiven) and event.role is None:
            self._open(event)
        elif isinstance(event, JudgmentCast):
            self._settle(event.work_id, event.question, [mark.model for mark in event.marks])
        elif isinstance(event, WorkFailed):
            self._settle(event.work_id, event.question, event.subjects)

    def _open(self, answer: AnswerGiven) -> None:
        item = answer.question, answer.model
        if item in self._tokens:
            return
        if not answer.text.strip():
            self._blank.append(answer.question)
            return
        text = exchange(self._asked(answer.question), answer).answer
        self._tokens[item] = approximate_tokens([text])
        self._answers[answer.question] += 1
        works = (
            Work(
                digest("jury", juror, *item),
                juror,
                "judge",
                # Item by item, so that a run which stops early leaves whole verdicts.
                priority=len(self._tokens),
                question=answer.question,
                mode="blind",
                role="juror",
                subjects=(answer.model,),
            )
            for juror in self._jurors
        )
        if waiting := {work.id: work for work in works if work.id not in self._settled}:
            if not self._asked(answer.question).text and not request_in(answer):
                self._without_request[answer.question] = None
            shown = mask(text, self._models.get(answer.model), self.setup.masking)
            self._open_items[item] = _OpenItem(shown, shown != text, waiting)
            self._due |= waiting

    def _settle(self, work_id: str | None, question: str | None, authors: Sequence[str]) -> None:
        if work_id is None:
            return
        self._due.pop(work_id, None)
        item = question or "", authors[0] if authors else ""
        if item not in self._tokens:
            self._settled.add(work_id)  # Its answer, if it has one, is still to be folded.
        elif open_item := self._open_items.get(item):
            open_item.waiting.pop(work_id, None)
            if not open_item.waiting:
                del self._open_items[item]

    def pending(self) -> Iterable[Work]:
        due, self._due = self._due, {}
        return due.values()

    def prompt(self, work: Work) -> Prompt:
        return Prompt(self._wording(work.question or "", self._open_item(work).text), self._schema)

    def reuse(self, work: Work) -> tuple[bool, bool]:
        if "jury_judge" in self.setup.plan.prompts:
            return False, False
        return len(self._tokens) > 1, self._answers[work.question or ""] > 1

    def _open_item(self, work: Work) -> _OpenItem:
        return self._open_items[work.question or "", work.subjects[0]]

    def _asked(self, question: str) -> QuestionAsked:
        return self._questions.get(question) or QuestionAsked(question=question)

    def _wording(self, question: str, answer: str) -> str:
        asked = self._asked(question)
        whole = exchange(asked)
        return fill(
            self.setup.templates["jury_judge"],
            template_values(asked),
            **judged_by(self._spec, asked),
            categories=self._spec.taxonomy,
            date=self.setup.date,
            category=asked.category,
            question=whole.question or None,
            reference=whole.reference,
            answer=answer,
        )

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        open_item = self._open_item(work)
        shown = [open_item.text, self._asked(work.question or "").text or ""]
        (reading,) = steps.readings(reply.text, 1, self._spec.scale, shown)
        mark = Mark(
            model=work.subjects[0],
            score=reading.score,
            rejected=reading.rejected,
            reason=reading.reason,
            flags=tuple(dict.fromkeys(map(category_name, reading.flags))),
            criteria=criteria_of(reading, self._spec.criteria),
            masked=open_item.masked,
        )
        return [steps.judgment(work, [mark])]

    def forecast(self) -> Sequence[Forecast]:
        calls, frame = len(self._tokens), approximate_tokens([self._wording("", "")])
        tokens = calls * frame + sum(self._tokens.values())
        sittings = []
        for question, answers in self._answers.items():
            asked = self._asked(question)
            context = approximate_tokens([exchange(asked).question, asked.reference or ""])
            tokens += answers * context
            sittings.append(BallotGroup(context, answers))
        shared = () if "jury_judge" in self.setup.plan.prompts else prefixes(self._spec, sittings)
        return [
            Forecast(juror, "judge", calls, tokens, calls * REPLY_TOKENS, shared)
            for juror in self._jurors
        ]

    def notices(self) -> Sequence[str]:
        if not self._tokens and not self._blank:
            return ["The jury has nothing to judge. Name an answers table in `jury.items`."]
        own = any(asked.rubric for asked in self._questions.values())
        notices = [*unshown(self.setup, "jury_judge", own_rubrics=own)]
        if self._blank:
            notices.append(f"Blank, so not judged and left for review: {_some(self._blank)}.")
        if unasked := [each for each in self._without_request if not self._asked(each).text]:
            notices.append(
                f"Jurors see the answer but not what was asked: {_some(unasked)}. `question` is "
                "only an id; put the question itself in a column `question_text`."
            )
        for juror in self._jurors:
            if (limit := self._models[juror].context_tokens) and (long := self._longer_than(limit)):
                notices.append(
                    f"Too long for {juror} (context_tokens {limit:,}): {_some(long)}. Nothing is "
                    "cut, so that juror will give no score there. Shorten the trace, or use a "
                    "larger context."
                )
        rules = self.setup.plan.rules
        if len(self._jurors) == 1 and not (rules and rules.jury.min_jurors):
            notices.append(
                "With one juror every verdict requires review. Add another, or set the rule "
                "`jury: {min_jurors: 1}`."
            )
        return notices

    def _longer_than(self, limit: int) -> list[str]:
        return [
            question
            for (question, _), open_item in self._open_items.items()
            if approximate_tokens([self._wording(question, open_item.text)]) > limit
        ]


def _some(questions: Sequence[str]) -> str:
    more = f" and {len(questions) - 3} more" if questions[3:] else ""
    return ", ".join(map(repr, questions[:3])) + more


def _check_fallbacks(plan: Plan) -> None:
    """Refuse, before anything is spent, a plan whose fallbacks could not be called."""
    strategies = plan.routing.strategies if plan.routing else ()
    named = [each.fallback for each in strategies if each.fallback]
    if not named:
        raise BadInput(
            f"{plan.where('jury', 'on_divergence')}: on_divergence is fallback, but no task has "
            "one. Add routing.strategies, each with a task_type, a primary and a fallback."
        )
    known = [model.name for model in plan.models]
    for name in named:
        if name not in known:
            raise BadInput(
                f"{plan.where('routing', 'strategies')}: the fallback {name!r} is not among the "
                f"plan's models. Add it with its provider. {suggest(name, known)}"
            )
