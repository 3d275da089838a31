"""Every check's result on every answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.checks import Check, Column
from peerjury.events.plan.rules import Rules
from peerjury.projections.checks.answers import (
    KEY,
    Answers,
    cells_of,
    counted_rows,
    failed_answers,
    stored_columns,
)
from peerjury.projections.checks.values import prepared, prepared_cell
from peerjury.projections.tables import Tables

SCHEMA = pa.schema(
    {
        "question": pa.string(),
        "model": pa.string(),
        "trial": pa.int64(),
        "check": pa.string(),
        "passed": pa.bool_(),
        "reason": pa.string(),
    }
)
_NOT_RUN = "The check has not run on this answer. Run the plan again."


def check_names(tables: Tables, rules: Rules) -> list[str]:
    """List the built-in checks, and then the Python ones."""
    planned = [spec.name for spec in tables.plan.with_role("check")]
    # The log keeps the results of a check that has since left the plan.
    run = tables.read("check_runs", ["check"])["check"].unique().to_pylist()
    return list(dict.fromkeys([*rules.checks, *planned, *run]))


def check_results(tables: Tables, rules: Rules) -> pa.Table:
    """Return a row for each answer and check, with `passed` and the `reason`.

    A model's own failure fails every check. `passed` is null after an outage or a check's crash.
    An empty cell skips only the key that reads it. If no key is left, the answer has no row.
    """
    key = "checks", rules.model_dump_json(include={"checks", "exclude", "failed_answers"})
    if key not in tables.derived:
        tables.derived[key] = pa.concat_tables([SCHEMA.empty_table(), *_results(tables, rules)])
    return tables.derived[key]


def _results(tables: Tables, rules: Rules) -> Iterator[pa.Table]:
    if not (names := check_names(tables, rules)):
        return
    run = _Run(tables, rules)
    for name in names:
        if check := rules.checks.get(name):
            yield from run.built_in(name, check)
        else:
            yield from run.in_python(name)


def _rows(answers: pa.Table, name: str, passed: Any, reason: Any) -> pa.Table:
    columns = [*answers.select(KEY).columns, pa.repeat(name, len(answers)), passed, reason]
    return pa.table(columns, schema=SCHEMA)


class _Run:
    def __init__(self, tables: Tables, rules: Rules) -> None:
        self._tables, self._rules = tables, rules
        self._answers, self._failed = Answers(tables, rules), failed_answers(tables, rules)

    def built_in(self, name: str, check: Check) -> Iterator[pa.Table]:
        from peerjury.projections.checks import built_in  # Most runs have no checks.

        answers, failed = self._answers.table.select(KEY), self._failed
        values = {kind: self._by_question(kind, value) for kind, value in check.given.items()}
        found: dict[int, str | None] = {}
        for kind, value in check.given.items():
            rows: Sequence[int]
            if (by_question := values[kind]) is None:
                rows, each = range(len(answers)), [prepared(kind, value)] * len(answers)
            else:
                rows = [row for row, each in enumerate(self._questions) if each in by_question]
                each = [by_question[self._questions[row]] for row in rows]
            new = zip(rows, built_in.reasons(kind, self._answers, rows, each), strict=True)
            found |= {row: found.get(row) or why for row, why in new} if found else dict(new)
        if None not in values.values():
            filled = [question for each in values.values() for question in each or ()]
            failed = failed.filter(pc.is_in(failed["question"], pa.array(filled, pa.string())))
        tested = sorted(found)
        reason = pa.array([found[row] for row in tested], pa.string())
        if len(tested) < len(answers):
            answers = answers.take(pa.array(tested, pa.int64()))
        yield _rows(answers, name, reason.is_null(), reason)
        yield self._unanswered(name, failed)

    def in_python(self, name: str) -> Iterator[pa.Table]:
        runs = self._tables.read("check_runs").filter(pc.field("check") == name)
        runs = counted_rows(runs, self._rules).select([*KEY, "seq", "passed", "reason"])
        found = self._answers.table.select(KEY).join(runs, KEY, use_threads=False).sort_by("seq")
        reason = pc.if_else(found["seq"].is_null(), _NOT_RUN, found["reason"])
        yield _rows(found, name, found["passed"], reason)
        yield self._unanswered(name, self._failed)

    def _unanswered(self, name: str, failed: pa.Table) -> pa.Table:
        counts = self._rules.failed_answers == "lowest"
        rows = failed.select(["own", "reason", "message"]).to_pylist()
        passed = [False if counts and row["own"] else None for row in rows]
        reasons = [f"No answer ({row['reason']}): {row['message']}" for row in rows]
        return _rows(failed, name, passed, reasons)

    def _by_question(self, kind: str, value: Any) -> dict[str, Any] | None:
        if not isinstance(value, Column):
            return None
        read: Callable[[str], Any] = cache(partial(prepared_cell, kind))
        found = {}
        for question, cell in cells_of(value, self._columns).items():
            with suppress(ValueError):  # `refuse_bad_checks` reports it.
                found[question] = read(cell)
        return found

    @cached_property
    def _questions(self) -> list[str]:
        return list(self._answers.table["question"].to_pylist())

    @cached_property
    def _columns(self) -> dict[str, dict[str, str]]:
        return stored_columns(self._tables)
