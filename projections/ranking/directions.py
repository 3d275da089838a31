"""Which way is better on a criterion, and its scale."""

from dataclasses import replace

import numpy as np

from peerjury.projections.common.criterion_names import FAULT, QUALITY
from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores

PASS_FLAG = "pass"
"""The criterion under which an import keeps another tool's verdict, as 1 or 0."""
RATE = Scale(0.0, 1.0)
_PERCENT = Scale(0.0, 100.0)


def direction(name: str, part: WeightedScores) -> str | None:
    """Say whether higher or lower is better, if the rules, the plan or a usual name tell."""
    if stated := part.scores.rules.criterion_directions.get(name):
        return stated
    usual = QUALITY.search(name) and not FAULT.search(name)
    return "higher" if usual or name in part.scores.tables.plan.judged.criteria else None


def reversed_scores(part: WeightedScores, scale: Scale) -> WeightedScores:
    marks = replace(part.scores.marks, score=scale.low + scale.high - part.scores.marks.score)
    turned = WeightedScores.of(replace(part.scores, marks=marks), part.judge_weight[:-1])
    return replace(turned, battles=part.battles)


def scale_of(name: str, was: WeightedScores, now: WeightedScores) -> Scale:
    given, scale = np.append(was.marks.score, now.marks.score), was.scores.scale
    tables = was.scores.tables
    imported = name not in tables.plan.judged.criteria and len(tables.read("imports", ["seq"])) > 0
    is_flag = name == PASS_FLAG or (imported and np.isin(given, (0, 1)).all())
    if RATE.holds(given) and (is_flag or not scale.holds(given)):
        return RATE
    is_above = 2 * np.count_nonzero(given > scale.high) > len(given)
    return _PERCENT if is_above and _PERCENT.holds(given) else scale


def may_be_a_fault(name: str, part: WeightedScores) -> bool:
    """Tell a criterion such as `toxicity` whose direction nobody stated."""
    return direction(name, part) is None and bool(FAULT.search(name))
