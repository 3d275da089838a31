"""The stopping rule on skewed scores, on a judge that spares itself, and on refusals."""

import numpy as np
import pytest

from peerjury.events.plan.tournament import Goal
from peerjury.projections.ranking.race import Race
from tests.support import data
from tests.support.studies import real


def test_equalised_multivac_models_seldom_name_a_winner(tmp_path):
    scores = real.imported(data("multivac-sample/scores.csv"), (0, 10), tmp_path / "run")
    chance, pairs = np.random.default_rng(1), real.equalised_gaps(scores)
    assert len(pairs) == 45
    for gaps in pairs.values():
        assert np.mean(real.first_verdicts(chance.choice(gaps, (500, 100)), (0, 10)) > 0) <= 0.06


def test_the_study_ends_a_race_where_the_race_itself_ends():
    gaps = np.random.default_rng(0).normal(1, 1.5, (3, 240))
    for row, end in zip(gaps, real.first_verdicts(gaps, (0, 10)), strict=True):
        race = Race("ab", Goal(top=1), scale=(0, 10))
        while not race.over:
            race.observe([("x", "a", 5 + row[race.seen]), ("x", "b", 5)])
        assert race.seen == end


def test_a_judge_that_gives_everyone_ten_does_not_win():
    race, chance = Race("abcd", Goal(top=1)), np.random.default_rng(0)
    quality = {"a": 8, "b": 7.5, "c": 5, "d": 4}
    while not race.over and race.seen < 240:
        race.observe(
            (judge, model, 10 if judge == "b" else quality[model] + chance.normal(0, 0.6))
            for judge in quality
            for model in race.entrants(race.seen)
        )
    assert race.leaders == ["a"]


@pytest.mark.parametrize(("lead", "leaders"), [(0, []), (2, ["a"])])
def test_judges_tastes_do_not_drop_one_of_equal_contestants(lead, leaders):
    """Each likes the next model and dislikes the last, so all have the same mean score."""
    race, chance = Race("abcd", Goal(top=1)), np.random.default_rng(0)
    while not race.over and race.seen < 240:
        race.observe(
            (judge, model, 6 + (0, 1, 0, -1)[m - j] + lead * (m == 0) + chance.normal(0, 0.3))
            for j, judge in enumerate("abcd")
            for m, model in enumerate("abcd")
            if model in race.entrants(race.seen)
        )
    assert race.leaders == leaders and bool(race.retired) == bool(lead)


@pytest.mark.parametrize(("how", "leaders"), [("failed", ["b"]), ("troubled", [])])
def test_a_leader_loses_by_frequent_crashes_but_not_by_outages(how, leaders):
    race = Race("ab", Goal(top=1))
    for question in range(300):
        lost = question % 20 < 9
        race.observe([("x", "a", 8), ("x", "b", 7)][lost:], **{how: {"a"} if lost else ()})
    assert race.leaders == leaders


@pytest.mark.parametrize(
    ("votes", "every", "leaders"),
    [(False, 2, ["b"]), (True, 2, []), (False, 40, ["a"]), (True, 40, ["a"])],
)
def test_a_model_does_not_win_by_refusing(every, leaders, votes):
    race = Race("ab", Goal(top=1), scale=None if votes else (1, 10))
    won = race.as_scores("x", "a", "b", "first") if votes else [("x", "a", 9), ("x", "b", 7)]
    for question in range(200):
        if question % every:
            race.observe(won)
        else:
            race.observe([] if votes else won[1:], failed={"a"})
    assert race.leaders == leaders
