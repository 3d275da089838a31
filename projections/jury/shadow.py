"""What switching from the incumbent to the routes would gain and cost, on live requests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.common.grouping import group_by
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.paired import MeanDifference
from peerjury.projections.statistics.uncertainty import clustered_means, figure

QUESTION_PREFIX = "shadow-"


@dataclass(frozen=True)
class Switch:
    """The routed model less the incumbent, for one request. Without a task, all of them."""

    task: str | None
    model: str | None
    requests: int
    judged: int
    """Requests on which some juror scored both answers."""
    failed: int
    """Requests that the routed model did not answer. They are in no other figure."""
    gain: Estimate
    extra_usd: Estimate
    extra_latency_s: Estimate


@dataclass(frozen=True)
class Shadow:
    incumbent: str
    finding: str
    overall: Switch
    switches: list[Switch]


@dataclass(frozen=True)
class _Trial:
    task: str
    model: str
    failed: bool = False
    gain: float | None = None
    extra_usd: float | None = None
    extra_latency_s: float | None = None


def shadow_report(counted: WeightedScores) -> Shadow | None:
    """Compare the two answers to each sampled request; None for a run that has no such requests.

    Only a juror who scored both answers counts, so leniency cancels, and a model that judges
    is left out where it is one of the two.
    """
    tables = counted.scores.tables
    spec = tables.plan.routing.shadow if tables.plan.routing else None
    if spec is None or not (trials := _trials(counted, spec.incumbent)):
        return None
    routes = group_by(trials, lambda each: (each.task, each.model))
    span = counted.scores.scale.span
    switches = [_switch(*route, routes[route], span) for route in sorted(routes)]
    overall = _switch(None, None, trials, span)
    finding = _finding(spec.incumbent, overall, _holds_with_failures(trials, span))
    return Shadow(spec.incumbent, finding, overall, switches)


def _trials(counted: WeightedScores, incumbent: str) -> list[_Trial]:
    tables, sampled = counted.scores.tables, pc.starts_with(pc.field("question"), QUESTION_PREFIX)
    asked = tables.read("questions", ["question", "category"]).filter(sampled).to_pylist()
    task = {row["question"]: row["category"] or "" for row in asked}
    facts = ["cost_usd", "latency_s"]
    answers = tables.read("answers", ["question", "model", "role", *facts])
    answers = answers.filter(sampled & pc.field("role").is_null()).to_pylist()
    usual = {row["question"]: row for row in answers if row["model"] == incumbent}
    gains, trials = _gains(counted, incumbent), []
    for row in answers:
        if (other := usual.get(row["question"], row)) is not row:
            extra = (None if None in (row[f], other[f]) else row[f] - other[f] for f in facts)
            gain = gains.get((row["question"], row["model"]))
            trials.append(_Trial(task[row["question"]], row["model"], False, gain, *extra))
    failures = tables.read("failures", ["question", "model", "step"])
    for row in failures.filter(sampled & (pc.field("step") == "answer")).to_pylist():
        trials.append(_Trial(task[row["question"]], row["model"], failed=True))
    return trials


def _gains(counted: WeightedScores, incumbent: str) -> dict[tuple[str, str], float]:
    scores, marks = counted.scores, counted.fresh
    columns = (marks.question, marks.judge, marks.model, marks.score, counted.weight(marks))
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    usual = {(q, judge): score for q, judge, m, score, _ in rows if scores.models[m] == incumbent}
    sums: dict[tuple[str, str], tuple[float, float]] = {}
    for question, judge, model, score, weight in rows:
        if (question, judge) in usual and question < len(scores.questions):
            key = scores.questions[question], scores.models[model]
            total, mass = sums.get(key, (0, 0))
            sums[key] = total + weight * (score - usual[question, judge]), mass + weight
    return {key: total / mass for key, (total, mass) in sums.items()}


def _switch(task: str | None, model: str | None, trials: Sequence[_Trial], span: float) -> Switch:
    def mean(fact: str) -> Estimate:
        known = sorted(value for each in trials if (value := getattr(each, fact)) is not None)
        return clustered_means(known, np.arange(len(known))).estimate() if known else Estimate()

    gain, gains = mean("gain"), np.sort([each.gain for each in trials if each.gain is not None])
    if gain.low is not None:
        # As in the gate: a few requests may all miss the routed model's rare disasters.
        ends = MeanDifference.of(gains, np.ones(len(gains)), max(span, *np.abs(gains))).ends()
        gain = Estimate(gain.value, *(figure(float(end)) for end in ends))
    failed = sum(each.failed for each in trials)
    burdens = map(mean, ("extra_usd", "extra_latency_s"))
    return Switch(task, model, len(trials), len(gains), failed, gain, *burdens)


def _holds_with_failures(trials: Sequence[_Trial], span: float) -> bool:
    """Tell whether a gain remains if each request that the routed model failed lost the most."""
    gains = [-span if each.failed else each.gain for each in trials]
    known = np.sort([gain for gain in gains if gain is not None])
    widest = np.abs(known).max(initial=span)
    return len(known) > 1 and bool(
        MeanDifference.of(known, np.ones(len(known)), widest).ends()[0] > 0
    )


def _finding(incumbent: str, whole: Switch, holds: bool) -> str:
    gain, usd = whole.gain, whole.extra_usd.value
    if gain.low is None or gain.high is None or whole.judged < FEWEST_QUESTIONS:
        quality = f"has an unknown effect on quality, with {whole.judged} requests judged"
    else:
        verb = "raise" if gain.low > 0 else "lower" if gain.high < 0 else "not measurably change"
        if verb == "raise" and not holds:
            verb = "not surely raise"
        quality = (
            f"would {verb} the jury's score: {gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}] "
            f"on {whole.judged} requests"
        )
    cost = "What it would cost is unknown."
    if usd is not None:
        cost = f"It would cost ${1000 * abs(usd):,.2f} {'less' if usd < 0 else 'more'} per 1,000."
    if whole.failed:
        cost += f" The routed model failed {whole.failed} of {whole.requests}."
    return f"Switching from {incumbent} to the routes {quality}. {cost}"
