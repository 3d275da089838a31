"""The judges who told no answers apart, and so make any two systems look alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from peerjury.events.plan.rules import Figure
from peerjury.projections.pairing import verdicts
from peerjury.projections.pairing.pairs import Pairing, model_code
from peerjury.projections.pairing.parts import Part
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.directions import RATE
from peerjury.projections.scores.coded import NOBODY, Codes, codes
from peerjury.projections.scores.weighted import WeightedScores

_FEWEST = 10
_ONE_POSITION = 0.9
"""The share of a judge's votes. In both orders, a judge who reads the answers gives about half."""
_FEW_DIFFER = 0.05
"""If no greater share of the answers differ, even the worst ones stay within the usual margin."""
_UNKNOWN = -1
_NO_SIGN_OF_QUALITY = {"not_contains", "not_regex", "max_length"}
"""An answer of nonsense passes these checks."""


class _Flat(NamedTuple):
    judge: str
    habit: str


def undiscriminating(
    aligned: RunAlignment, names: tuple[str, str], by: Figure, whole: Part, others: list[Part]
) -> list[str]:
    """Return the warnings that rule out a pass.

    A sound judge also gives full marks or ties when all answers are right, but the ballots cannot
    show which it is. So the pass needs other grounds: equal answers, references, checks or judges.
    """
    if by in ("accuracy", "pass_rate") or not len(whole.seen):
        return []
    if not any(_flat_judges(aligned, names, None)):
        return []
    differ = _texts_differ(aligned, names)
    paired = differ[whole.seen.first]
    if np.mean(paired != 0) <= _FEW_DIFFER or any(
        2 * len(part.seen) > len(paired) and _shows_quality(part, aligned) for part in others
    ):
        return []
    flat = list(_flat_judges(aligned, names, differ))
    rest = _without(aligned, {each.judge for each in flat})
    pairs = Pairing(rest, by, count_failures=True).of(*names)
    others_judged = len(rest.first.questions) and len(rest.later.questions) and len(pairs)
    if others_judged and verdicts.overall(pairs, whole.margin)[0] == "pass":
        return []
    return [
        f"{judge or 'The judge'} {habit}, so it tells no answers apart. That makes any two systems "
        "look alike. Fix or exclude that judge, give the questions references or checks, or add a "
        "weak contestant for it to mark down."
        for judge, habit in flat
    ]


def _shows_quality(part: Part, aligned: RunAlignment) -> bool:
    if part.kind in ("check", "pass_rate"):
        built_in = aligned.later.scores.rules.checks.get(part.name)
        if built_in and built_in.given.keys() <= _NO_SIGN_OF_QUALITY:
            return False
    elif part.kind != "accuracy":
        return False
    # Where both sides get everything wrong, no fall can show.
    return bool(part.seen.candidate.any()) and (
        verdicts.overall(part.worst, part.margin)[0] == "pass"
    )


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
    first = aligned.first.scores
    # An imported table of right and wrong holds the results of a check, and all may be right.
    are_checks = first.tables.kind == "import" and first.scale == RATE
    for name, scores in given.items():
        is_flat = len(scores) >= _FEWEST and min(scores) == max(scores)
        if is_flat and not (are_checks and scores[0] == 1):
            yield _Flat(name, f"gave every answer {scores[0]:g}")
    for name, votes in voted.items():
        if len(votes) < _FEWEST:
            continue
        ties = votes.count(0.5)
        if ties == len(votes):
            yield _Flat(name, "called every pair a tie")
        for result, place in ((1, "first"), (0, "second")):
            picked = votes.count(result)
            if picked and picked >= _ONE_POSITION * (len(votes) - ties * (differ is None)):
                habit = f"picked the answer shown {place} in {picked:,} of {len(votes):,} battles"
                yield _Flat(name, habit)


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
        kept = np.array([name not in judges for name in (*run.scores.judges, "")])
        return run.where(kept[run.marks.judge], kept[run.battles.judge])

    return RunAlignment(rest(aligned.first), rest(aligned.later))
