"""What other judges might have said, going by how much these judges differ."""

from dataclasses import dataclass
from math import hypot

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.matches import Matches
from peerjury.projections.ranking.ratings import bradley_terry, win_rates
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.grouped import paired
from peerjury.projections.statistics.uncertainty import (
    ALPHA,
    clustered_means,
    compact,
    figure,
    holm,
    t_quantile,
)


def judge_margins(counted: WeightedScores, by: Figure) -> Floats:
    """Return the 95% margin of each model's figure, taking only whole judges as independent.

    Leniency is in it, since other judges would bring their own. It is NaN with one judge.
    """
    if by.endswith("score"):
        marks = counted.fresh
        weight = counted.weight(marks)
        found = clustered_means(marks.score, marks.judge + 1, marks.model, counted.models, weight)
        return t_quantile(found.df) * found.error
    judges = np.append(counted.marks.judge, counted.battles.judge)
    if not len(judges) or judges.min() == judges.max():
        return np.full(counted.models, np.nan)
    fit = (bradley_terry if by == "elo" else win_rates)(Matches(counted, by_judge=True))
    return t_quantile(fit.questions - 1) * np.sqrt(np.maximum(fit.covariance.diagonal(), 0))


def widened(estimate: Estimate, margin: float, within: tuple[float, float]) -> Estimate | None:
    """Add the judges' margin to each side of an interval over questions."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or np.isnan(margin):
        return None
    if low is None or high is None:
        return estimate
    low, high = value - hypot(value - low, margin), value + hypot(high - value, margin)
    return Estimate(value, figure(max(low, within[0])), figure(min(high, within[1])))


@dataclass(frozen=True)
class Dissent:
    """A judge whose own ballots surely put a rival above the panel's winner."""

    judge: int
    rival: int
    lead: Estimate
    """In points, or for battles the share won above a half."""


def dissents(counted: WeightedScores, winner: int, by: Figure) -> list[Dissent]:
    """Test each judge on each rival, with Holm's correction. The largest lead comes first."""
    scored = by.endswith("score") or not len(counted.battles)
    question, judge, rival, lead = (_score_leads if scored else _battle_leads)(counted, winner)
    known = judge != NOBODY
    pairs, pair = compact(paired(judge[known], rival[known], counted.models))
    if len(np.unique(pairs // counted.models)) < 2:
        return []
    found = clustered_means(lead[known], question[known], pair, len(pairs))
    # Whole scores may agree exactly on every question, which is worth a sign test and no more.
    p = np.maximum(found.p, 0.5 ** np.maximum(found.df, 0))
    p = holm(np.where(found.clusters >= FEWEST_QUESTIONS, p, np.nan))
    sure = np.flatnonzero((p < ALPHA) & (found.value > 0))
    return [
        Dissent(*divmod(int(pairs[at]), counted.models), found.estimate(at))
        for at in sure[np.argsort(-found.value[sure], kind="stable")].tolist()
    ]


def _score_leads(counted: WeightedScores, winner: int) -> tuple[Codes, Codes, Codes, Floats]:
    marks = counted.fresh
    block = np.cumsum(marks.block_starts())
    own, size = marks.model == winner, int(block.max(initial=0)) + 1
    count = np.bincount(block[own], minlength=size)
    total = np.bincount(block[own], marks.score[own], size)
    beside = ~own & (count[block] > 0)
    rivals, at = marks[beside], block[beside]
    return rivals.question, rivals.judge, rivals.model, rivals.score - total[at] / count[at]


def _battle_leads(counted: WeightedScores, winner: int) -> tuple[Codes, Codes, Codes, Floats]:
    battles = counted.battles
    sides = battles[(battles.first == winner) | (battles.second == winner)].both_ways()
    sides = sides[sides.second == winner]
    return sides.question, sides.judge, sides.first, sides.result - 0.5
