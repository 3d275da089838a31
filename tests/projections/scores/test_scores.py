"""Peer and adjusted scores, groups, ranks and intervals."""

from statistics import fmean, stdev

import numpy as np
import pytest

from peerjury.events.schema import AnswerGiven
from tests.support.logs import ballot, report, rows, tournament, values
from tests.support.studies.coverage import Design, blocks, everyone, measure

QUALITY = {"a": 7.0, "b": 6.0, "c": 5.5, "d": 4.0}


def gaps(result, figure="adjusted_score"):
    found = values(result, figure)
    return {model: value - found["d"] + QUALITY["d"] for model, value in found.items()}


def test_only_the_panels_blind_scores_of_others_count():
    events = [
        ballot(1, "a", {"a": 10, "b": 6, "c": 4}),
        ballot(1, "juror", {"b": 8}, role="juror"),
        ballot(1, "a", {"b": 1, "c": 9}, mode="named"),
        ballot(1, "a", {"b": 1, "c": 9}, mode="fixed"),
        ballot(1, "x", {"b": 1, "c": 9}, role="arbiter"),
        ballot(1, "y", {"b": 1, "c": 9}, role="person"),
    ]
    result = report(events)
    assert values(result, "peer_score") == {"b": 7, "c": 4, "a": None}
    assert (result.coverage.scores, result.coverage.matches) == (3, 1)
    assert values(report(events, exclude_self=False), "peer_score")["a"] == 10


def test_a_harsh_judge_gains_nothing_from_its_dropped_self_scores():
    leniency = {"a": 0, "b": 0, "c": -2, "d": 1}
    events = [
        ballot(q, judge, {model: level + shift + q / 4 for model, level in QUALITY.items()})
        for q in range(4)
        for judge, shift in leniency.items()
    ]
    result = report(events)
    assert gaps(result) == pytest.approx(QUALITY)
    assert values(result, "peer_score")["c"] > values(result, "peer_score")["b"]
    assert [row.model for row in result.standings] == ["a", "b", "c", "d"]
    assert report(events, rank_by="peer_score").standings[1].model == "c"


def test_a_complete_design_gives_back_the_plain_means():
    result = report(tournament(QUALITY, leniency={"a": 1}), exclude_self=False)
    for row in result.standings:
        assert row.adjusted_score.value == pytest.approx(row.peer_score.value)
        assert row.adjusted_score.low == pytest.approx(row.peer_score.low)


@pytest.mark.parametrize(("size", "mood"), [(1, 0), (2, 0), (2, 0.5), (3, 0.5)])
def test_incomplete_ballots_are_netted_of_leniency_difficulty_and_mood(size, mood):
    chance, events = np.random.default_rng(1), []
    for question in range(40):
        difficulty = chance.uniform(-1, 1)
        for judge, shift in {"kind": 1, "fair": 0, "harsh": -1}.items():
            # The kind judge mostly sees the worst model, and that mostly on easy questions.
            odds = np.array([1, 1, 1, 8 if judge == "kind" and difficulty > 0 else 1])
            shown = chance.choice(list(QUALITY), size, replace=False, p=odds / odds.sum())
            level = difficulty + shift + chance.uniform(-mood, mood)
            events.append(ballot(question, judge, {str(m): QUALITY[m] + level for m in shown}))
    if size == 1:
        events += [ballot("all", "fair", {model: level}) for model, level in QUALITY.items()]
    result = report(events)
    assert gaps(result) == pytest.approx(QUALITY, abs=1e-3)
    assert gaps(result, "peer_score") != pytest.approx(QUALITY, abs=0.05)


def test_anchors_link_a_newcomer_without_counting_twice():
    old = [ballot(q, j, QUALITY) for q in range(5) for j in "xy"]
    # The judges have since grown a point harsher.
    later = {"a": 6, "c": 4.5, "new": 5.5}
    result = report([*old, *(ballot(q, j, later, anchors="ac") for q in range(5) for j in "xy")])
    assert gaps(result) == pytest.approx(QUALITY | {"new": 6.5})
    assert values(result, "peer_score") == QUALITY | {"new": 5.5}
    assert (result.coverage.scores, result.coverage.matches) == (40 + 10, 60 + 20)


def test_two_models_that_only_judge_each_other_have_no_order():
    events = [
        ballot(q, j, {m: s + q % 2}) for q in range(6) for j, m, s in (("a", "b", 4), ("b", "a", 7))
    ]
    result = report(events)
    assert [(row.model, row.group, row.rank) for row in result.standings] == [
        ("a", 1, 1),
        ("b", 2, 1),
    ]
    assert values(result, "adjusted_score") == pytest.approx({"a": 7.5, "b": 4.5})
    assert result.findings[0].startswith("a and b have no order")
    assert not any("is first" in each for each in result.findings)
    assert not any("cannot be told" in each for each in report(tournament(QUALITY)).findings)


@pytest.mark.parametrize(("judge", "question"), [("j", "2"), ("k", "1")])
def test_sharing_only_a_judge_or_only_a_question_is_not_meeting(judge, question):
    result = report([ballot(1, "j", {"a": 9, "b": 8}), ballot(question, judge, {"c": 3, "d": 2})])
    assert [(row.group, row.rank) for row in result.standings] == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert values(result, "adjusted_score") == pytest.approx({"a": 9, "b": 8, "c": 3, "d": 2})


def test_ties_share_a_rank_and_a_model_nobody_scored_is_unrated():
    events = [ballot(q, "j", {"a": 7.1, "b": 7.1, "c": 3.3, "d": None}) for q in range(9)]
    result = report([*events, AnswerGiven(question="0", model="e", text="Hi")])
    assert [row.rank for row in result.standings] == [1, 1, 3, None, None]
    assert [row.rank_interval for row in result.standings] == [(1, 2), (1, 2), (3, 3), None, None]
    assert rows(result)["d"].peer_score.value is None


def test_few_questions_give_a_t_interval_and_one_gives_none():
    given = [5, 6, 6.5]
    events = [ballot(q, j, {"a": s, "b": 3}) for q, s in enumerate(given) for j in "xyz"]
    found = rows(report(events))["a"].peer_score
    variance = stdev(given) ** 2 / 3 + ((10 - fmean(given)) / 24) ** 2
    assert found.high == pytest.approx(fmean(given) + 4.302653 * variance**0.5)
    first = report(events[:3]).standings[0]
    assert first.rank_interval == (1, 2)
    for estimate in (first.peer_score, first.adjusted_score, first.elo, first.win_rate):
        assert estimate.value is not None and estimate.low is estimate.high is None


def test_two_questions_that_happen_to_agree_settle_nothing():
    result = report([ballot(q, "j", {"a": 7, "b": 6}) for q in range(2)])
    assert result.standings[0].rank_interval == (1, 2)
    assert result.standings[0].peer_score.low < 7


def test_findings_name_the_places_that_are_not_separated():
    result = report(tournament({"a": 9, "b": 6, "c": 6, "d": 6, "e": 3}))
    assert result.findings[0].startswith("a is first by adjusted score, clearly ahead")
    assert result.findings[1] == "Places 2 to 4 are not separated, so their order may be chance."
    chain = report([ballot(q, "j", {"a": 7, "b": 3 + q % 2 * 6, "c": 5}) for q in range(8)])
    assert (
        chain.findings[1]
        == "Places 1 to 2 and 2 to 3 are not separated, so their order may be chance."
    )
    assert "leaves that place open" in report(tournament(dict.fromkeys("abc", 6))).findings[0]


def test_a_long_chain_of_unseparated_places_is_told_in_one_breath():
    steps = [
        {name: 8 - place + (q + place) % 2 * 2 for place, name in enumerate("abcdef")}
        for q in range(8)
    ]
    found = report([ballot(q, "j", scores) for q, scores in enumerate(steps)]).findings[1]
    assert found == "No place is separated from the next, though places further apart are."


@pytest.mark.parametrize(
    "design",
    [
        Design("full", 6, 15, everyone, spread=0.05),
        Design("sparse", 9, 40, blocks(3, 2), ballot_sd=0.7),
    ],
    ids=lambda design: design.name,
)
def test_intervals_cover_the_truth(design):
    shares = measure(design, repeats=120, truth_questions=10_000)
    assert shares.pop("ranks") >= 0.95
    assert len(shares) == 4
    assert all(0.92 <= share <= 0.98 for share in shares.values()), shares


def test_a_planted_specialist_has_a_real_lead_and_equal_models_have_none():
    equal = dict.fromkeys("abcd", 6)
    result = report(tournament(equal, 60, strengths={("c", "odd"): 1.5}))
    even, odd = (category.leaders[0] for category in result.categories)
    assert (odd.model, odd.real, even.real) == ("c", True, False)
    assert odd.lead.low < 1.5 < odd.lead.high + 0.2
    assert result.categories[1].standings[0].questions == 30


def test_questions_are_listed_by_difficulty_and_by_dispute():
    events = tournament(QUALITY, 12, noise=0.3, leniency={"a": 2})
    hard = [ballot("hard", judge, {"a": 2, "b": 1}) for judge in "cd"]
    split = [ballot("split", "c", {"a": 9, "b": 3}), ballot("split", "d", {"a": 3, "b": 9})]
    found = report([*events, *hard, *split]).questions
    assert (found.hardest[0].question, found.hardest[0].mean_score) == ("hard", 1.5)
    assert found.most_disputed[0].question == "split"
    assert found.most_disputed[1].dispute < 0.8
    assert {(each.asker, each.questions) for each in found.askers} == {(m, 3) for m in QUALITY}


def test_models_that_only_arbiters_saw_are_not_in_the_standings():
    result = report([ballot(1, "j", {"a": 5}), ballot(1, "x", {"a": 5, "b": 4}, role="arbiter")])
    assert list(rows(result)) == ["a"]


def test_a_crowd_of_judges_is_fitted_without_a_leniency_for_each():
    events = [
        ballot(n % 7, f"j{n}", {m: q + n % 3 - 1 for m, q in QUALITY.items()}) for n in range(600)
    ]
    assert gaps(report(events)) == pytest.approx(QUALITY)
