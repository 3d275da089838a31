"""Each model's leads if its unscored answers were all at the bottom of the scale.

The panel's standings and people's both use this. A gate has a value for each question, so it
counts those answers as failures there (`pairing.pairs.Losses`).
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.ratings import ELO_UNIT
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.scores.unscored import scored_keys
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.fits import Fit
from peerjury.projections.statistics.grouped import sums
from peerjury.projections.statistics.uncertainty import compact


@dataclass(frozen=True, kw_only=True)
class WorstCase(Fit):
    """A fit whose gaps favour nobody: in each, only the row's model has its losses counted."""

    worst_gaps: tuple[Floats, Floats, Codes]
    drop: Floats
    """How far each model's figure could fall, against its average rival."""

    @cached_property
    def gaps(self) -> tuple[Floats, Floats, Codes]:
        return self.worst_gaps


def worst_case(fit: Fit, by: Figure, rows: WeightedScores, lowest: float) -> WorstCase:
    """Lower the gaps of a fit to `rows`, in closed form, since a refit for each model is slow.

    `lowest` is the bottom of the fit's scale, where its figure is a score.
    """
    lead, error, df = fit.gaps
    share, questions = np.zeros(lead.shape), fit.questions
    if len(rows.unscored):
        share, questions = _lost_shares(rows)
    # Which answers are lost varies between samples too.
    share_error = np.sqrt(share * (1 - share) ** 2 / np.maximum(questions, 1)[:, None])
    rivals = np.maximum(fit.rivals.sum(axis=1), 1)
    if by == "elo":
        chance = expit(lead / ELO_UNIT)
        left = (1 - share) * chance
        with np.errstate(divide="ignore", invalid="ignore"):
            worst = ELO_UNIT * logit(left)
            spread = np.hypot(error * (1 - chance), ELO_UNIT * share_error / (1 - share))
            spread /= 1 - left
    else:
        # In a win rate, the matches that one model loses are also its rivals' wins.
        above = fit.value - lowest
        stake = fit.value * (1 + 1 / rivals) if by == "win_rate" else np.maximum(above, 0)
        worst = lead - share * stake[:, None]
        spread = np.hypot(error, share_error * stake[:, None])
    worst, spread = np.where(share > 0, worst, lead), np.where(share > 0, spread, error)
    others = fit.rivals | np.diag(fit.rivals.sum(axis=1) == 0)
    drop = np.where(others, np.nan_to_num(lead - worst), 0).sum(axis=1) / rivals
    same = {field.name: getattr(fit, field.name) for field in fields(Fit)}
    return WorstCase(**same, worst_gaps=(worst, spread, df), drop=drop)


def _lost_shares(rows: WeightedScores) -> tuple[Floats, Codes]:
    """Return the share of each row's answers to put at the bottom, when set against each column.

    Also return each model's number of scored questions.

    Where an answer lacks only some of its scores, the rival's such losses offset them: a judge
    may write 0 for "no opinion" of everyone.
    """
    lost, weight = rows.unscored, rows.scores.question_weight
    models = np.int64(rows.models)
    scored = compact(scored_keys(rows.models, rows.marks, rows.battles))[0]
    question, model = np.divmod(np.union1d(scored, lost.question * models + lost.model), models)
    total = np.maximum(sums(model, weight[question], rows.models), 1e-12)
    whole, part = (
        sums(lost.model, weight[lost.question] * share, rows.models) / total
        for share in (lost.whole, lost.share - lost.whole)
    )
    shares = whole[:, None] + np.maximum(part[:, None] - part, 0)
    return np.minimum(shares, 1 - 1e-9), np.bincount(scored % models, minlength=rows.models)
