"""Win rates, Bradley–Terry and sequential Elo."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tests.support.logs import ballot, battle, report, rows, tournament, values


def series(first, second, wins, losses):
    return [battle(first, second)] * wins + [battle(first, second, "second")] * losses


def gap(result, first, second):
    elo = values(result, "elo")
    return elo[first] - elo[second]


def test_a_finite_fit_is_the_exact_maximum_however_lopsided():
    result = report(series("x", "y", 999, 1))
    assert gap(result, "x", "y") == pytest.approx(400 * math.log10(999), abs=1e-6)
    assert sum(values(result, "elo").values()) == pytest.approx(3000)
    assert [row.elo_mark for row in result.standings] == [None, None]


def test_battles_alone_rank_by_elo_and_say_so():
    result = report([*series("x", "y", 3, 1), battle("x", "y", "both_bad")])
    x = result.standings[0]
    assert (result.ranked_by, x.model, x.wins, x.losses, x.ties) == ("elo", "x", 3, 1, 1)
    assert (x.peer_score.value, x.adjusted_score.value, x.win_rate.value) == (None, None, 0.7)
    assert any("by Elo instead" in finding for finding in result.findings)
    [pair] = result.head_to_head
    assert (pair.model, pair.wins, pair.losses, pair.ties, pair.win_rate) == ("x", 3, 1, 1, 0.7)


def test_an_undefeated_model_is_finite_marked_and_the_same_under_either_name():
    one, other = report(series("x", "y", 6, 0)), report(series("x", "y", 0, 6))
    assert [(row.model, row.elo_mark) for row in other.standings] == [
        ("y", "undefeated"),
        ("x", "winless"),
    ]
    assert gap(one, "x", "y") == pytest.approx(gap(other, "y", "x"))
    assert gap(one, "x", "y") == pytest.approx(400 * math.log10(13))
    winner = one.standings[0]
    assert winner.elo.high - winner.elo.low > 400
    assert (winner.win_rate.low, winner.win_rate.high) == (pytest.approx(0.5407, abs=1e-4), 1)


def test_an_undefeated_newcomer_leaves_the_others_gaps_alone():
    rest = [*series("a", "b", 5, 2), *series("b", "c", 4, 3), *series("a", "c", 3, 3)]
    joined = report([*rest, *series("new", "a", 2, 0), *series("new", "c", 5, 0)])
    for pair in ("ab", "bc"):
        assert gap(joined, *pair) == pytest.approx(gap(report(rest), *pair), abs=1e-6)
    assert {row.model: row.elo_mark for row in joined.standings if row.elo_mark} == {
        "new": "undefeated"
    }


def test_a_strict_order_of_many_models_stays_finite_and_in_order():
    names = [f"m{n:02}" for n in range(40)]
    chain = [each for pair in pairwise(names) for each in series(*pair, 50, 0)]
    result = report(chain)
    assert [row.model for row in result.standings] == names
    assert all(math.isfinite(row.elo.high) and row.elo_mark for row in result.standings)


def test_groups_that_never_met_are_each_ranked_and_centred():
    result = report([*series("a", "b", 3, 1), *series("b", "c", 3, 1), *series("x", "y", 2, 1)])
    assert [(row.group, row.rank) for row in result.standings] == [
        (1, 1), (1, 2), (1, 3), (2, 1), (2, 2),
    ]  # fmt: skip
    elo = values(result, "elo")
    assert (elo["b"], elo["x"] + elo["y"]) == pytest.approx((1500, 3000))


def test_bradley_terry_agrees_with_evalica_on_weighted_ballots():
    evalica = pytest.importorskip("evalica")
    events = tournament({"a": 7, "b": 6, "c": 5.5, "d": 5})
    matches = [
        (one.model, other.model, np.sign(one.score - other.score), 3 if cast.judge == "a" else 1)
        for cast in events
        if cast.type == "JudgmentCast"
        for at, one in enumerate(cast.marks)
        for other in cast.marks[at + 1 :]
        if cast.judge not in (one.model, other.model)
    ]
    xs, ys, signs, weights = map(list, zip(*matches, strict=True))
    winners = [
        {1: evalica.Winner.X, 0: evalica.Winner.Draw, -1: evalica.Winner.Y}[s] for s in signs
    ]
    fit = evalica.bradley_terry(xs, ys, winners, weights=weights, tolerance=1e-12, limit=10_000)
    elo = 400 * np.log10(fit.scores)
    result = report(events, judge_weights={"a": 3})
    assert values(result, "elo") == pytest.approx(dict(elo - elo.mean() + 1500), abs=1e-4)
    assert result.coverage.matches == len(matches)


def test_sequential_elo_follows_the_log_and_has_no_interval():
    events = [battle("x", "y"), ballot("q", "judge", {"y": 9, "x": 2})]
    rule = {"elo": {"method": "sequential", "k": 32, "start": 1000}, "rank_by": "elo"}
    result = report(events, **rule)
    assert rows(result)["x"].elo.value == pytest.approx(1016 - 32 / (1 + 10 ** (-32 / 400)))
    assert rows(result)["x"].elo.low is None
    assert [report(each, **rule).standings[0].model for each in (events, events[::-1])] == [
        "y",
        "x",
    ]


def test_repeating_a_questions_battles_does_not_narrow_the_interval():
    events = [battle("x", "y", "first" if q % 3 else "second", question=q) for q in range(12)]
    once, often = (rows(report(events * times))["x"] for times in (1, 20))
    assert often.elo.low == pytest.approx(once.elo.low)
    assert often.win_rate.low == pytest.approx(once.win_rate.low)
    loose = [battle("x", "y", each.winner) for each in events * 20]
    assert rows(report(loose))["x"].elo.low > once.elo.low + 50
