"""The rows of a plan's table, compared with those that the run's log has stored."""

import json
from collections.abc import Iterator, Mapping, Sequence

from peerjury.events.base import digest
from peerjury.events.conversation import ANSWER_FIELDS
from peerjury.events.plan.plan import Plan
from peerjury.events.redaction import same_but_for_secrets
from peerjury.events.schema import (
    FORMAT,
    LINE_KEYS,
    OPENINGS,
    Event,
    Record,
    settled_work,
    to_record,
)
from peerjury.events.trimming import same_answer

_ASKED_WITH = {"messages", "turns", "system", "context", "rubric", "reference"}
"""Columns that the first format did not read. In a later run, to gain one is an edit."""


def is_table_row(record: Record) -> bool:
    """Tell a row of a plan's table from a written question, a generated answer or a trace."""
    if record["type"] == "QuestionAsked":
        return bool(record["work_id"] == digest("given question", record["question"]))
    if record["type"] == "AnswerGiven":
        key = record["question"], record["model"], *filter(None, [record.get("trial")])
        return bool(record["work_id"] == digest("given answer", *key))
    return False


class StoredRows:
    """Takes a log's records in order, and says how the plan's rows differ from them."""

    def __init__(self, plan: Plan, inputs: Sequence[Event]) -> None:
        self._plan = plan
        self._inputs = {record["work_id"]: record for record in map(to_record, inputs)}
        self._has_table = any(map(is_table_row, self._inputs.values()))
        self._stored: set[str] = set()
        self._called: set[str] = set()
        self._edited: list[str] = []
        self._removed: dict[str, None] = {}
        self._fuller: dict[str, set[str]] = {}
        self._keyed = False
        self._format = FORMAT

    def take(self, record: Record) -> None:
        if record["type"] in OPENINGS:
            self._format = record["format"]
        if record["type"] == "RunStopped" and record["reason"] == "complete" and self._plan.jury:
            self._removed.clear()  # A jury may go on to another file, once nothing is pending.
        if record["type"] == "CallRecorded" and record["work_id"] in self._inputs:
            self._called.add(record["work_id"])
        if (work := settled_work(record)) is None:
            return
        if (row := self._inputs.get(work)) is not None:
            self._stored.add(work)
            self._compare(record, row)
        elif self._has_table and is_table_row(record) and not _is_comment(record):
            self._removed[record["question"]] = None

    def holds(self, event: Event) -> bool:
        known = self._called if event.type == "CallRecorded" else self._stored
        return to_record(event)["work_id"] in known

    def problems(self, *, function_joins: bool) -> Iterator[str]:
        parts = set().union(*self._fuller.values())
        if function_joins and (columns := sorted(p for p in parts if p.startswith("column "))):
            yield (
                f"The run did not store the {' and '.join(columns)}, which a function is given. "
                "To add one, start a new run with this one under `answers:`."
            )
        if self._removed:
            yield (
                f"The plan's table has lost {_rows(self._removed)}. The run holds every row that "
                "it was given, and would go on to pay for and count them."
            )
        yield from self._edited

    def warnings(self) -> Iterator[str]:
        if self._fuller:
            parts = " and ".join(sorted(set().union(*self._fuller.values())))
            yield (
                f"The run stored {_rows(self._fuller)} without the {parts} that the plan's table "
                "gives, and goes on with them as they were stored. To use the table as it is, "
                "choose another --out."
            )
        if self._keyed:
            yield "The stored questions have their references in them, which the models see."

    def _compare(self, before: Record, after: Record) -> None:
        if (before["type"], after["type"]) == ("AnswerGiven", "WorkFailed") and not _bare(before):
            return  # An earlier release stored a row with an error as a blank answer.
        # A row may move within its table without changing what it says.
        keys = {*before, *after} - LINE_KEYS - {"index"}
        changed = {key for key in keys if not same_but_for_secrets(before.get(key), after.get(key))}
        if after["type"] == before["type"] == "AnswerGiven" and same_answer(before, after):
            changed -= set(ANSWER_FIELDS)
        # An earlier release read fewer columns of the very same file, and its runs must resume.
        gained = {key for key in changed if key not in before} - {"category"}
        if self._format > 1:
            gained -= _ASKED_WITH
        if gained & {"messages", "turns"}:
            changed -= {"text", "reference"}  # The conversation was sent as JSON, or not at all.
        if "other_columns" in changed and _agree(before, after):
            gained.add("other_columns")  # A function that joins is given more of them.
        stem, lettered, _ = _bare(after).rpartition("\n\nA. ")
        stem = stem if lettered else _bare(after)
        if lettered and stem == _bare(before) and self._format == 1:
            gained.add("options")
            changed -= {"text", "reference"}  # The reference has become the option's letter.
        if "reference" in gained and stem and _bare(before).startswith(stem):
            self._keyed |= "text" in changed
            changed.discard("text")  # With no header, the whole line was the question.
        if misread := _misread(before, after, changed):
            self._fuller.setdefault(before["question"], set()).add(misread)
        elif edits := _named(changed - gained, before, after):
            row = " by ".join(repr(before[key]) for key in ("question", "model") if key in before)
            self._edited.append(f"The {' and '.join(edits)} of {row} changed in the plan's table.")
        elif gained:
            self._fuller.setdefault(before["question"], set()).update(_named(gained, before, after))


def _misread(before: Record, after: Record, changed: set[str]) -> str | None:
    """Name what an earlier release missed in the same row, if that explains the changes."""
    first = str(after.get("reference")).replace(", ", " | ")
    stored = str(before.get("reference")).replace(", ", " | ")
    if changed == {"reference"} and first.startswith(
        (f"One of: {stored} | ", f"All of: {stored} | ")
    ):
        return "further targets"
    if before["type"] == "WorkFailed" and before["reason"] == "error":
        own = changed == {"reason"} and after["reason"] == "exception"
        return "cause of the error" if own else None
    if (before["type"], after["type"]) == ("AnswerGiven", "WorkFailed"):
        return "error" if after["reason"] in ("error", "exception") else None
    ending = f'"content": {json.dumps(after.get("text"), ensure_ascii=False)}}}]'
    if (
        "text" in changed
        and changed <= {"text", "latency_s"}
        and before.get("text", "").endswith(ending)
    ):
        return "start of the answer"  # A solver's examples were taken for part of it.
    return None


def _named(fields: set[str], before: Record, after: Record) -> list[str]:
    """Name a row's fields as its table does."""
    names = fields - {"other_columns"}
    if "other_columns" in fields:
        old, new = (
            {(cell["name"], cell["value"]) for cell in row.get("other_columns", ())}
            for row in (before, after)
        )
        names |= {f"column {name!r}" for name, _ in old ^ new}
    return sorted(names)


def _agree(before: Record, after: Record) -> bool:
    return all(cell in after.get("other_columns", ()) for cell in before.get("other_columns", ()))


def _is_comment(record: Record) -> bool:
    """An earlier release asked the comments above a table, and its runs must resume."""
    return record["type"] == "QuestionAsked" and _bare(record).startswith("#")


def _bare(question: Record) -> str:
    return str(question.get("text", "")).replace('"', "").strip()


def _rows(questions: Mapping[str, object]) -> str:
    first = next(iter(questions))
    return f"{len(questions):,} rows (first {first!r})" if len(questions) > 1 else f"row {first!r}"
