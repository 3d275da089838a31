"""The jury: every juror scores every answer against the rubric, alone and without its author."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.judges.judge import Ballot
from peerjury.actors.protocols.ballots import Entry, ballot_on, judges_of, judgment, unshown
from peerjury.actors.protocols.caching import BallotGroup, prefixes
from peerjury.actors.protocols.function_calls import FunctionCalls
from peerjury.actors.protocols.masking import mask, unlisted_author
from peerjury.actors.protocols.prompts import approximate_tokens, prompt_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work, work_id
from peerjury.events.conversation import attached_to, exchange, request_in
from peerjury.events.errors import BadInput, suggest
from peerjury.events.messages.types import Attachment
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    AnswerGiven,
    AnswerId,
    Event,
    JudgmentCast,
    QuestionAsked,
    WorkFailed,
)

REPLY_TOKENS = 150
_NOT_NAMES = frozenset({"agent", "ai", "assistant", "bot", "chatbot", "model", "system"})
"""An author called this gives nothing away by saying "I am an assistant"."""


@dataclass
class _OpenItem:
    """An answer that some juror has yet to score."""

    text: str
    masked: bool
    waiting: set[str]
    """The ids of its unsettled work."""
    attached: Sequence[Attachment]


class Jury(EvaluationProtocol):
    """Judges every answer that it folds, whether from a table, a run, a router or a fallback."""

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
        self._functions = FunctionCalls(plan, "judge")
        every = judges_of(setup).items()
        self._jurors = {name: each for name, each in every if name not in self._functions.names}
        self._questions: dict[str, QuestionAsked] = {}
        self._tokens: dict[AnswerId, int] = {}
        self._open_items: dict[AnswerId, _OpenItem] = {}
        self._ballots: Counter[str] = Counter()
        """How many each juror casts, by question."""
        self._blank: list[str] = []
        self._without_request: dict[str, None] = {}
        self._settled: set[str] = set()
        self._due: dict[str, Work] = {}

    def fold(self, event: Event) -> None:
        if self._functions.fold(event):
            return
        if isinstance(event, QuestionAsked):
            self._questions[event.question] = event
        elif isinstance(event, AnswerGiven) and event.role is None:
            self._open(event)
        elif isinstance(event, JudgmentCast) and event.work_id and event.marks:
            mark = event.marks[0]
            self._settle(event.work_id, AnswerId(event.question or "", mark.model, mark.trial))
        elif isinstance(event, WorkFailed) and event.work_id and event.subjects:
            self._settle(event.work_id, _answer_id(event))

    def _open(self, answer: AnswerGiven) -> None:
        if answer.id in self._tokens:
            return
        if not answer.text.strip():
            self._blank.append(answer.question)
            return
        self._functions.add(answer)
        asked = self._asked(answer.question)
        text = exchange(asked, answer, hide_thinking=self.setup.masking >= 2).answer
        attached = attached_to(answer)
        self._tokens[answer.id] = approximate_tokens([text], attached)
        self._ballots[answer.question] += self._spec.repeats
        if due := {w.id: w for w in self._work_on(answer.id) if w.id not in self._settled}:
            if not asked.text and not request_in(answer):
                self._without_request[answer.question] = None
            shown = mask(text, self._author(answer), self.setup.masking)
            self._open_items[answer.id] = _OpenItem(shown, shown != text, set(due), attached)
            self._due |= due

    def _author(self, answer: AnswerGiven) -> ModelSpec | None:
        """A table or a trace may name a model that the plan does not list."""
        if answer.model in self._models:
            return self._models[answer.model]
        if self.setup.masking < 2 or answer.model.lower() in _NOT_NAMES:
            return None
        return unlisted_author(answer.model)

    def _work_on(self, answer: AnswerId) -> Iterator[Work]:
        question, author, trial = answer
        for repeat in range(self._spec.repeats):
            for juror in self._jurors:
                yield Work(
                    work_id("jury", juror, question, author, trial=trial, repeat=repeat),
                    juror,
                    "judge",
                    # Item by item, so that a run which stops early leaves whole verdicts.
                    priority=len(self._tokens),
                    question=question,
                    mode="blind",
                    role="juror",
                    subjects=(author,),
                    repeat=repeat,
                    trial=trial,
                )

    def _settle(self, work: str, answer: AnswerId) -> None:
        self._due.pop(work, None)
        if answer not in self._tokens:
            self._settled.add(work)  # Its answer, if it has one, is still to be folded.
        elif open_item := self._open_items.get(answer):
            open_item.waiting.discard(work)
            if not open_item.waiting:
                del self._open_items[answer]

    def pending(self) -> Iterable[Work]:
        due, self._due = self._due, {}
        return [*due.values(), *self._functions.pending()]

    def _asked(self, question: str) -> QuestionAsked:
        return self._questions.get(question) or QuestionAsked(question=question)

    def _ballot(self, answer: AnswerId) -> Ballot:
        item, asked = self._open_items[answer], self._asked(answer.question)
        return ballot_on(self.setup.plan, asked, [item.text], attached=item.attached)

    def prompt(self, work: Work) -> Prompt:
        if work.model in self._functions.names:
            return self._functions.prompt(work)
        return self._jurors[work.model].prompt(self._ballot(_answer_id(work)))

    def reused_prefixes(self, work: Work) -> tuple[int, int]:
        answer = _answer_id(work)
        instructions, question = self._jurors[work.model].prefix_ends(self._ballot(answer))
        if self._ballots[answer.question] > 1:
            return instructions, question
        return instructions if len(self._tokens) > 1 or self.more_to_come else 0, 0

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        if work.model in self._functions.names:
            return self._functions.read(work, reply)
        answer = _answer_id(work)
        decision = self._jurors[work.model].read(self._ballot(answer), reply.text)
        entry = Entry(answer.model, answer.trial, masked=self._open_items[answer].masked)
        return [judgment(work, [entry], decision)]

    def forecast(self) -> Sequence[Forecast]:
        calls, groups, cached = self._ballots.total(), [], list[BallotGroup]()
        for question, ballots in self._ballots.items():
            ballot = ballot_on(self.setup.plan, self._asked(question), ())
            texts = [ballot.question, ballot.reference or ""]
            group = BallotGroup(approximate_tokens(texts, ballot.attachments), ballots)
            groups.append(group)
            cached += [] if ballot.attachments else [group]
        tokens = self._spec.repeats * sum(self._tokens.values())
        tokens += sum(group.ballots * group.context_tokens for group in groups)
        shared, forecasts = prefixes(self.setup.plan, cached), []
        for name, juror in self._jurors.items():
            sent = tokens + calls * approximate_tokens([juror.prompt(Ballot()).text])
            forecasts.append(Forecast(name, "judge", calls, sent, calls * REPLY_TOKENS, shared))
        return [*forecasts, *self._functions.forecast()]

    def notices(self) -> Sequence[str]:
        if not self._tokens and not self._blank:
            return ["The jury has nothing to judge. Name an answers table in `jury.items`."]
        own = any(asked.rubric for asked in self._questions.values())
        notices = [*unshown(self.setup, own_rubrics=own)]
        if self._blank:
            notices.append(f"Blank, so not judged and left for review: {_some(self._blank)}.")
        if unasked := [each for each in self._without_request if not self._asked(each).text]:
            notices.append(
                f"Jurors see the answer but not what was asked: {_some(unasked)}. `question` is "
                "only an id; put the question itself in a column `question_text`."
            )
        for juror in self._jurors:
            limit = self._models[juror].context_tokens
            if limit and (long := self._longer_than(limit, juror)):
                notices.append(
                    f"Too long for {juror} (context_tokens {limit:,}): {_some(long)}. Nothing is "
                    "cut, so that juror will give no score there. Shorten the trace, or use a "
                    "larger context."
                )
        rules = self.setup.plan.rules
        if len(self.setup.plan.active("judge")) == 1 and not (rules and rules.jury.min_jurors):
            notices.append(
                "With one juror every verdict requires review. Add another, or set the rule "
                "`jury: {min_jurors: 1}`."
            )
        return notices

    def _longer_than(self, limit: int, juror: str) -> list[str]:
        return [
            answer.question
            for answer in self._open_items
            if prompt_tokens(self._jurors[juror].prompt(self._ballot(answer))) > limit
        ]


def _answer_id(ballot: Work | WorkFailed) -> AnswerId:
    return AnswerId(ballot.question or "", ballot.subjects[0], ballot.trial)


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
