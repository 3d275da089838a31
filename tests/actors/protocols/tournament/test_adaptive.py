"""The stopping rule, with an effect planted and with none, and the runs that it steers."""

import random

import numpy as np
import pytest

import peerjury
from peerjury.actors.calls import Reply
from peerjury.events.plan.tournament import Goal
from peerjury.events.schema import RunStopped
from peerjury.projections.cache import open_tables
from peerjury.projections.ranking.race import LOOKS, Race, Trial
from peerjury.projections.ranking.stopping import stopping_report
from tests.support import records
from tests.support.panel import opened, play, simulated_mind, simulated_plan, tables_of
from tests.support.studies.races import NAMES, raced

PERSONAS = {"a": {"quality": 7.5}, "b": {"quality": 6.7}, "c": {"quality": 4}, "d": {"quality": 4}}


def test_equal_models_seldom_yield_a_winner():
    assert sum(raced(np.full(3, 5.5), Goal(top=1), seed, 100).over for seed in range(60)) <= 3


def test_the_top_is_found_without_ordering_it():
    race = raced(np.array([7, 7, 5, 5, 5.0]), Goal(top=2), 0)
    assert sorted(race.leaders) == NAMES[:2]
    assert race.conclusion().startswith("The top 2 are m0, m1, with 95% confidence")
    assert race.seen <= 40


def test_a_margin_settles_ties_too_and_a_narrower_one_takes_longer():
    wide, narrow = (raced(np.array([7, 5, 5.0]), Goal(margin=m), 0, 400) for m in (1.0, 0.5))
    assert wide.over and narrow.over
    assert wide.retired["m0"] < wide.seen < narrow.seen


def test_a_harsh_judge_does_not_win_by_sparing_itself():
    race, chance = Race("abc", Goal(top=1)), random.Random(0)
    for _ in range(150):
        race.observe((j, a, chance.gauss(2 if j == "a" else 8, 0.5)) for j in "abc" for a in "abc")
    assert not race.retired


def test_models_that_share_no_judge_are_not_compared():
    race = Race("ab", Goal(top=1))
    for n in range(50):
        race.observe([("x", "a", 9 + n % 2), ("y", "b", 2)])
    assert not race.retired


@pytest.mark.parametrize("design", [{}, {"judges_per_answer": 2, "ballot_size": 3}])
def test_a_run_spends_on_open_places_and_stops_alike_whatever_happens(design):
    plan = simulated_plan(PERSONAS, total_questions=200, goal="winner", **design)
    run = play(plan)
    assert run.protocol.settled().startswith("The winner is a,")
    answers = [work.model for work, _, _ in run.calls if work.step == "answer"]
    assert answers.count("c") == LOOKS[0] < answers.count("b") < 200
    assert answers.count("b") in LOOKS
    resumed = play(plan, most_calls=1)
    while resumed.calls:
        resumed = play(plan, resumed.events, disorder=random.Random(1), most_calls=90)
    assert resumed.protocol.settled() == run.protocol.settled()


def test_without_its_goal_a_settled_run_carries_on_to_the_end():
    settings = {"total_questions": 40, "modes": ["blind"]}
    clear = PERSONAS | {"b": {"quality": 4}}
    settled = play(simulated_plan(clear, goal="winner", **settings))
    rest = play(simulated_plan(clear, **settings), settled.events)
    assert settled.protocol.settled() and not rest.protocol.settled()
    assert len(settled.calls) + len(rest.calls) == len(
        play(simulated_plan(clear, **settings)).calls
    )


def test_a_stronger_newcomer_reopens_the_race():
    settings = {"total_questions": 80, "modes": ["blind"], "goal": "winner"}
    clear = PERSONAS | {"a": {"quality": 6}, "b": {"quality": 4}}
    settled = play(simulated_plan(clear, **settings))
    plan = simulated_plan(clear | {"e": {"quality": 8}}, **settings)
    joined = play(plan, settled.events)
    assert joined.protocol.settled().startswith("The winner is e,")
    assert not {w.id for w, _, _ in joined.calls} & {w.id for w, _, _ in settled.calls}
    assert not play(plan, joined.events).calls


@pytest.mark.parametrize(
    ("step", "failure", "every", "won"),
    [
        ("answer", "", 2, False),
        ("answer", None, 2, False),
        ("judge", None, 2, False),
        ("answer", None, 48, True),
    ],
    ids=["blank", "outage", "lost ballots", "one outage"],
)
def test_a_run_and_its_report_count_unscored_answers_against_a_win(step, failure, every, won):
    personas = {"a": {"quality": 9}, "b": {"quality": 5}, "c": {"quality": 5}, "d": {"quality": 3}}
    plan = simulated_plan(personas, total_questions=48, modes=["blind"], goal="winner")
    usual = simulated_mind(plan)

    def mind(work, prompt):
        touched = work.step == step and "a" in (work.subjects or [work.model])
        fails = touched and int(work.question[1:]) % every == 1
        return failure if fails else usual(work, prompt)

    run = play(plan, mind=mind)
    stopping = stopping_report(tables_of([*run.events, RunStopped(reason="complete")]))
    assert stopping.leaders == ["a"] * won
    assert stopping.conclusion == run.protocol.settled()


def test_a_goal_samples_the_whole_of_a_sorted_table_and_resumes_for_nothing(tmp_path):
    table = tmp_path / "questions.csv"
    rows = [f"Why {n}?,{'early' if n < 100 else 'late'}" for n in range(200)]
    table.write_text("\n".join(["text,category", *rows]), "utf-8")
    clear = {"a": {"quality": 9}, "b": {"quality": 2}, "c": {"quality": 2}}
    plan = simulated_plan(clear, modes=["blind"], goal="winner", questions=str(table)).stored()
    plan["tournament"]["questions"] = str(table)
    result = peerjury.run(plan, tmp_path / "run", use_ray=False).report()
    assert result.stopping.met and result.stopping.questions_used < 50
    assert [each.questions > 3 for each in result.categories] == [True, True]
    calls = records(tmp_path / "run", "CallRecorded")
    peerjury.run(plan, tmp_path / "run", use_ray=False)
    assert records(tmp_path / "run", "CallRecorded") == calls


def test_a_questions_trials_count_once():
    def leaders(questions, trials):
        race = Race("ab", Goal(top=1))
        for question in range(questions):
            scores = [("j", "a", 6.0 + 3 * (question % 2)), ("j", "b", 7.0)]
            race.observe_trials([Trial(scores)] * trials)
        return race.leaders

    assert (leaders(20, 12), leaders(240, 1)) == ([], ["a"])


def test_a_run_and_its_report_count_one_failed_trial_as_a_share_of_the_question():
    personas = {"a": {"quality": 9}, "b": {"quality": 3}, "c": {"quality": 3}}
    plan = simulated_plan(personas, total_questions=20, bias_sample=0, trials=4, goal="winner")
    usual = simulated_mind(plan)

    def mind(work, prompt):
        return (
            "" if (work.step, work.model, work.trial) == ("answer", "a", 1) else usual(work, prompt)
        )

    run = play(plan, mind=mind)
    stopping = stopping_report(tables_of([*run.events, RunStopped(reason="settled")]))
    assert (stopping.leaders, stopping.conclusion) == (["a"], run.protocol.settled())


def test_a_goal_in_batches_takes_two_rounds_a_look_and_one_to_write_the_first_questions():
    equals = {name: {"quality": 6} for name in "abc"}
    plan = simulated_plan(equals, total_questions=100, bias_sample=0, goal="winner")
    models = tuple(model.model_copy(update={"batch": True}) for model in plan.models)
    protocol, mind = (
        opened(plan.model_copy(update={"models": models})).protocol,
        simulated_mind(plan),
    )
    rounds = 0
    while due := list(protocol.pending()):
        rounds += 1
        for work in due:
            for event in protocol.read(work, Reply(mind(work, protocol.prompt(work)))):
                protocol.fold(event)
    assert not protocol.settled() and rounds == 1 + 2 * 4


def test_a_goal_gets_two_judges_and_no_bias_ballots_but_a_begun_run_keeps_its_design(tmp_path):
    def design(out, **settings):
        models = [{"name": name, "model": f"simulated/{name}"} for name in PERSONAS]
        plan = {"models": models, "tournament": {"total_questions": 2, **settings}}
        run = peerjury.run(plan, tmp_path / out, use_ray=False)
        spec = open_tables(tmp_path / out).plan.tournament
        return spec.judges_per_answer, spec.bias_sample, run.report().cost.calls

    assert design("new", goal="winner")[:2] == (2, 0)
    assert design("own", goal="winner", judges_per_answer=3)[:2] == (3, 0)
    before = design("old")
    assert design("old", goal="winner") == before == ("all", 1, before[2])
