"""How much each judge counts under the rules."""

import numpy as np

from peerjury.projections.judging.panel import Panel
from peerjury.projections.judging.weights import panel_weights
from peerjury.projections.scores.coded import Floats, Scores

_LEAST_WEIGHT = 0.005
"""Of an equal share. A model that only distrusted judges may judge must still get a figure."""


def judge_weights(scores: Scores) -> Floats:
    """Return the weight to count each of `scores.judges` with, on no particular scale."""
    if scores.rules.judge_weights != "fitted":
        return panel_weights(scores)
    from peerjury.projections.truth.report import weights_trial  # Slow to import.

    trial = weights_trial(Panel(scores))
    if trial is None or not trial.applied:
        return panel_weights(scores)
    equal = 1 / len(trial.weights)
    fitted = np.array([trial.weights.get(judge, equal) for judge in scores.judges])
    return np.asarray(np.maximum(fitted, _LEAST_WEIGHT * equal), np.float64)
