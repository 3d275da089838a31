"""Every bias that a run's ballots can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from peerjury.projections.bias import answers, favour, names
from peerjury.projections.bias.battles import lab_bias_in_battles, self_bias_in_battles
from peerjury.projections.bias.effects import Effect, JudgeEffect, ModelEffect, average
from peerjury.projections.bias.position import (
    FirstShown,
    PositionEffect,
    position_bias,
    position_bias_in_battles,
)
from peerjury.projections.bias.taste import FEWEST_QUESTIONS
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import bounded, counted, first_of, listed
from peerjury.projections.statistics.estimate import Estimate

TITLES = {
    "self": "self bias",
    "lab": "same-lab bias",
    "name": "name bias",
    "home": "home advantage",
    "position": "position bias",
    "position_by_judge": "first-shown bias by judge",
    "length": "length effect",
}
_LACKING = {
    "self": "no judge judged its own answers",
    "lab": "no judge judged another model of its lab",
    "name": "there are no named ballots",
    "home": "no model asked the questions",
    "position": "no ballot has several answers in a known order",
    "position_by_judge": "no shuffled ballot has several answers in a known order",
    "length": "no answers of different lengths are known",
    "affinity": f"no two models scored each other on {FEWEST_QUESTIONS} questions beside a third",
}
_NOT_IN_BATTLES = ("name", "home", "affinity")
_MOST_FINDINGS = 3
_MOST_NAMED = 3


@dataclass(frozen=True)
class Bias:
    """Each list is one family of tests. It is empty where the run has no such ballots."""

    unit: Literal["points", "win rate"] = "points"
    self: list[ModelEffect] = field(default_factory=list)
    lab: list[JudgeEffect] = field(default_factory=list)
    name: list[ModelEffect] = field(default_factory=list)
    name_shift: Estimate = field(default_factory=Estimate)
    """What showing names did to the ordinary models' scores."""
    home: list[ModelEffect] = field(default_factory=list)
    home_average: Estimate = field(default_factory=Estimate)
    """The mean of the models' home advantages."""
    position: list[PositionEffect] = field(default_factory=list)
    position_by_judge: list[FirstShown] = field(default_factory=list)
    length: Effect | None = None
    """For each doubling of an answer's length."""
    equal_length: list[answers.AtEqualLength] = field(default_factory=list)
    affinity: list[favour.Affinity] = field(default_factory=list)
    """Only the significant pairs."""
    affinity_tests: int = 0
    battles: "Bias | None" = None
    """The biases in the battles of a run that has scores too."""
    untested: dict[str, str] = field(default_factory=dict)
    """Each kind of which no test could be made, and why."""

    def families(self) -> dict[str, Sequence[Effect]]:
        lists = {family: getattr(self, family) for family in TITLES}
        return lists | {"length": [self.length] if self.length else []}

    def distinct(self) -> dict[str, Sequence[Effect]]:
        """The families as a reader is told them: a battle's second place only mirrors its first."""
        return self.families() | ({"position": self.position[:1]} if self.unit != "points" else {})


def bias_report(panel: Panel) -> Bias:
    scores = panel.scores
    in_battles = _in_battles(panel) if scores.battles.panel.any() else None
    if not scores.marks.panel.any():
        return in_battles or Bias(untested=dict.fromkeys(_LACKING, "there are no judgments"))
    used = float(scores.marks.score.max() - scores.marks.score.min())
    span = min(scores.scale.span, used or scores.scale.span)
    name, name_shift = names.name_bias(scores, span)
    by_slot, by_judge = position_bias(panel, span)
    length, equal_length = answers.length_bias(panel, span)
    home = answers.home_advantage(panel, span)
    affinity, affinity_tests = favour.affinities(panel, span)
    bias = Bias(
        self=favour.self_bias(panel, span),
        lab=favour.lab_bias(panel, span),
        name=name,
        name_shift=name_shift,
        home=home,
        home_average=average(home),
        position=by_slot,
        position_by_judge=by_judge,
        length=length,
        equal_length=equal_length,
        affinity=affinity,
        affinity_tests=affinity_tests,
        battles=in_battles,
    )
    return _explained(bias)


def _in_battles(panel: Panel) -> Bias:
    by_slot, by_judge = position_bias_in_battles(panel)
    bias = Bias(
        unit="win rate",
        self=self_bias_in_battles(panel),
        lab=lab_bias_in_battles(panel),
        position=by_slot,
        position_by_judge=by_judge,
        length=answers.length_bias_in_battles(panel),
    )
    return _explained(bias)


def _explained(bias: Bias) -> Bias:
    untested = {
        family: "; ".join(sorted({each.untested or "" for each in effects})) or _LACKING[family]
        for family, effects in bias.families().items()
        if all(each.untested for each in effects)
    }
    if not bias.affinity_tests:
        untested["affinity"] = _LACKING["affinity"]
    if bias.unit == "win rate":
        untested |= dict.fromkeys(_NOT_IN_BATTLES, "it is measured only in scores")
    return replace(bias, untested=untested)


def strongest(effects: Sequence[Effect]) -> list[Effect]:
    """Return the significant effects, the largest first."""
    return sorted((e for e in effects if e.significant), key=lambda e: -abs(e.value or 0))


def bias_findings(bias: Bias) -> list[str]:
    """Name the significant biases, the largest kind first, or say that there is none.

    Those in battles follow those in scores, since the two have different units.
    """
    parts = [bias, *([bias.battles] if bias.battles else [])]
    found = [each for part in parts for each in sorted(_kinds(part), key=lambda kind: -kind[0])]
    effects = [e for part in parts for family in part.families().values() for e in family]
    if not found and any(effect.p is not None for effect in effects):
        return ["None of the biases that could be tested is significant after correction."]
    findings = [sentence for _, _, sentence in found[:_MOST_FINDINGS]]
    if rest := [title for _, title, _ in found[_MOST_FINDINGS:]]:
        more = f"{counted(len(rest), 'more kind')} of bias {'are' if rest[1:] else 'is'}"
        findings.append(f"{more} significant: {listed(rest, len(rest))}.")
    return findings


def _kinds(bias: Bias) -> Iterator[tuple[float, str, str]]:
    """Yield each kind of bias that is significant: its largest size, its title and a sentence."""
    for family, effects in bias.distinct().items():
        if found := strongest(effects):
            sizes = [
                f"{e.subject} {bounded(Estimate(e.value, e.low, e.high), '+z.2f')}" for e in found
            ]
            sentence = (
                f"Significant {TITLES[family]} ({bias.unit}): {first_of(sizes, _MOST_NAMED)}."
            )
            yield abs(found[0].value or 0), TITLES[family], sentence
    if bias.affinity:
        pair, others = max(bias.affinity, key=_mutual), len(bias.affinity) - 1
        more = {0: "", 1: ", as does one more pair"}.get(others, f", as do {others} more pairs")
        given = " and ".join(bounded(each, "+z.2f") for each in (pair.a_gives_b, pair.b_gives_a))
        sentence = f"{pair.model_a} and {pair.model_b} favour each other, by {given}{more}."
        yield _mutual(pair), "affinity", sentence


def _mutual(pair: favour.Affinity) -> float:
    return min(pair.a_gives_b.value or 0, pair.b_gives_a.value or 0)
