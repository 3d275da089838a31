"""A question as a contestant is sent it, and the exchange as a judge or a reader sees it.

Stored prompts are checked against their hashes, so the words here are part of the log's format.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from peerjury.events.schema import ChatMessage, QuestionAsked

_UNRECORDED = "(This reply was not recorded.)"
_TEXTS = TypeAdapter(list[str])


class Exchange(NamedTuple):
    """Texts to show. A plain question, its answer and its reference are in them unchanged."""

    question: str
    answer: str
    reference: str | None


def question_of(row: Mapping[str, Any]) -> QuestionAsked:
    """Rebuild a question from its record, or from its row of the table `questions`."""
    given = {key: value for key, value in row.items() if value is not None}
    return QuestionAsked.model_validate(given, extra="ignore")


def chat(
    asked: QuestionAsked, system: str | None = None, earlier: Sequence[str] = ()
) -> list[ChatMessage]:
    """Return what a contestant with this system prompt is sent, after these replies of its own.

    Instructions and context make one opening message, since many servers refuse a second.
    """
    said = list(asked.messages)
    if not said:
        first, *later = asked.turns or (asked.text or "",)
        said.append(ChatMessage(role="user", content=first))
        for reply, turn in zip(earlier, later, strict=False):
            said.append(ChatMessage(role="assistant", content=reply))
            said.append(ChatMessage(role="user", content=turn))
    own = [each.content for each in takewhile(lambda each: each.role == "system", said)]
    opening = _joined([system, asked.system, *own, _titled("Context", asked.context)])
    return [ChatMessage(role="system", content=opening)] * bool(opening) + said[len(own) :]


def exchange(asked: QuestionAsked, answer: str = "", earlier: Sequence[str] = ()) -> Exchange:
    """Lay out all that every contestant was given, and what one of them replied.

    It takes no model, so a contestant's own system prompt cannot reach a judge.
    """
    question, reference = asked.text or "", asked.reference
    if asked.system or asked.context:
        question = _joined(
            [
                _titled("System prompt", asked.system),
                _titled("Context", asked.context),
                question if asked.messages or asked.turns else _titled("User", question),
            ]
        )
    if (count := len(asked.turns)) > 1:
        *earlier, answer = [*earlier, answer] if earlier else _replies(answer, count)
        replies = [*earlier, *[_UNRECORDED] * (count - 1 - len(earlier)), answer]
        answer = _by_turn("Reply to turn", replies)
        reference = _by_turn("Reference for turn", [*asked.earlier_references, reference]) or None
    return Exchange(question, answer, reference)


def readable(messages: Sequence[ChatMessage], turns: Sequence[str]) -> str:
    """Return the `text` of a conversation. A lone message of the user's needs no title."""
    if turns:
        return _by_turn("User, turn", turns) if turns[1:] else turns[0]
    if len(messages) == 1:
        return messages[0].content
    return _joined(_titled(each.role.title(), each.content) for each in messages)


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
