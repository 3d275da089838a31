"""The judges who told no answers apart, and so make any two systems look alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from peerjury.events.plan.rules import Figure
from peerjury.projections.pairing import verdicts
from peerjury.projections.pairing.pairs import Pairing, model_code
from peerjury.projections.pairing.parts import Part
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.scores.coded import NOBODY, Codes, codes
from peerjury.projections.scores.weighted import WeightedScores

_FEWEST = 10
_ONE_POSITION = 0.9
"""The share of a judge's votes. In both orders, a judge who reads the answers gives about half."""
_FEW_DIFFER = 0.05
"""If no greater share of the answers differ, even the worst ones stay within the usual margin."""
_UNKNOWN = -1


@dataclass(frozen=True)
class _Flat:
    judge: str
    habit: str
    plausible: bool
    """A sound judge does the same when all the answers are right."""


def undiscriminating(
    aligned: RunAlignment, names: tuple[str, str], by: Figure, whole: Part, others: list[Part]
) -> tuple[list[str], list[str]]:
    """Return the warnings that rule out a pass, and those that do not.

    Nothing is said where the answers are the same, or where the references or the other judges
    give the pass by themselves.
    """
    if by in ("accuracy", "pass_rate") or not len(whole.seen):
        return [], []
    if not any(_flat_judges(aligned, names, None)):
        return [], []
    differ = _texts_differ(aligned, names)
    paired = differ[whole.seen.first]
    if np.mean(paired != 0) <= _FEW_DIFFER or any(
        part.kind == "accuracy" and 2 * len(part.seen) > len(paired) and _passes(part)
        for part in others
    ):
        return [], []
    flat = list(_flat_judges(aligned, names, differ))
    rest = _without(aligned, {each.judge for each in flat})
    pairs = Pairing(rest, by, count_failures=True).of(*names)
    others_heard = len(rest.first.questions) and len(rest.later.questions) and len(pairs)
    if others_heard and verdicts.overall(pairs, whole.margin)[0] == "pass":
        return [], []
    blocking, noted = [], []
    for each in flat:
        said = f"{each.judge or 'The judge'} {each.habit}, so it tells no answers apart."
        if each.plausible and not others_heard:
            noted.append(f"{said} Check that it marks a wrong answer down.")
        else:
            remedy = "Fix or exclude that judge, or give the questions references."
            blocking.append(f"{said} That makes any two systems look alike. {remedy}")
    return blocking, noted


def _passes(part: Part) -> bool:
    return verdicts.overall(part.worst, part.margin)[0] == "pass"


def _flat_judges(
    aligned: RunAlignment, names: tuple[str, str], differ: Codes | None
) -> Iterator[_Flat]:
    """With `differ`, votes between two equal texts are left out. Without it, ties are."""
    given: dict[str, list[float]] = {}
    voted: dict[str, list[float]] = {}
    questions = np.arange(aligned.first.scores.clusters), aligned.questions
    for at, run in enumerate(
        [aligned.first] if aligned.one_run else [aligned.first, aligned.later]
    ):
        sides = [model_code(run, name) for name in (names if aligned.one_run else [names[at]])]
        battles, judges = run.battles, (*run.scores.judges, "")
        kept = np.isin(battles.first, sides) | np.isin(battles.second, sides)
        if differ is not None:
            kept &= np.append(differ, _UNKNOWN)[questions[at][battles.question]] != 0
        for found, judge, values in (
            (given, run.marks.judge, run.marks.score),
            (voted, battles.judge[kept], battles.result[kept]),
        ):
            for code, value in zip(judge.tolist(), values.tolist(), strict=True):
                found.setdefault(judges[code], []).append(value)
    top = aligned.first.scores.scale.high
    unread = differ is None or not (differ == 1).any()
    for name, scores in given.items():
        if len(scores) >= _FEWEST and min(scores) == max(scores):
            habit = f"gave every answer {scores[0]:g}"
            yield _Flat(name, habit, plausible=bool(unread) or scores[0] >= top)
    for name, votes in voted.items():
        if len(votes) < _FEWEST:
            continue
        ties = votes.count(0.5)
        if ties == len(votes):
            yield _Flat(name, "called every pair a tie", plausible=True)
        for result, place in ((1, "first"), (0, "second")):
            picked = votes.count(result)
            if picked and picked >= _ONE_POSITION * (len(votes) - ties * (differ is None)):
                habit = f"picked the answer shown {place} in {picked:,} of {len(votes):,} battles"
                yield _Flat(name, habit, plausible=False)


def _texts_differ(aligned: RunAlignment, names: tuple[str, str]) -> Codes:
    """For each of the baseline's questions, 1 if the sides' answers differ, 0, or `_UNKNOWN`."""
    size = aligned.first.scores.clusters
    texts: list[dict[int, set[str]]] = []
    places = np.arange(size), aligned.questions
    for run, name, place in zip((aligned.first, aligned.later), names, places, strict=True):
        rows = run.scores.tables.read("answers", ["question", "model", "text", "messages"])
        rows = rows.filter(pc.field("model") == name)
        asked = np.append(place, NOBODY)[codes(rows["question"], run.scores.questions)]
        texts.append({})
        for question, row in zip(asked.tolist(), rows.to_pylist(), strict=True):
            texts[-1].setdefault(question, set()).add(f"{row['text']}{row['messages']}")
    differ = np.full(size, _UNKNOWN)
    for question in (texts[0].keys() & texts[1].keys()) - {NOBODY}:
        differ[question] = texts[0][question] != texts[1][question]
    return differ


def _without(aligned: RunAlignment, judges: set[str]) -> RunAlignment:
    def rest(run: WeightedScores) -> WeightedScores:
        heard = np.array([name not in judges for name in (*run.scores.judges, "")])
        return run.where(heard[run.marks.judge], heard[run.battles.judge])

    return RunAlignment(rest(aligned.first), rest(aligned.later))
