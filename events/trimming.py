"""From a chat to an answer: what a table, a function or a provider gave, as the log keeps it."""

import ast
import json
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from peerjury.events import old_traces
from peerjury.events.attachments.staging import if_inline
from peerjury.events.conversation import chat
from peerjury.events.messages.parts import Attach, UnknownShape
from peerjury.events.messages.reading import (
    Chat,
    chat_record,
    choices_of,
    holds_answer,
    is_content,
    read_answer,
    stored_chat,
)
from peerjury.events.messages.transcript import transcript
from peerjury.events.messages.types import Message
from peerjury.events.schema import AnswerGiven, QuestionAsked, Record, WorkFailed
from peerjury.events.thinking import dropped_thinking, without_thinking

_PRINTED = re.compile(r"\[?\{'")
"""How Python prints objects, which is how pandas saves them in a CSV."""


def chat_in(cell: str, attach: Attach = if_inline) -> Chat | None:
    """Read a cell that holds a chat's JSON. Any other JSON is the model's own answer."""
    if not (cell := cell.strip()).startswith(("[", "{")):
        return None
    try:
        value = ast.literal_eval(cell) if _PRINTED.match(cell) else json.loads(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    if is_content(value):
        value = [{"role": "assistant", "content": value}]
    if not holds_answer(value):
        return None
    if len(choices_of(value)) > 1:
        each = "choices.*.message" if "choices" in value else "candidates.*.content"
        raise UnknownShape(
            f"The reply has {len(choices_of(value))} choices. To make each a trial, give --map "
            f"'answer=COLUMN.{each}' --map 'trial=COLUMN.{each.partition('.')[0]}.~'."
        )
    return read_answer(value, attach)


def answer_fields(said: Chat) -> dict[str, Any]:
    """Return an answer's `text`, and its `messages` and `tools` unless it is only that text.

    The text is blank only where nothing was answered. A reply without words is shown by its calls.
    """
    replies = [each for each in said.messages if each.role == "assistant" and each.parts]
    if not replies:
        return {"text": ""}
    last = replies[-1]
    if len(said.messages) == 1 and last.is_text and not said.tools:
        return {"text": last.text}
    fields = {"text": last.text if last.text.strip() else transcript([last])}
    return fields | chat_record(said)


def added_to(sent: Sequence[Message], said: Chat) -> Chat:
    """Return what a contestant's messages add to those it was sent.

    Its own system prompt is not for the judges, who have the conversation already.
    """
    messages = [each for each in said.messages if each.role != "system"]
    *earlier, last = [each for each in sent if each.role != "system"]
    # The user's last question is told by its place, since an app often rewrites it.
    earlier += [] if last.role == "user" else [last]
    if transcript(messages[: len(earlier)]) == transcript(earlier):
        messages = messages[len(earlier) :]
    return said._replace(messages=tuple(dropwhile(lambda each: each.role == "user", messages)))


def user_opens(asked: QuestionAsked) -> bool:
    """A row that gives only a scenario has that as its text, and a simulated user speaks first."""
    scenario = (asked.user_scenario or "").strip()
    return bool(scenario) and not asked.messages and (asked.text or "").strip() == scenario


def trimmed(given: AnswerGiven | WorkFailed, asked: QuestionAsked) -> AnswerGiven | WorkFailed:
    """Leave out thinking, and what a trace repeats of its prompt. A blank is a failure."""
    if isinstance(given, WorkFailed):
        return given
    fields: dict[str, Any] = {"text": given.text}
    if given.messages:
        # The judges are shown the question's own tools beside the question.
        tools = () if given.tools == asked.tools else given.tools
        said = Chat(tuple(each for each in given.messages if each.role != "system"), tools)
        fields = answer_fields(said if user_opens(asked) else added_to(chat(asked), said))
    if given.old_trace:
        earlier = [each.text for each in chat(asked) if each.role != "system"][:-1]
        text = old_traces.without_prompt(given.text, earlier)
        fields |= {"text": text, "old_trace": old_traces.is_trace(text)}
    if (text := without_thinking(fields["text"])).strip():
        plain = {"text": text, "earlier": tuple(map(without_thinking, given.earlier))}
        rest = given.model_dump(exclude={"messages", "tools"})
        rest["thinking"] = given.thinking or dropped_thinking(*given.earlier, fields["text"])
        return AnswerGiven.model_validate(rest | fields | plain)
    return WorkFailed(
        model=given.model,
        step="answer",
        question=given.question,
        trial=given.trial,
        reason="empty",
        message="The answer is blank.",
        retry=False,
    )


def as_read_today(record: Record) -> Record:
    """Return the record of an upgraded trace as it would be if its table were read now."""
    if not (record.get("old_trace") and (said := stored_chat(record))):
        return record
    rest = {key: record[key] for key in record.keys() - {"old_trace", "messages", "tools"}}
    return rest | answer_fields(said)
