"""Tournaments judged in pairs."""

import json
import random
from collections import Counter

import pytest

from peerjury.events.plan.plan import Plan
from peerjury.events.schema import JudgmentCast
from peerjury.projections.report import build_report
from tests.support.panel import opened, play, simulated_mind, simulated_plan, tables_of


def paired(qualities, questions, lean=0.0, seed=0, **tournament):
    personas = {
        f"m{n}": {"quality": quality, "position_bias": lean} for n, quality in enumerate(qualities)
    }
    return simulated_plan(
        personas, seed, total_questions=questions, ballot="pairwise", **tournament
    )


def cast(run):
    return Counter(
        (e.question, e.judge, e.mode, e.repeat, *(mark.model for mark in e.marks))
        for e in run.events
        if isinstance(e, JudgmentCast)
    )


def reported(run):
    return build_report(tables_of(run.events))


DESIGNS = [
    {},
    {"baseline": "m1"},
    {"judges_per_answer": 2},
    {"judges_per_answer": 2, "baseline": "m1", "modes": ["blind", "named", "fixed"], "repeats": 2},
]


@pytest.mark.parametrize("design", DESIGNS[:3], ids=str)
def test_judges_who_lean_to_the_first_answer_give_the_planted_order(design):
    report = reported(play(paired([5, 6, 8, 3.5, 7], 40, lean=1.5, bias_sample=0, **design)))
    assert [row.model for row in report.standings] == ["m2", "m4", "m1", "m0", "m3"]
    assert report.bias.position[0].low > 0.1
    assert all(judge.consistency < 0.8 for judge in report.judges if judge.pairs_in_both_orders)


def test_equal_models_stay_unseparated():
    report = reported(play(paired([6] * 4, 40, lean=1.5, bias_sample=0)))
    assert {row.rank_interval for row in report.standings} == {(1, 4)}


def test_a_judge_who_always_picks_the_first_is_never_consistent():
    plan = paired([9, 6, 3], 4, bias_sample=0)
    usual = simulated_mind(plan)
    votes = {"m0": "A", "m1": "tie"}

    def mind(work, prompt):
        if work.step == "judge" and work.model in votes:
            return json.dumps({"reason": "So it is.", "winner": votes[work.model]})
        return usual(work, prompt)

    first, tied, _ = reported(play(plan, mind=mind)).judges
    assert (first.consistency, first.pairs_in_both_orders, tied.consistency) == (0, 4, 1)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_each_pair_is_cast_once_in_each_order_as_forecast_wherever_the_run_is_cut(design):
    plan = paired([8, 7, 6, 5, 4], 3, **design)
    whole = play(plan)
    ballots = cast(whole)
    assert set(ballots.values()) == {1}
    assert all((*head, b, a) in ballots for *head, a, b in ballots)
    assert all(design.get("baseline", key[-1]) in key[-2:] for key in ballots)
    assert sum(each.calls for each in opened(plan).protocol.forecast()) == len(whole.calls)
    for calls in (12, len(whole.calls) // 2, len(whole.calls) - 1):
        cut = play(plan, most_calls=calls, disorder=random.Random(calls))
        rest = play(plan, cut.events)
        assert (cast(rest), calls + len(rest.calls)) == (ballots, len(whole.calls))


@pytest.mark.parametrize("models", [3, 6, 7, 20])
def test_a_sparse_design_puts_each_answer_in_a_few_pairs(models):
    ballots = cast(play(paired([6] * models, 1, judges_per_answer=2, bias_sample=0)))
    met = Counter(key[-1] for key in ballots)
    assert len(met) == models and 2 <= min(met.values()) <= max(met.values()) <= 4
    assert not any(key[1] in key[-2:] for key in ballots)


@pytest.mark.parametrize("design", DESIGNS[:3], ids=str)
def test_a_newcomer_meets_the_others_on_old_questions_and_nothing_is_cast_twice(design):
    before = play(paired([6] * 4, 2, **design))
    after = cast(play(paired([6] * 5, 2, **design), before.events))
    assert set(after.values()) == {1}
    assert {key[0] for key in after if key[-1] == "m4"} == {"q001", "q002"}


def test_failures_are_no_votes_and_a_resume_makes_them_good():
    plan = paired([8, 6, 4], 2, bias_sample=0)
    usual, down = simulated_mind(plan), {("m0", "answer", "q001"), ("m1", "judge", "q002")}
    first = play(
        plan, mind=lambda w, p: None if (w.model, w.step, w.question) in down else usual(w, p)
    )
    covered = reported(first).coverage
    assert (covered.matches, covered.failed_answers, covered.failed_ballots) == (6, 1, 2)
    covered = reported(play(plan, first.events)).coverage
    assert (covered.matches, covered.failures) == (12, [])


@pytest.mark.parametrize("design", DESIGNS[:3], ids=str)
def test_a_goal_stops_early_with_the_planted_winner(design):
    run = play(paired([6, 4, 8, 3], 150, lean=1, goal="winner", bias_sample=0, **design))
    assert run.protocol.settled().startswith("The winner is m2")
    assert reported(run).stopping.questions_used == int(run.protocol.settled().split()[-2]) < 100


@pytest.mark.parametrize(
    ("models", "tournament", "message"),
    [
        (3, {"baseline": "m9"}, "the baseline 'm9' is not a model that answers"),
        (2, {}, "no third model can judge between m0 and m1"),
        (3, {"baseline": "m0", "ballot": "scores"}, "add `ballot: pairwise`"),
    ],
)
def test_a_plan_that_cannot_be_paired_is_refused(models, tournament, message):
    stored = paired([6] * models, 1).stored()
    with pytest.raises(ValueError, match=message):
        plan = Plan.model_validate(stored | {"tournament": stored["tournament"] | tournament})
        plan.section.check_panel(plan.models)
