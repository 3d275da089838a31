"""Where one judge and people disagree, with what each of them said."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.conversation import ANSWER_FIELDS, exchange, question_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import Battles, Marks, Scores, answer_ids
from peerjury.projections.scores.scale import Scale
from peerjury.projections.truth.labels import Labels

_LEAST_GAP = 0.15
"""Two scores disagree from this share of the scale."""

_Case = tuple[str, int, tuple[str, ...]]
"""A question, a trial, and one model or two in order of name."""


@dataclass(frozen=True)
class Said:
    """A score of `model`'s answer on the run's scale, or a vote, which has no `model`."""

    seq: int
    by: str | None
    model: str | None
    value: float
    reason: str | None


@dataclass(frozen=True)
class Disagreement:
    question: str
    trial: int
    models: list[str]
    """The author of an answer, or those of a pair."""
    judge: float
    people: float
    """Each a mean score, or a mean vote from 1 (the first model is better) to -1."""
    gap: float
    """As a share of the widest that is possible."""
    text: str | None
    answers: list[str | None]
    judge_said: list[Said]
    people_said: list[Said]


@dataclass(frozen=True)
class AsJudge:
    compared: int
    """The answers and pairs that both it and people judged."""
    disagreed: int
    disagreements: list[Disagreement]
    """The worst first."""


class _Opinions:
    """One side's scores and votes, by case."""

    def __init__(self, scores: Scores, marks: Marks, battles: Battles, scale: Scale) -> None:
        self.on: defaultdict[_Case, list[Said]] = defaultdict(list)
        head = ["seq", "question", "judge", "reason"]
        rows = scores.tables.read("marks", [*head, "model", "trial"]).take(marks.row).to_pylist()
        for row, score in zip(rows, scale.convert(marks.score, scores.scale).tolist(), strict=True):
            said = Said(row["seq"], row["judge"], row["model"], round(score, 9), row["reason"])
            self.on[row["question"], row["trial"], (row["model"],)].append(said)
        columns = [*head, "model_a", "model_b", "trial_a", "trial_b"]
        rows = scores.tables.read("battles", columns).take(battles.row).to_pylist()
        votes = 2 * battles.oriented(len(scores.models))[1] - 1
        for row, vote in zip(rows, votes.tolist(), strict=True):
            if row["trial_a"] == row["trial_b"]:
                pair = tuple(sorted((row["model_a"], row["model_b"])))
                said = Said(row["seq"], row["judge"], None, vote, row["reason"])
                self.on[row["question"], row["trial_a"], pair].append(said)

    def of(self, case: _Case) -> tuple[float, list[Said]] | None:
        """Return the mean opinion. Without a vote on a pair, the higher score wins."""
        if said := self.on.get(case):
            return round(fmean(each.value for each in said), 9), sorted(said, key=lambda s: s.seq)
        question, trial, models = case
        if not models[1:]:
            return None
        one, other = (self.of((question, trial, (model,))) for model in models)
        return (float(np.sign(one[0] - other[0])), one[1] + other[1]) if one and other else None


def as_judge(panel: Panel, name: str) -> AsJudge | None:
    """Return None for a name that cast no blind ballot."""
    scores = panel.scores
    code = scores.judges.index(name) if name in scores.judges else len(scores.judges)
    marks, battles = (
        panel.marks[panel.marks.judge == code],
        panel.battles[panel.battles.judge == code],
    )
    if not len(marks) + len(battles):
        return None
    labels = Labels.of(scores)
    asked = np.append(labels.marks.question, labels.battles.question)
    asked = asked[asked < len(scores.questions)]
    marks, battles = (
        marks[np.isin(marks.question, asked)],
        battles[np.isin(battles.question, asked)],
    )
    judge = _Opinions(scores, marks, battles, scores.scale)
    people = _Opinions(scores, labels.marks, labels.battles, labels.scale)
    both = {
        case: (ours, theirs)
        for case in {*people.on, *judge.on}
        if (ours := judge.of(case)) and (theirs := people.of(case))
    }
    gaps = {case: _gap(scores, case, ours[0], theirs[0]) for case, (ours, theirs) in both.items()}
    worst = sorted((case for case in gaps if gaps[case]), key=lambda case: (-gaps[case], case))
    found = []
    for case, (text, answers) in zip(worst, _texts(scores, worst), strict=True):
        (our_mean, our_words), (their_mean, their_words) = both[case]
        opinions = our_mean, their_mean, gaps[case], text, answers, our_words, their_words
        found.append(Disagreement(case[0], case[1], list(case[2]), *opinions))
    return AsJudge(len(both), len(found), found)


def _gap(scores: Scores, case: _Case, judge: float, people: float) -> float:
    """Return 0 where they agree."""
    if case[2][1:]:
        return round(abs(judge - people) / 2, 9) if np.sign(judge) != np.sign(people) else 0
    gap = round(abs(judge - people) / scores.scale.span, 9)
    return gap if gap >= _LEAST_GAP else 0


def _texts(scores: Scores, cases: list[_Case]) -> Iterator[tuple[str | None, list[str | None]]]:
    """Yield each case's question and answers, where the run has them."""
    wanted = pc.field("question").isin(pa.array({case[0] for case in cases}, pa.string()))
    asked = {r["question"]: r for r in scores.tables.read("questions").filter(wanted).to_pylist()}
    given = scores.tables.read("answers", ["question", "model", "trial", *ANSWER_FIELDS])
    given = given.filter(wanted)
    answers = dict(zip(map(tuple, answer_ids(given)), given.to_pylist(), strict=True))
    for name, trial, models in cases:
        question = question_of({**asked.get(name, {}), "question": name})
        rows = [answers.get((name, model, trial)) for model in models]
        shown = [exchange(question, row or {}) for row in rows]
        texts = [each.answer if row else None for each, row in zip(shown, rows, strict=True)]
        yield shown[0].question or None, texts
