"""The standings: every model's figures, its place, and how far that place is settled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.common.copies import copied_questions
from peerjury.projections.ranking.across_judges import judge_margins, widened
from peerjury.projections.ranking.adjusted import adjusted_scores, peer_scores, score_groups
from peerjury.projections.ranking.matches import Matches
from peerjury.projections.ranking.order import one_sided_pairs, with_confounded
from peerjury.projections.ranking.ratings import (
    EloMark,
    bradley_terry,
    elo_marks,
    rate_estimate,
    sequential_elo,
    win_rates,
)
from peerjury.projections.ranking.scales import Scales
from peerjury.projections.ranking.stopping import Stopping, stopping_report
from peerjury.projections.ranking.worst_case import WorstCase, worst_case
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask
from peerjury.projections.scores.graded import JUDGED_FIGURES, graded_figure
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import Fit
from peerjury.projections.statistics.uncertainty import ALPHA, figure, wilson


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
    across_judges: Estimate | None = None
    """The ranking figure, with an interval that also covers the choice of judges."""
    accuracy: Estimate = field(default_factory=Estimate)
    pass_rate: Estimate = field(default_factory=Estimate)
    """Like `accuracy`, it is given only where the run is ranked by it."""
    provisional: bool = False
    """It has too few questions to be set against its rivals, and is ranked after them."""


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
    """The figures of some counted rows, each computed when first wanted."""

    def __init__(self, counted: WeightedScores, *, count_failures: bool = False) -> None:
        self.counted = counted
        self._count_failures = count_failures or counted.scores.rules.failed_answers == "lowest"
        self._neutral: dict[tuple[int, int], Floats] = {}
        self._worst: dict[Figure, WorstCase] = {}

    @cached_property
    def rows(self) -> WeightedScores:
        """What the figures rest on: the counted rows, and the failures if those count."""
        return self.counted.with_failures() if self._count_failures else self.counted

    @cached_property
    def with_failures(self) -> "Fits":
        """The same figures with each model's own failures counted, whatever the rules say."""
        if self._count_failures or not (
            len(self.counted.failed) or len(self.counted.failed_trials)
        ):
            return self
        return Fits(self.counted, count_failures=True)

    @cached_property
    def matches(self) -> Matches:
        return Matches(self.rows)

    @cached_property
    def _score_groups(self) -> Codes:
        return score_groups(self.rows)

    @cached_property
    def _adjusted(self) -> tuple[Fit, Scales | None]:
        return adjusted_scores(self.rows, self._score_groups)

    @property
    def adjusted_score(self) -> Fit:
        return self._adjusted[0]

    @property
    def scales(self) -> Scales | None:
        return self._adjusted[1]

    @cached_property
    def peer_score(self) -> Fit:
        return peer_scores(self.rows, self._score_groups)

    @cached_property
    def win_rate(self) -> Fit:
        return with_confounded(win_rates(self.matches), self.one_sided)

    @cached_property
    def one_sided(self) -> Mask | None:
        """The pairs that differ too much in how often each was shown first. None if none does."""
        return one_sided_pairs(self.rows.battles, self.matches)

    @cached_property
    def _bradley_terry(self) -> Fit:
        return with_confounded(bradley_terry(self.matches), self.one_sided)

    @cached_property
    def elo(self) -> Fit:
        rule = self.counted.scores.rules.elo
        if rule.method == "sequential":
            return sequential_elo(self.matches, rule)
        return self._bradley_terry

    @cached_property
    def graded_by(self) -> Figure | None:
        """The figure that the rows give, where they are grades and not judges' ballots."""
        return graded_figure(self.counted.scores.tables)

    @cached_property
    def judged(self) -> "Fits":
        """The figures from the judges' ballots, whatever the run is ranked by."""
        return Fits(self.counted.judged) if self.counted.judged else self

    def of(self, name: Figure) -> Fit:
        if name == self.graded_by:
            return self.peer_score
        if name not in JUDGED_FIGURES:
            return replace(self.peer_score, value=np.full(self.counted.models, np.nan))
        fit: Fit = getattr(self, name)
        return fit

    def estimate(self, name: Figure, model: int) -> Estimate:
        fit = self.of(name)
        if name not in JUDGED_FIGURES:
            rated = fit.rated[model]
            return wilson(fit.value[model], fit.questions[model]) if rated else Estimate()
        return rate_estimate(fit, model) if name == "win_rate" else fit.estimate(model)

    @property
    def wanted(self) -> Figure:
        """The judges' figure that the rules ask for."""
        name = self.counted.scores.rules.rank_by
        return name if name in JUDGED_FIGURES else "adjusted_score"

    @cached_property
    def ranked_by(self) -> Figure:
        """The rules' `rank_by`, unless the data cannot give it and can give another figure."""
        if self.graded_by:
            return self.graded_by
        wanted = self.wanted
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
        """What says which places are settled."""
        return self._testable(self.ranked_by)

    @cached_property
    def judge_each_other(self) -> bool:
        """Whether contestants judged, and no judge was left to compare any two of them."""
        fit, counted = self.ranking, self.counted
        if fit.rivals.any():
            return False
        author = np.append(counted.scores.judge_model, NOBODY)[counted.marks.judge]
        return bool((np.append(fit.rated, False)[author] & (author != counted.marks.model)).any())

    def _testable(self, name: Figure) -> Fit:
        """Sequential Elo has no errors, so Bradley–Terry stands in for it."""
        if name == "elo" and self.counted.scores.rules.elo.method == "sequential":
            return self._bradley_terry
        return self.of(name)

    @cached_property
    def _failing(self) -> set[int]:
        return set(np.append(self.counted.failed.model, self.counted.failed_trials.model).tolist())

    def p_with_failures(self, model: int) -> Floats:
        """Test a model's leads with failures counted. NaN where it has none to count."""
        if self.with_failures is self or model not in self._failing:
            return np.full(self.counted.models, np.nan)
        return self.with_failures.certainty.p_ahead(model)

    def worst(self, name: Figure) -> WorstCase:
        """Return a figure's gaps with each row's unscored answers at the bottom of the scale."""
        if name not in self._worst:
            fits = self.with_failures
            lowest = fits.rows.scores.scale.low
            self._worst[name] = worst_case(fits._testable(name), name, fits.rows, lowest)
        return self._worst[name]

    def p_with_unscored(self, model: int) -> Floats:
        """Test a model's leads in the worst case. NaN where it lacks no score."""
        if model not in self.counted.unscored.model:
            return np.full(self.counted.models, np.nan)
        return self.worst(self.ranked_by).p_ahead(model)

    def p_without_rivals(self, first: int, among: Mask | None = None) -> Floats:
        """Test a leader's leads without its ballots or the runner-up's. NaN if neither judges.

        The runner-up is the best `among` its rivals. One that nobody else compared it with is not
        beaten.
        """
        fit, counted = self.certainty, self.counted
        among = fit.rivals[first] if among is None else among
        second = int(np.argmax(np.where(among, fit.value, -np.inf)))
        if (first, second) not in self._neutral:
            neutral = ~np.isin(np.append(counted.scores.judge_model, NOBODY), [first, second])
            marks, battles = neutral[counted.marks.judge], neutral[counted.battles.judge]
            p = np.full(counted.models, np.nan)
            if not (marks.all() and battles.all()):
                rest = Fits(counted.where(marks, battles), count_failures=self._count_failures)
                p = rest._testable(self.ranked_by).p_ahead(first)
                p[second] = np.nan_to_num(p[second], nan=1)
            self._neutral[first, second] = p
        return self._neutral[first, second]

    def p_first(self, model: int, among: Mask | None = None) -> float:
        """Test that a model is truly above its rivals, by the one and the check it passes worst.

        This is rank verification: a two-sided test of that one gap needs no correction for the
        others, although the data chose the leader.
        """
        among = self.certainty.rivals[model] if among is None else among
        p = np.nanmax([0, *self.certainty.p_ahead(model)[among]])
        if p < ALPHA:
            checks = [self.p_with_failures(model), self.p_with_unscored(model)]
            checks.append(self.p_without_rivals(model, among))
            p = np.nanmax([p, *np.array(checks)[:, among].ravel()])
        return float(p)

    @cached_property
    def stopping(self) -> Stopping | None:
        return stopping_report((self.counted.judged or self.counted).scores.tables)

    def lacks_goal(self, leaders: Sequence[int]) -> bool:
        """Tell whether the run has a goal for this many leaders, which did not find these.

        Such a run has looked several times, and only its goal's test allows for that.
        """
        goal, names = self.stopping, {self.counted.scores.models[model] for model in leaders}
        return goal is not None and goal.top == len(leaders) and set(goal.leaders) != names

    @cached_property
    def has_copies(self) -> bool:
        return bool(copied_questions((self.counted.judged or self.counted).scores.tables))

    @cached_property
    def surely_better(self) -> Mask:
        """Which rows beat which columns, whatever missing scores and rivals' ballots would say."""
        fit = self.certainty
        if self.has_copies:
            return np.zeros_like(fit.rivals)
        sure = fit.surely_better.copy()
        for model in self._failing:
            sure[model] &= ~(self.p_with_failures(model) >= ALPHA)
        for model in np.unique(self.counted.unscored.model).tolist():
            sure[model] &= ~(self.p_with_unscored(model) >= ALPHA)
        for first in np.flatnonzero(sure.any(axis=1) & (sure == fit.rivals).all(axis=1)).tolist():
            sure[first] &= ~(self.p_without_rivals(first) >= ALPHA)
        for group in np.unique(fit.group[fit.rivals.any(axis=1)]):
            self._verify_top(sure, np.flatnonzero(fit.rated & (fit.group == group)))
        return sure

    def _verify_top(self, sure: Mask, members: Codes) -> None:
        """Write into `sure` whether a group's winner, or the top that a goal names, is verified."""
        top = (self.stopping.top if self.stopping else None) or 1
        if len(members) <= top:
            return
        order = members[np.argsort(-self.certainty.value[members], kind="stable")]
        leaders, others = order[:top].tolist(), order[top:]
        among = np.isin(np.arange(len(sure)), others)
        if not self.lacks_goal(leaders) and all(self.p_first(m, among) < ALPHA for m in leaders):
            sure[np.ix_(leaders, others)] = True
        elif sure[np.ix_(leaders, others)].all():
            sure[leaders[-1], others[0]] = False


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
    judged = fits.judged
    marks = elo_marks(judged.matches.totals) if scores.rules.elo.method == "bradley_terry" else {}
    unrated = [(None, int(model)) for model in np.flatnonzero(~ranking.rated & scores.contestants)]
    by, margins = fits.ranked_by, judge_margins(fits.rows, fits.ranked_by)
    return [
        Standing(
            model=scores.models[model],
            lab=None if scores.model_lab[model] == NOBODY else scores.labs[scores.model_lab[model]],
            group=group,
            rank=int(ranking.rank[model]) if group else None,
            rank_interval=_rank_interval(fits, model) if group else None,
            peer_score=judged.estimate("peer_score", model),
            adjusted_score=judged.estimate("adjusted_score", model),
            elo=judged.estimate("elo", model),
            elo_mark=marks.get(model),
            win_rate=judged.estimate("win_rate", model),
            wins=int(totals.wins[model].sum()),
            losses=int(totals.wins[:, model].sum()),
            ties=int(totals.ties[model].sum()),
            scores=int(received[model]),
            questions=int(max(fits.peer_score.questions[model], fits.elo.questions[model])),
            across_judges=widened(fits.estimate(by, model), margins[model], ranking.within),
            accuracy=fits.estimate("accuracy", model),
            pass_rate=fits.estimate("pass_rate", model),
            provisional=bool(ranking.provisional[model]),
        )
        for group, model in (*placed(ranking), *unrated)
    ]


def _rank_interval(fits: Fits, model: int) -> tuple[int, int]:
    rank = int(fits.ranking.rank[model])
    best, worst = fits.certainty.rank_interval(model, fits.surely_better)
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
