"""A judge is named when it is shown to be no better than chance, never for want of data."""

from itertools import permutations

import numpy as np
import pytest

from peerjury.projections.judging.panel import Panel
from peerjury.projections.report import build_report
from peerjury.projections.truth.chance import chance_warnings
from tests.support.worlds import battle, scored, scores_of

pytestmark = pytest.mark.filterwarnings("error")

MINDS = {
    "random": lambda worth, rng: rng.integers(1, 11, len(worth)),
    "constant": lambda worth, rng: np.full(len(worth), 10),
    "reversed": lambda worth, rng: 11 - worth,
    "noisy": lambda worth, rng: worth + rng.normal(0, 2, len(worth)),
}


def run(mind, questions=40, *, battles=False):
    rng, events = np.random.default_rng(0), []
    for question in range(questions):
        worth = rng.normal(5.5, 1.5, 4)
        said = {judge: worth + rng.normal(0, 0.6, 4) for judge in "wxy"}
        for judge, values in (said | {"odd": MINDS[mind](worth, rng)}).items():
            given = dict(zip("abcd", np.clip(values, 1, 10).tolist(), strict=True))
            pairs = [
                battle(question, judge, a, b, "first" if given[a] >= given[b] else "second")
                for a, b in permutations(given, 2)
            ]
            events += pairs if battles else [scored(question, judge, given)]
    return scores_of(events)


@pytest.mark.parametrize("battles", [False, True])
@pytest.mark.parametrize("mind", ["random", "constant", "reversed"])
def test_only_the_unfit_judge_is_named(mind, battles):
    (warning,) = chance_warnings(Panel(run(mind, battles=battles)))
    assert "no better than chance: judge “odd” " in warning and warning.count("]). Either") == 1
    assert "], " not in warning
    assert "check PLAN" not in warning  # These ballots have no plan.


@pytest.mark.parametrize(("mind", "questions"), [("noisy", 40), ("random", 9)])
def test_noise_or_a_short_run_names_nobody(mind, questions):
    assert not list(chance_warnings(Panel(run(mind, questions))))


def test_the_report_warns():
    assert any(
        "chance: judge “odd”" in each for each in build_report(run("random").tables).warnings
    )
