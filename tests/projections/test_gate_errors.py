"""The gate keeps its error rates on skewed differences, where a plain t interval does not."""

from functools import partial

import numpy as np

from tests.support.studies import gates


def test_rare_disasters_do_not_pass_for_no_change():
    chance = np.random.default_rng(0)
    gaps = np.append(chance.normal(0, 0.5, 57), [-6] * 3)
    for size in (10, 30, 100):
        assert max(gates.errors(gaps, size, 0.5, partial(gates.gate_ends, span=10), chance)) <= 0.05
    assert gates.errors(gaps, 30, 0.5, gates.plain_ends, chance)[1] > 0.1
