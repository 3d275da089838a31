"""Whether a candidate is no worse than a baseline, and meets its requirements."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.comparing.gate_result import Gate, Side
from peerjury.projections.comparing.measures import Measures
from peerjury.projections.comparing.requirements import (
    Baseline,
    requirements,
    unproven,
)
from peerjury.projections.comparing.sides import (
    baseline_rules,
    common_figure,
    lone_candidate,
    side_names,
)
from peerjury.projections.excerpt import ReportExcerpt, excerpt_of
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.pairing import verdicts
from peerjury.projections.pairing.discrimination import undiscriminating
from peerjury.projections.pairing.faults import fault_changes
from peerjury.projections.pairing.missing import Missing, missing
from peerjury.projections.pairing.pairs import (
    Pairing,
    Pairs,
    alpha_of,
    model_code,
    own_failure_shares,
)
from peerjury.projections.pairing.parts import Part, parts
from peerjury.projections.pairing.regressions import regressions
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.pairing.verdicts import GateTest, GateVerdict
from peerjury.projections.ranking.findings import counted, identity_warnings, listed
from peerjury.projections.ranking.order import FEWEST_BATTLES, WIDEST_ORDER_GAP
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import PERSON
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import figure
from peerjury.projections.tables import Tables
from peerjury.projections.warnings.caveats import blocking_caveats
from peerjury.projections.warnings.served import served_identities
from peerjury.projections.warnings.truncation import truncation_warning

MARGIN_SHARE = 0.05
"""Of the scale: small, yet a hundred questions can usually rule it out."""
MARGIN_ELO = 35.0
"""The same for votes: winning 45% of them, rather than 50%."""
_WIDEST_ELO_MARGIN = 1000


def gate_of(
    runs: list[tuple[str, Tables]],
    baseline: str | None,
    candidate: str | None,
    margin: float | None = None,
    rules: Rules | None = None,
) -> Gate:
    """Test a candidate within one run, or one of the second run against the first."""
    rules = Rules(failed_answers="lowest").over(rules or Rules())
    if len(runs) == 1:
        baseline, candidate, margin = _as_planned(runs[0][1], baseline, candidate, margin)
    with one_thread():
        fits = [fitted(runs[-1][1], rules)]
        in_force = fits[0].judged.counted.scores.rules
        if len(runs) == 2:
            fits.insert(0, fitted(runs[0][1], baseline_rules(runs[0][1], rules, in_force)))
        elif baseline is None and (alone := lone_candidate(runs[0][0], fits[0], candidate)):
            return _alone(runs[0], fits[0], alone, margin)
        names = side_names([name for name, _ in runs], fits, baseline, candidate)
        reports = [excerpt_of(each) for each in fits]
    by_judges = _compared(runs, fits, reports, names, margin)
    scores = [each.judged.counted.scores for each in fits]
    if not any((rows.role == PERSON).any() for s in scores for rows in (s.marks, s.battles)):
        return by_judges
    from peerjury.projections.comparing.reviewed_gate import labelled, reviewed  # Slow to load.

    gate = reviewed(by_judges, fits, lambda final: _compared(runs, final, reports, names, margin))
    share = _margin_share(gate.margin, gate.compared_by, fits[0].counted.scores.scale.span)
    with one_thread():
        return labelled(gate, fits, names, share)


def _compared(
    runs: list[tuple[str, Tables]],
    fits: list[Fits],
    reports: list[ReportExcerpt],
    names: tuple[str, str],
    margin: float | None,
) -> Gate:
    in_force = fits[-1].judged.counted.scores.rules
    with one_thread():
        by, aligned = _figure(fits), RunAlignment(fits[0].counted, fits[-1].counted)
        span = fits[0].counted.scores.scale.span
        margin = _margin(margin, by, span)
        pairing = Pairing(aligned, by, count_failures=True)
        pairs = pairing.of(*names)
        lost = missing(aligned, names, pairs)
        worst = pairing.of(*names, lost.losses) if lost.answers else pairs
        whole = Part("overall", by, pairs, worst, margin)
        share = _margin_share(margin, by, span)
        others = parts(aligned, names, whole, lost.losses, share)
    obstacles = list(_obstacles(aligned, names, pairs))
    free = {name for name, rule in in_force.require.items() if rule == "any"}
    others = [part for part in others if part.kind == "category" or part.name not in free]
    unsigned = [part for part in others if part.assumed]
    others = [part for part in others if not part.assumed]
    tests, more = _tests(whole, others, comparable=not obstacles)
    warned = list(_blocking_warnings(aligned, names, pairs, lost))
    blocking = [*obstacles, *warned]
    ranking = {"accuracy": "accuracy", "pass_rate": in_force.rank_by}.get(by, "score")
    if ranking in free:
        tests[0] = replace(tests[0], verdict="pass")
    blocking += (moved := list(verdicts.unexplained_changes(unsigned)))
    failed = any(test.verdict == "fail" for test in tests)
    if not failed and not obstacles and ranking not in free:
        blocking += undiscriminating(aligned, names, by, whole, others)
        blocking += _unproven(whole, others if moved else [*others, *unsigned], lost)
    passed = tests[0].verdict == "pass" and not blocking
    compared: GateVerdict = "fail" if failed else "pass" if passed else "inconclusive"
    was, now = (Measures(fits[at].judged.counted, names[at]) for at in (0, -1))
    against = Baseline(was, tests, [whole, *others], share)
    required = requirements(fits[-1].judged.counted, now, against)
    required = unproven(required, warned[0]) if warned else required
    reported = list(_reported(runs, reports, aligned, names))
    advice = [each for each in lost.advice if not any(each in text for text in reported)]
    warnings = [*blocking, *advice, *reported, *aligned.cautions]
    if len(runs) == 2 and runs[0][1].head == runs[1][1].head and names[0] == names[1]:
        warnings.append("The two runs are copies of one log, so nothing new was tested.")
    left_out = lost.unpaired - (len(worst) - len(pairs))
    if left_out > lost.unreached and len(pairs):
        warnings.append(f"Left out: {counted(left_out, 'question')} without a result for both.")
    small = verdicts.is_too_small(pairs, margin) and len(blocking) == 1
    return Gate(
        verdict=verdicts.worst([compared, *(each.verdict for each in required)]),
        compared_by=by,
        difference=pairs.estimate,
        margin=margin,
        questions=len(pairs),
        unpaired_questions=lost.unpaired,
        more_questions=more if not failed and (small or not blocking) else None,
        baseline=_side(runs[0][0], fits[0], reports[0], names[0], pairs, 0),
        candidate=_side(runs[-1][0], fits[-1], reports[-1], names[1], pairs, 1),
        simulated=any(tables.simulated for _, tables in runs),
        warnings=list(dict.fromkeys(warnings)),
        falls=verdicts.falls(others),
        regressions=regressions(aligned, names, pairs),
        faults=fault_changes(aligned, names, pairs),
        tests=tests,
        unscored_answers=lost.answers,
        comparison=compared,
        confidence=1 - pairs.alpha,
        requirements=required,
    )


def _as_planned(
    tables: Tables, baseline: str | None, candidate: str | None, margin: float | None
) -> tuple[str | None, str | None, float | None]:
    """Fill in what is not given from the run's gate goal, unless other models are named."""
    spec = tables.plan.tournament
    if not (spec and spec.goal and (goal := spec.goal.gate)):
        return baseline, candidate, margin
    if (baseline, candidate) not in ((None, None), (goal.baseline, goal.candidate)):
        return baseline, candidate, margin
    return goal.baseline, goal.candidate, goal.margin if margin is None else margin


def _alone(run: tuple[str, Tables], fits: Fits, model: str, margin: float | None) -> Gate:
    """Test the requirements without a baseline."""
    judged, report = fits.judged.counted, excerpt_of(fits)
    aligned, names, measures = RunAlignment(judged, judged), (model, model), Measures(judged, model)
    warned, required = list(_data_warnings(aligned, names)), requirements(judged, measures)
    required = unproven(required, warned[0]) if warned else required
    failed = int(np.count_nonzero(own_failure_shares(judged, model) > 0))
    return Gate(
        verdict=verdicts.worst([each.verdict for each in required]),
        compared_by=fits.ranked_by,
        difference=Estimate(),
        margin=_margin(margin, fits.ranked_by, fits.counted.scores.scale.span),
        questions=measures.questions,
        unpaired_questions=0,
        more_questions=None,
        baseline=None,
        candidate=Side(run[0], model, None, failed, *_burdens(report, model)),
        simulated=run[1].simulated,
        warnings=list(dict.fromkeys([*warned, *_reported([run], [report], aligned, names)])),
        falls=[],
        regressions=[],
        faults=[],
        tests=[],
        unscored_answers=max(each.unknown for each in required),
        comparison=None,
        confidence=1 - alpha_of(run[1].plan),
        requirements=required,
    )


def _tests(
    whole: Part, others: list[Part], *, comparable: bool
) -> tuple[list[GateTest], int | None]:
    """Also return how many more questions would settle the overall figure."""
    verdict, more = verdicts.overall(whole.seen, whole.margin)
    if verdict == "pass" and verdicts.overall(whole.worst, whole.margin)[0] != "pass":
        verdict = "inconclusive"
    if verdict == "inconclusive" and verdicts.overall(whole.best, whole.margin)[0] == "fail":
        verdict = "fail"
    tests = [GateTest.of(whole, verdict), *verdicts.part_tests(others)]
    if not comparable:  # Only these do not depend on the judges.
        tests = [
            t if t.kind in ("accuracy", "check") else replace(t, verdict="inconclusive")
            for t in tests
        ]
    return tests, more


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


def _margin_share(margin: float, by: Figure, span: float) -> float:
    """Return the share of its own scale by which a part may fall."""
    if by == "elo":
        return min(MARGIN_SHARE * margin / MARGIN_ELO, 1)
    return margin if by == "win_rate" else margin / span


def _obstacles(aligned: RunAlignment, names: tuple[str, str], pairs: Pairs) -> Iterator[str]:
    """Say why the judges' figures can show neither a pass nor a fail."""
    for each in aligned.obstacles:
        yield (
            f"{each} That may be the whole difference. Judge both sets of answers in one run, by "
            "naming them under tournament.answers."
        )
    if aligned.obstacles:
        return
    if not len(pairs) and aligned.one_run and aligned.first.scores.tables.kind == "jury":
        yield (
            "No question has a result for both. `judge` in Python makes each answer a question of "
            "its own, so give the jury a table of both models' answers, under the same ids."
        )
    elif not len(pairs):
        yield (
            "No question has a result for both. Give both the same questions, word for word, "
            "and have their answers judged."
        )
    elif not pairs.share_a_judge:
        yield (
            f"No judge scored both {names[0]} and {names[1]}, so the difference may be only the "
            "judges' leniency. Add a judge that is neither."
        )
    elif pairs.lowest is None:
        yield from _one_sided_order(aligned, names)


def _one_sided_order(aligned: RunAlignment, names: tuple[str, str]) -> Iterator[str]:
    shares = []
    for run, name in zip((aligned.first, aligned.later), names, strict=True):
        code, battles = model_code(run, name), run.battles
        first, second = (np.count_nonzero(at == code) for at in (battles.first, battles.second))
        shares.append(first / (first + second) if first + second >= FEWEST_BATTLES else math.nan)
    if abs(shares[0] - shares[1]) > WIDEST_ORDER_GAP:
        yield (
            f"{names[0]} was shown first in {shares[0]:.0%} of its battles and {names[1]} in "
            f"{shares[1]:.0%}, so the difference may be only the judges' taste for a position. "
            "Judge each pair in both orders. If the order was random, make model_a the first shown."
        )


def _blocking_warnings(
    aligned: RunAlignment, names: tuple[str, str], pairs: Pairs, lost: Missing
) -> Iterator[str]:
    """Say what rules out a pass, whatever the figures are."""
    if lost.unreached:
        yield (
            f"The run is unfinished, and has no result for both on "
            f"{counted(lost.unreached, 'question')}. They may differ from the rest, so finish it."
        )
    both, asked = pairs.both_failed + lost.neither, len(pairs) + lost.neither
    if 2 * both > asked:
        yield (
            f"Both failed {both:,} of the {counted(asked, 'question')}, which makes them look "
            "alike. Fix the cause, and run again with --retry-failed."
        )
    yield from _data_warnings(aligned, names)


def _data_warnings(aligned: RunAlignment, names: tuple[str, str]) -> Iterator[str]:
    for run, name in zip((aligned.first, aligned.later), names, strict=True):
        tables = run.scores.tables
        yield from blocking_caveats(tables)
        # Within one run, a substituted judge still judges both sides alike.
        checked = {name} if aligned.one_run else {name, *aligned.shared_judges}
        served = served_identities(tables)
        others = {row.model for row in served if row.status == "substituted"} & checked
        yield from identity_warnings([row for row in served if row.model in others])
        if others:
            yield "Nothing passes on a substituted model. Fix its id or server, in a new run."


def _unproven(whole: Part, others: list[Part], lost: Missing) -> Iterator[str]:
    """Say why an interval that is within the margin is still no pass."""
    if verdicts.is_too_small(whole.seen, whole.margin):
        rarest = math.ceil(1 / verdicts.unseen_share(whole.seen.mean.count))
        yield (
            f"A sample this small can miss a fault on 1 question in {rarest}. If such answers "
            "scored the bottom of the scale, that would exceed the margin."
        )
    if verdicts.overall(whole.seen, whole.margin)[0] != "pass":
        return
    if failed := lost.failed_elsewhere:
        worst, share = whole.worst, failed / (failed + len(whole.worst))
        if worst.in_units((1 - share) * worst.mean.ends()[0] - share * worst.span) < -whole.margin:
            yield (
                f"The candidate failed {counted(math.ceil(failed), 'question')} that the "
                "baseline's run lacks. Fix that, or give the baseline those questions too."
            )
    fell = verdicts.surely_below([p.worst for p in others], [p.margin for p in others])
    undone = [part.name for part, worse in zip(others, fell, strict=True) if worse]
    if verdicts.overall(whole.worst, whole.margin)[0] != "pass":
        undone = ["the overall figure"]
    if undone:
        retry = "" if lost.advice else " Judge the answers that lack a criterion again."
        yield (
            "With the candidate's unscored answers at the bottom of the scale, it does not pass "
            f"on {listed(undone, 6)}.{retry}"
        )


def _reported(
    runs: list[tuple[str, Tables]],
    reports: list[ReportExcerpt],
    aligned: RunAlignment,
    names: tuple[str, str],
) -> Iterator[str]:
    """Yield the reports' warnings, less those about a contestant who is neither side nor judge."""
    for at, ((_, tables), report) in enumerate(zip(runs, reports, strict=True)):
        sides = set(names if aligned.one_run else [names[at]])
        served = served_identities(tables)
        unrelated = set(
            identity_warnings(
                [row for row in served if row.model not in sides | aligned.judges[at]]
            )
        )
        unrelated |= {
            truncation_warning(row.model, row.truncated_answers)
            for row in report.coverage.models
            if row.model not in sides
        }
        yield from (warning for warning in report.warnings if warning not in unrelated)


def _side(run: str, fits: Fits, report: ReportExcerpt, model: str, pairs: Pairs, side: int) -> Side:
    values = pairs.candidate if side else pairs.baseline
    mean = figure(np.average(values, weights=pairs.weight)) if len(pairs) else None
    failed = int(np.count_nonzero(own_failure_shares(fits.counted, model) > 0))
    return Side(run, model, mean, failed, *_burdens(report, model))


def _burdens(report: ReportExcerpt, model: str) -> tuple[float | None, float | None]:
    rows = (row for row in report.tradeoffs if row.model == model)
    return next(((row.usd_per_answer, row.latency_s) for row in rows), (None, None))
