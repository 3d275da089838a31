"""Refusing checks and requirements that cannot be tested, before a call or a report."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, get_args

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.checks import FIGURES, MEASURED, Bound, Check, Column
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Figure
from peerjury.events.schema import QuestionAsked
from peerjury.projections.checks.answers import QUESTION_FIELDS, cells_of
from peerjury.projections.checks.values import prepared, prepared_cell

_RESERVED = (*FIGURES, *get_args(Figure))
NOT_ON_AUDITS = "checks: an audit has claims, and no answers for a check to read. Remove the key."


def refuse_bad_plan(plan: Plan, asked: Iterable[QuestionAsked]) -> None:
    """Test a plan's rules against the questions that its tables give."""
    if not (rules := plan.rules) or not (rules.checks or rules.require):
        return
    if plan.audit and rules.checks:
        raise BadInput(f"{plan.where('rules', 'checks')}: {NOT_ON_AUDITS}")
    columns: dict[str, dict[str, str]] = {}
    for event in asked:
        cells = {name: getattr(event, name) for name in QUESTION_FIELDS} | {"id": event.question}
        for name, cell in (cells | {cell.name: cell.value for cell in event.metadata}).items():
            if cell and cell.strip():
                columns.setdefault(name, {})[event.question] = cell
    functions = [spec.name for spec in plan.with_role("check")]
    criteria = () if getattr(plan.judged, "ballot", None) == "pairwise" else plan.judged.criteria
    try:
        refuse_bad_checks(rules.checks, columns, taken=[*functions, *criteria])
        refuse_bad_requirements(rules.require, [*rules.checks, *functions], criteria)
    except BadInput as error:
        key = str(error).partition(": ")[0].split(".", 1)
        raise BadInput(f"{plan.where('rules', *key)}: {error}") from None


def refuse_bad_checks(
    checks: Mapping[str, Check], columns: dict[str, dict[str, str]], taken: Collection[str]
) -> None:
    for name, check in checks.items():
        if name in _RESERVED or name in taken:
            raise BadInput(
                f"checks.{name}: a figure, a criterion or a Python check has this name. "
                "Give the check another."
            )
        for kind, value in check.given.items():
            try:
                _read(kind, value, columns)
            except ValueError as error:
                raise BadInput(f"checks.{name}: {kind}: {str(error).rstrip('.')}.") from None


def _read(kind: str, value: Any, columns: dict[str, dict[str, str]]) -> None:
    if not isinstance(value, Column):
        prepared(kind, value)
        return
    if not (cells := cells_of(value, columns)):
        raise ValueError(
            f"the questions have no column {value.column!r}, or it is empty. "
            f"{suggest(value.name, columns)} A run keeps a column only if its plan names it or it "
            "has few values"
        )
    for cell, question in {cell: question for question, cell in cells.items()}.items():
        try:
            prepared_cell(kind, cell)
        except ValueError as error:
            raise ValueError(f"column {value.column!r} of question {question}: {error}") from None


def refuse_bad_requirements(
    require: Mapping[str, str], checks: Collection[str], criteria: Collection[str]
) -> None:
    known = [*checks, *criteria, *FIGURES]
    for name, rule in require.items():
        if name not in known:
            raise BadInput(
                f"require.{name}: no check, criterion or figure has this name. "
                + suggest(name, known)
            )
        if name in MEASURED and rule == "all":
            raise BadInput(f'require.{name}: give a limit such as "<= 2", no_worse or any.')
        is_rate = name in checks or (name == "accuracy" and name not in criteria)
        if is_rate and (bound := Bound.of(rule)) and not 0 <= bound.limit <= 1:
            raise BadInput(f'require.{name}: a rate lies from 0 to 1. Write ">= 0.9" or ">= 90%".')
