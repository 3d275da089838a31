"""The answers to read first: those with the most faults, and then the lowest scores."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.checks.results import check_results
from peerjury.projections.grading.references import grades_of, references_of
from peerjury.projections.scores.coded import NOBODY, Scores
from peerjury.projections.scores.failures import failed_tries, own_failures
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import means


@dataclass(frozen=True)
class WorstAnswer:
    question: str
    model: str
    trial: int
    asked: str | None
    answer: str | None
    """None where the model failed to give one."""
    faults: list[str]
    score: float | None
    """The mean of the judges' scores that count."""
    reason: str | None
    """That of the judge who scored it lowest, and said why."""


def worst_answers(judged: WeightedScores, most: int) -> list[WorstAnswer]:
    """Return one answer for each of the worst questions. None that is faultless and top-scored."""
    scores, marks = judged.scores, judged.fresh
    marks = marks[marks.question < len(scores.questions)]
    marked = scores.keys_of(marks)
    keys, answer = np.unique(marked, return_inverse=True)
    score = dict(zip(keys.tolist(), means(answer, marks.score).tolist(), strict=True))
    faults: defaultdict[int, list[str]] = defaultdict(list)
    for key, fault in _faults(scores):
        faults[key].append(fault)
    low, high = scores.scale
    candidates = {*faults, *(key for key, value in score.items() if value < high)} - {NOBODY}
    chosen: dict[int, int] = {}
    for key in sorted(candidates, key=lambda k: (-len(faults.get(k, ())), score.get(k, low), k)):
        chosen.setdefault(key // (len(scores.models) * len(scores.trials)), key)
        if len(chosen) == most:
            break
    found, reasons = [], scores.tables.read("marks", ["reason"])["reason"]
    for key in chosen.values():
        own = marks[marked == key]
        said = reasons.take(own.row[np.argsort(own.score, kind="stable")]).drop_null().to_pylist()
        reason = said[0] if said else None
        found.append(WorstAnswer(*_about(scores, key), faults[key], score.get(key), reason))
    return found


def _faults(scores: Scores) -> Iterator[tuple[int, str]]:
    failed, tries = set(own_failures(scores).tolist()), failed_tries(scores.tables)
    for key, message in _keyed(scores, tries, "message"):
        if key in failed:
            yield key, f"no answer: {message}"
    if references := references_of(scores):
        grading, answers, grade = grades_of(scores, references)
        wrong = (grade != 1) & ~grading.unread
        questions = scores.split_keys(answers[wrong])[0].tolist()
        for key, question, each in zip(answers[wrong], questions, grade[wrong], strict=True):
            kind = "wrong" if each == 0 else "no clear final answer"
            yield int(key), f"{kind}, expected {references[question].splitlines()[-1]}"
    results = check_results(scores.tables, scores.rules)
    for key, check in _keyed(scores, results.filter(pc.invert(results["passed"])), "check"):
        if key not in failed:
            yield key, f"fails {check}"


def _keyed(scores: Scores, table: pa.Table, column: str) -> Iterator[tuple[int, str]]:
    return zip(scores.keys_in(table).tolist(), table[column].to_pylist(), strict=True)


def _about(scores: Scores, key: int) -> tuple[str, str, int, str | None, str | None]:
    """Return an answer's question, model and trial, and the two texts."""
    asked, at, author = (int(each[0]) for each in scores.split_keys(np.array([key])))
    question, model, trial = scores.questions[asked], scores.models[author], scores.trials[at]
    on_question = pc.field("question") == question
    is_own = on_question & (pc.field("model") == model) & (pc.field("trial") == trial)
    texts = (
        scores.tables.read("questions", ["question", "text"]).filter(on_question),
        scores.tables.read("answers", ["question", "model", "trial", "text"]).filter(is_own),
    )
    text, answer = (each["text"][-1].as_py() if len(each) else None for each in texts)
    return question, model, trial, text, answer
