"""How often the gate errs, and how many questions it needs, on resampled differences."""

from itertools import combinations, compress

import numpy as np

from peerjury.projections.pairing.pairs import Pairing
from peerjury.projections.pairing.runs import Common
from peerjury.projections.pairing.verdicts import decided
from peerjury.projections.statistics.paired import LEAST_SHOCK, MeanDifference
from peerjury.projections.statistics.uncertainty import t_quantile
from tests.support.planted import fits_of
from tests.support.studies.real import FEWEST_SHARED

REPEATS = 1000


def populations(scores):
    """Yield two models' scores on the questions they share, each pair in both directions."""
    counted = fits_of(scores).counted
    pairing = Pairing(Common(counted, counted), "adjusted_score", count_failures=True)
    busy = np.bincount(counted.cells[1], minlength=counted.models) >= FEWEST_SHARED
    for names in combinations(compress(scores.models, busy), 2):
        if len(pairs := pairing.of(*names)) >= FEWEST_SHARED:
            yield pairs.baseline, pairs.candidate
            yield pairs.candidate, pairs.baseline


def drawn(values, mean, size, chance):
    return chance.choice(values - values.mean() + mean, (REPEATS, size))


def gate_ends(samples, span, *, votes=False):
    """Return the gate's interval for each row at once, checking the first against its own way."""
    size, value = samples.shape[1], samples.mean(axis=1)
    shock = np.maximum(np.abs(samples - value[:, None]).max(axis=1), LEAST_SHOCK * span)
    shock = 2 * span if votes else shock
    ends = np.array(MeanDifference(value, samples.var(axis=1, ddof=1), size, shock, span).ends())
    own = MeanDifference.of(samples[0], np.ones(size), span, all_or_nothing=votes)
    assert np.allclose(ends[:, 0], own.ends())
    return ends


def plain_ends(*samples):
    """Return the t interval of one sample's mean, or of the sum of two equal samples' means."""
    size, value = samples[0].shape[1], sum(each.mean(axis=1) for each in samples)
    variance = sum(each.var(axis=1, ddof=1) for each in samples) / size
    reach = t_quantile(len(samples) * (size - 1)) * np.sqrt(variance)
    return value - reach, value + reach


def errors(gaps, size, margin, ends, chance):
    """Return the share that fails with no change, and that passes when a margin worse."""
    same = drawn(gaps, 0, size, chance)
    return decided(*ends(same), margin)[1].mean(), decided(*ends(same - margin), margin)[0].mean()


def questions_needed(passes_at):
    """Return the fewest questions, to within 5%, at which an unchanged model passes 80% of runs."""

    def enough(size):
        return passes_at(size).mean() >= 0.8

    few, many = 2, 64
    while not enough(many):
        few, many = many, 2 * many
    while many - few > max(1, few // 20):
        middle = (few + many) // 2
        few, many = (few, middle) if enough(middle) else (middle, many)
    return many
