"""Questions dealt to slices at random: any slice found to be worse is a false alarm."""

import numpy as np

from peerjury.projections.ranking.slices import SliceColumn, gaps, question_results


def alarm_rate(fits, count, runs, *, alone=False, fall=0.0, seed=0):
    """Return the share of runs with a finding. Slices differ in size, as real ones do.

    With `alone`, each run has one model. With `fall`, the first slice loses that much.
    """
    chance, (seen, worst) = np.random.default_rng(seed), question_results(fits)
    models, names, found = np.array(fits.counted.scores.models), list(map(str, range(count))), 0
    for _ in range(runs):
        shares = np.full(count, 1 / count) if fall else chance.dirichlet(np.full(count, 3))
        value_of = chance.choice(count, seen.shape[1], p=shares)
        kept = [chance.integers(len(models))] if alone else slice(None)
        results = tuple(each[kept] - fall * (value_of == 0) for each in (seen, worst))
        tested = gaps(models[kept], results, [SliceColumn("slice", names, value_of)])
        found += any(gap.worse and (not fall or gap.value == "0") for gap in tested)
    return found / runs
