"""The rows of a plan's table, compared with those that the run's log has stored."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from peerjury.datasets.dataset import row_work_id
from peerjury.datasets.labels import CopyWithdrawn
from peerjury.datasets.reconcile import ANSWER_CONTENT, reconcile, same_answer
from peerjury.events.messages.reading import Chat, stored_chat
from peerjury.events.plan.named_columns import EXPECTED_COLUMNS
from peerjury.events.plan.plan import Plan
from peerjury.events.redaction import same_but_for_secrets
from peerjury.events.schema import (
    FORMAT,
    LINE_KEYS,
    OPENINGS,
    Event,
    LabelWithdrawn,
    Record,
    settled_work,
    to_record,
)
from peerjury.events.trimming import as_read_today

_ASKED_WITH = {"messages", "turns", "system", "context", "rubric", "reference", "user_scenario"}
"""Columns that the first format did not read. In a later run, to gain one is an edit."""


def is_table_row(record: Record) -> bool:
    """Tell a row of a plan's table from a question or an answer that a model wrote."""
    is_row = record["type"] in ("QuestionAsked", "AnswerGiven")
    return is_row and record["work_id"] == row_work_id(record)


class StoredRows:
    """Takes a log's records in order, and says how the plan's rows differ from them."""

    def __init__(self, plan: Plan, inputs: Sequence[Event]) -> None:
        self._plan = plan
        self._inputs = {record["work_id"]: record for record in map(to_record, inputs)}
        self._withdrawn = {each.work_id for each in inputs if isinstance(each, CopyWithdrawn)}
        self._to_withdraw: set[int] = set()
        """The `seq` of each copy that stands here, although its source has withdrawn it."""
        self._has_table = any(map(is_table_row, self._inputs.values()))
        self._stored: set[str] = set()
        self._called: set[str] = set()
        self._edited: list[str] = []
        self._removed: dict[str, None] = {}
        self._gained: dict[str, set[str]] = {}
        self._without_slices: dict[str, None] = {}
        self._checked_columns = plan.named_columns().hidden
        self._stale_columns: set[str] = set()
        self._shows_references = False
        self._format = FORMAT

    def take(self, record: Record) -> None:
        if record["type"] in OPENINGS:
            self._format = record["format"]
        if record["type"] == "RunStopped" and record["reason"] == "complete" and self._plan.jury:
            self._removed.clear()  # A jury may go on to another file, once nothing is pending.
        if record["type"] == "CallRecorded" and record["work_id"] in self._inputs:
            self._called.add(record["work_id"])
        if record["type"] == "LabelWithdrawn":
            self._to_withdraw.discard(record["label"])
        if (work := settled_work(record)) is None:
            return
        if work in self._withdrawn:
            self._to_withdraw.add(record["seq"])
        elif (row := self._inputs.get(work)) is not None:
            self._stored.add(work)
            if row["type"] != "JudgmentCast":  # A label's work id covers what it says.
                self._compare(record, row)
        elif self._has_table and is_table_row(record) and not _is_comment(record):
            self._removed[record["question"]] = None

    def unstored(self, inputs: Sequence[Event]) -> list[Event]:
        """Return the events that bring the run up to these inputs."""
        withdrawals = [LabelWithdrawn(label=seq) for seq in sorted(self._to_withdraw)]
        return [*withdrawals, *filter(self._lacks, inputs)]

    def _lacks(self, event: Event) -> bool:
        known = self._called if event.type == "CallRecorded" else self._stored
        work = to_record(event)["work_id"]
        return work not in known and work not in self._withdrawn

    def problems(self, *, function_joins: bool) -> Iterator[str]:
        parts = set().union(*self._gained.values())
        if function_joins and (columns := sorted(p for p in parts if p.startswith("column "))):
            yield (
                f"The run did not store the {' and '.join(columns)}, which a function is given. "
                "To add one, start a new run with this one under `answers:`."
            )
        if self._stale_columns:
            yield (
                f"A check reads the column {min(self._stale_columns)!r}, which the run did not "
                "store as the table now has it. To keep the answers, start a new run with this "
                "one under `answers:`."
            )
        if self._removed:
            yield (
                f"The plan's table has lost {_rows(self._removed)}. The run holds every row that "
                "it was given, and would go on to pay for and count them."
            )
        yield from self._edited

    def warnings(self) -> Iterator[str]:
        if self._gained:
            parts = " and ".join(sorted(set().union(*self._gained.values())))
            yield (
                f"The run stored {_rows(self._gained)} without the {parts} that the plan's table "
                "gives, and goes on with them as they were stored. To use the table as it is, "
                "choose another --out."
            )
        if self._shows_references:
            yield "The stored questions have their references in them, which the models see."

    def notices(self) -> Iterator[str]:
        """These change no figure, so the report does not repeat them."""
        if count := len(self._to_withdraw):
            yield f"People's labels withdrawn in the run they came from, and now here: {count:,}."
        if self._without_slices:
            yield (
                f"The run stored {_rows(self._without_slices)} without the metadata that the "
                "plan's table now gives. To store it, choose another --out."
            )

    def _compare(self, before: Record, after: Record) -> None:
        if (before["type"], after["type"]) == ("AnswerGiven", "WorkFailed") and not _bare(before):
            return  # An earlier release stored a row with an error as a blank answer.
        after = self._as_shown_before(before, after)
        found = reconcile(_compared(before), _compared(after))
        changed = set(found.differing)
        if after["type"] == before["type"] == "AnswerGiven" and same_answer(before, after):
            changed -= {*ANSWER_CONTENT, "old_trace"}
        hidden = (cell for cell in after.get("metadata", ()) if cell.get("hidden"))
        if any(cell not in before.get("metadata", ()) for cell in hidden):
            self._without_slices[before["question"]] = None
        for name in self._checked_columns:
            if not same_but_for_secrets(_cell(before, name), _cell(after, name)):
                self._stale_columns.add(name)
        # An earlier release read fewer columns of the very same file, and its runs must resume.
        gained = changed.intersection(found.added) - {"category"}
        if "tools" in gained:  # They were a column like any other.
            changed -= {f"column {name!r}" for name in ("tools", "functions", "function")}
        if self._format > 1:
            gained -= _ASKED_WITH
        if gained & {"messages", "turns"}:
            changed -= {"text", "reference"}  # The conversation was sent as JSON, or not at all.
        stem, lettered, _ = _bare(after).rpartition("\n\nA. ")
        stem = stem if lettered else _bare(after)
        if lettered and stem == _bare(before) and self._format == 1:
            gained.add("options")
            changed -= {"text", "reference"}  # The reference has become the option's letter.
        if "reference" in gained and stem and _bare(before).startswith(stem):
            self._shows_references |= "text" in changed
            changed.discard("text")  # With no header, the whole line was the question.
        if self._format < 3 and self._was_flattened(before, after, changed):
            self._gained.setdefault(before["question"], set()).add("typed messages")
        elif misread := _misread(before, after, changed):
            self._gained.setdefault(before["question"], set()).add(misread)
        elif edits := sorted(changed - gained):
            row = " by ".join(repr(before[key]) for key in ("question", "model") if key in before)
            self._edited.append(f"The {' and '.join(edits)} of {row} changed in the plan's table.")
        elif gained:
            self._gained.setdefault(before["question"], set()).update(gained)

    def _as_shown_before(self, before: Record, after: Record) -> Record:
        """A run that began with an expected answer among its visible columns goes on with it."""
        visible = {cell["name"] for cell in before.get("metadata", ()) if not cell.get("hidden")}
        if not (shown := visible & EXPECTED_COLUMNS):
            return after
        cells = after.get("metadata", ())
        if any(cell.get("hidden") and cell["name"] in shown for cell in cells):
            contestants = self._plan.with_role("answer")
            self._shows_references |= any(each.provider == "python" for each in contestants)
        kept = [
            {"name": cell["name"], "value": cell["value"]} if cell["name"] in shown else cell
            for cell in cells
        ]
        return {**after, "metadata": kept}

    @cached_property
    def _traced(self) -> set[str]:
        """The questions that have more than text in them, or in an answer."""
        return {each["question"] for each in self._inputs.values() if _is_traced(each)}

    def _was_flattened(self, before: Record, after: Record, changed: set[str]) -> bool:
        """Before format 3, some readers dropped tool calls, and took a result for the user's words.

        So such a row is known again by its last words.
        """
        if not changed or not changed <= {"text", "messages", "tools", "old_trace"}:
            return False
        if after["question"] not in self._traced:
            # Some readers also joined a message's blocks by a single line break.
            return "text" in changed and _bare(before).split() == _bare(after).split()
        if after["type"] == "AnswerGiven":
            return bool(as_read_today(before).get("text") == after["text"])
        said = (stored_chat(after) or Chat()).messages
        return (said[-1].text if said else after.get("text", "")) in before.get("text", "")


def _cell(record: Record, column: str) -> str | None:
    return next((c["value"] for c in record.get("metadata", ()) if c["name"] == column), None)


def _is_traced(record: Record) -> bool:
    said = stored_chat(record)
    return said is not None and not all(message.is_text for message in said.messages)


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
    said = as_read_today(before)
    if (
        after["type"] == "AnswerGiven"
        and changed <= {"text", "latency_s", "messages", "old_trace"}
        and "messages" in said
        and "messages" not in after
        and said["text"] == after["text"]
    ):
        return "start of the answer"  # A solver's examples were taken for part of it.
    return None


def _compared(record: Record) -> Record:
    """Return a row's fields, named as in its table, without its place or its hidden metadata."""
    left_out = {*LINE_KEYS, "index", "origin", "metadata"}
    cells = (cell for cell in record.get("metadata", ()) if not cell.get("hidden"))
    fields = {name: value for name, value in record.items() if name not in left_out}
    return fields | {f"column {cell['name']!r}": cell["value"] for cell in cells}


def _is_comment(record: Record) -> bool:
    """An earlier release asked the comments above a table, and its runs must resume."""
    return record["type"] == "QuestionAsked" and _bare(record).startswith("#")


def _bare(question: Record) -> str:
    return str(question.get("text", "")).replace('"', "").strip()


def _rows(questions: Mapping[str, object]) -> str:
    first = next(iter(questions))
    return f"{len(questions):,} rows (first {first!r})" if len(questions) > 1 else f"row {first!r}"
