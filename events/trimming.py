"""An answer from a table, cut down to what a run would have kept of the same reply."""

import json
from contextlib import suppress

from peerjury.events.base import storable
from peerjury.events.conversation import added_to, chat
from peerjury.events.schema import AnswerGiven, QuestionAsked, WorkFailed
from peerjury.events.thinking import without_thinking


def trimmed(given: AnswerGiven | WorkFailed, asked: QuestionAsked) -> AnswerGiven | WorkFailed:
    """Leave out thinking, and what a trace repeats of its prompt. A blank is a failure."""
    if isinstance(given, WorkFailed):
        return given
    if (text := without_thinking(_reply_in(given.text, asked))).strip():
        earlier = tuple(map(without_thinking, given.earlier))
        return given.model_copy(update={"text": text, "earlier": earlier})
    return WorkFailed(
        model=given.model,
        step="answer",
        question=given.question,
        reason="empty",
        message="The answer is blank.",
        retry=False,
    )


def _reply_in(text: str, asked: QuestionAsked) -> str:
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(text) if text.lstrip().startswith(("[", "{")) else None
    messages = value.get("messages") if isinstance(value, dict) else value
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        return text
    if not any("role" in each for each in messages):
        return text
    said = added_to([each.model_dump() for each in chat(asked)], messages) or ""
    return storable(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False))
