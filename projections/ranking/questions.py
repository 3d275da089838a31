"""Which questions were hard, which split the judges, and who asks the hard ones."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.scores.coded import NOBODY, Floats, codes
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import centred, means, paired, sums
from peerjury.projections.statistics.uncertainty import clustered_means, compact, figure, ratio
from peerjury.projections.tables import Tables

_LISTED = 10


@dataclass(frozen=True)
class Question:
    question: str
    text: str | None
    category: str | None
    asker: str | None
    mean_score: float | None
    dispute: float | None
    """The standard deviation among judges of one answer, net of leniency; for battles, of the
    results of one pairing, from 0 to 1."""
    judgments: int


@dataclass(frozen=True)
class Asker:
    """How hard a model's questions were: the lower the mean score, the harder."""

    asker: str
    questions: int
    mean_score: Estimate


@dataclass(frozen=True)
class QuestionReport:
    hardest: list[Question]
    most_disputed: list[Question]
    askers: list[Asker]


def questions(counted: WeightedScores) -> QuestionReport:
    """List the ten at each extreme. They are picked for being extreme, so they overstate it."""
    scores, marks = counted.scores, counted.fresh
    named, weight = len(scores.questions), counted.weight(marks)
    total, mass = (sums(marks.question, x, named) for x in (weight * marks.score, weight))
    mean, dispute = ratio(total, mass)[:named], _dispute(counted)[:named]
    judgments = np.bincount(np.append(marks.question, counted.battles.question), minlength=named)
    hardest = _lowest(mean)
    disputed = _lowest(np.where(dispute > 1e-9, -dispute, np.nan))
    texts = question_texts(scores.tables, [scores.questions[q] for q in (*hardest, *disputed)])
    asked = scores.tables.read("questions", ["question", "asker"]).drop_null()
    askers = sorted(pc.unique(asked["asker"]).to_pylist())
    asker = np.full(scores.clusters + 1, NOBODY)
    asker[codes(asked["question"], scores.questions)] = codes(asked["asker"], askers)

    def described(question: int) -> Question:
        name = scores.questions[question]
        return Question(
            question=name,
            text=texts.get(name),
            category=scores.category_of.get(name),
            asker=None if asker[question] == NOBODY else askers[asker[question]],
            mean_score=figure(mean[question]),
            dispute=figure(dispute[question]),
            judgments=int(judgments[question]),
        )

    known = np.flatnonzero(~np.isnan(mean) & (asker[:named] != NOBODY))
    asking = clustered_means(mean[known], known, asker[known], max(len(askers), 1))
    return QuestionReport(
        hardest=[described(question) for question in hardest],
        most_disputed=[described(question) for question in disputed],
        askers=[
            Asker(askers[code], int(asking.clusters[code]), asking.estimate(code, counted.bounds))
            for code in _lowest(asking.value, len(askers))
        ],
    )


def question_texts(tables: Tables, names: list[str]) -> dict[str, str]:
    asked = tables.read("questions", ["question", "text"]).drop_null()
    wanted = asked.filter(pc.is_in(asked["question"], pa.array(names, pa.string())))
    return dict(zip(*wanted.to_pydict().values(), strict=True))


def _lowest(values: Floats, count: int = _LISTED) -> list[int]:
    order = np.argsort(values.round(9), kind="stable")[:count]
    return [int(place) for place in order if not np.isnan(values[place])]


def _dispute(counted: WeightedScores) -> Floats:
    marks, battles, models = counted.fresh, counted.battles, counted.models
    if len(marks):
        # Each trial is an answer of its own, or a flaky model would pass for a split panel.
        answers = counted.scores.keys_of(marks)
        question, (_, item) = marks.question, compact(answers)
        leniency = means(marks.judge + 1, centred(marks.score, item))
        values = marks.score - leniency[marks.judge + 1]
    else:
        battles = battles[battles.question < len(counted.scores.questions)]
        question, (pair, values) = battles.question, battles.oriented(models)
        asked = counted.scores.question_trials(question, battles.trial)
        _, item = compact(paired(asked, pair, models**2))
    squares = sums(question, centred(values, item) ** 2, counted.scores.clusters)
    return np.sqrt(ratio(squares, sums(question, 1 - 1 / sums(item)[item], len(squares))))
