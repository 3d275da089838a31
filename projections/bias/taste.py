"""Ordinary taste: how far a judge leans to or from models in which it has no stake.

Every real judge has such leans, and more questions only make them surer. So a lean to itself, its
lab or a partner counts as a bias only if it stands out among them.
"""

from dataclasses import dataclass, replace

import numpy as np

from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.statistics.grouped import paired, sums
from peerjury.projections.statistics.uncertainty import Means, clustered_means, compact, ratio

FEWEST_QUESTIONS = 5
"""Fewer could show next to nothing, and each test made raises the bar for the others."""
_NOISE_DF = 4.0
_USUAL_DF = 2.0
"""How many leans the usual taste counts for, beside those of the run."""
_PANEL_DF = 10.0
"""How many the panel's counts for, beside a judge's own."""
_PASS_OR_FAIL_DF = 3.0
"""The most degrees of freedom of a taste in right-or-wrong scores, whose leans have heavy tails."""


@dataclass(frozen=True)
class Taste:
    """For each judge, the variance of its leans net of chance, and how well that is known."""

    variance: Floats
    df: Floats
    models: Floats
    """How many models the judge had no stake in; at least 2."""
    pooled: float
    """The variance for the whole panel."""
    parts: tuple[Codes, Codes, Floats]
    """Each lean's judge and model, and what it adds to `pooled`."""
    noise: float
    """The variance of a lean on one question."""
    unpooled: Floats
    """Each judge's variance from its own leans alone; 0 without any."""

    def in_pass_or_fail(self) -> "Taste":
        """Return the taste to allow for where scores are right or wrong.

        There a lean is a habit of error, such as passing one model's wordy wrong answers. It is
        near 0 for most judges and models and large for a few, so a panel's mean understates it.
        """
        variance = np.maximum(self.variance, self.unpooled)
        return replace(self, variance=variance, df=np.minimum(self.df, _PASS_OR_FAIL_DF))

    def allowed_for(self, found: Means, judge: Codes, taste: Floats) -> tuple[Means, Floats]:
        """Return `found` with the variance `taste` in its error, and its degrees of freedom.

        A few questions can agree by luck, so the panel's noise counts as a few more of them.
        """
        own, usual = found.error**2, ratio(self.noise, found.clusters)
        chance = np.maximum(own, (found.df * own + _NOISE_DF * usual) / (found.df + _NOISE_DF))
        variance_error = chance**2 / (found.df + _NOISE_DF) + taste**2 / self.df[judge]
        df = np.where(
            found.clusters < FEWEST_QUESTIONS, np.nan, ratio((chance + taste) ** 2, variance_error)
        )
        return replace(found, error=np.sqrt(chance + taste)), df


def taste_of(
    excess: Floats, question: Codes, judge: Codes, model: Codes, tilted: Floats, usual: float
) -> Taste:
    """Estimate taste from what judges gave, beyond expectation, to models they had no stake in.

    A judge has few leans, so its figure is drawn towards the panel's, and that towards the
    `usual` standard deviation. With no lean seen on enough questions, the usual one stands.
    `tilted` is the share of one lean that each judge's fitted scale has absorbed.
    """
    judges, models = len(tilted), int(model.max(initial=0)) + 1
    cells, cell = compact(paired(judge, model, models))
    leans = clustered_means(excess, question, cell, max(len(cells), 1))
    known = np.flatnonzero(leans.clusters >= FEWEST_QUESTIONS)
    owner, subject = np.divmod(cells[known], models)
    questions, error = leans.clusters[known], leans.error[known]
    seen = np.maximum(sums(cells // models, None, judges), 2)
    hidden = (seen - 1) / np.maximum(seen - 1 - tilted, 0.5)
    beyond = (leans.value[known] ** 2 - error**2) * hidden[owner]
    # A lean's own error would give most weight to those that agree by luck.
    noise = ratio(error**2 @ (questions * (questions - 1)), (questions - 1).sum())
    levels = (1 + tilted[np.unique(owner)]).sum() + len(np.unique(subject)) - 1
    free = max(1 - levels / max(len(known), 1), 0)

    def worth(variance: float) -> Floats:
        """Return how much each lean tells of a taste of this size: 1 if free and exact."""
        return free * (variance / (variance + noise / questions)) ** 2

    weight = worth(usual**2)
    pooled_df = _USUAL_DF + weight.sum()
    pooled = float(_USUAL_DF * usual**2 + max(weight @ beyond, 0)) / pooled_df
    parts = owner, subject, weight * np.maximum(beyond, 0) / pooled_df
    weight = worth(pooled)
    df = _PANEL_DF + sums(owner, weight, judges)
    own = np.maximum(sums(owner, weight * beyond, judges), 0)
    return Taste(
        variance=(_PANEL_DF * pooled + own) / df,
        df=np.minimum(df, pooled_df),
        models=seen,
        pooled=pooled,
        parts=parts,
        noise=float(np.nan_to_num(noise)),
        unpooled=np.nan_to_num(ratio(own, df - _PANEL_DF)),
    )


def evenness(group: Codes, model: Codes, groups: int) -> Floats:
    """Return the share of one lean's variance that is left in each group's mean over models."""
    models = int(model.max(initial=0)) + 1
    cells, cell = compact(paired(group, model, models))
    return ratio(sums(cells // models, sums(cell) ** 2, groups), sums(group, None, groups) ** 2)
