"""Warnings of what can flatter a model: its missing scores, its use of the scale, and weights."""

from collections.abc import Iterator

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.findings import first_of, largest_first
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import NOBODY, Mask
from peerjury.projections.scores.unscored import judged_answers
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.uncertainty import compact

_UNUSUAL = 1.5
"""The factor by which a judge's slope must differ from the median judge's to be named."""
_ERRORS = 3
_MOST_NAMED = 4


def ranking_warnings(fits: Fits) -> Iterator[str]:
    rules = fits.counted.scores.rules
    if len(fits.counted.failed_trials):
        fate = "Those count at the bottom of the scale."
        if rules.failed_answers == "exclude":
            fate = "Those are left out, which can flatter a model" + _fall(fits)
        yield f"{failure_counts(fits.counted)} {fate}"
    yield from unscored_warnings(fits)
    yield from _goal_warnings(fits)
    yield from _order_warnings(fits)
    yield from _scale_warnings(fits)
    if rules.judge_weights == "reliability":
        yield (
            "Weights by reliability reward agreement, and so shared error: judges that make the "
            "same mistake outweigh one that is right alone. Check them against people's labels."
        )


def sensitive_to_unscored(fits: Fits, by: Figure) -> Mask:
    """Tell the models whose unscored answers could lower their figure by over two errors."""
    worst = fits.worst(by)
    return worst.rated & (worst.drop > 2 * worst.error)


def unscored_warnings(fits: Fits) -> Iterator[str]:
    lost, names = fits.counted.unscored, fits.counted.scores.models
    if not len(lost):
        return
    models = np.flatnonzero(sensitive_to_unscored(fits, fits.ranked_by)).tolist()
    models.sort(key=lambda model: -len(lost.of(model)))
    if not models:
        return
    theirs = lost[np.isin(lost.model, models)]
    who = f"{names[models[0]]} {theirs.lack()}:"
    if models[1:]:
        each = [f"{names[model]} ({lost.of(model).count.sum():,})" for model in models]
        who = (
            f"{len(models)} models have answers without a score: {first_of(each, _MOST_NAMED)}. "
            "In all:"
        )
    yield (
        f"{who} {theirs.causes()}. "
        "The figures rest on the other answers, so a lead is claimed only if it also holds with "
        "these at the bottom of the scale."
    )


def failure_counts(counted: WeightedScores) -> str:
    """Name the models that failed answers by themselves, the worst first."""
    models = max(counted.models, 1)
    keys = judged_answers(counted.scores, counted.marks, counted.battles)
    judged = np.bincount(compact(keys)[0] % models, minlength=models)
    trials = counted.failed_trials
    failed = np.bincount(np.repeat(trials.model, trials.count), minlength=models)
    shares = [
        (lost / (lost + rest), f"{name} failed {lost:,} of {lost + rest:,} answers")
        for name, lost, rest in zip(counted.scores.models, failed, judged, strict=True)
        if lost
    ]
    causes = "a refusal, a blank, an exception, an answer that no judge could score"
    return f"{largest_first(shares, 8)}, by {causes} or silence up to the output cap."


def _fall(fits: Fits) -> str:
    """Say which of the failing models would lose places."""
    before, after, names = fits.ranking, fits.with_failures.ranking, fits.counted.scores.models
    falls = [
        (float(after.rank[m] - before.rank[m]), f"{names[m]} to place {after.rank[m]}")
        for m in np.unique(fits.counted.failed_trials.model)
        if before.rated[m] and after.rank[m] > before.rank[m]
    ]
    if not falls:
        return "; failed_answers: lowest counts them."
    return f"; failed_answers: lowest counts them, and drops {largest_first(falls)}."


def _goal_warnings(fits: Fits) -> Iterator[str]:
    if not ((goal := fits.stopping) and goal.met and goal.top):
        return
    fit, names = fits.ranking, fits.counted.scores.models
    first = {names[model] for model in np.flatnonzero(fit.rated & (fit.rank <= goal.top))}
    if behind := [name for name in goal.leaders if name not in first]:
        yield (
            f"The goal's result does not hold under this report's rules: it chose "
            f"{first_of(behind, _MOST_NAMED)}, which the standings put lower."
        )


def _order_warnings(fits: Fits) -> Iterator[str]:
    if fits.ranked_by in ("elo", "win_rate") and fits.one_sided is not None:
        names = fits.counted.scores.models
        pairs = [f"{names[a]} against {names[b]}" for a, b in np.argwhere(np.triu(fits.one_sided))]
        yield (
            "One side was shown first far more often, so its gap may be only the judges' taste "
            f"for a position, and no lead is claimed: {first_of(pairs, _MOST_NAMED)}. Judge each "
            "pair in both orders. If the order was random, make model_a the first shown."
        )


def _scale_warnings(fits: Fits) -> Iterator[str]:
    scores, scales = fits.counted.scores, fits.scales
    if scales is None or (usual := float(np.median(scales.slope))) <= 0:
        return
    contestant = np.append(scores.judge_model, NOBODY)[scales.judge] != NOBODY
    slope, error = scales.slope / usual, scales.error / usual
    odd = (slope > _UNUSUAL) | (slope < 1 / _UNUSUAL)
    named = [
        (
            float(slope[at] - 1),
            f"{scores.judges[scales.judge[at]]} gives {slope[at]:.1f} times as much",
        )
        for at in np.flatnonzero(contestant & odd & (np.abs(slope - 1) > _ERRORS * error))
    ]
    if named:
        yield (
            "Some models, as judges, put their rivals unusually close together or far apart. "
            f"Against the usual judge's gaps between models: {largest_first(named)}. The "
            "adjusted score corrects for that; the peer score, Elo and win rate do not."
        )
