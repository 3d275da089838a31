"""A Python function as a judge or a check: what it is given, and what its result means."""

import json
import math
from typing import Any

from peerjury.actors.calls import Message, Prompt
from peerjury.actors.judges.judge import Score
from peerjury.actors.judges.model import with_attachments
from peerjury.actors.wire_messages import chat_messages
from peerjury.events import conversation
from peerjury.events.messages import types
from peerjury.events.schema import AnswerGiven, Criterion, QuestionAsked
from peerjury.events.trimming import trimmed

_QUOTED_CHARACTERS = 80


def function_prompt(asked: QuestionAsked, given: AnswerGiven, *, judging: bool = False) -> Prompt:
    """Return the function's argument as JSON, so that the prompt's hash covers all of it.

    It holds neither the author nor the author's own system prompt.
    """
    listed = conversation.needed_to_judge if judging else conversation.attachments_of
    attachments = listed(asked, conversation.attached_to(given))
    if isinstance(short := trimmed(given, asked), AnswerGiven):
        given = short
    said = [*(given.messages or [types.Message.of("assistant", given.text)])]
    if asked.text and not conversation.request_in(given):
        said = [*conversation.chat(asked, None, given.earlier), *said]
    named = {"category": asked.category, "system": asked.system, "rubric": asked.rubric}
    named["scenario"] = asked.user_scenario
    named["context"] = given.context or asked.context
    row: dict[str, Any] = {cell.name: cell.value for cell in asked.metadata}
    row |= {name: value for name, value in named.items() if value}
    row |= {
        "id": asked.question,
        "text": asked.text or conversation.request_in(given),
        "reference": asked.reference,
        "answer": given.text,
        "messages": chat_messages(map(_with_notes, said), rename=False),
    }
    return Prompt(with_attachments(json.dumps(row, ensure_ascii=False), attachments))


def _with_notes(message: types.Message) -> Message:
    """Leave a note for each attachment. The function is given their bytes apart."""
    parts = [types.Part(text=p.attachment.note) if p.attachment else p for p in message.parts]
    noted = types.Message(role=message.role, parts=tuple(parts))
    return Message(noted.role, noted.text, noted.parts)


def read_check(reply: str) -> tuple[bool | None, str | None]:
    """Return whether the check passed, and why. A value that is merely truthy is no pass."""
    value, reason = _returned(reply)
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value), reason
    return None, f"It returned {_quoted(value)}. A check returns True or False."


def read_score(reply: str, scale: tuple[float, float]) -> Score:
    """Return a judge's score. True and False are the ends of the scale."""
    value, reason = _returned(reply)
    if (score := _on_scale(value, scale)) is not None:
        return Score(score, reason=reason, criteria=_criteria(reply, scale))
    is_blank = value is None or (isinstance(value, float) and math.isnan(value))
    return Score(rejected=None if is_blank else _quoted(value), reason=reason)


def _on_scale(value: object, scale: tuple[float, float]) -> float | None:
    if isinstance(value, bool):
        return scale[value]
    return (
        float(value) if isinstance(value, int | float) and scale[0] <= value <= scale[1] else None
    )


def _criteria(reply: str, scale: tuple[float, float]) -> tuple[Criterion, ...]:
    """A criterion that is off the scale is left out, as a model's is."""
    given = value.get("criteria") if isinstance(value := json.loads(reply), dict) else None
    scores = {k: _on_scale(v, scale) for k, v in given.items()} if isinstance(given, dict) else {}
    return tuple(Criterion(name=k, value=v) for k, v in scores.items() if v is not None)


def _returned(reply: str) -> tuple[object, str | None]:
    value = json.loads(reply)
    if not (isinstance(value, dict) and "score" in value):
        return value, None
    reason = value.get("reason")
    return value["score"], None if reason is None else str(reason)


def _quoted(value: object) -> str:
    return repr(value)[:_QUOTED_CHARACTERS]
