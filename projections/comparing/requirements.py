"""Whether a candidate meets each of the rules' requirements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from peerjury.events.plan.checks import MEASURED, Bound
from peerjury.projections.comparing.measures import (
    STATE_DIRECTION,
    Measure,
    MeasureKind,
    Measures,
    Reading,
)
from peerjury.projections.pairing.pairs import alpha_of
from peerjury.projections.pairing.parts import Part
from peerjury.projections.pairing.verdicts import GateTest, GateVerdict
from peerjury.projections.ranking.findings import counted
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.arrays import Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.grouped import means
from peerjury.projections.statistics.paired import LEAST_SHOCK, MeanDifference
from peerjury.projections.statistics.uncertainty import ALPHA, figure, wilson

_MOST_EXAMPLES = 20
_LONGEST_TEXT = 2000
_RESAMPLES = 400


@dataclass(frozen=True)
class Example:
    """An answer that broke a requirement, or that left it unproven."""

    question: str
    trial: int | None
    text: str | None
    answer: str | None
    value: float | None
    reason: str | None


@dataclass(frozen=True)
class Requirement:
    name: str
    kind: MeasureKind
    rule: str
    verdict: GateVerdict
    value: Estimate
    """The candidate's rate, mean score, latency or cost."""
    answers: int
    broken: int
    """The answers that fall short by themselves."""
    unknown: int
    """The answers that lack a value or a judge's score. A pass must hold at their worst."""
    reason: str | None
    """What the figures leave unsaid about the verdict."""
    examples: list[Example]
    """The worst first. Empty for a pass."""


@dataclass(frozen=True)
class Baseline:
    """What `no_worse` is tested against."""

    measures: Measures
    tests: Sequence[GateTest]
    parts: Sequence[Part]
    share: float
    """The margin, as a share of the baseline's latency or cost."""


def requirements(
    run: WeightedScores, measures: Measures, baseline: Baseline | None = None
) -> list[Requirement]:
    require = run.scores.rules.require
    return [_Test(name, rule, run, measures).result(baseline) for name, rule in require.items()]


def unproven(found: list[Requirement], why: str) -> list[Requirement]:
    """Take back every pass, for a run whose data is in doubt."""
    return [
        replace(each, verdict="inconclusive", reason=why)
        if each.verdict == "pass" and each.rule != "any"
        else each
        for each in found
    ]


class _Test:
    def __init__(self, name: str, rule: str, run: WeightedScores, measures: Measures) -> None:
        self._name, self._rule, self._run, self._measures = name, rule, run, measures
        self._measure = measure = measures.of(name)
        self._keys, self._bound = list(measure.readings), Bound.of(rule)
        self._higher = self._bound.is_minimum if self._bound else not measure.lower_is_better
        self._bottom = measure.scale.low if self._higher else measure.scale.high
        each = measure.readings.values()
        self._values = np.array([self._bottom if r.own_failure else r.value for r in each], float)
        self._unknown = np.isnan(self._values)
        lacking = np.array([r.lacking for r in each], float)
        partly = lacking > 0
        self._in_doubt, self._worst = self._unknown | partly, self._values.copy()
        self._worst[partly] += lacking[partly] * (self._bottom - self._values[partly])
        self._worst[self._unknown] = self._bottom

    def result(self, baseline: Baseline | None) -> Requirement:
        verdict: GateVerdict
        broken, why = np.zeros(len(self._keys), np.bool_), None
        if self._rule == "any":
            verdict = "pass"
        elif self._unknown.all():
            verdict, why = "inconclusive", "No answer has a value for it."
        elif self._bound:
            verdict, broken, why = self._within(self._bound)
        elif self._rule == "all" and self._measure.doubt:
            verdict, why = "inconclusive", self._measure.doubt
        elif self._rule == "all":
            verdict, broken, why = self._on_every_answer()
        elif baseline:
            verdict, broken, why = self._no_worse(baseline)
        else:
            verdict, why = "inconclusive", "It needs a baseline. Name one with --baseline."
        return Requirement(
            name=self._name,
            kind=self._measure.kind,
            rule=self._rule,
            verdict=verdict,
            value=self._estimate(self._values),
            answers=len(self._keys),
            broken=int(broken.sum()),
            unknown=int(self._in_doubt.sum()),
            reason=why,
            examples=[] if verdict == "pass" else self._examples(broken, verdict),
        )

    def _estimate(self, values: Floats) -> Estimate:
        return _estimate(self._measure, values, alpha_of(self._run.scores.tables.plan))

    def _short_of(self, bound: Bound) -> Mask:
        holds = np.array([bound.holds(value) for value in self._values.tolist()], np.bool_)
        short: Mask = ~holds & ~self._unknown
        return short

    def _on_every_answer(self) -> tuple[GateVerdict, Mask, str | None]:
        scale, why = self._measure.scale, None
        best = scale.high if self._higher else scale.low
        if self._measure.kind in ("criterion", "score"):
            stated = self._run.scores.rules.pass_score
            if stated is not None and self._higher and scale == self._run.scores.scale:
                best = stated
            why = f"Each answer needs a score of {best:g}."
        broken = self._short_of(Bound(">=" if self._higher else "<=", best))
        return (
            "fail" if broken.any() else "inconclusive" if self._in_doubt.any() else "pass",
            broken,
            why,
        )

    def _within(self, bound: Bound) -> tuple[GateVerdict, Mask, str | None]:
        seen = _ends(self._estimate(self._values))
        worst = _ends(self._estimate(self._worst))
        broken = self._short_of(bound)
        if not any(map(bound.holds, seen)):
            return "fail", broken, None
        if not all(map(bound.holds, seen)):
            if bound.limit in (self._measure.scale.low, self._measure.scale.high):
                return "inconclusive", broken, "No sample can prove a perfect mean. Require all."
            return "inconclusive", broken, "Its interval spans the limit. Add questions."
        if not all(map(bound.holds, worst)):
            lacking = counted(int(self._in_doubt.sum()), "unknown value")
            return "inconclusive", broken, f"It does not hold with the worst for {lacking}."
        return "pass", broken, None

    def _no_worse(self, baseline: Baseline) -> tuple[GateVerdict, Mask, str | None]:
        kind, none = self._measure.kind, np.zeros(len(self._keys), np.bool_)
        if kind in MEASURED:
            theirs = baseline.measures.of(self._name)
            values = np.array([each.value for each in theirs.readings.values()])
            if (was := _estimate(theirs, values).value) is None:
                return "inconclusive", none, "The baseline has no value for it."
            verdict, broken, why = self._within(Bound("<=", round(was * (1 + baseline.share), 12)))
            if verdict == "fail" and not _surely_rose(theirs, self._measure):
                verdict = "inconclusive"
                why = f"The rise from the baseline's {was:.3g} may be chance. Add questions."
            return verdict, broken, why or f"The baseline's is {was:.3g}."
        test = next(filter(self._is_about, baseline.tests), None)
        if test is None:
            hint = f" {STATE_DIRECTION}" if kind == "criterion" else ""
            return "inconclusive", none, f"It could not be compared with the baseline.{hint}"
        pairs = next(filter(self._is_about, baseline.parts)).seen
        names = dict(enumerate(self._run.scores.questions))
        lower = {names.get(code) for code in pairs.later[pairs.differences < 0].tolist()}
        broken = np.array([key[0] in lower for key in self._keys], np.bool_) & ~self._unknown
        gap = test.difference
        why = (
            f"The difference from the baseline is {gap.value or 0:+.3g} ({gap.low or 0:+.3g} to "
            f"{gap.high or 0:+.3g}), and the margin is {test.margin:g}."
        )
        if test.verdict == "pass" and (ungradable := self._measure.ungradable):
            share = ungradable / len(self._keys)
            if (gap.low or 0) * (1 - share) - share < -test.margin:
                lacking = counted(ungradable, "ungraded answer")
                return "inconclusive", broken, f"It does not hold with the worst for {lacking}."
        return test.verdict, broken, why if test.questions else "No question has it for both."

    def _is_about(self, test: GateTest | Part) -> bool:
        if self._measure.kind == "score":
            return test.kind == "overall" and test.name.endswith("score")
        kind = "criterion" if test.kind == "pass_rate" else test.kind
        return (kind, test.name) == (self._measure.kind, self._name)

    def _examples(self, broken: Mask, verdict: GateVerdict) -> list[Example]:
        order = np.argsort(self._values if self._higher else -self._values, kind="stable")
        unknown = np.flatnonzero(self._in_doubt & ~broken & (verdict == "inconclusive"))
        asked = self._run.scores.tables.read("questions", ["question", "text"])
        wording = dict(zip(*(column.to_pylist() for column in asked.columns), strict=True))
        found = []
        for at in [*unknown, *order[broken[order]]][:_MOST_EXAMPLES]:
            question, trial = key = self._keys[at]
            text, answer = (
                each and each[:_LONGEST_TEXT]
                for each in (wording.get(question), self._measures.texts.get(key))
            )
            value, why = figure(self._values[at]), self._measure.readings[key].reason
            found.append(Example(question, trial if trial >= 0 else None, text, answer, value, why))
        return found


def _surely_rose(was: Measure, now: Measure) -> bool:
    """Resample the answers. Those to one question, by its id, stay together."""
    keys = list(was.readings | now.readings)
    if len(keys) < FEWEST_QUESTIONS:
        return False
    sides = [np.array([m.readings.get(key, Reading()).value for key in keys]) for m in (was, now)]
    chance, rises = np.random.default_rng(0), 0
    for _ in range(_RESAMPLES):
        drawn = chance.integers(len(keys), size=len(keys))
        old, new = (_estimate(was, values[drawn]).value for values in sides)
        rises += old is not None and new is not None and new > old
    # Stricter than 95%, since resampling understates a small sample's noise.
    return rises >= (0.99 if len(keys) >= 20 else 1) * _RESAMPLES


def _ends(estimate: Estimate) -> list[float]:
    """A figure with no interval is taken as measured. An infinite one has no value."""
    value = math.inf if estimate.value is None else estimate.value
    return [value if end is None else end for end in (estimate.low, estimate.high)]


def _estimate(measure: Measure, values: Floats, alpha: float = ALPHA) -> Estimate:
    if not (known := ~np.isnan(values)).any():
        return Estimate()
    if measure.kind == "latency_p95_s":
        with np.errstate(invalid="ignore"):
            return Estimate(figure(np.percentile(values[known], 95)))
    if measure.kind == "usd_per_answer":
        return Estimate(figure(values[known].mean()))
    question = np.unique(
        np.array([key[0] for key in measure.readings])[known], return_inverse=True
    )[1]
    each, scale = means(question, values[known]), measure.scale
    if measure.kind in ("check", "accuracy") or (
        scale.span == 1 and np.isin(values[known], (0, 1)).all()
    ):
        return wilson(float(each.mean()), len(each), alpha)
    # As distances from the middle of the scale, scores get the gate's own interval.
    low, high = min(scale.low, each.min()), max(scale.high, each.max())
    middle = (low + high) / 2
    mean = MeanDifference.of(each - middle, np.ones(len(each)), (high - low) / 2)
    mean = replace(mean, alpha=alpha, shock=max(mean.shock, LEAST_SHOCK * (high - low)))
    return Estimate(*(figure(float(middle + at)) for at in (mean.value, *mean.ends())))
