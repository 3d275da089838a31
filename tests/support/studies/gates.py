"""How often the gate errs, and how many questions it needs, on resampled differences."""

from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from peerjury.projections.pairing.pairs import Losses, Pairing
from peerjury.projections.pairing.parts import Part, parts
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.pairing.verdicts import decided, overall, surely_below, unseen_share
from peerjury.projections.statistics.paired import LEAST_SHOCK, MeanDifference
from peerjury.projections.statistics.uncertainty import ALPHA, t_quantile
from tests.support.planted import fits_of
from tests.support.studies.real import FEWEST_SHARED

REPEATS = 1000


def populations(scores):
    """Yield two models' scores on the questions they share, each pair in both directions."""
    counted = fits_of(scores).counted
    pairing = Pairing(RunAlignment(counted, counted), "adjusted_score", count_failures=True)
    busy = np.bincount(counted.cells[1], minlength=counted.models) >= FEWEST_SHARED
    for names in combinations(compress(scores.models, busy), 2):
        if len(pairs := pairing.of(*names)) >= FEWEST_SHARED:
            yield pairs.baseline, pairs.candidate
            yield pairs.candidate, pairs.baseline


def drawn(values, mean, size, chance):
    return chance.choice(values - values.mean() + mean, (REPEATS, size))


def gate_ends(samples, span, *, votes=False, drops=None, alpha=ALPHA):
    """Return the gate's interval for each row at once, checking the first against its own way.

    With `drops`, the low end also allows for unseen answers that fall so far, as a pass must.
    """
    size, value = samples.shape[1], samples.mean(axis=1)
    shock = np.maximum(np.abs(samples - value[:, None]).max(axis=1), LEAST_SHOCK * span)
    shock = 2 * span if votes else shock
    variance = samples.var(axis=1, ddof=1)
    ends = np.array(MeanDifference(value, variance, size, shock, span, alpha).ends())
    own = MeanDifference.of(samples[0], np.ones(size), span, all_or_nothing=votes)
    assert np.allclose(ends[:, 0], replace(own, alpha=alpha).ends())
    if drops is not None:
        ends[0] = np.minimum(ends[0], value - unseen_share(size) * drops)
    return ends


def plain_ends(*samples, drops=None):
    """Return the t interval of one sample's mean, or of the sum of two equal samples' means."""
    size, value = samples[0].shape[1], sum(each.mean(axis=1) for each in samples)
    variance = sum(each.var(axis=1, ddof=1) for each in samples) / size
    reach = t_quantile(len(samples) * (size - 1)) * np.sqrt(variance)
    return value - reach, value + reach


def unchanged(gaps, heights, size, chance):
    """Draw differences whose true mean is 0, with each sample's greatest height on the scale."""
    rows = chance.integers(len(gaps), size=(REPEATS, size))
    return (gaps - gaps.mean())[rows], heights[rows].max(axis=1)


def errors(gaps, heights, size, margin, ends, chance):
    """Return the share that fails with no change, and that passes when a margin worse."""
    same, drops = unchanged(gaps, heights, size, chance)
    fails = decided(*ends(same, drops=drops), margin)[1]
    return fails.mean(), decided(*ends(same - margin, drops=drops), margin)[0].mean()


def passes_with_disasters(level, gain, noise, size, chance, repeats=REPEATS):
    """Return the share of passes for a candidate that is exactly a margin worse, on 0 to 10.

    It usually scores `gain` above a baseline at `level`, and now and then scores 0.
    """
    shape, margin = (repeats, size), 0.5
    was, usual = (mean + chance.uniform(-noise, noise, shape) for mean in (level, level + gain))
    now = np.where(chance.random(shape) < (gain + margin) / (level + gain), 0, usual)
    return decided(*gate_ends(now - was, 10, drops=now.max(axis=1)), margin)[0].mean()


def tested_parts(scores, by, margin, share):
    """Yield for each pair of models the overall figure and then every part that the gate tests."""
    counted = fits_of(scores).counted
    common, none = RunAlignment(counted, counted), Losses(np.zeros(scores.clusters))
    pairing = Pairing(common, by, count_failures=True)
    busy = np.bincount(counted.cells[1], minlength=counted.models) >= FEWEST_SHARED
    for names in combinations(compress(scores.models, busy | (by == "elo")), 2):
        if len(pairs := pairing.of(*names)) >= FEWEST_SHARED:
            whole = Part("overall", by, pairs, pairs, margin)
            yield [whole, *parts(common, names, whole, none, share)]


def fails_with_parts(every, size, repeats, chance):
    """Return the share of runs that fail, with each figure's true difference shifted to 0."""
    centred = [replace(p.seen, candidate=p.seen.candidate - p.seen.mean.value) for p in every]
    margins, failed = [part.margin for part in every], 0
    for _ in range(repeats):
        asked = chance.choice(centred[0].first, size)
        whole, *others = (
            each.where(np.searchsorted(each.first, asked[np.isin(asked, each.first)]))
            for each in centred
        )
        failed += overall(whole, margins[0])[0] == "fail" or any(surely_below(others, margins[1:]))
    return failed / repeats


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
