"""The gate keeps its error rates on skewed differences, where a plain t interval does not."""

from functools import partial

import numpy as np
import pytest

from tests.support import data
from tests.support.studies import gates
from tests.support.studies.real import imported


def test_rare_disasters_do_not_pass_for_no_change():
    chance = np.random.default_rng(0)
    gaps = np.append(chance.normal(0, 0.5, 57), [-6] * 3)
    errors = partial(gates.errors, gaps, 7 + gaps, margin=0.5, chance=chance)
    for size in (10, 30, 100):
        assert max(errors(size=size, ends=partial(gates.gate_ends, span=10))) <= 0.05
    assert errors(size=30, ends=gates.plain_ends)[1] > 0.1


@pytest.mark.parametrize("noise", [0, 0.3])
def test_disasters_too_rare_to_come_up_seldom_pass_at_any_size(noise):
    chance = np.random.default_rng(0)
    for size in (20, 30, 35, 40, 45, 50, 70, 100):
        assert gates.passes_with_disasters(7.5, 0, noise, size, chance, repeats=10_000) <= 0.05


@pytest.mark.slow
def test_an_unchanged_system_seldom_fails_on_real_criteria_and_categories(tmp_path):
    scores = imported(data("multivac-sample/scores.csv"), (0, 10), tmp_path / "run")
    every = next(gates.tested_parts(scores, "adjusted_score", 0.5, 0.05))
    assert {part.kind for part in every} == {"overall", "criterion", "category"}
    assert gates.fails_with_parts(every, 100, 200, np.random.default_rng(0)) <= 0.05
