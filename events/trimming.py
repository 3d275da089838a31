"""An answer from a table or a function, cut down to what is kept of a model's reply."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import Any

from peerjury.events.base import storable
from peerjury.events.conversation import chat
from peerjury.events.schema import AnswerGiven, QuestionAsked, WorkFailed
from peerjury.events.thinking import without_thinking

_Message = dict[str, Any]
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "thinking_blocks")
"""What providers call it, as a message, a part of one or a key."""
_UNSEEN = ("system", "developer", *_THINKING)
_TEXT = ("text", "input_text", "output_text")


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


def added_to(sent: Sequence[_Message], messages: Sequence[_Message]) -> str | list[_Message]:
    """Return what a contestant's messages add to those it was sent: a lone reply as its text.

    Its own system prompt and thinking are not for the judges, who have the conversation already.
    Messages that end in an error add nothing.
    """
    said = [each for each in map(_spoken, messages) if each["role"] not in _UNSEEN]
    earlier = [each["content"] for each in sent if each["role"] not in _UNSEEN][:-1]
    # The last question is told by its place, since an app often rewrites it.
    if [_words(each) for each in said[: len(earlier)]] == earlier:
        said = said[len(earlier) :]
    said = list(dropwhile(lambda each: each["role"] in ("user", "human"), said))
    if said and said[-1]["role"] == "error":
        return []
    return words if len(said) == 1 and (words := _words(said[0])) is not None else said


def _spoken(message: _Message) -> _Message:
    spoken = {key: value for key, value in message.items() if key not in _THINKING}
    if isinstance(parts := message.get("content"), list):
        spoken["content"] = [part for part in parts if _kind(part) not in _THINKING]
    return spoken | {"role": message.get("role") or message.get("type")}


def _words(message: _Message) -> str | None:
    """Return a message's text, or None if it holds anything more."""
    content = message.get("content")
    if any(map(message.get, ("tool_calls", "function_call", "audio"))):
        return None
    if isinstance(content, list) and all(_kind(part) in _TEXT for part in content):
        return "\n".join(str(part.get("text") or "") for part in content)
    if content is None and message["role"] == "assistant":
        return ""
    return content if isinstance(content, str) else None


def _kind(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None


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
