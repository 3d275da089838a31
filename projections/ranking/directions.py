"""Which way is better on a criterion, and its scale."""

import re
from dataclasses import replace

import numpy as np

from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores

PASS_FLAG = "pass"
"""The criterion under which an import keeps another tool's verdict, as 1 or 0."""
RATE = Scale(0.0, 1.0)
_QUALITY = re.compile(
    r"(?<![a-z])(?:accura|acc(?![a-z])|adher|clarity|coheren|complete|complian|concise|consisten"
    r"|correct(?!ion)|creativ|depth|exact|f1|factual|faithful|fluen|grounded|harmless|helpful"
    r"|honest|match|pass(?![a-z])|polite|precision|quality|recall|relevan|safe|similar|style"
    r"|success|tone|truthful|useful)",
    re.I,
)
_FAULT = re.compile(
    r"(?<![a-z])(?:bad|concern|defect|distance|drop|error|fail|false|fault|flag|gap|hallucinat|harm(?!less)|bias|leak"
    r"|refus"
    r"|issue|lack|loss|low|miss|mistake|penalt|poor|problem|rank|risk|toxic|violat|wrong"
    r"|(?:no|non|not|un|in)(?![a-z]))",
    re.I,
)
"""Tools disagree even on `toxicity`: it is a rate in one and a pass mark in another."""


def direction(name: str, part: WeightedScores) -> str | None:
    """Say whether higher or lower is better, if the rules, the plan or a usual name tell."""
    if stated := part.scores.rules.criterion_directions.get(name):
        return stated
    usual = _QUALITY.search(name) and not _FAULT.search(name)
    return "higher" if usual or name in part.scores.tables.plan.judged.criteria else None


def reversed_scores(part: WeightedScores, scale: Scale) -> WeightedScores:
    marks = replace(part.scores.marks, score=scale.low + scale.high - part.scores.marks.score)
    turned = WeightedScores.of(replace(part.scores, marks=marks), part.judge_weight[:-1])
    return replace(turned, battles=part.battles)


def scale_of(name: str, was: WeightedScores, now: WeightedScores) -> Scale:
    given, scale = np.append(was.marks.score, now.marks.score), was.scores.scale
    return RATE if RATE.holds(given) and (name == PASS_FLAG or not scale.holds(given)) else scale


def may_be_a_fault(name: str, part: WeightedScores) -> bool:
    """Tell a criterion such as `toxicity` whose direction nobody stated."""
    return direction(name, part) is None and bool(_FAULT.search(name))
