"""Refusing rules that name what a log does not have."""

from collections.abc import Iterable
from functools import cached_property

import pyarrow.compute as pc

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.rules import Rules
from peerjury.projections.checks import results
from peerjury.projections.checks.answers import Answers, stored_columns
from peerjury.projections.checks.refusals import (
    NOT_ON_AUDITS,
    refuse_bad_checks,
    refuse_bad_requirements,
)
from peerjury.projections.scores.coded import entrants
from peerjury.projections.tables import Tables


def check_names(tables: Tables, rules: Rules) -> None:
    """Raise `BadInput` for the first unknown name. One that the plan holds is known."""
    known = _Known(tables.whole)
    weighed = rules.judge_weights if isinstance(rules.judge_weights, dict) else ()
    checks: list[tuple[str, Iterable[str], str, str]] = [
        ("judge_weights", weighed, "judge", "judges"),
        ("category_weights", rules.category_weights, "category", "categories"),
        ("criterion_weights", rules.criterion_weights, "criterion", "criteria"),
        ("criterion_directions", rules.criterion_directions, "criterion", "criteria"),
        ("exclude.judges", rules.exclude.judges, "judge", "judges"),
        ("exclude.models", rules.exclude.models, "model", "models"),
        ("exclude.questions", rules.exclude.questions, "question", "questions"),
    ]
    for key, names, noun, kind in checks:
        for name in names:
            if name not in (found := getattr(known, kind)):
                raise BadInput(f"{key}: this run has no {noun} {name!r}. {suggest(name, found)}")
    if rules.factor_weights and not known.is_audit:
        name = next(iter(rules.factor_weights))
        raise BadInput(
            f"factor_weights: this run has no factor {name!r}, since it is not an audit. Remove "
            "the key; criterion_weights and category_weights weigh other kinds of run."
        )


def check_requirements(tables: Tables, rules: Rules, given: Rules) -> None:
    """Raise `BadInput` for a check or a requirement of `given` that this log cannot test."""
    if not (given.checks or given.require):
        return
    if given.checks and _has_only_claims(tables.whole):
        raise BadInput(NOT_ON_AUDITS)
    tables, criteria = tables.whole, _Known(tables.whole).criteria
    functions = results.check_names(tables, Rules())
    reads_columns = any(check.columns for check in given.checks.values())
    columns = stored_columns(tables) if reads_columns else {}
    refuse_bad_checks(given.checks, columns, taken=[*functions, *criteria])
    refuse_bad_requirements(given.require, [*rules.checks, *functions], criteria)


def has_claims(tables: Tables) -> bool:
    """Tell whether a log is an audit's, or had a table of claims added."""
    kinds = tables.read("imports", ["kind"])["kind"].to_pylist()
    return tables.kind == "audit" or "claims" in kinds


def _has_only_claims(tables: Tables) -> bool:
    return tables.kind == "audit" or (has_claims(tables) and not Answers(tables, Rules()).texts)


class _Known:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def _in(self, *columns: str) -> set[str]:
        found: set[str] = set()
        for table, column in (each.split(".") for each in columns):
            found.update(
                self._tables.read(table, [column], coded=[column])[column].unique().to_pylist()
            )
        return {name for name in found if name is not None}

    @cached_property
    def is_audit(self) -> bool:
        return has_claims(self._tables)

    @cached_property
    def _audited(self) -> tuple[set[str], set[str]]:
        if not self.is_audit:
            return set(), set()
        from peerjury.projections.audit.matrix import known_names

        evaluators, targets = known_names(self._tables)
        return set(evaluators), set(targets)

    @cached_property
    def judges(self) -> set[str]:
        plan = self._tables.plan
        planned = {spec.name for spec in (*plan.with_role("judge"), *plan.with_role("arbiter"))}
        failed = self._tables.read("failures", ["model", "mode"]).drop_null()["model"].to_pylist()
        return self._in("marks.judge", "battles.judge") | planned | self._audited[0] | set(failed)

    @cached_property
    def models(self) -> set[str]:
        found = self._in("marks.model", "battles.model_a", "battles.model_b")
        return found | entrants(self._tables) | self._audited[1]

    @cached_property
    def questions(self) -> set[str]:
        tables = ("questions", "answers", "marks", "battles")
        return self._in(*(f"{table}.question" for table in tables)) | self._audited[1]

    @cached_property
    def categories(self) -> set[str]:
        spec = self._tables.plan.tournament
        planned = spec.categories if spec and not spec.has_questions else ()
        return self._in("questions.category", "marks.category", "battles.category") | set(planned)

    @cached_property
    def criteria(self) -> set[str]:
        criteria = pc.list_flatten(self._tables.read("marks", ["criteria"])["criteria"])
        given = pc.struct_field(criteria, "name").unique().to_pylist()
        spec = self._tables.plan.judged
        return {*given, *(() if getattr(spec, "ballot", None) == "pairwise" else spec.criteria)}
