"""The standings: every model's figures, its place, and how far that place is settled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.adjusted import adjusted_scores, peer_scores, score_groups
from peerjury.projections.ranking.matches import Matches
from peerjury.projections.ranking.ratings import (
    EloMark,
    bradley_terry,
    elo_marks,
    rate_estimate,
    sequential_elo,
    win_rates,
)
from peerjury.projections.scores.coded import NOBODY, Codes
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import Fit
from peerjury.projections.statistics.uncertainty import figure


@dataclass(frozen=True)
class Standing:
    """One model. If it is unrated, it has no group and no rank."""

    model: str
    lab: str | None
    group: int | None
    rank: int | None
    rank_interval: tuple[int, int] | None
    peer_score: Estimate
    adjusted_score: Estimate
    elo: Estimate
    elo_mark: EloMark | None
    win_rate: Estimate
    wins: int
    losses: int
    ties: int
    scores: int
    questions: int


@dataclass(frozen=True)
class HeadToHead:
    """Two models that met; `model` stands higher. The counts are plain, the rate weighted."""

    model: str
    opponent: str
    wins: int
    losses: int
    ties: int
    win_rate: float | None


class Fits:
    """The four figures of some counted rows, each computed when first wanted."""

    def __init__(self, counted: WeightedScores) -> None:
        self.counted = counted

    @cached_property
    def matches(self) -> Matches:
        return Matches(self.counted)

    @cached_property
    def _score_groups(self) -> Codes:
        return score_groups(self.counted)

    @cached_property
    def adjusted_score(self) -> Fit:
        return adjusted_scores(self.counted, self._score_groups)

    @cached_property
    def peer_score(self) -> Fit:
        return peer_scores(self.counted, self._score_groups)

    @cached_property
    def win_rate(self) -> Fit:
        return win_rates(self.matches)

    @cached_property
    def elo(self) -> Fit:
        rule = self.counted.scores.rules.elo
        if rule.method == "sequential":
            return sequential_elo(self.matches, rule)
        return bradley_terry(self.matches)

    def of(self, name: Figure) -> Fit:
        fit: Fit = getattr(self, name)
        return fit

    def estimate(self, name: Figure, model: int) -> Estimate:
        fit = self.of(name)
        return rate_estimate(fit, model) if name == "win_rate" else fit.estimate(model)

    @cached_property
    def ranked_by(self) -> Figure:
        """The rules' `rank_by`, unless the data cannot give it and can give another figure."""
        wanted = self.counted.scores.rules.rank_by
        other: Figure = "elo" if wanted.endswith("score") else "adjusted_score"
        if not self.of(wanted).rated.any():
            return other if self.of(other).rated.any() else wanted
        # The default also gives way where battles let more pairs be compared than scores do.
        mixed = wanted == "adjusted_score" and len(self.counted.battles)
        return other if mixed and self.elo.rivals.sum() > self.of(wanted).rivals.sum() else wanted

    @property
    def ranking(self) -> Fit:
        return self.of(self.ranked_by)

    @cached_property
    def certainty(self) -> Fit:
        """What says which places are settled. Sequential Elo cannot, so Bradley–Terry does."""
        if self.ranked_by == "elo" and self.counted.scores.rules.elo.method == "sequential":
            return bradley_terry(self.matches)
        return self.ranking


def placed(fit: Fit) -> list[tuple[int, int]]:
    """Return each rated model's group and code, in order. Groups count from 1, largest first."""
    groups = [np.flatnonzero(fit.group == label) for label in np.unique(fit.group[fit.rated])]
    groups.sort(
        key=lambda g: (-len(g), -fit.questions[g].sum(), -round(float(fit.value[g].max()), 6))
    )
    return [
        (number, int(model))
        for number, members in enumerate(groups, 1)
        for model in members[np.argsort(fit.rank[members], kind="stable")]
    ]


def standings(fits: Fits) -> list[Standing]:
    """List every model by group and rank, the unrated last."""
    scores, totals, ranking = fits.counted.scores, fits.matches.totals, fits.ranking
    received = np.bincount(fits.counted.fresh.model, minlength=len(scores.models))
    marks = elo_marks(totals) if scores.rules.elo.method == "bradley_terry" else {}
    unrated = [(None, int(model)) for model in np.flatnonzero(~ranking.rated & scores.contestants)]
    return [
        Standing(
            model=scores.models[model],
            lab=None if scores.model_lab[model] == NOBODY else scores.labs[scores.model_lab[model]],
            group=group,
            rank=int(ranking.rank[model]) if group else None,
            rank_interval=_rank_interval(fits, model) if group else None,
            peer_score=fits.estimate("peer_score", model),
            adjusted_score=fits.estimate("adjusted_score", model),
            elo=fits.estimate("elo", model),
            elo_mark=marks.get(model),
            win_rate=fits.estimate("win_rate", model),
            wins=int(totals.wins[model].sum()),
            losses=int(totals.wins[:, model].sum()),
            ties=int(totals.ties[model].sum()),
            scores=int(received[model]),
            questions=int(max(fits.peer_score.questions[model], fits.elo.questions[model])),
        )
        for group, model in (*placed(ranking), *unrated)
    ]


def _rank_interval(fits: Fits, model: int) -> tuple[int, int]:
    rank = int(fits.ranking.rank[model])
    best, worst = fits.certainty.rank_interval(model)
    return min(best, rank), max(worst, rank)


def head_to_head(fits: Fits, table: list[Standing]) -> list[HeadToHead]:
    totals, names = fits.matches.totals, fits.counted.scores.models
    code = {name: model for model, name in enumerate(names)}
    order = np.array([code[row.model] for row in table], np.int64)
    games = totals.points + totals.points.T
    higher, lower = (order[side] for side in np.nonzero(np.triu(games[np.ix_(order, order)] > 0)))
    return [
        HeadToHead(
            names[one],
            names[other],
            int(totals.wins[one, other]),
            int(totals.wins[other, one]),
            int(totals.ties[one, other]),
            figure(totals.points[one, other] / games[one, other]),
        )
        for one, other in zip(higher, lower, strict=True)
    ]
