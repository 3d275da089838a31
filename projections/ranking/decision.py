"""The run's answer to "which model is best?", and what would settle it if it is open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from peerjury.projections.ranking.standings import Fits, Standing
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.uncertainty import ALPHA

_POWER = 0.8
_MOST_QUESTIONS = 100_000


@dataclass(frozen=True)
class Decision:
    winner: str | None
    """The model in first place. None if that is shared, or the models are not all comparable."""
    clear: bool
    """Whether it is verified to be the best."""
    more_questions: int | None
    """About how many more would make it clear. None if it is, or if more would not help."""


def decision(fits: Fits, table: Sequence[Standing], *, overruled: bool = False) -> Decision:
    """Name no winner where the panel is `overruled` by people's labels."""
    rated = [row for row in table if row.group]
    first = [row for row in rated if row.rank == 1]
    if overruled or len(rated) < 2 or len(first) != 1:
        return Decision(None, False, None)
    name, clear = first[0].model, first[0].rank_interval == (1, 1)
    more = None if clear else _more_questions(fits, fits.counted.scores.models.index(name))
    return Decision(name, clear, more)


def _more_questions(fits: Fits, model: int) -> int | None:
    """Size the study to verify the lead four times in five, if the gaps stay as measured."""
    if fits.has_copies:
        return None
    fit = fits.certainty
    lead, error, df = (part[model, fit.rivals[model]] for part in fit.gaps)
    if not len(lead) or (lead <= 0).any() or not np.isfinite(error).all():
        return None
    if (fits.worst(fits.ranked_by).gaps[0][model, fit.rivals[model]] <= 0).any():
        return None  # Its unscored answers could undo the lead, however many questions there are.
    if np.nanmax(fit.p_ahead(model)) < ALPHA <= fits.p_first(model):
        return None  # What stands in its way is missing data, or the rivals' own ballots.
    wanted = (df + 1) * ((ndtri(1 - ALPHA / 2) + ndtri(_POWER)) * error / lead) ** 2
    more = float((np.maximum(wanted, 2 * FEWEST_QUESTIONS) - (df + 1)).max())
    if not 0 < more <= _MOST_QUESTIONS:
        return None
    step = 10 ** max(int(math.log10(more)) - 1, 0)  # Two digits, since it is a guess.
    return int(math.ceil(more / step) * step)
