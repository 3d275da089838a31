"""A baseline's and a candidate's results on each question that both have."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Figure
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking import matches
from peerjury.projections.ranking.ratings import ELO_UNIT
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask, codes
from peerjury.projections.scores.failures import answered_keys, failed_tries
from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.arrays import Columns
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import offsets, paired, sums
from peerjury.projections.statistics.paired import MeanDifference
from peerjury.projections.statistics.uncertainty import ALPHA, compact, figure, ratio

_ELO_GAPS = np.linspace(-1200, 1200, 2401)
"""Wider than any that votes can measure: at the ends, one side wins 999 times in 1,000."""


@dataclass(frozen=True)
class Pairs:
    """Scores, or shares of votes, with a row for each question."""

    first: Codes
    """The question's code in the baseline's run."""
    later: Codes
    """The same in the candidate's run, or `NOBODY` where that run lacks the question."""
    baseline: Floats
    candidate: Floats
    weight: Floats
    span: float
    all_or_nothing: bool
    elo_curve: Floats | None = None
    """Where the figure is Elo, the difference in shares to expect at each of `_ELO_GAPS`."""
    lowest: float | None = None
    """Where the figure is a score, the bottom of its scale."""
    share_a_judge: bool = True
    both_failed: int = 0
    """How many of the rows are ties only because neither side answered."""
    alpha: float = ALPHA
    """One less the level of its interval."""
    ceiling: Floats | None = None
    """Where scores were lost, the highest difference that each row could have had."""

    def __len__(self) -> int:
        return len(self.first)

    def where(self, kept: Mask) -> Self:
        names = ("first", "later", "baseline", "candidate", "weight")
        ceiling = None if self.ceiling is None else self.ceiling[kept]
        return replace(self, ceiling=ceiling, **{name: getattr(self, name)[kept] for name in names})

    @cached_property
    def differences(self) -> Floats:
        return np.round(self.candidate - self.baseline, 12)

    @cached_property
    def mean(self) -> MeanDifference:
        every = self.differences, self.weight, self.span
        mean = MeanDifference.of(*every, all_or_nothing=self.all_or_nothing)
        return replace(mean, alpha=self.alpha)

    def in_units(self, difference: ArrayLike) -> Floats:
        """Return a mean difference in the units of the ranking figure."""
        given = np.asarray(difference, np.float64)
        return given if self.elo_curve is None else np.interp(given, self.elo_curve, _ELO_GAPS)

    def from_units(self, gap: float) -> float:
        return gap if self.elo_curve is None else float(np.interp(gap, _ELO_GAPS, self.elo_curve))

    @property
    def estimate(self) -> Estimate:
        if not len(self):
            return Estimate()
        value = self.mean.value
        if self.elo_curve is not None and abs(value) == 1:
            value *= len(self) / (len(self) + 1)  # One added tie, as in the standings.
        ends = self.in_units(np.append(value, self.mean.ends()))
        return Estimate(figure(ends[0]), figure(ends.min()), figure(ends.max()))


@dataclass(frozen=True)
class Losses:
    """The candidate's answers to put at the bottom of the scale, by the baseline's questions."""

    share: Floats
    """Of its trials at each question."""
    baseline_at_top: bool = True
    """What to do where the baseline's score was lost too: assume the top, or leave it out."""


@dataclass(frozen=True)
class _Results(Columns):
    """One side's judgments, by the baseline's run's question codes."""

    question: Codes
    setting: Codes
    """What must be the same for two results to be alike: the judge, or the opponent."""
    value: Floats
    weight: Floats
    leniency: Floats

    def means(self, size: int, values: Floats | None = None) -> Floats:
        weighted = self.weight * (self.value if values is None else values)
        return ratio(sums(self.question, weighted, size), sums(self.question, self.weight, size))


def own_failure_shares(run: WeightedScores, model: str) -> Floats:
    """Return the share of a model's trials at each question that it failed by itself.

    It is NaN where there is neither an answer nor such a failure, as after an outage.
    """
    scores, code = run.scores, model_code(run, model)
    question, _, author = scores.split_keys(answered_keys(scores))
    shares = np.full(scores.clusters, np.nan)
    shares[question[author == code]] = 0
    if code == NOBODY:  # A model that failed everything is not among the ranked.
        failures = failed_tries(scores.tables).filter(pc.field("model") == model)
        asked = codes(failures["question"], scores.questions)
        shares[asked[asked != NOBODY]] = 1
    failed = run.failed_trials[run.failed_trials.model == code]
    shares[failed.question] = failed.share
    return shares


class Pairing:
    """Pairs models of the aligned runs. With `count_failures`, a model's own score the lowest."""

    def __init__(
        self, aligned: RunAlignment, by: Figure, *, count_failures: bool, scale: Scale | None = None
    ) -> None:
        self._scale = scale or aligned.first.scores.scale
        self._aligned, self._by, self._count_failures = aligned, by, count_failures
        self._runs = aligned.first, aligned.later
        self._size = aligned.first.scores.clusters
        self._questions = np.arange(self._size), aligned.questions
        self._later = aligned.in_later

    def of(self, baseline: str, candidate: str, losses: Losses | None = None) -> Pairs:
        own = self._failed(0, baseline), self._failed(1, candidate)
        failed, names = _with_losses(own, losses), (baseline, candidate)
        if self._by not in ("elo", "win_rate"):
            found = self._scored(names, failed)
        else:
            found = self._voted(names, failed)
            weight = found.weight * _failure_weights(own, ~np.isnan(found.differences))
            found = replace(found, weight=weight)
        return self._complete(found, own, losses)

    def of_grades(
        self, names: tuple[str, str], grades: list[Floats], losses: Losses | None = None
    ) -> Pairs:
        """Pair each side's 1 or 0 for each question of its own run. NaN is no answer."""
        was, now = (self._aligned.in_first(run, each, np.nan) for run, each in enumerate(grades))
        if losses:  # An answer whose score was lost still has its grade.
            losses = Losses(np.where(np.isnan(now), losses.share, 0), baseline_at_top=False)
        own = self._failed(0, names[0]), self._failed(1, names[1])
        failed = _with_losses(own, losses)
        means = [_with_failures(was, failed[0], 0), _with_failures(now, failed[1], 0)]
        return self._complete(self._pairs(means, 1.0, True), own, losses)

    def _complete(self, found: Pairs, own: tuple[Floats, Floats], losses: Losses | None) -> Pairs:
        """Keep the questions on which both sides have a result."""
        asked = found.later >= 0
        if losses:
            asked |= losses.share > 0
            found = replace(found, ceiling=self._ceiling(found, losses.share))
        if losses and losses.baseline_at_top:
            unknown = np.isnan(found.baseline) & (losses.share == 1)
            top = (found.lowest or 0) + found.span
            found = replace(found, baseline=np.where(unknown, top, found.baseline))
        kept = ~np.isnan(found.differences) & (found.weight > 0) & asked
        return replace(found.where(kept), both_failed=int((np.minimum(*own)[kept] == 1).sum()))

    def _ceiling(self, worst: Pairs, share: Floats) -> Floats:
        """Put the candidate's lost answers at the top, and the baseline's at the bottom."""
        low, was = worst.lowest or 0, worst.baseline
        if self._by in ("elo", "win_rate"):  # A vote that one side gains, the other loses.
            was = np.maximum(was - share, 0)
        now = np.minimum(worst.candidate + share * worst.span, low + worst.span)
        ceiling: Floats = now - np.nan_to_num(was, nan=low)
        return ceiling

    def _scored(self, names: tuple[str, str], failed: tuple[Floats, Floats]) -> Pairs:
        sides = self._marks(0, names[0]), self._marks(1, names[1])
        alike = self._alike(*sides)
        given = np.append(sides[0].value, sides[1].value)
        low, high = given.min(initial=self._scale.low), given.max(initial=self._scale.high)
        means = []
        for side, aligned, lost in zip(sides, alike, failed, strict=True):
            # Where no judge scored both, each one's leniency is taken off instead.
            net = side.means(self._size, side.value - side.leniency).clip(low, high)
            usual = np.where((failed[0] == 1) | (failed[1] == 1), side.means(self._size), net)
            means.append(_with_failures(np.where(np.isnan(aligned), usual, aligned), lost, low))
        judges = [side.setting // 2 for side in sides]
        return replace(
            self._pairs(means, float(high - low), bool(np.isin(given, (low, high)).all())),
            lowest=float(low),
            share_a_judge=not all(map(len, judges)) or bool(np.isin(judges[0], judges[1]).any()),
        )

    def _voted(self, names: tuple[str, str], failed: tuple[Floats, Floats]) -> Pairs:
        sides = self._votes(0, *names), self._votes(1, *names[::-1])
        alike = self._alike(*sides)
        met = sides[1][sides[1].setting == self._model_codes.get(names[0], NOBODY)]
        through_others = np.count_nonzero(~np.isnan(alike[0]))
        if self._aligned.one_run and 2 * len(np.unique(met.question)) >= through_others:
            was, now = map(np.nan_to_num, failed)
            won = _with_failures(_with_failures(met.means(self._size), was, 1), now, was / 2)
            # A failure loses to an answer, and not to an outage.
            won[np.isnan(failed[0] + failed[1]) & (np.maximum(was, now) == 1)] = np.nan
            means, curve = [1 - won, won], 2 * expit(_ELO_GAPS / ELO_UNIT) - 1
        else:
            unmatched = (failed[0] == 1) | (failed[1] == 1)
            means = [
                _with_failures(np.where(unmatched, side.means(self._size), aligned), lost, 0)
                for side, aligned, lost in zip(sides, alike, failed, strict=True)
            ]
            curve = _curve_through_opponents(*sides)
        return replace(
            self._pairs(means, 1.0, True), elo_curve=curve if self._by == "elo" else None
        )

    def _pairs(self, means: list[Floats], span: float, all_or_nothing: bool) -> Pairs:
        was, now = (run.scores.question_weight for run in self._runs)
        weight = np.where(self._later >= 0, np.append(now, 0)[self._later], was)
        codes = self._questions[0], self._later
        alpha = min(alpha_of(run.scores.tables.plan) for run in self._runs)
        return Pairs(*codes, means[0], means[1], weight, span, all_or_nothing, alpha=alpha)

    def _failed(self, run: int, model: str) -> Floats:
        if not self._count_failures:
            return np.full(self._size, np.nan)
        shares = own_failure_shares(self._runs[run], model)
        return self._aligned.in_first(run, shares, np.nan)

    def _alike(self, one: _Results, other: _Results) -> tuple[Floats, Floats]:
        """Return each side's mean on each question, over the settings that both have there."""
        width = int(max(one.setting.max(initial=0), other.setting.max(initial=0))) + 1
        keys = [paired(side.question, side.setting, width) for side in (one, other)]
        cells, cell = compact(np.concatenate(keys))
        places = np.split(cell, [len(one)])
        by_cell = [replace(s, question=at) for s, at in zip((one, other), places, strict=True)]
        weight = np.minimum(*(sums(side.question, side.weight, len(cells)) for side in by_cell))
        total = sums(cells // width, weight, self._size)
        was, now = (weight * np.nan_to_num(side.means(len(cells))) for side in by_cell)
        return (
            ratio(sums(cells // width, was, self._size), total),
            ratio(sums(cells // width, now, self._size), total),
        )

    @cached_property
    def _judge_codes(self) -> list[Codes]:
        """For each run, its judges in one numbering. One who does not count is `NOBODY`."""
        aligned = self._aligned
        judges = aligned.shared_judges or aligned.judges[0] | aligned.judges[1]
        code = {name: at for at, name in enumerate(sorted(judges))}
        return [np.array([code.get(n, NOBODY) for n in (*r.scores.judges, "")]) for r in self._runs]

    @cached_property
    def _model_codes(self) -> dict[str, int]:
        names = sorted({name for run in self._runs for name in run.scores.models})
        return {name: at for at, name in enumerate(names)}

    @cached_property
    def _leniencies(self) -> list[Floats]:
        """For each run and mark, how far its judge stands above others on the same answers."""
        found = []
        for run in self._runs:
            judge = compact(run.marks.judge + 1)[1]
            judges = int(judge.max(initial=0)) + 1
            found.append(offsets(run.marks.score, judge, judges, run.cells[2])[judge])
        return found

    def _marks(self, run: int, model: str) -> _Results:
        counted, marks = self._runs[run], self._runs[run].marks
        question, judge = self._questions[run][marks.question], self._judge_codes[run][marks.judge]
        kept = (marks.model == model_code(counted, model)) & (question >= 0) & (judge >= 0)
        # A judge who scores a newcomer later, beside anchors, may be in another mood.
        anchored = np.isin(marks.ballot, marks.ballot[marks.anchor]) & self._aligned.one_run
        columns = marks.score, counted.mark_weight, self._leniencies[run]
        return _Results(question, 2 * judge + anchored, *columns)[kept]

    def _votes(self, run: int, model: str, other: str) -> _Results:
        counted, code = self._runs[run], model_code(self._runs[run], model)
        marks, both = counted.marks, counted.battles.both_ways()
        own = both[both.first == code]
        parts = [(own.question, own.judge, own.second, own.result)]
        for batch in matches.pairs(marks):
            for mine, theirs in (batch, batch[::-1]):
                ours = marks.model[mine] == code
                at, rival = mine[ours], theirs[ours]
                result = matches.results(marks, at, rival)
                parts.append((marks.question[at], marks.judge[at], marks.model[rival], result))
        asked, judge, opponent, result = map(np.concatenate, zip(*parts, strict=True))
        names = np.array([self._model_codes[name] for name in counted.scores.models], np.int64)
        question, weight = self._questions[run][asked], counted.judge_weight[judge]
        votes = _Results(question, names[opponent], result, weight, np.zeros(len(result)))
        # In one run, each side would otherwise have a judge that the other lacks: its rival.
        barred = self._aligned.one_run and counted.scores.rules.exclude_self
        neutral = np.array(
            [not (barred and name == other) for name in (*counted.scores.judges, "")]
        )
        return votes[(question >= 0) & (self._judge_codes[run][judge] >= 0) & neutral[judge]]


def alpha_of(plan: Plan) -> float:
    """A run that stops when the gate can decide has looked several times, so each is stricter."""
    goal = plan.tournament.goal if plan.tournament else None
    return (1 - goal.confidence) / 2 if goal and goal.gate else ALPHA


def model_code(counted: WeightedScores, model: str) -> int:
    names = counted.scores.models
    return names.index(model) if model in names else NOBODY


def _with_failures(judged: Floats, failed: Floats, worth: float | Floats) -> Floats:
    share = np.nan_to_num(failed)
    return np.where(share == 1, worth, judged + share * (worth - judged))


def _with_losses(own: tuple[Floats, Floats], losses: Losses | None) -> tuple[Floats, Floats]:
    """Count the candidate's lost tries as failures, on questions that the baseline answered."""
    if losses is None:
        return own
    was, now = (np.where(losses.share > 0, np.nan_to_num(each), each) for each in own)
    return was, 1 - (1 - now) * (1 - losses.share)


def _failure_weights(failed: tuple[Floats, Floats], has_result: Mask) -> Floats:
    """Weigh questions that a failure decides as if they had been sampled like the others.

    A failure needs no vote. Where few questions have one, failures would outweigh the answers.
    """
    worst = np.maximum(*failed)
    if not ((worst < 1).any() and has_result[worst == 1].any()):
        return np.ones(len(worst))
    kept = has_result[worst < 1].mean() / has_result[worst == 1].mean()
    return np.where(worst == 1, min(kept, 1), 1.0)


def _curve_through_opponents(one: _Results, other: _Results) -> Floats:
    """Return how far two models' shares differ at each gap, against these opponents."""
    shared = np.intersect1d(one.setting, other.setting)
    rates, weights = [], []
    for opponent in shared:
        sides = [side[side.setting == opponent] for side in (one, other)]
        # An added tie keeps a clean sweep finite.
        rates.append(np.mean([logit((s.value.sum() + 0.5) / (len(s) + 1)) for s in sides]))
        weights.append(min(map(len, sides)))
    level, half = np.array(rates or [0.0])[:, None], _ELO_GAPS / ELO_UNIT / 2
    gaps = expit(level + half) - expit(level - half)
    return np.asarray(np.average(gaps, axis=0, weights=weights or None), np.float64)
