"""How closely judges, and juries made of them, follow the truth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from peerjury.projections.judging.opinions import overlap
from peerjury.projections.scores.coded import Codes, Floats, Scores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import centred, offsets, sums
from peerjury.projections.statistics.uncertainty import (
    clustered_means,
    compact,
    estimate,
    figure,
    ratio,
)
from peerjury.projections.truth.evidence import CheckedOpinions

Measure = Callable[[Floats, Floats], Floats]
"""From opinions and the truth to a part for each case. The parts' mean is the figure, and their
spread over questions is its uncertainty. All are NaN where there is no figure."""

_TIE = 0.01
_FOLDS = 5
_LEAST_QUESTIONS = 10
_PRIOR_CASES = 10


@dataclass(frozen=True)
class JudgeFidelity:
    judge: str
    agreement: Estimate
    cases: int
    fitted_weight: float | None
    """Fitted to every question: for the next run, not for scoring this one."""


@dataclass(frozen=True)
class OtherJury:
    """Another jury, beside the one that the rules give."""

    agreement: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Fidelity:
    measure: str
    cases: int
    questions: int
    jury: Estimate
    """The weighted mean of the judges, under the rules."""
    judges: list[JudgeFidelity]
    effective_judges: float | None
    """How many judges with independent errors the panel is worth."""
    error_correlation: float | None
    fitted: OtherJury | None
    """Each question judged with weights that were fitted to other questions."""
    without_position: OtherJury | None
    """Each judge's votes averaged over both orders. Nothing is fitted."""


def same_verdict(vote: Floats, truth: Floats) -> Floats:
    """A win, a tie or a loss, exactly as the truth has it."""
    return np.asarray(np.where(np.abs(vote) <= _TIE, 0, np.sign(vote)) == truth, np.float64)


def right_wins(vote: Floats, truth: Floats) -> Floats:
    """The right answer beats the wrong one, a tie as half."""
    return np.asarray(np.where(np.abs(vote) <= _TIE, 0.5, vote * truth > 0), np.float64)


def right_scores_higher(score: Floats, truth: Floats) -> Floats:
    """The area under the ROC curve, in DeLong's parts."""
    right, level = truth > 0, np.unique(np.round(score, 9), return_inverse=True)[1]
    share = right.mean() if len(right) else 0
    if share in (0, 1):
        return np.full(len(score), np.nan)
    rights, wrongs = sums(level, right) / right.sum(), sums(level, ~right) / (~right).sum()
    beats, loses = np.cumsum(wrongs) - wrongs / 2, 1 - np.cumsum(rights) + rights / 2
    area = rights @ beats
    parts = np.where(right, (beats[level] - area) / share, (loses[level] - area) / (1 - share))
    return np.asarray(area + parts, np.float64)


def correlates(score: Floats, truth: Floats) -> Floats:
    """Pearson's correlation."""
    if len(score) < 3 or min(np.ptp(score), np.ptp(truth)) < 1e-9:
        return np.full(len(score), np.nan)
    x, y = ((column - column.mean()) / column.std() for column in (score, truth))
    r = np.mean(x * y)
    return np.asarray(r + x * y - r * (x**2 + y**2) / 2, np.float64)


MEASURE_NAMES: dict[Measure, str] = {
    same_verdict: "same_verdict",
    right_wins: "right_over_wrong",
    right_scores_higher: "right_over_wrong",
    correlates: "correlation",
}


def as_correlation(value: float, measure: str) -> float:
    """Put an agreement on a scale where chance is 0. It is one half in telling right from wrong."""
    return value if measure == "correlation" else 2 * value - 1


def beats_chance(agreement: Estimate, measure: str) -> bool:
    return agreement.low is not None and as_correlation(agreement.low, measure) > 0


def fidelity(
    scores: Scores, seen: CheckedOpinions, weights: Floats, measure: Measure
) -> Fidelity | None:
    """Measure each judge, its own answers included, and the jury, which follows the rules."""
    if np.isnan(seen.said).all():
        return None
    least, weights = -1 if measure is correlates else 0, weights[seen.judges]

    def parts(opinion: Floats) -> Floats:
        found, known = np.full(len(opinion), np.nan), ~np.isnan(opinion)
        found[known] = measure(opinion[known], seen.truth[known])
        return found

    def trial(opinion: Floats) -> OtherJury:
        # A case on which the other jury is silent keeps its verdict, so both face the same ones.
        other = parts(np.where(np.isnan(opinion) | np.isnan(verdict), verdict, opinion))
        return OtherJury(
            mean_of(other, seen.question, least), mean_of(other - jury, seen.question, -1)
        )

    votes = admitted_opinions(scores, seen)
    verdict = weighted(votes, weights)
    jury, fold = parts(verdict), folds(seen.question)
    fitted, held_out = np.full(len(weights), np.nan), None
    if len(weights) > 1 and fold is not None:
        fitted, opinion = fit_weights(votes, seen.truth), np.empty(len(verdict))
        for left in (fold == each for each in range(_FOLDS)):
            opinion[left] = weighted(votes[left], fit_weights(votes[~left], seen.truth[~left]))
        held_out = trial(opinion)
    ordered = seen.in_pairs and np.nansum(np.abs(seen.said[::2] + seen.said[1::2])) > 0
    each_case = 2 if seen.in_pairs else 1
    judges = [
        JudgeFidelity(
            scores.judges[judge],
            mean_of(parts(said), seen.question, least),
            int(np.count_nonzero(~np.isnan(said))) // each_case,
            figure(weight),
        )
        for judge, said, weight in zip(seen.judges, seen.said.T, fitted, strict=True)
    ]
    effective, correlation = _effective_judges(seen)
    return Fidelity(
        MEASURE_NAMES[measure],
        len(seen.truth) // each_case,
        len(np.unique(seen.question)),
        mean_of(jury, seen.question, least),
        judges,
        figure(effective),
        figure(correlation),
        held_out,
        trial(weighted(admitted_opinions(scores, seen.without_order()), weights))
        if ordered
        else None,
    )


def mean_of(parts: Floats, question: Codes, least: float) -> Estimate:
    """Return a measure from its parts, with an interval between `least` and 1."""
    known = ~np.isnan(parts)
    found = clustered_means(parts[known], question[known])
    value, error, questions = found.value[0], found.error[0], found.clusters[0]
    if error < 1e-9:
        # Every question told the same story; the rule of three says how often one might not.
        return Estimate(*(figure(np.clip(value + k / questions, least, 1)) for k in (0, -3, 3)))
    return estimate(value, error, questions - 1, (least, 1))


def admitted_opinions(scores: Scores, seen: CheckedOpinions) -> Floats:
    """Return the opinions that the rules admit; scores come net of each judge's leniency."""
    said = np.where(seen.own & scores.rules.exclude_self, np.nan, seen.said)
    if seen.in_pairs:
        return said
    case, judge = np.nonzero(~np.isnan(said))
    return said - offsets(said[case, judge], judge, said.shape[1], case)


def weighted(said: Floats, weights: Floats) -> Floats:
    return ratio(np.nan_to_num(said) @ weights, ~np.isnan(said) @ weights)


def folds(question: Codes) -> Codes | None:
    """Deal the questions into folds, in the order of their ids; None if they are too few."""
    questions, place = compact(question)
    return place % _FOLDS if len(questions) >= _LEAST_QUESTIONS else None


def fit_weights(said: Floats, truth: Floats) -> Floats:
    """Regress the truth on the judges without negative weights, drawn a little towards equal.

    Where a judge is silent, the others' mean stands in for it. The weights sum to 1.
    """
    equal = np.full(said.shape[1], 1 / said.shape[1])
    mean = weighted(said, equal)
    known = ~np.isnan(mean)
    if not known.any():
        return equal
    x = np.where(np.isnan(said), mean[:, None], said)[known]
    x -= x.mean(axis=0)
    normal, reach = x.T @ x, x.T @ truth[known]
    ridge = _PRIOR_CASES * normal.diagonal().mean() / len(x)
    if ridge < 1e-12:
        return equal
    start = equal * max(np.nan_to_num(ratio(equal @ reach, equal @ normal @ equal)), 0)
    normal, reach = normal + ridge * np.eye(len(equal)), reach + ridge * start
    free, found = np.ones(len(equal), np.bool_), np.zeros(len(equal))
    for _ in range(3 * len(equal)):  # Active sets: drop the negative, take back those missed.
        found[:] = 0
        found[free] = np.linalg.solve(normal[np.ix_(free, free)], reach[free])
        wanted = np.where(free, found > 0, reach - normal @ found > 1e-9)
        if (wanted == free).all():
            break
        free = wanted
    found = np.maximum(found, 0)
    return found / found.sum() if found.sum() > 1e-9 else equal


def _effective_judges(seen: CheckedOpinions) -> tuple[float, float]:
    """Return n / (1 + (n − 1)ρ) and ρ, the mean correlation of what the truth leaves over."""
    case, judge = np.nonzero(~np.isnan(seen.said))
    judges = seen.said.shape[1]
    x, y = centred(seen.truth[case], judge), centred(seen.said[case, judge], judge)
    slope = np.nan_to_num(ratio(sums(judge, x * y), sums(judge, x * x)))
    both = overlap(case, judge, y - slope[judge] * x, judges, signed=False)
    correlation = both.correlation
    known = np.triu(~np.isnan(correlation) & (both.shared >= _LEAST_QUESTIONS), 1)
    if not known.any():
        return np.nan, np.nan
    count = np.count_nonzero((known | known.T).any(axis=0))
    mean = float(np.average(correlation[known], weights=both.shared[known]))
    return count / (1 + (count - 1) * max(mean, 0)), mean
