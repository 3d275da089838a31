"""The planned size of a tournament's questions and given answers, which outlives their texts."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.tournament.asking import plain
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.dialogue import Dialogue
from peerjury.actors.protocols.tournament.forecast import QUESTION_TOKENS, RoundForecast
from peerjury.actors.protocols.tournament.history import History
from peerjury.actors.protocols.tournament.round import Round, RoundId
from peerjury.events.conversation import attachments_of, exchange, require_sendable, unsendable
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import QuestionAsked


class QuestionSize(NamedTuple):
    tokens: int
    category: str | None
    turns: int = 1
    is_conversation: bool = False
    has_rubric: bool = False
    has_scenario: bool = False
    user_opens: bool = False


def is_current_events(category: str | None) -> bool:
    return plain(category) == "current events"


def is_searched(plan: Plan, category: str | None) -> bool:
    return plan.search is not None and is_current_events(category)


class Workload:
    """What forecasts and notices need to know of the whole run, done or not."""

    def __init__(self, plan: Plan, history: History) -> None:
        self._plan, self._history = plan, history
        self.asked: dict[str, QuestionSize] = {}
        self.given: defaultdict[RoundId, dict[str, int | None]] = defaultdict(dict)
        """By author, the tokens of an answer that needs no call, or None if it failed."""
        self.first_judged: dict[RoundId, int] = {}
        """The place in the history of the design under which each round was first judged."""
        self._unsendable: dict[str, QuestionAsked] = {}

    def take_question(self, asked: QuestionAsked) -> None:
        sent, dialogue = asked, None
        if asked.user_scenario and self._plan.with_role("user"):
            dialogue = Dialogue(asked, "", ())
            sent = dialogue.for_contestant()
        if unsendable(sent):
            self._unsendable[asked.question] = sent
        self.asked[asked.question] = QuestionSize(
            approximate_tokens([exchange(asked).question], attachments_of(asked)),
            asked.category,
            turns=spec_of(self._plan).max_turns if dialogue else len(asked.turns) or 1,
            is_conversation=bool(asked.messages or asked.turns or asked.tools or dialogue),
            has_rubric=bool(asked.rubric),
            has_scenario=dialogue is not None,
            user_opens=dialogue is not None and dialogue.is_users_turn,
        )

    def take_given(self, round: Round, author: str) -> None:
        text = round.answers.get(author)
        tokens = approximate_tokens([text or ""], round.attached.get(author, ()))
        self.given[round.id][author] = None if text is None else tokens

    def sizes(self) -> Iterator[tuple[str, QuestionSize]]:
        """Yield each planned question, with an assumed length if it is not written yet."""
        agenda, retired = self._history.agenda, self._plan.retired
        for question in agenda.questions:
            if (size := self.asked.get(question)) is None:
                if agenda.batch_of[question].asker in retired:
                    continue
                size = QuestionSize(QUESTION_TOKENS, agenda.batch_of[question].categories[question])
            yield question, size

    def rounds(self) -> Iterator[RoundForecast]:
        """Describe every round. Raises `BadInput` if a model must answer what cannot be sent."""
        plan, trials = self._plan, defaultdict[str, set[int]](set)
        for question, trial in self.given:
            trials[question].add(trial)
        unasked = [model.name for model in plan.models if not spec_of(plan).is_asked(model)]
        authors = {model.name for model in plan.with_role("answer")}
        planned = range(spec_of(plan).trials)
        for question, size in self.sizes():
            numbers = sorted({*planned, *trials[question]})
            given = {trial: self.given.get((question, trial), {}) for trial in numbers}
            user_turns = size.turns - 1 + size.user_opens if size.has_scenario else 0
            answered = any(any(each.values()) for each in given.values())
            searched = is_searched(plan, size.category) and not answered
            for trial, answers in given.items():
                designs = self._history.designs[self.first_judged.get((question, trial), -1) :]
                uncalled = dict.fromkeys(unasked if trial in planned else authors) | answers
                if question in self._unsendable and authors - uncalled.keys():
                    require_sendable(self._unsendable[question])
                present = authors - {name for name, tokens in uncalled.items() if not tokens}
                yield RoundForecast(
                    self._history.agenda.index[question],
                    tuple(each if each.adaptive else each.among(present) for each in designs),
                    size.tokens,
                    searched and not trial,
                    size.turns,
                    uncalled,
                    user_turns,
                )
