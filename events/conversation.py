"""A question as a contestant is sent it, and the exchange as a judge or a reader sees it.

Stored prompts are checked against their hashes, so the words here are part of the log's format.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from peerjury.events import old_traces
from peerjury.events.base import without_nulls
from peerjury.events.errors import BadInput
from peerjury.events.messages.pairing import with_paired_calls
from peerjury.events.messages.transcript import tool_list, transcript
from peerjury.events.messages.types import Attachment, Message, Part
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.thinking import without_thinking

ANSWER_FIELDS = ("text", "earlier", "messages", "tools", "context", "old_trace")
"""The columns of the table `answers` that `exchange` reads."""

_UNRECORDED = "(This reply was not recorded.)"
_ONLY_THINKING = "(The model gave only its thinking, and no reply.)"
_TEXTS = TypeAdapter(list[str])


class Exchange(NamedTuple):
    """Texts to show. A plain question, its answer and its reference are in them unchanged."""

    question: str
    answer: str
    reference: str | None


def question_of(row: Mapping[str, Any]) -> QuestionAsked:
    """Rebuild a question from its record, or from its row of the table `questions`."""
    return QuestionAsked.model_validate(without_nulls(row), extra="ignore")


def unsendable(asked: QuestionAsked) -> str | None:
    """Say what keeps a question from being sent to a contestant, if anything does."""
    if not all(each.sha256 for each in _attached(asked)):
        return "an image or other media whose bytes were not given"
    if asked.user_scenario:
        return "a scenario and no model with the role user to play it"
    if with_paired_calls(asked.messages) is None:
        return "a tool call without its result, or a result without its call"
    return None


def attachments_of(asked: QuestionAsked, *more: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """Return, once each, the stored attachments of a question and then those of its answers."""
    return tuple(each for each in needed_to_judge(asked, *more) if each.sha256)


def needed_to_judge(asked: QuestionAsked, *more: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """Return the same, and one of any whose bytes were not given. That keeps a ballot unsent."""
    return tuple({each.sha256: each for each in chain(_attached(asked), *more)}.values())


def attached_to(given: AnswerGiven | Mapping[str, Any]) -> list[Attachment]:
    """Return those in an answer's trace. The answer is an event, or a row of `answers`."""
    if isinstance(given, Mapping):
        said = map(Message.model_validate, without_nulls(given.get("messages") or ()))
        return [each for message in said for each in message.attachments]
    return [each for message in given.messages for each in message.attachments]


def _attached(asked: QuestionAsked) -> list[Attachment]:
    return [*asked.attachments, *(each for said in asked.messages for each in said.attachments)]


def require_sendable(asked: QuestionAsked) -> None:
    if media := unsendable(asked):
        raise BadInput(
            f"The question {asked.question[:60]!r} has {media}, which cannot be sent to a "
            "contestant. Correct that, or give every contestant's answer in a table."
        )


def chat(
    asked: QuestionAsked, system: str | None = None, earlier: Sequence[str] = ()
) -> list[Message]:
    """Return what a contestant with this system prompt is sent, after these replies of its own.

    Instructions and context make one opening message, since many servers refuse a second.
    """
    said = list(asked.messages)
    if not said:
        first, *later = asked.turns or (asked.text or "",)
        said.append(Message.of("user", first))
        for reply, turn in zip(earlier, later, strict=False):
            said += Message.of("assistant", reply), Message.of("user", turn)
    own = list(takewhile(lambda each: each.role == "system", said))
    texts = (each.text for each in own)
    opening = _joined([system, asked.system, *texts, _titled("Context", asked.context)])
    attached = [*asked.attachments, *(each for message in own for each in message.attachments)]
    rest = _attached_by_the_user(said[len(own) :], attached)
    return [Message.of("system", opening), *rest] if opening else rest


def _attached_by_the_user(said: Sequence[Message], opening: Sequence[Attachment]) -> list[Message]:
    """Providers take attachments only from the user, so any others move to the user's next turn."""
    moved = [Part(attachment=each) for each in opening]
    sent: list[Message] = []
    for message in said:
        if moved and sent and sent[-1].role == "tool" and message.role == "assistant":
            sent.append(Message(role="user", parts=tuple(moved)))
            moved = []
        if message.role == "user":
            parts, moved = (*moved, *message.parts), []
        else:
            parts = tuple(part for part in message.parts if not part.attachment)
            parts = parts or tuple(Part(text=each.note) for each in message.attachments)
            moved += [part for part in message.parts if part.attachment]
        sent.append(Message(role=message.role, parts=parts))
    return [*sent, Message(role="user", parts=tuple(moved))] if moved else sent


def exchange(
    asked: QuestionAsked,
    given: AnswerGiven | Mapping[str, Any] | None = None,
    *,
    hide_thinking: bool = False,
) -> Exchange:
    """Lay out a question and an answer, for judges, arbiters, labellers and pages alike.

    The answer is an event, or a row with `ANSWER_FIELDS`. Neither its author nor that model's own
    system prompt is read, so they cannot reach a judge. A table's answer is stored as it was
    given, so it may open with thinking.
    """
    if isinstance(given, Mapping):
        fields = {name: without_nulls(given[name]) for name in ANSWER_FIELDS if given.get(name)}
        given = AnswerGiven.model_validate({"question": "", "model": "", "text": ""} | fields)
    answer, earlier = (_last(given), list(given.earlier)) if given else ("", [])
    if hide_thinking and given and not (given.messages or given.old_trace):
        *earlier, answer = (
            each and (without_thinking(each) or _ONLY_THINKING) for each in (*earlier, answer)
        )
    notes = (each.note for each in asked.attachments)
    question, reference = _joined([asked.text, *notes]), asked.reference
    if asked.system or asked.context or asked.tools:
        is_titled = asked.messages or asked.turns
        question = _joined(
            [
                _titled("System prompt", asked.system),
                _titled("Context", asked.context),
                _titled("Tools on offer", tool_list(asked.tools)),
                question if is_titled else _titled("User", question),
            ]
        )
    if scenario := asked.user_scenario:
        wanted = _titled("What the user wants, which the assistant was not told", scenario)
        question = _joined([wanted, question.removesuffix(scenario).removesuffix("[User]\n")])
    if (count := len(asked.turns)) > 1:
        *earlier, answer = [*earlier, answer] if earlier else _replies(answer, count)
        replies = [*earlier, *[_UNRECORDED] * (count - 1 - len(earlier)), answer]
        answer = _by_turn("Reply to turn", replies)
        reference = _by_turn("Reference for turn", [*asked.earlier_references, reference]) or None
    if given and given.context:
        retrieved = _titled("Context retrieved for this answer", given.context)
        answer = _joined([retrieved, f"[Answer]\n{answer}"])
    return Exchange(question, answer, reference)


def request_in(answer: AnswerGiven) -> str | None:
    """Return what a trace asked before the model first spoke, if it says."""
    if answer.old_trace:
        return old_traces.request_in(answer.text)
    opening = takewhile(lambda each: each.role in ("system", "user"), answer.messages)
    return _joined(each.text for each in opening) or None


def readable(messages: Sequence[Message], turns: Sequence[str]) -> str:
    """Return the `text` of a question that is a conversation."""
    if turns:
        return _by_turn("User, turn", turns) if turns[1:] else turns[0]
    return transcript(messages)


def _last(answer: AnswerGiven) -> str:
    if answer.old_trace:
        return old_traces.as_transcript(answer.text)
    return transcript(answer.messages, answer.tools) if answer.messages else answer.text


def _replies(answer: str, count: int) -> list[str]:
    """An answer from a table may be a JSON list, with a reply to each turn."""
    try:
        replies = _TEXTS.validate_json(answer)
    except ValidationError:
        return [answer]
    return replies if len(replies) == count else [answer]


def _by_turn(title: str, texts: Iterable[str | None]) -> str:
    return _joined(_titled(f"{title} {turn}", text) for turn, text in enumerate(texts, 1))


def _titled(title: str, text: str | None) -> str | None:
    return text and f"[{title}]\n{text}"


def _joined(parts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, parts))
