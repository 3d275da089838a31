"""A run that stops as soon as the gate can decide."""

import random

import pytest

import peerjury
from peerjury.events.schema import RunStopped
from peerjury.projections.comparing.gate import gate_of
from peerjury.projections.ranking.stopping import stopping_report
from tests.support.panel import play, simulated_plan, tables_of


def gated(quality, questions=200, **gate):
    personas = {"old": {"quality": 7}, "new": {"quality": quality}, "j": {}, "k": {}}
    goal = {"gate": {"baseline": "old", "candidate": "new", **gate}}
    plan = simulated_plan(personas, total_questions=questions, bias_sample=0, goal=goal)
    roles = [("answer",), ("answer",), ("ask", "judge"), ("judge",)]
    models = [m.model_copy(update={"roles": r}) for m, r in zip(plan.models, roles, strict=True)]
    return plan.model_copy(update={"models": tuple(models)})


def finished(run):
    reason = "settled" if run.protocol.settled() else "complete"
    return tables_of([*run.events, RunStopped(reason=reason)])


@pytest.mark.parametrize(("quality", "verdict", "questions"), [(4, "fail", 30), (9, "pass", 60)])
def test_the_gate_reports_the_verdict_that_stopped_the_run(quality, verdict, questions):
    run = play(gated(quality))
    found = gate_of([("run", finished(run))], "old", "new")
    assert (found.verdict, found.questions) == (verdict, questions)
    assert stopping_report(finished(run)).conclusion == run.protocol.settled()
    assert not play(gated(quality), run.events).calls


def test_an_interrupted_run_stops_where_an_unbroken_one_does():
    plan, played = gated(9), play(gated(9), most_calls=150)
    played = play(plan, played.events, disorder=random.Random(1))
    assert played.protocol.settled() == "The gate could decide after 60 questions."


def test_a_gate_that_cannot_decide_uses_every_question_with_a_wider_interval():
    plan = gated(7, questions=40, margin=0.01)
    fixed = plan.tournament.model_copy(update={"goal": None})
    runs = play(plan), play(plan.model_copy(update={"tournament": fixed}))
    looked, once = (gate_of([("run", finished(run))], "old", "new", 0.01) for run in runs)
    assert (looked.verdict, looked.questions) == ("inconclusive", 40)
    assert not stopping_report(finished(runs[0])).met
    assert looked.difference.low < once.difference.low < once.difference.high
    assert once.difference.high < looked.difference.high


@pytest.mark.parametrize(
    ("names", "said"),
    [({"candidate": "nwe"}, "not a model that answers"), ({"candidate": "old"}, "two different")],
)
def test_the_gates_models_are_checked_before_anything_is_paid_for(names, said):
    with pytest.raises(ValueError, match=said):
        plan = gated(7, **names)
        plan.tournament.check_panel(plan.models)


def test_a_whole_run_stops_with_requirements_and_gate_needs_no_options(tmp_path):
    (tmp_path / "checks.py").write_text("def fine(row):\n    return True\n", "utf-8")
    plan = gated(7, margin=1.5).stored()
    check = f"python/{tmp_path / 'checks.py'}:fine"
    plan["models"].append({"name": "fine", "model": check, "roles": ["check"]})
    plan["rules"] = {"require": {"fine": ">= 0.9", "latency_p95_s": "<= 60"}}
    run = peerjury.run(plan, tmp_path / "run", use_ray=False)
    found = peerjury.gate(run)
    assert (found.verdict, found.questions, found.margin) == ("pass", 60, 1.5)
    assert found.confidence == 0.975
    assert [each.verdict for each in found.requirements] == ["pass", "pass"]
    assert run.report().stopping.met
