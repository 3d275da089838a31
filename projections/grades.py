"""Standings from pass or fail: each answer's grade takes the place of the judges' scores.

A grade is a score on a scale of 0 to 1. So intervals, findings, gates and routes treat it as they
treat any other score, and so do the rules for failed and unscored answers.
"""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import NO_REFERENCES, Figure, Rules
from peerjury.events.plan.tournament import is_judged
from peerjury.events.schema import AnswerId
from peerjury.projections.checks.results import check_names, check_results
from peerjury.projections.grading.references import grades_of, references_of, usable_references
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Scores, codes
from peerjury.projections.scores.failures import answered_keys
from peerjury.projections.scores.graded import JUDGED_FIGURES, GradedTables
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import means
from peerjury.projections.tables import Tables


def ranked_rows(judged: WeightedScores) -> WeightedScores:
    """Return the rows that the standings rest on: the judges' own, or grades if the rules say."""
    scores, wanted = judged.scores, judged.scores.rules.rank_by
    by_default = wanted == Rules().rank_by and _nobody_judges(scores.tables.whole)
    if wanted in JUDGED_FIGURES and not by_default:
        return judged
    scores.rules.check_rank_by(check_names(scores.tables.whole, scores.rules))
    if wanted == "accuracy" or by_default:
        if questions := _gradable_questions(scores):
            return _graded(judged, "accuracy", *_accuracy(scores), questions)
        if not by_default and scores.tables is scores.tables.whole:
            raise BadInput(NO_REFERENCES)
    names = _binding_checks(scores) if by_default or wanted == "pass_rate" else [wanted]
    if not names or wanted == "accuracy":
        return judged
    results = check_results(scores.tables, scores.rules)
    results = results.filter(codes(results["check"], names) != NOBODY)
    questions = results["question"].unique().to_pylist()
    return _graded(judged, "pass_rate", *_passes(scores, results), questions)


def _nobody_judges(tables: Tables) -> bool:
    """A judge that is planned and down does not change what a run is ranked by."""
    if tables.kind == "audit" or tables.plan.jury or is_judged(tables.plan.models):
        return False
    roles = (tables.read(name, ["role"], coded=["role"])["role"] for name in ("marks", "battles"))
    return all((codes(each, ["peer", "juror"]) == NOBODY).all() for each in roles)


def _binding_checks(scores: Scores) -> list[str]:
    """Return the checks, but for those that `require` lets fall."""
    names = check_names(scores.tables, scores.rules)
    return [name for name in names if scores.rules.require.get(name) != "any"]


def _gradable_questions(scores: Scores) -> list[str]:
    if not (references := references_of(scores)):
        return []
    return [scores.questions[code] for code in usable_references(references)]


def _accuracy(scores: Scores) -> tuple[Codes, Floats]:
    """An answer with no clear final statement is not right, so evading cannot raise accuracy."""
    grading, answers, grade = grades_of(scores, references_of(scores))
    return answers[~grading.unread], (grade[~grading.unread] == 1).astype(np.float64)


def _passes(scores: Scores, results: pa.Table) -> tuple[Codes, Floats]:
    """Grade 0 an answer that failed any of these checks. Otherwise NaN if one is unknown, or 1."""
    keys = scores.keys_in(results)
    answered = np.isin(keys, answered_keys(scores))
    passed = pc.cast(results["passed"], pa.float64()).to_numpy()[answered]
    answers, answer = np.unique(keys[answered], return_inverse=True)
    failed = means(answer, (passed == 0).astype(np.float64)) > 0
    return answers, np.where(failed, 0.0, means(answer, passed))


def _graded(
    judged: WeightedScores, figure: Figure, answers: Codes, grades: Floats, questions: Sequence[str]
) -> WeightedScores:
    """A model's failure to answer counts only on the `questions` that could have been graded."""
    scores, tables = judged.scores, judged.scores.tables
    failures = tables.read("failures").filter(pc.field("step") == "answer")
    graded = GradedTables(
        **{field.name: getattr(tables, field.name) for field in fields(Tables)},
        figure=figure,
        replaced={
            "marks": _as_marks(scores, answers, grades),
            "battles": tables.read("battles").slice(0, 0),
            "failures": failures.filter(codes(failures["question"], questions) != NOBODY),
        },
    )
    rules = scores.rules.model_copy(update={"criterion_weights": {}, "judge_weights": "equal"})
    rows = WeightedScores.of(read_scores(graded, rules, like=scores), np.zeros(0))
    return replace(rows, judged=judged)


def _as_marks(scores: Scores, answers: Codes, grades: Floats) -> pa.Table:
    """Put the answers to each trial of a question on one ballot, which has no judge."""
    given = scores.tables.read("answers", ["seq", *AnswerId._fields])
    keys = scores.keys_in(given)
    order = np.argsort(keys, kind="stable")
    rows = given.take(order[np.searchsorted(keys[order], answers, "right") - 1])
    ballot = np.unique(answers // max(len(scores.models), 1), return_inverse=True)[1]
    seq = np.zeros(len(rows), np.int64)
    np.maximum.at(seq, ballot, rows["seq"].to_numpy())
    columns = {name: rows[name] for name in AnswerId._fields}
    columns |= {"seq": seq[ballot], "score": pa.array(grades, from_pandas=True)}
    constants = {"role": "peer", "mode": "blind", "repeat": 0, "anchor": False, "masked": False}
    schema = scores.tables.read("marks").schema
    for field in schema:
        if field.name not in columns:
            value = [] if pa.types.is_list(field.type) else constants.get(field.name)
            columns[field.name] = pa.array([value], field.type).take(np.zeros(len(rows), np.int64))
    return pa.table({name: columns[name] for name in schema.names}, schema)
