"""A contestant's conversation with a simulated user.

Stored prompts are checked against their hashes, so the words here are part of the log's format.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from peerjury.actors import calls
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.events.conversation import unsendable
from peerjury.events.messages.reading import Chat
from peerjury.events.messages.types import Message
from peerjury.events.schema import AnswerGiven, QuestionAsked, TurnAnswered
from peerjury.events.trimming import answer_fields, user_opens

END = "[END]"
INSTRUCTIONS = (
    "You play a user who is talking to an assistant. Write only that user's next message, in a "
    "sentence or two. Never act as the assistant. Give details when they are needed, and invent "
    "none that the scenario lacks. Do not quote the scenario. When you have what you wanted, or "
    f"it is clear that you will not get it, reply with only {END}\n\nThe scenario:\n"
)
_FAREWELL = re.compile(
    r"(?:\W|thanks?|you|(?:good)?bye|cheers|(?:so|very) much|for (?:your|the) help"
    r"|that(?:['’]s| is) all)*+",
    re.IGNORECASE,
)
"""Words before the end mark that leave the contestant nothing to act on."""
_START = "(The assistant is waiting for your first message.)"
_SILENT = "(The assistant said nothing.)"


@dataclass(frozen=True)
class Dialogue:
    """The turns so far of both sides, in one trial of a question with a scenario."""

    asked: QuestionAsked
    author: str
    turns: Sequence[TurnAnswered]

    @property
    def is_users_turn(self) -> bool:
        return not self.turns[-1].user if self.turns else not self._opening

    @property
    def _opening(self) -> tuple[Message, ...]:
        if self.asked.messages or user_opens(self.asked):
            return self.asked.messages
        return (Message.of("user", self.asked.text or ""),)

    def for_contestant(self) -> QuestionAsked:
        """Return the conversation as a question to continue, with no trace of the scenario."""
        said = (*self._opening, *(each for turn in self.turns for each in _resendable(turn)))
        return self.asked.model_copy(update={"messages": said, "text": None, "user_scenario": None})

    def for_user(self) -> calls.Prompt:
        """Swap the roles. The user hears the assistant's words, and sees none of its tools."""
        said = [
            calls.Message("system", f"{INSTRUCTIONS}{self.asked.user_scenario}"),
            calls.Message("user", _START),
        ]
        spoken = (m for m in self.for_contestant().messages if m.role != "system")
        for is_users, group in groupby(spoken, lambda each: each.role == "user"):
            words = "\n\n".join(each.text for each in group if each.text and each.role != "tool")
            if not is_users and len(said) == 2:
                said.pop()  # The assistant spoke first.
            said.append(calls.Message("assistant" if is_users else "user", words or _SILENT))
        return calls.Prompt(said)

    def after_contestant(self, given: AnswerGiven, max_turns: int) -> AnswerGiven | TurnAnswered:
        """A reply that ends in tool calls is the last, since nobody here runs tools."""
        turn = self._turn(given, user=None)
        is_last = sum(not each.user for each in self.turns) + 1 >= max_turns
        is_last |= any(each.user and each.text.endswith(END) for each in self.turns)
        return self._answer(turn) if is_last or _messages(turn)[-1].tool_calls else turn

    def after_user(self, given: AnswerGiven) -> AnswerGiven | TurnAnswered:
        if given.messages:
            raise Unreadable("The simulated user called a tool instead of speaking.")
        words, ended, _ = given.text.partition(END)
        turn = self._turn(given.model_copy(update={"text": words.strip()}), user=given.model)
        if ended and not self.turns:
            raise Unreadable("The simulated user ended the conversation before it began.")
        if ended and not _FAREWELL.fullmatch(turn.text):
            # "Yes, go ahead" needs a reply. The mark stays in the log, so that it is the last.
            return turn.model_copy(update={"text": turn.text + END})
        return self._answer(turn) if ended else turn

    def _turn(self, given: AnswerGiven, user: str | None) -> TurnAnswered:
        place = {"model": self.author, "user": user, "turn": len(self.turns) + 1}
        fields = given.model_dump(exclude={"type"}) | place
        return TurnAnswered.model_validate(fields, extra="ignore")

    def _answer(self, last: TurnAnswered) -> AnswerGiven:
        """Make the contestant's answer of the whole conversation. It settles the last call."""
        turns = [*self.turns, last]
        own = [turn for turn in turns if not turn.user]
        said = tuple(each for turn in turns if _has_words(turn) for each in _messages(turn))
        tools = tuple(dict.fromkeys(t for turn in own for t in turn.tools))
        contexts = dict.fromkeys(turn.context for turn in own if turn.context)
        return AnswerGiven(
            **last.model_dump(include={"work_id", "question", "model", "trial"}),
            **answer_fields(Chat(said, () if tools == self.asked.tools else tools)),
            truncated=any(turn.truncated for turn in own),
            context="\n\n".join(contexts) or None,
        )


def _has_words(turn: TurnAnswered) -> bool:
    """A user's farewell may be only markup around the end mark."""
    return not turn.user or bool(turn.text.strip("*`\"'. \n"))


def _messages(turn: TurnAnswered) -> tuple[Message, ...]:
    if turn.user:
        return (Message.of("user", turn.text.removesuffix(END)),)
    return turn.messages or (Message.of("assistant", turn.text),)


def _resendable(turn: TurnAnswered) -> Iterator[Message]:
    """An agent's own trace may lack a tool's result. Then only its words go back to it."""
    if unsendable(QuestionAsked(question=turn.question, messages=turn.messages)):
        yield Message.of("assistant", turn.text)
    else:
        yield from _messages(turn)
