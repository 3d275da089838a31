"""The standings on each criterion, and how often judges left it out."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.ranking.categories import CategoryStanding, Leader, fitted_apart
from peerjury.projections.scores.coded import read_scores
from peerjury.projections.scores.weighted import WeightedScores

_MOST_CRITERIA = 30


@dataclass(frozen=True)
class CriterionReport:
    criterion: str
    description: str | None
    scores: int
    missing: int
    """Scored judgments that gave this criterion no valid score. They count for nothing here."""
    leaders: list[Leader]
    standings: list[CategoryStanding]


def by_criterion(
    counted: WeightedScores, most: int | None = _MOST_CRITERIA
) -> dict[str, WeightedScores]:
    """Return the marks as each criterion alone scores them, with the whole's judges' weights."""
    counted = counted.judged or counted
    tables, rules = counted.scores.tables, counted.scores.rules
    if tables.kind == "audit" or not (len(counted.marks) or len(counted.scores.unscored)):
        return {}
    lists = tables.read("marks", ["criteria"])["criteria"]
    given = pc.struct_field(pc.list_flatten(lists), "name").unique().to_pylist()
    planned, parts = tables.plan.judged.criteria, {}
    for name in [*planned, *sorted(set(given) - set(planned))][:most]:
        alone = {"criterion_weights": {name: 1.0}, "rank_by": "adjusted_score"}
        scores = read_scores(tables, rules.model_copy(update=alone))
        part = WeightedScores.of(scores, counted.judge_weight[:-1])
        parts[name] = replace(part, battles=part.battles[np.arange(0)])
    return parts


def criteria(counted: WeightedScores) -> list[CriterionReport]:
    """Fit each criterion by itself."""
    if not (parts := by_criterion(counted)):
        return []
    tables, missing = (counted.judged or counted).scores.tables, {}
    planned, whole = tables.plan.judged.criteria, tables.read("marks", ["score"])["score"]
    for name, part in parts.items():
        scores = part.scores
        lost = scores.unscored[scores.counts(scores.unscored) & ~scores.unscored.anchor]
        missing[name] = int(np.count_nonzero(~np.isnan(whole.to_numpy()[lost.row])))
    return [
        CriterionReport(
            name, planned.get(name) or None, len(part.fresh), missing[name], f.leaders, f.standings
        )
        for (name, part), f in zip(parts.items(), fitted_apart(parts.items()), strict=True)
    ]


def criterion_warnings(found: list[CriterionReport]) -> list[str]:
    gaps = [
        f"{c.criterion} in {c.missing:,} of {c.missing + c.scores:,}" for c in found if c.missing
    ]
    if not gaps:
        return []
    return [f"Judgments left out a criterion, which then has no score: {', '.join(gaps)}."]
