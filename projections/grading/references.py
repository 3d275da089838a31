"""A run's reference answers, and the grade of each answer to one."""

import re
from dataclasses import dataclass

import numpy as np

from peerjury.projections.scores.coded import Scores, codes
from peerjury.projections.statistics.arrays import Codes, Floats, Mask
from peerjury.projections.statistics.uncertainty import compact

_PLACEHOLDER = re.compile(
    r"NA|nan|[-–—?_]+|(?i:n ?[/.] ?a|tb[acd]|to ?do|not (?:applicable|available|provided|given)"
    r"|no(?:ne)? (?:reference|provided|given)(?: answer)?|see rubric|open[- ]ended"
    r"|(?:answers? (?:may|will) vary))"
)
"""`Na`, `NaN`, `None` and `null` can be right answers, so they are not among these."""


def is_placeholder(reference: str) -> bool:
    """Tell whether a cell only says that there is no reference."""
    return _PLACEHOLDER.fullmatch(reference.strip(" \t\r\n.()[]<>#")) is not None


def references_of(scores: Scores) -> dict[int, str]:
    """Return the reference of each question that has one."""
    asked = scores.tables.read("questions", ["question", "reference"]).drop_null()
    places = codes(asked["question"], scores.questions).tolist()
    given = zip(places, asked["reference"].to_pylist(), strict=True)
    return {
        question: text for question, text in given if question >= 0 and not is_placeholder(text)
    }


@dataclass(frozen=True)
class Grading:
    questions: int
    unread: Mask
    """Which answers are to a formula that only the `math` extra can read, and so are left out."""
    formulas: int
    """Those, and the answers that are such formulas themselves, which earn no credit."""


def usable_references(references: dict[int, str]) -> dict[int, str]:
    from peerjury.projections.grading.grader import gradable  # Its patterns are slow to compile.

    return {question: text for question, text in references.items() if gradable(text)}


def grades_of(scores: Scores, references: dict[int, str]) -> tuple[Grading, Codes, Floats]:
    """Return what could be graded, the answers to usable references, and 1, 0 or NaN for each."""
    key, kept = (
        ("grades", repr((scores.models, scores.questions, scores.trials))),
        scores.tables.derived,
    )
    if key not in kept:
        kept[key] = _grades(scores, references)
    found: tuple[Grading, Codes, Floats] = kept[key]
    return found


def _grades(scores: Scores, references: dict[int, str]) -> tuple[Grading, Codes, Floats]:
    # Its patterns are slow to compile.
    from peerjury.projections.grading.grader import NeedsMath, grade_or_raise, needs_math

    usable = usable_references(references)
    table = scores.tables.read("answers", ["question", "model", "trial", "text"])
    keys = scores.keys_in(table)
    question = scores.split_keys(keys)[0]
    rows = np.flatnonzero(np.isin(question, list(usable)))
    answers, answer = compact(keys[rows])
    last = np.zeros(len(answers), np.int64)
    np.maximum.at(last, answer, rows)
    texts = zip(table["text"].take(last).to_pylist(), question[last].tolist(), strict=True)
    asked = scores.tables.read("questions", ["question", "text"]).drop_null()
    places = codes(asked["question"], scores.questions).tolist()
    wording = dict(zip(places, asked["text"].to_pylist(), strict=True))
    found, formulas = np.full(len(answers), np.nan), 0
    for row, (text, each) in enumerate(texts):
        try:
            found[row] = grade_or_raise(text, usable[each], wording.get(each, ""))
        except NeedsMath:
            formulas += 1
    # Only a whole question may be left out. Otherwise a model could skip one by its wording.
    unread = np.isin(question[last], [each for each, text in usable.items() if needs_math(text)])
    return Grading(len(usable), unread, formulas), answers, found
