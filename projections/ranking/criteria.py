"""The standings on each criterion, and how often judges left it out."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.ranking.categories import CategoryStanding, Leader, fitted_apart
from peerjury.projections.ranking.directions import (
    direction,
    may_be_a_fault,
    reversed_scores,
    scale_of,
)
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import figure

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
    lower_is_better: bool = False
    """Then the lowest score has the first rank, and a lead is how much lower it is."""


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


def criteria(counted: WeightedScores, parts: dict[str, WeightedScores]) -> list[CriterionReport]:
    """Fit each criterion by itself. `parts` are those of `by_criterion`."""
    if not parts:
        return []
    planned = (counted.judged or counted).scores.tables.plan.judged.criteria
    lower = {n: scale_of(n, p, p) for n, p in parts.items() if direction(n, p) == "lower"}
    turned = [(n, reversed_scores(p, lower[n]) if n in lower else p) for n, p in parts.items()]
    found = []
    for (name, part), fit in zip(parts.items(), fitted_apart(turned), strict=True):
        rows = [_as_given(row, lower[name]) if name in lower else row for row in fit.standings]
        leaders = [] if may_be_a_fault(name, part) else fit.leaders
        about = name, planned.get(name) or None, len(part.fresh), _missing(part)
        found.append(CriterionReport(*about, leaders, rows, name in lower))
    return found


def _missing(part: WeightedScores) -> int:
    scores = part.scores
    whole = scores.tables.read("marks", ["score"])["score"].to_numpy()
    lost = scores.unscored[scores.counts(scores.unscored) & ~scores.unscored.anchor]
    return int(np.count_nonzero(~np.isnan(whole[lost.row])))


def _as_given(row: CategoryStanding, scale: Scale) -> CategoryStanding:
    """Put figures that were fitted on the reversed scale back on the judges' own."""

    def back(each: Estimate) -> Estimate:
        ends = each.value, each.high, each.low
        return Estimate(*(None if x is None else figure(scale.low + scale.high - x) for x in ends))

    return replace(row, score=back(row.score), peer_score=back(row.peer_score))


def criterion_warnings(parts: dict[str, WeightedScores]) -> list[str]:
    gaps = [
        f"{name} in {missing:,} of {missing + len(part.fresh):,}"
        for name, part in parts.items()
        if (missing := _missing(part))
    ]
    if not gaps:
        return []
    return [f"Judgments left out a criterion, which then has no score: {', '.join(gaps)}."]
