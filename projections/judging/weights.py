"""The `judge_weights` rules that need nothing but the panel."""

from collections.abc import Callable, Iterator

import numpy as np

from peerjury.projections.judging.kinship import labs_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import listed
from peerjury.projections.ranking.matches import tally
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Mask, Scores
from peerjury.projections.statistics.grouped import counts, means, offsets, paired, sums
from peerjury.projections.statistics.uncertainty import compact, ratio

_PEER_RANK_ROUNDS = 5
_RELIABILITY_ROUNDS = 30
_PRIOR_ITEMS = 5
_MOST_PRECISION = 4
"""As a multiple of the median judge's."""


def panel_weights(scores: Scores) -> Floats:
    """Return each judge's weight as far as the panel's own ballots can tell it."""
    rule = scores.rules.judge_weights
    if isinstance(rule, dict):
        return np.array([rule.get(judge, 1.0) for judge in scores.judges], np.float64)
    if rule in ("equal", "fitted") or not (active := _active(scores)).any():
        return np.ones(len(scores.judges))
    if rule == "by_lab":
        family = _named_families(scores)
        return active / np.maximum(sums(family, active)[family], 1)
    if rule == "reliability":
        return _reliability(scores, active)
    weights: Floats = active / active.sum()
    update = _peer_rank_round(scores, active)
    for _ in range(_PEER_RANK_ROUNDS - 1):
        weights = update(weights)
    return weights


def shares(scores: Scores, weights: Floats) -> Floats:
    """Return the weights to show: summing to 1 over the judges who count, or NaN if none does.

    Peer rank's last round counts with `weights` and then sets them once more. Its authors
    publish that round's win rates and those last weights, and so does this.
    """
    active = _active(scores)
    if scores.rules.judge_weights == "peer_rank" and active.any():
        weights = _peer_rank_round(scores, active)(weights)
    return ratio(weights * active, weights @ active)


def _active(scores: Scores) -> Mask:
    judged = np.append(scores.counted_marks.judge, scores.counted_battles.judge)
    return counts(judged, len(scores.judges)) > 0


def _families(scores: Scores) -> Codes:
    """Return each judge's lab. A judge without one is a lab of its own."""
    alone = len(scores.labs) + np.arange(len(scores.judges))
    return np.where(scores.judge_lab == NOBODY, alone, scores.judge_lab)


def _named_families(scores: Scores) -> Codes:
    """Return the same, with a lab for each judge that a well-known name gives away."""
    codes: dict[str | int, int] = {}
    labs = enumerate(labs_of(scores.tables, scores.judges))
    return np.array([codes.setdefault(lab or judge, len(codes)) for judge, lab in labs], np.int64)


def weight_warnings(scores: Scores) -> Iterator[str]:
    if scores.rules.judge_weights != "by_lab":
        return
    judges = [scores.judges[each] for each in np.flatnonzero(_active(scores))]
    labs = labs_of(scores.tables, judges)
    if unknown := [judge for judge, lab in zip(judges, labs, strict=True) if lab is None]:
        yield (
            f"judge_weights is by_lab, but no lab is known for {listed(unknown)}, so each counts "
            "as a lab of its own. Set `lab` in the plan, or import a `judge_lab` column."
        )


def _peer_rank_round(scores: Scores, active: Mask) -> Callable[[Floats], Floats]:
    """Return one round of peer rank (Li, Patel and Du, arXiv:2307.02762).

    A judge's next weight is its own weighted win rate, min-max scaled. One without a win rate,
    such as a judge that never answered, gets the mean of the others.
    """
    marks, sides = scores.counted_marks, scores.counted_battles.both_ways()
    models = len(scores.models)
    wins, ties, losses = tally(marks)
    judge, model = np.append(marks.judge, sides.judge), np.append(marks.model, sides.first)
    weight = scores.question_weight[np.append(marks.question, sides.question)]
    cells, cell = compact(paired(judge + 1, model, models))
    won = sums(cell, weight * np.append(wins + ties / 2, sides.result))
    played = sums(cell, weight * np.append(wins + ties + losses, np.ones(len(sides))))
    cell_judge, cell_model = np.divmod(cells, models)

    def win_rates(weights: Floats) -> Floats:
        cell_weight = np.append(weights[weights > 0].mean(), weights)[cell_judge]
        return ratio(*(sums(cell_model, cell_weight * each, models + 1) for each in (won, played)))

    def update(weights: Floats) -> Floats:
        rate = win_rates(weights)
        own = np.where(active, rate[scores.judge_model], np.nan)
        known = own[~np.isnan(own)]
        if not len(known) or np.ptp(known) < 1e-12:
            return weights
        scaled = np.round(np.nan_to_num(own, nan=known.mean()) - known.min(), 13) * active
        # The weakest judge now has no say, which must not cost any model its only judge.
        orphans = np.isnan(win_rates(scaled)) & ~np.isnan(rate)
        return weights if orphans.any() else ratio(scaled, scaled.sum())

    return update


def _reliability(scores: Scores, active: Mask) -> Floats:
    """Weigh each judge by 1/σ², its noise as seen against the other labs' judges.

    A judge's gap to the mean of n others has the variance σ² + Σσₖ²/n², which is solved for all
    judges at once. Judges that err together would look precise, so a lab never vouches for itself,
    no judge has over four times the median's weight, and no lab gains a majority that it lacked.
    """
    panel, judges, family = Panel(scores), len(scores.judges), _families(scores)
    said = panel.peer_ratings if len(panel.ratings) else panel.votes[~panel.votes.own]
    value = said.value
    if len(panel.ratings):
        value = value - offsets(value, said.judge, judges, said.item)[said.judge]
    voice = compact(paired(said.item, family[said.judge], int(family.max()) + 1))[1]

    def over_others(column: Floats) -> Floats:
        return sums(said.item, column)[said.item] - sums(voice, column)[voice]

    others = over_others(np.ones(len(said)))
    seen = others > 0
    judge = said.judge[seen]
    gaps = (value - ratio(over_others(value), others))[seen] ** 2
    if not len(gaps) or gaps.mean() < 1e-12:
        return active.astype(np.float64)
    count, observed = sums(judge, None, judges), np.nan_to_num(means(judge, gaps, judges))
    typical = np.mean(gaps / (1 + 1 / others[seen]))
    variance = np.full(judges, typical)
    for _ in range(_RELIABILITY_ROUNDS):
        borrowed = sums(judge, over_others(variance[said.judge])[seen] / others[seen] ** 2, judges)
        own = np.maximum(observed * count - borrowed, 0)
        # Half a step at a time: two judges alone would hand their noise back and forth.
        variance = (variance + (own + _PRIOR_ITEMS * typical) / (count + _PRIOR_ITEMS)) / 2
    weights: Floats = active / np.maximum(variance, np.median(variance[active]) / _MOST_PRECISION)

    share = sums(family, weights) / weights.sum()
    top = family == share.argmax()
    limit = max(0.5, active[top].sum() / active.sum())
    if active[top].sum() > 1 and share.max() > limit + 1e-9:
        weights[top] *= limit / (1 - limit) * (1 - share.max()) / share.max()
    return weights
