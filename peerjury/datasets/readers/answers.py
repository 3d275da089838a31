"""Tables of answers, and of the claims that evaluators make in an audit."""

import math
import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.datasets.columns import EARLIER, OWN_CONTEXT, SOURCE_SPAN, TRACE
from peerjury.datasets.readers.arrays import records, roles, rounds, truths
from peerjury.datasets.readers.attachments import Attacher
from peerjury.datasets.readers.errors import is_exception, is_outage, stated_error
from peerjury.datasets.reconcile import same_answer
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.lists import listed_in
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable, listed
from peerjury.events.base import Notice, storable
from peerjury.events.errors import BadInput
from peerjury.events.failures import is_own_failure
from peerjury.events.messages.reading import UnknownShape, chat_record
from peerjury.events.schema import Record
from peerjury.events.trimming import answer_fields, chat_in

REPEAT_AS_TRIAL = {"trial": ("repeat",)}

_LONGEST_MESSAGE = 1000
_ERROR_TEXT = re.compile(r"\W{0,2}(\w*(error|exception)[]:$(]|traceback \()", re.IGNORECASE)
_SOURCE_TYPES = {name: name for name in ("primary", "aggregator", "none")}
_LABELS = {name: name for name in ("verified", "estimated", "missing")}

Answered = dict[tuple[object, ...], Record]
"""Each answer met so far, by its `answer_key`."""


def answer_key(record: Record) -> tuple[object, ...]:
    return tuple(map(record.get, ("question", "model", "role", "experiment", "round", "trial")))


def is_new(record: Record, answered: Answered, place: str) -> bool:
    """Note an answer. One met before is not new, and a different one in its place is refused."""
    stored = answered.setdefault(answer_key(record), record)
    if stored is not record and not same_answer(stored, record):
        what = "report on" if "claims" in record else "answer to question"
        raise BadInput(
            f"{place}: {record['model']!r} already has a different {what} "
            f"{record['question'][:60]!r}. Keep one, or give the other a name (--set model=NAME, "
            "or model={file}), a `trial` number or a run of its own."
        )
    return stored is record


def trial_numbers(table: InputTable, column: str = "trial") -> pa.Array:
    """A column of this name may hold something else, such as the name of a clinical trial."""
    try:
        return table.amounts(column, whole=True)
    except BadInput:
        return pa.nulls(len(table), pa.int64())


def answer_records(table: InputTable, answered: Answered) -> list[Record]:
    """Return the answer or the failure of every trial. Here a `repeat` can only be a trial."""
    table.require("question", "model", "answer")
    columns = {
        "question": table.names("question", required=True),
        "model": table.names("model", required=True),
        "text": table.column("answer").fill_null(""),
        "truncated": truths(table, "truncated"),
        "latency_s": table.amounts("latency_s"),
        "cost_usd": table.amounts("cost_usd"),
        "trial": trial_numbers(table) if "trial" in table else table.amounts("repeat", whole=True),
        "error": table.mapped("error", stated_error),
        "failure": table.mapped("failure", lambda text: text if is_own_failure(text) else None),
    }
    if OWN_CONTEXT in table:
        columns["context"] = table.mapped(OWN_CONTEXT, lambda text: text if text.strip() else None)
    if SOURCE_SPAN in table:
        columns[SOURCE_SPAN] = table.column(SOURCE_SPAN)
    if EARLIER in table:
        columns["earlier"] = _earlier_replies(table)
    if EXPORT_MARK in table:
        columns |= {"role": roles(table), **rounds(table)}
    found, chats = [], _chats(table)
    for row, record in enumerate(records(columns, type="AnswerGiven")):
        trial, error, reason = (record.pop(key, None) for key in ("trial", "error", "failure"))
        if row in chats:
            record |= chats[row]
        blank = (reason or trial is not None) and not record["text"].strip()
        if blank or (error and _failed(record["text"], error)):
            failure = failed_answer(record["question"], record["model"], error, reason, trial)
            found.append(failure | {key: record[key] for key in record.keys() & {SOURCE_SPAN}})
            continue
        if trial:
            record["trial"] = trial
        if is_new(record, answered, table.place(row)):
            found.append(record)
    return found


def _chats(table: InputTable) -> dict[int, Record]:
    """Return, by row, the fields of each answer whose cell holds a chat."""
    exported = EXPORT_MARK in table and TRACE in table
    cells, found = table.column(TRACE if exported else "answer"), {}
    attacher = Attacher(table, strict=False)  # A trace whose media is lost goes to review.
    rows = pc.indices_nonzero(pc.match_substring_regex(cells, r"^\s*[\[{]"))
    for row, cell in zip(rows.to_pylist(), cells.take(rows).to_pylist(), strict=True):
        try:
            said = chat_in(cell, partial(attacher.attach, row))
        except UnknownShape as problem:
            if table.named and table.named.old_run:  # It holds such cells as text, and must finish.
                continue
            remedy = "Or map `answer` to the reply's text, as in --map answer=COLUMN.-1.content."
            raise table.fault(row, f"{problem} {remedy}") from None
        if said is not None:
            found[row] = chat_record(said) if exported else answer_fields(said)
    return found


def _failed(text: str, error: str) -> bool:
    """Text beside an error is an answer, unless it is that error or an outage cut it short."""
    said = text.strip()
    return not said or said == error or bool(_ERROR_TEXT.match(said)) or is_outage(error)


def unscored_failures(table: InputTable, lowest: float) -> list[Record]:
    """Return the failed answers that a table of scores tells of in its `error` column.

    The error is the judge's if the answer is there, or if any judge scored it. A score at the
    bottom of the scale beside an outage is no score, but only how that tool counts an error.
    """
    errors = table.mapped("error", stated_error)
    if errors.null_count == len(errors) or EXPORT_MARK in table:
        return []
    columns = {name: table.names(name, required=True) for name in ("question", "model")}
    columns |= {"trial": trial_numbers(table), "error": errors}
    columns["text"] = table.column("answer").fill_null("")
    failures, given = {}, set()
    for row, score in zip(records(columns), table.scores()[0].tolist(), strict=True):
        key, error = (row["question"], row["model"], row.get("trial")), row.get("error")
        unscored = error and (math.isnan(score) or (score <= lowest and is_outage(error)))
        if error and unscored and not row["text"].strip():
            failures[key] = failed_answer(*key[:2], error, None, key[2])
        elif row["text"].strip() or not math.isnan(score):
            given.add(key)
    return [failure for key, failure in failures.items() if key not in given]


def check_errors(table: InputTable, notice: Notice) -> None:
    """Point out the answers that count as given although they have an error."""
    cells = zip(table.texts("answer"), listed(table.mapped("error", stated_error)), strict=True)
    rows = [
        row for row, (text, error) in enumerate(cells) if error and not _failed(text or "", error)
    ]
    if rows:
        notice(
            f"{table.place(rows[0])} has both an answer and the error "
            f"{table.value('error', rows[0])!r} ({len(rows):,} in all). Such answers count as "
            "given. If they failed, leave the answer empty."
        )


def failed_answer(
    question: str,
    model: str,
    error: str | None = None,
    reason: str | None = None,
    trial: int | None = None,
) -> Record:
    failure = {"type": "WorkFailed", "model": model, "step": "answer", "question": question}
    cause = "empty" if not error else "exception" if is_exception(error) else "error"
    return failure | {
        **({"trial": trial} if trial else {}),
        "retry": False,
        "reason": reason or cause,
        "message": (error or "The answer is blank.")[:_LONGEST_MESSAGE],
    }


def _earlier_replies(table: InputTable) -> pa.Array:
    found = []
    for row, cell in enumerate(table.texts(EARLIER)):
        replies = listed_in(cell) if cell and cell.strip() else []
        if replies is None or not all(isinstance(reply, str) for reply in replies):
            raise table.fault(row, f'write {EARLIER} as a JSON list of texts: ["First reply"].')
        found.append([storable(str(reply)) for reply in replies] or None)
    return pa.array(found, pa.list_(pa.large_string()))


def claim_records(
    table: InputTable, answered: Answered, role: str | None, warn: WarningHandler
) -> list[Record]:
    """Return one report for each evaluator and target, with its values as they were typed."""
    table.require("evaluator", "target", "cited", "metric", "value")
    owners = {
        "question": table.names("target", required=True),
        "model": table.names("evaluator", required=True),
        "role": roles(table),
        **rounds(table),
    }
    cells = {
        # In an export, a row without a metric stands for a report that had no readable cell.
        "metric": table.names("metric", required=EXPORT_MARK not in table),
        **{
            name: table.names(name) for name in ("value", "cited", "denominator", "source", "as_of")
        },
        "reason": table.column("reason"),
        "source_type": table.choices("source_type", _SOURCE_TYPES, warn),
        "label": table.choices("label", _LABELS, warn),
    }
    reports: dict[tuple[object, ...], tuple[int, Record]] = {}
    rows = zip(records(owners, type="AnswerGiven", text=""), records(cells), strict=True)
    for row, (owner, claim) in enumerate(rows):
        if (role or owner.pop("role", None)) == "arbiter":
            owner["role"] = "arbiter"
        _, report = reports.setdefault(answer_key(owner), (row, owner))
        if "cited" in claim:
            report.setdefault("cited", claim["cited"])
        if "metric" in claim:
            report.setdefault("claims", []).append(claim)
    return [
        report for row, report in reports.values() if is_new(report, answered, table.place(row))
    ]
