"""A retired model keeps its work and is never called again."""

import random
from collections import Counter

import pytest

from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.checking import check_plan
from peerjury.app.judging import judge
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from peerjury.events.plan.rules import Rules
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.routes import routes
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.unscored import unscored_answers
from tests.actors.protocols.test_jury import DISPUTED, with_fallback
from tests.support import juries, records
from tests.support.engine import personas, plan_for, report, run
from tests.support.panel import play, simulated_mind, simulated_plan, tables_of, with_retired
from tests.support.planted import fits_of

NAMES = [f"model-{number}" for number in range(9)]
DESIGNS = [
    {},
    {"judges_per_answer": 2},
    pytest.param({"ballot": "pairwise"}, marks=pytest.mark.slow),
    {"ballot": "pairwise", "judges_per_answer": 1},
]


def week(number, design, size=4):
    """So many models have joined, and as many have retired."""
    panel = {name: {} for name in NAMES[: size + number]}
    plan = simulated_plan(panel, questions_per_model=1, modes=["blind"], **design)
    return with_retired(plan, *NAMES[:number])


@pytest.mark.parametrize("design", DESIGNS)
def test_the_whole_panel_is_replaced_and_stays_on_one_scale(design):
    events = []
    for number in range(5):
        plan = week(number, design)
        whole = play(plan, events)
        assert {work.model for work, _, _ in whole.calls} <= set(NAMES[number:])
        cut = play(plan, events, disorder=random.Random(number), most_calls=len(whole.calls) // 2)
        rest = play(plan, cut.events)
        ids = [sorted(w.id for w, _, _ in calls) for calls in (whole.calls, cut.calls + rest.calls)]
        assert ids[0] == ids[1]
        events = whole.events
    assert not play(plan, events).calls
    scores = read_scores(tables_of(events), Rules())
    fit = fits_of(scores).ranking
    assert fit.rated.all() and len(set(fit.group)) == 1
    assert not len(unscored_answers(scores)[0])


@pytest.mark.parametrize("design", [*DESIGNS, {"judges_per_answer": 3}])
def test_retiring_alone_costs_nothing(design):
    plan = week(0, design)
    assert not play(with_retired(plan, NAMES[0]), play(plan).events).calls


@pytest.mark.parametrize("ballot", ["scores", "pairwise"])
def test_others_take_the_ballots_that_a_judge_retired_without(ballot):
    plan = week(0, {"judges_per_answer": 1, "ballot": ballot, "bias_sample": 0}, size=5)
    mind = simulated_mind(plan)

    def failing(work, prompt):
        return None if (work.model, work.step) == (NAMES[0], "judge") else mind(work, prompt)

    def unscored(stretch):
        return len(unscored_answers(read_scores(tables_of(stretch.events), Rules()))[0])

    broken = play(plan, mind=failing)
    fixed = play(with_retired(plan, NAMES[0]), broken.events)
    assert unscored(broken) and not unscored(fixed)
    assert not play(with_retired(plan, NAMES[0]), fixed.events).calls


def test_a_model_that_its_provider_withdraws(tmp_path):
    with SimulatedServer(personas(4)) as server:
        assert run(plan_for(server.url), tmp_path).reason == "complete"
        assert routes([open_tables(tmp_path)]).routes[0].primary.model == "ash"
        del server.personas["ash"]
        plan = plan_for(server.url, 4, model={"patience_s": 0.05})
        stop = run(plan, tmp_path)
        assert stop.reason == "unavailable" and "ash answered before" in stop.message
        assert "`retired: true`" in stop.message

        plan["models"][0] |= {"retired": True, "api_key_env": "UNSET_KEY"}
        plan["tournament"]["questions_per_model"] = 4
        checked = check_plan(plan, offline=False, out=tmp_path)
        assert [model.model for model in checked.models] == ["birch", "cedar", "damson"]
        before = len(records(tmp_path, "CallRecorded"))
        assert run(plan, tmp_path).reason == "complete"
        calls = Counter(call["model"] for call in records(tmp_path, "CallRecorded")[before:])
        assert "ash" not in calls and calls.total() == checked.estimate.calls
        length = len(records(tmp_path))
        assert run(plan, tmp_path).reason == "complete" and len(records(tmp_path)) == length

    found, tables = report(tmp_path), open_tables(tmp_path)
    assert found.standings[0].model == "ash" and not found.coverage.failures
    assert not len(unscored_answers(read_scores(tables, Rules()))[0])
    ends = [end for each in routes([tables]).routes for end in (each.primary, each.fallback) if end]
    assert ends and "ash" not in {end.model for end in ends}


def test_a_mistyped_id_is_not_taken_for_a_retirement(tmp_path):
    with SimulatedServer({"birch": Persona(), "cedar": Persona()}) as server:
        stop = run(plan_for(server.url), tmp_path)
    assert stop.reason == "unavailable" and "retired" not in stop.message


def test_retiring_does_not_hide_failures_that_may_depend_on_the_question():
    plan = week(0, {})
    mind = simulated_mind(plan)

    def failing(work, prompt):
        lost = (work.model, work.step, work.question) == (NAMES[0], "answer", "q002")
        return None if lost else mind(work, prompt)

    events = play(with_retired(plan, NAMES[0]), play(plan, mind=failing).events).events
    assert len(unscored_answers(read_scores(tables_of(events), Rules()))[0]) == 1


def test_answers_that_nobody_is_left_to_judge_are_refused(tmp_path):
    plan = with_retired(week(0, {}), *NAMES[:3])
    with pytest.raises(BadInput, match="every model that could judge model-3 is retired"):
        run(plan.stored(), tmp_path)


@pytest.mark.usefixtures("without_model")
def test_a_retired_juror_keeps_its_opinions_and_is_not_absent_later(tmp_path):
    plan = juries.plan()
    judge("[Simulated trace, quality 9]", plan, out=tmp_path)
    plan["models"][0]["retired"] = True
    judge("[Simulated trace, quality 9] Another.", plan, out=tmp_path)
    verdicts = juries.report(tmp_path).verdicts
    assert sorted(len(each.opinions) for each in verdicts) == [2, 3]
    assert not any(each.absent for each in verdicts)
    assert len(records(tmp_path, "CallRecorded")) == 5


@pytest.mark.usefixtures("without_model")
def test_a_retired_fallback_leaves_its_dispute_for_review(tmp_path):
    plan = with_fallback()
    plan["models"][-1]["retired"] = True
    verdict = judge(DISPUTED, plan, question="Sort it.", category="coding", out=tmp_path)
    assert verdict.requires_review and len(records(tmp_path, "CallRecorded")) == 3


@pytest.mark.parametrize(("calls", "met"), [(40, False), (300, True)])
def test_a_goal_is_met_only_if_a_retired_rival_answered_enough(calls, met):
    qualities = {name: {"quality": 9 - 1.5 * place} for place, name in enumerate(NAMES[:5])}
    plan = simulated_plan(qualities, total_questions=40, goal="winner", modes=["blind"])
    rest = play(with_retired(plan, NAMES[1]), play(plan, most_calls=calls).events)
    assert rest.calls and NAMES[1] not in {work.model for work, _, _ in rest.calls}
    assert bool(rest.protocol.settled()) == met


@pytest.mark.parametrize("design", [*DESIGNS, {"judges_per_answer": 3}])
def test_after_a_model_comes_back_a_resume_adds_no_ballots(design):
    mind = simulated_mind(week(2, design))

    def failing(work, prompt):
        return None if (work.model, work.step) == (NAMES[0], "judge") else mind(work, prompt)

    events = play(week(0, design), mind=failing).events
    for number in (1, 2):
        events = play(week(number, design), events).events
    back = with_retired(week(2, design), NAMES[1])
    whole = play(back, events)
    assert NAMES[0] in {work.model for work, _, _ in whole.calls}
    cut = play(back, events, disorder=random.Random(0), most_calls=len(whole.calls) // 2)
    in_parts = cut.calls + play(back, cut.events).calls
    assert sorted(w.id for w, _, _ in in_parts) == sorted(w.id for w, _, _ in whole.calls)
    for plan in (back, week(2, design)):
        assert not play(plan, whole.events).calls
