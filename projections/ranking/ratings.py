"""Figures made from matches: win rate, Bradley–Terry on the Elo scale, and sequential Elo."""

from dataclasses import replace
from math import log
from typing import Literal

import numpy as np
from scipy.special import expit, log_expit, logit

from peerjury.events.plan.rules import EloRule
from peerjury.projections.ranking.matches import Matches, Totals
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import Fit, centring, components, mean_fit, scatter
from peerjury.projections.statistics.uncertainty import ALPHA, UNBOUNDED, figure, ratio, t_quantile

EloMark = Literal["undefeated", "winless", "one_sided"]

ELO_MEAN = 1500
ELO_UNIT = 400 / log(10)
_MAX_STEPS = 200


def win_rates(matches: Matches) -> Fit:
    """Estimate each model's mean result, a tie as half. It ignores who the opponents were."""
    totals = matches.totals
    value, covariance, questions = mean_fit(
        matches.question, matches.model, totals.cell_points, totals.cell_mass, len(totals.wins)
    )
    # The variance of a rate that one more question, going the other way, would show.
    floor = 1 / (questions + 1.0) ** 2
    return Fit(value, covariance, questions, totals.groups, floor, (0, 1))


def rate_estimate(rates: Fit, model: int) -> Estimate:
    """Return a win rate with an interval that stays honest near 0 and 1."""
    rate, questions = round(float(rates.value[model]), 12), int(rates.questions[model])
    if questions < 2:
        return Estimate(figure(rate))
    if rate in (0, 1):
        chance = (ALPHA / 2) ** (1 / questions)  # Clopper and Pearson's bound, by question.
        return Estimate(rate, figure(rate * chance), figure(1 - (1 - rate) * chance))
    spread = float(t_quantile(questions - 1)) * rates.error[model] / (rate * (1 - rate))
    return Estimate(rate, figure(expit(logit(rate) - spread)), figure(expit(logit(rate) + spread)))


def bradley_terry(matches: Matches) -> Fit:
    """Fit strengths by maximum likelihood, with no penalty and a tie as half a win.

    Where one set of models never dropped a point to another, the likeliest gap is infinite. Each
    set is then fitted alone, and only the gaps between sets are found after adding one tie to
    each pair of sets that met.
    """
    totals = matches.totals
    group, models = totals.groups, len(totals.points)
    played = totals.wins.sum() + totals.ties.sum() / 2
    unit = totals.points.sum() / played if played else 1.0
    points = totals.points / unit
    tier = components(points > 0, np.ones(models, np.bool_))
    inside = tier[:, None] == tier
    strength = _maximise(points * inside, np.zeros(models), np.eye(models), tier)
    unseen = np.zeros((models, models))
    if (across := points * ~inside).any():
        tiers = np.unique(tier)
        member = (tier[:, None] == tiers).astype(np.float64)
        games = across + across.T
        between = member @ (member.T @ games @ member) @ member.T
        across += np.nan_to_num(ratio(games, 2 * between))
        strength = _maximise(across, strength, member, group[tiers])
        points = points * inside + across
        # Every question agreed on these gaps, so their scatter would claim to know them exactly.
        information = member.T @ _information(across, strength) @ member
        unseen = member @ _inverse(information, group[tiers]) @ member.T

    surprise = matches.surprise(expit(strength[:, None] - strength)) / unit
    middle, questions = scatter(matches.question, matches.model, surprise, totals.cell_mass, models)
    bread = _inverse(_information(points, strength), group)
    centred = np.eye(models) - centring(group, np.ones(models))
    return Fit(
        value=np.where(questions > 0, ELO_MEAN + ELO_UNIT * centred @ strength, np.nan),
        covariance=ELO_UNIT**2 * centred @ (bread @ middle @ bread + unseen) @ centred.T,
        questions=questions,
        group=group,
        floor=ELO_UNIT**2 * np.abs((centred @ bread @ centred.T).diagonal()),
    )


def _information(points: Floats, strength: Floats) -> Floats:
    gap = strength[:, None] - strength
    weight = (points + points.T) * expit(gap) * expit(-gap)
    information: Floats = np.diag(weight.sum(axis=1)) - weight
    return information


def _inverse(information: Floats, group: Codes) -> Floats:
    """Invert on the contrasts within each group, since a group's level is arbitrary."""
    level = centring(np.where(group < 0, -1 - np.arange(len(group)), group), np.ones(len(group)))
    size = max(information.diagonal().max(initial=0), 1.0)
    return np.asarray(np.linalg.inv(information + size * level) - level / size, np.float64)


def _maximise(points: Floats, strength: Floats, moves: Floats, group: Codes) -> Floats:
    """Climb the likelihood by Newton's method along the columns of `moves`."""

    def likelihood(at: Floats) -> float:
        return float(np.sum(points * log_expit(at[:, None] - at)))

    height = likelihood(strength)
    for _ in range(_MAX_STEPS):
        upsets = points * expit(strength - strength[:, None])
        slope = moves.T @ (upsets.sum(axis=1) - upsets.sum(axis=0))
        step = moves @ (_inverse(moves.T @ _information(points, strength) @ moves, group) @ slope)
        size = np.abs(step).max(initial=0)
        step /= max(size / 2, 1)
        while (reached := likelihood(strength + step)) < height - 1e-12 * abs(height):
            step /= 2
        strength, height = strength + step, reached
        if size < 1e-8:
            break
    return strength


def elo_marks(totals: Totals) -> dict[int, EloMark]:
    """Mark the ratings whose size rests on the added tie rather than on the data."""
    scored = totals.points > 0
    tier = components(scored, np.ones(len(scored), np.bool_))
    tier_size = np.bincount(tier)[tier]
    group = totals.groups
    marks: dict[int, EloMark] = {}
    for model in np.flatnonzero(group >= 0).tolist():
        others = (group == group[model]) & (tier != tier[model])
        if not scored[:, model].any():
            marks[model] = "undefeated"
        elif not scored[model].any():
            marks[model] = "winless"
        elif tier_size[model] <= tier_size[others].max(initial=0):
            marks[model] = "one_sided"
    return marks


def sequential_elo(matches: Matches, rule: EloRule) -> Fit:
    """Update ratings match by match. They depend on the order, so they have no interval."""
    rates = win_rates(matches)
    first, second, result, weight = matches.in_log_order()
    gain = rule.k * weight / (weight.mean() if len(weight) else 1)
    rating = [rule.start] * len(rates.value)
    for start in range(0, len(gain), 100_000):
        columns = (part[start : start + 100_000].tolist() for part in (first, second, result, gain))
        for one, other, outcome, k in zip(*columns, strict=True):
            change = k * (outcome - 1 / (1 + 10 ** min((rating[other] - rating[one]) / 400, 300)))
            rating[one] += change
            rating[other] -= change
    return replace(
        rates,
        value=np.where(rates.rated, rating, np.nan),
        covariance=np.full_like(rates.covariance, np.nan),
        floor=np.full(len(rating), np.nan),
        within=UNBOUNDED,
    )
