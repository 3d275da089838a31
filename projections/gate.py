"""Whether a candidate is no worse than a baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.comparison import common_figure
from peerjury.projections.cost import tradeoffs
from peerjury.projections.pairing.pairs import Pairing, Pairs, own_failure_shares
from peerjury.projections.pairing.regressions import Fall, Regression, falls, regressions
from peerjury.projections.pairing.runs import Common
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.ranking.standings import Fits, standings
from peerjury.projections.report import fitted, one_thread, run_warnings
from peerjury.projections.result import Result
from peerjury.projections.statistics.arrays import Codes, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import ALPHA, figure
from peerjury.projections.tables import Tables

GateVerdict = Literal["pass", "fail", "inconclusive"]

MARGIN_SHARE = 0.05
"""Of the scale: small, yet a hundred questions can usually rule it out."""
MARGIN_ELO = 35.0
"""The same for votes: winning 45% of them, rather than 50%."""
_WIDEST_ELO_MARGIN = 1000
_MOST_QUESTIONS = 1_000_000


@dataclass(frozen=True)
class Side:
    run: str
    model: str
    mean: float | None
    """The score, or the share of votes, on the paired questions."""
    own_failures: int
    """Questions on which it refused, gave a blank or raised an exception."""
    usd_per_answer: float | None
    latency_s: float | None


@dataclass(frozen=True)
class Gate(Result):
    """The fields are the keys of `gate --format json`."""

    verdict: GateVerdict
    compared_by: Figure
    difference: Estimate
    """The candidate less the baseline."""
    margin: float
    questions: int
    """Those on which both have a result."""
    unpaired_questions: int
    more_questions: int | None
    """About how many more would settle an inconclusive verdict, if any number would."""
    baseline: Side
    candidate: Side
    simulated: bool
    warnings: list[str]
    falls: list[Fall]
    regressions: list[Regression]


def decided(low: Floats, high: Floats, margin: float) -> tuple[Mask, Mask]:
    """Tell which intervals pass, and which fail."""
    passes = low >= -margin
    return passes, ~passes & (high < 0)


def gate_of(
    runs: list[tuple[str, Tables]],
    baseline: str | None,
    candidate: str | None,
    margin: float | None = None,
    rules: Rules | None = None,
) -> Gate:
    """Test a candidate within one run, or one of the second run against the first."""
    with one_thread():
        fits = [fitted(tables, rules) for _, tables in runs]
        names = _names([name for name, _ in runs], fits, baseline, candidate)
        by, common = _figure(fits), Common(fits[0].counted, fits[-1].counted)
        pairs = Pairing(common, by, count_failures=True).of(*names)
        margin = _margin(margin, by, fits[0].counted.scores.scale.span)
        sides = [
            _side(runs[at][0], fits[at], names[at], pairs, values, codes)
            for at, values, codes in (
                (0, pairs.baseline, pairs.first),
                (-1, pairs.candidate, pairs.later),
            )
        ]
        fell = falls(common, by, names, pairs)
    obstacles = [
        f"{each} That may be the whole difference. Judge both sets of answers in one run, by "
        "naming them under tournament.answers."
        for each in common.obstacles
    ] or list(_obstacles(names, pairs))
    verdict, more = ("inconclusive", None) if obstacles else _verdict(pairs, margin)
    if verdict != "fail" and 2 * pairs.both_failed > len(pairs):
        verdict, more = "inconclusive", None
        obstacles.append(
            f"Both failed {pairs.both_failed:,} of the {counted(len(pairs), 'question')}, which "
            "makes them look alike. Mend the cause, and run again with --retry-failed."
        )
    unpaired = _questions_of_either(common, names) - len(pairs)
    warnings = [
        *dict.fromkeys(text for _, tables in runs for text in run_warnings(tables)),
        *obstacles,
        *common.cautions,
    ]
    if len(runs) == 2 and runs[0][1].head == runs[1][1].head and names[0] == names[1]:
        warnings.append("The two runs are copies of one log, so nothing new was tested.")
    if unpaired and len(pairs):
        warnings.append(
            f"Left out: {counted(unpaired, 'question')} that one side lacks, through an outage, "
            "a lost judgment or other wording."
        )
    if verdict == "pass" and by.endswith("score"):
        warnings += _unseen_disasters(pairs, margin, fits[0].counted.scores.scale.low)
    return Gate(
        verdict=verdict,
        compared_by=by,
        difference=pairs.estimate,
        margin=margin,
        questions=len(pairs),
        unpaired_questions=unpaired,
        more_questions=more,
        baseline=sides[0],
        candidate=sides[1],
        simulated=any(tables.simulated for _, tables in runs),
        warnings=warnings,
        falls=fell,
        regressions=regressions(common, names, pairs),
    )


def _contestants(fits: Fits) -> list[str]:
    """Return who could be tested, with any imported model that failed every question."""
    scores = fits.counted.scores
    failures = scores.tables.read("failures", ["model", "step"]).to_pylist()
    failed = {row["model"] for row in failures if row["step"] == "answer"}
    ranked = {name for name, is_in in zip(scores.models, scores.contestants, strict=True) if is_in}
    return sorted(ranked | failed.difference(scores.rules.exclude.models))


def _names(
    runs: list[str], fits: list[Fits], baseline: str | None, candidate: str | None
) -> tuple[str, str]:
    was, now = _contestants(fits[0]), _contestants(fits[-1])
    for run, known in ((runs[0], was), (runs[-1], now)):
        if not known:
            raise BadInput(f"{run} has no answers to test. Name a tournament, jury or import.")
    if len(runs) == 1 and (not baseline or not candidate or baseline == candidate):
        raise BadInput(
            "Name two different models with --baseline and --candidate, or give a second run. "
            f"{runs[0]} has {listed(was, 8)}."
        )
    both = sorted(set(was) & set(now))
    usual = both if len(both) == 1 and not (baseline or candidate) else []
    found = []
    for run, name, known in ((runs[0], baseline, was), (runs[-1], candidate, now)):
        if name is None and len(usual or known) > 1:
            raise BadInput(
                f"{run} has {listed(known, 8)}. Choose one with --model, or one of each run with "
                "--baseline and --candidate."
            )
        if name is not None and name not in known:
            raise BadInput(f"{run} has no model {name!r}. {suggest(name, known)}")
        found.append(name or (usual or known)[0])
    return found[0], found[1]


def _figure(fits: list[Fits]) -> Figure:
    """Return the ranking figure. A run in which every answer failed has none, and follows."""
    scales = [each.counted.scores.scale for each in fits]
    if scales[0] != scales[-1] and all(len(each.counted.marks) for each in fits):
        spelled = " and ".join(f"{scale.low:g}:{scale.high:g}" for scale in scales)
        raise BadInput(f"The runs' scales differ: {spelled}. Judge both on one scale.")
    if not (judged := [each for each in fits if len(each.counted.questions)]):
        tournament = fits[0].counted.scores.tables.plan.tournament
        return "elo" if tournament and tournament.ballot == "pairwise" else "adjusted_score"
    if (by := common_figure(judged)) is None:
        raise BadInput("One run has scores and the other has votes. Judge both in the same way.")
    return by


def _margin(given: float | None, by: Figure, span: float) -> float:
    span = {"elo": _WIDEST_ELO_MARGIN, "win_rate": 1}.get(by, span)
    if given is None:
        return MARGIN_ELO if by == "elo" else round(MARGIN_SHARE * span, 12)
    if not 0 <= given < span:
        raise BadInput(
            f"The margin is how much worse the candidate may be, in {by.replace('_', ' ')}. "
            f"Give one from 0 to under {span:g}, not {given:g}."
        )
    return float(given)


def _obstacles(names: tuple[str, str], pairs: Pairs) -> Iterator[str]:
    if not len(pairs):
        yield (
            "No question has a result for both. Give both the same questions, word for word, "
            "and have their answers judged."
        )
    elif not pairs.share_a_judge:
        yield (
            f"No judge scored both {names[0]} and {names[1]}, so the difference may be only the "
            "judges' leniency. Add a judge that is neither."
        )


def _verdict(pairs: Pairs, margin: float) -> tuple[GateVerdict, int | None]:
    """Also return how many more questions like these would give another verdict."""
    more = np.append(0, np.unique(np.geomspace(1, _MOST_QUESTIONS, 400).round()))
    ends = pairs.mean.ends(pairs.mean.count * (1 + more / len(pairs)))
    passes, fails = decided(pairs.in_units(ends[0]), pairs.in_units(ends[1]), margin)
    if passes[0] or fails[0]:
        return "pass" if passes[0] else "fail", None
    if not len(enough := more[passes | fails]):
        return "inconclusive", None
    step = 10 ** max(int(math.log10(enough[0])) - 1, 0)  # Two digits, since it is a guess.
    return "inconclusive", int(math.ceil(enough[0] / step) * step)


def _unseen_disasters(pairs: Pairs, margin: float, lowest: float) -> Iterator[str]:
    """Warn where falls too rare to have come up could undo a pass, as no interval can show."""
    share = 1 - ALPHA ** (1 / pairs.mean.count)
    fall = np.average(pairs.candidate, weights=pairs.weight) - lowest
    if pairs.mean.value - share * fall < -margin:
        yield (
            f"A sample this small can miss a fault on 1 question in {math.ceil(1 / share)}. If "
            "such answers scored the bottom of the scale, that would exceed the margin. Add "
            "questions to rule it out."
        )


def _questions_of_either(common: Common, names: tuple[str, str]) -> int:
    """Count the questions that either model was judged on, answered or failed."""
    seen = []
    for run, name in zip((common.first, common.later), names, strict=True):
        found = ~np.isnan(own_failure_shares(run.scores, name))
        if name in run.scores.models:
            code = run.scores.models.index(name)
            found[run.marks.question[run.marks.model == code]] = True
            fought = (run.battles.first == code) | (run.battles.second == code)
            found[run.battles.question[fought]] = True
        seen.append(np.flatnonzero(found & (run.scores.question_weight > 0)))
    return len(seen[0]) + int(np.count_nonzero(~np.isin(common.questions[seen[1]], seen[0])))


def _side(run: str, fits: Fits, model: str, pairs: Pairs, values: Floats, codes: Codes) -> Side:
    scores = fits.counted.scores
    mean = figure(np.average(values, weights=pairs.weight)) if len(pairs) else None
    failed = int(np.count_nonzero(own_failure_shares(scores, model)[codes] > 0))
    own = [row for row in standings(fits) if row.model == model]
    for row in tradeoffs(scores.tables, own, fits.ranked_by) if own and own[0].group else ():
        return Side(run, model, mean, failed, row.usd_per_answer, row.latency_s)
    return Side(run, model, mean, failed, None, None)
