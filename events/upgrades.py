"""How a record of an earlier log format becomes one of the current format, as it is read.

An import or a review may append to a run without a new header, so each upgrade leaves alone a
record that already has the newer shape.
"""

import json
from collections.abc import Callable
from contextlib import suppress

from peerjury.events.base import digest
from peerjury.events.messages.reading import UnknownShape, chat_record, read_answer, unstored
from peerjury.events.old_traces import is_trace
from peerjury.events.schema import OPENINGS, Record

Upgrade = Callable[[Record], Record]

CHANGED_KEYS: dict[str, tuple[bytes, ...]] = {
    "QuestionAsked": (b'"messages":', b'"other_columns":')
}
"""By event, the keys that were renamed or changed their type.

The fast parser knows only the current schema, so an old line with such a key is parsed in full.
"""


def _name_format(record: Record) -> Record:
    """In format 1, only `RunStarted` named its format."""
    return {"format": 1, **record}


def _rename_other_columns(record: Record) -> Record:
    """Before format 3, only the columns that a template or a function read were stored."""
    if "other_columns" in record:
        record["metadata"] = record.pop("other_columns")
    return record


def _type_messages(record: Record) -> Record:
    """Before format 3, a question's message was a role and a text."""
    messages = record.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict) and "content" in message:
            message["parts"] = [{"text": message.pop("content")}]
    return record


def _read_trace(record: Record) -> Record:
    """Before format 3, a trace was stored as JSON in `text`, which stays so that figures do too."""
    text = record.get("text")
    if not isinstance(text, str) or "messages" in record or not is_trace(text):
        return record
    own_call = digest("answer", record.get("model"), record.get("question"))
    if record.get("origin", {}).get("contestant") or (
        "origin" not in record and record.get("work_id") == own_call
    ):
        return record  # A contestant wrote this JSON, and judges saw it as written.
    with suppress(UnknownShape):
        record |= chat_record(read_answer(json.loads(text), unstored))
    return record | {"old_trace": True}


class _Trials:
    """Before format 3, an import stored a model's further trials as `repeat`.

    That key also numbers a judge's repeated ballots. It is a trial where the log has an answer or
    a failure with that number, or where the model has only failures on the question.
    """

    def __init__(self) -> None:
        self._answered: set[tuple[str, str]] = set()
        self._failed: set[tuple[str, str]] = set()
        self._further: set[tuple[str, str, int]] = set()

    def answer(self, record: Record) -> Record:
        self._answered.add((record["question"], record["model"]))
        return record

    def further_answer(self, record: Record) -> Record:
        return self._numbered(record | {"type": "AnswerGiven"})

    def failure(self, record: Record) -> Record:
        if record["step"] != "answer" or "question" not in record:
            return record
        self._failed.add((record["question"], record["model"]))
        if "work_id" in record:  # A plan's table gave only one outcome, whatever its number.
            record.pop("repeat", None)
        return self._numbered(record)

    def _numbered(self, record: Record) -> Record:
        if trial := record.pop("repeat", 0):
            record["trial"] = trial
            self._further.add((record["question"], record["model"], trial))
        return record

    def ballot(self, record: Record) -> Record:
        number, marks = record.get("repeat"), record["marks"]
        if not number or "work_id" in record or any("trial" in mark for mark in marks):
            return record
        for mark in marks:
            pair = record.get("question", ""), mark["model"]
            only_failed = pair in self._failed and pair not in self._answered
            if only_failed or (*pair, number) in self._further:
                mark["trial"] = number
                record.pop("repeat", None)
        return record


def upgrades() -> list[tuple[int, tuple[str, ...], Upgrade]]:
    """Return, for one reading of a log, each upgrade with its last old format and its events."""
    trials = _Trials()
    return [
        (1, tuple(OPENINGS), _name_format),
        (2, ("QuestionAsked",), _type_messages),
        (2, ("QuestionAsked",), _rename_other_columns),
        (2, ("AnswerGiven", "AnswerRepeated"), _read_trace),
        (2, ("AnswerGiven",), trials.answer),
        (2, ("AnswerRepeated",), trials.further_answer),
        (2, ("WorkFailed",), trials.failure),
        (2, ("JudgmentCast",), trials.ballot),
    ]
