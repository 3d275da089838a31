"""Where a candidate did worse: the questions, with the judges' reasons."""

from dataclasses import dataclass

import numpy as np

from peerjury.projections.pairing.pairs import Pairs
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.uncertainty import figure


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


def regressions(aligned: RunAlignment, names: tuple[str, str], pairs: Pairs) -> list[Regression]:
    """List them all, worst first."""
    scores, reasons = aligned.later.scores, _reasons(aligned, names)
    failed = {
        row["question"]: (row["reason"], None, row["message"], None)
        for row in failed_tries(scores.tables).to_pylist()
        if row["model"] == names[1]
    }
    found = []
    for at in np.argsort(pairs.differences, kind="stable")[: np.sum(pairs.differences < 0)]:
        code = int(pairs.later[at])
        name = scores.questions[code] if code < len(scores.questions) else None
        asked = aligned.asked[1].get(name or "")
        was, now, gap = (
            figure(v[at]) for v in (pairs.baseline, pairs.candidate, pairs.differences)
        )
        why = failed.get(name) or (None, *reasons.get(code, (None, None, None)))
        found.append(Regression(name, asked.text if asked else None, was, now, gap, *why))
    return found


def _reasons(
    aligned: RunAlignment, names: tuple[str, str]
) -> dict[int, tuple[str, str, str | None]]:
    """Return a judge, its reason and any letter, by the later run's question codes."""
    run: WeightedScores = aligned.later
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
