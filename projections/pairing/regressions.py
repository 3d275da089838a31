"""Where a candidate did worse: the categories and criteria, and the questions with reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.pairing.pairs import Pairing, Pairs
from peerjury.projections.pairing.runs import Common
from peerjury.projections.ranking.criteria import by_criterion
from peerjury.projections.scores.coded import NOBODY
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import ALPHA, figure, holm

_Part = Literal["category", "criterion"]


@dataclass(frozen=True)
class Fall:
    """A part that is surely worse, after Holm's correction over all the parts."""

    kind: _Part
    name: str
    difference: Estimate
    questions: int


@dataclass(frozen=True)
class Regression:
    """A question on which the candidate has the lower score, or share of the votes."""

    question: str | None
    text: str | None
    baseline: float | None
    candidate: float | None
    difference: float | None
    failure: str | None
    """The candidate's own failure, if that is the cause. `reason` is then its message."""
    judge: str | None
    reason: str | None
    """That of the judge who thought least of the candidate's answer, and said why."""
    shown_as: str | None
    """For a vote, the letter by which the reason knows the candidate."""


def falls(common: Common, by: Figure, names: tuple[str, str], pairs: Pairs) -> list[Fall]:
    parts = [part for part in _parts(common, by, names, pairs) if len(part[2])]
    tests = holm([each.mean.p for *_, each in parts])
    found = [
        Fall(kind, name, each.estimate, len(each))
        for (kind, name, each), p in zip(parts, tests, strict=True)
        if p < ALPHA and each.mean.value < 0
    ]
    return sorted(found, key=lambda fall: fall.difference.value or 0)


def _parts(
    common: Common, by: Figure, names: tuple[str, str], pairs: Pairs
) -> Iterator[tuple[_Part, str, Pairs]]:
    scores = common.later.scores
    category = scores.category[pairs.later]
    if len(present := np.unique(category)) > 1:
        for code in present[present != NOBODY]:
            yield "category", scores.categories[code], pairs.where(category == code)
    was = by_criterion(common.first)
    now = was if common.one_run else by_criterion(common.later)
    for name in (name for name in now if name in was):
        pairing = Pairing(Common(was[name], now[name]), by, count_failures=True)
        yield "criterion", name, pairing.of(*names)


def regressions(common: Common, names: tuple[str, str], pairs: Pairs) -> list[Regression]:
    """List them all, worst first."""
    scores, reasons = common.later.scores, _reasons(common, names)
    failed = {
        row["question"]: (row["reason"], None, row["message"], None)
        for row in failed_tries(scores.tables).to_pylist()
        if row["model"] == names[1]
    }
    found = []
    for at in np.argsort(pairs.differences, kind="stable")[: np.sum(pairs.differences < 0)]:
        code = int(pairs.later[at])
        name = scores.questions[code] if code < len(scores.questions) else None
        asked = common.asked[1].get(name or "")
        was, now, gap = (
            figure(v[at]) for v in (pairs.baseline, pairs.candidate, pairs.differences)
        )
        why = failed.get(name) or (None, *reasons.get(code, (None, None, None)))
        found.append(Regression(name, asked.text if asked else None, was, now, gap, *why))
    return found


def _reasons(common: Common, names: tuple[str, str]) -> dict[int, tuple[str, str, str | None]]:
    """Return a judge, its reason and any letter, by the later run's question codes."""
    run: WeightedScores = common.later
    if names[1] not in run.scores.models:
        return {}
    code, both = run.scores.models.index(names[1]), run.battles.both_ways()
    marks, lost = run.marks[run.marks.model == code], both[(both.first == code) & (both.result < 1)]
    # In one run, a loss to the baseline itself says most.
    to_other = np.array([name != names[0] for name in run.scores.models])[lost.second]
    found = {}
    for table, rows in (
        ("battles", lost[np.lexsort((lost.result, to_other))]),
        ("marks", marks[np.argsort(marks.score, kind="stable")]),
    ):
        first = ["model_a"] if table == "battles" else []
        said = run.scores.tables.read(table, ["judge", "reason", *first]).take(rows.row).to_pylist()
        for question, row in reversed(list(zip(rows.question.tolist(), said, strict=True))):
            if row["reason"]:
                letter = ("A" if row["model_a"] == names[1] else "B") if first else None
                found[question] = row["judge"], row["reason"], letter
    return found
