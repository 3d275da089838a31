"""No call is paid for twice."""

import shutil

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from tests.support import records
from tests.support.engine import PRICE, plan_for, repeats, report, run, works_with_two_outcomes


def test_a_finished_run_makes_no_call_and_gains_no_event(server, out):
    assert run(plan_for(server.url), out).reason == "complete"
    calls, log = len(server.requests), records(out)
    assert calls == 3 + 6 * 3 + 6 * 3
    assert run(plan_for(server.url), out).reason == "complete"
    assert (len(server.requests), records(out)) == (calls, log)


def test_a_crash_after_any_line_pays_only_for_the_replies_not_yet_logged(server, out, tmp_path):
    server.personas["birch"] = Persona(faults={"garbage": 0.9999})
    plan = plan_for(
        server.url, 2, tournament={"questions_per_model": 1, "modes": ["blind", "named"]}
    )
    run(plan, out)
    lines = (out / "events.jsonl").read_bytes().splitlines(keepends=True)
    everything, standings = sorted(server.requests), report(out).standings
    assert any("could not be read" in request.prompt for request in everything)
    for kept in range(len(lines)):
        crashed = tmp_path / f"crash-{kept}"
        crashed.mkdir()
        (crashed / "events.jsonl").write_bytes(b"".join(lines[:kept]) + lines[kept][:25])
        server.requests.clear()
        assert run(plan, crashed).reason == "complete"
        logged = sum(b'"CallRecorded"' in line for line in lines[:kept])
        assert len(server.requests) == len(everything) - logged
        assert report(crashed).standings == standings
        assert not works_with_two_outcomes(crashed)


def test_the_order_of_completions_changes_nothing(server, out, tmp_path):
    run(plan_for(server.url, model={"concurrency": 1}), out)
    orderly = sorted(server.requests)
    server.requests.clear()
    for name, persona in server.personas.items():
        server.personas[name] = persona.model_copy(update={"latency_s": 0.02, "latency_spread": 1})
    run(plan_for(server.url), tmp_path / "shuffled")
    assert sorted(server.requests) == orderly
    assert report(tmp_path / "shuffled").standings == report(out).standings


def test_with_one_provider_down_the_others_finish_and_a_resume_fills_the_gap(server, out):
    plan, healthy = plan_for(server.url, model={"patience_s": 0.3}), server.personas["cedar"]
    server.personas["cedar"] = Persona(faults={"down": 1})
    stop = run(plan, out)
    assert stop.reason == "unavailable"
    assert "cedar did not answer" in stop.message
    partial = report(out)
    assert (partial.coverage.scores, partial.coverage.failed_answers) == (4 * 2, 4)
    assert [row.peer_score.value for row in partial.standings if row.model == "cedar"] == [None]

    server.personas["cedar"] = healthy
    server.requests[:] = [request for request in server.requests if request.model != "cedar"]
    assert run(plan, out).reason == "complete"
    whole = report(out).coverage
    assert (whole.scores, whole.failed_answers, whole.failed_ballots) == (6 * 3 * 2, 0, 0)
    assert repeats(server.requests) == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda plan: plan.update(seed=8), "seed was 7 and is now 8"),
        (lambda plan: plan["models"][0].update(model="openai/damson"), "model of ash was"),
        (lambda plan: plan["models"][1].update(temperature=1), "temperature of birch"),
        (lambda plan: plan["models"].pop(), "'cedar' was removed"),
        (lambda plan: plan["tournament"].update(questions_per_model=1), "questions_per_model"),
        (lambda plan: plan["tournament"].update(categories=["law"]), "categories"),
        (lambda plan: plan.pop("tournament") and plan.update(jury={"rubric": "x"}), "kind|items"),
    ],
)
def test_a_plan_that_changes_what_past_calls_meant_is_refused(server, out, change, named):
    plan = plan_for(server.url)
    run(plan, out)
    log = records(out)
    change(plan)
    with pytest.raises(BadInput, match=named):
        run(plan, out)
    assert records(out) == log


def test_a_changed_template_or_table_is_refused(server, out, tmp_path):
    template, table = tmp_path / "answer.jinja", tmp_path / "questions.csv"
    template.write_text("Be brief. {{ question }}", "utf-8")
    table.write_text("id,text,category\n1,Why is ice slippery?,factual\n", "utf-8")
    plan = plan_for(server.url, prompts={"answer": str(template)})
    plan["tournament"] = {"questions": str(table)}
    run(plan, out)
    assert ("ash", "Be brief. Why is ice slippery?") in server.requests
    shutil.copy(template, tmp_path / "kept")
    template.write_text("Be long. {{ question }}", "utf-8")
    with pytest.raises(BadInput, match="template 'answer' has changed"):
        run(plan, out)
    shutil.copy(tmp_path / "kept", template)
    table.write_text("id,text,category\n1,Why is tar sticky?,factual\n", "utf-8")
    with pytest.raises(BadInput, match="text of '1' changed"):
        run(plan, out)


def test_concurrency_budget_and_price_may_change(server, out):
    run(plan_for(server.url), out)
    calls = len(server.requests)
    changed = plan_for(server.url, model={"concurrency": 2, "price": PRICE}, budget_usd=5)
    assert run(changed, out).reason == "complete"
    assert len(server.requests) == calls


def test_a_mistyped_model_id_can_be_fixed(server, out):
    plan = plan_for(server.url)
    plan["models"][2]["model"] = "openai/ceder"
    assert "Check the model's id" in run(plan, out).message
    assert run(plan_for(server.url), out).reason == "complete"


def test_every_prompt_is_rebuilt_from_the_log_across_resumes(server, out):
    server.personas["birch"] = Persona(faults={"garbage": 0.3, "server_error": 0.2})
    server.personas["cedar"] = Persona(faults={"credit": 0.3})
    run(plan_for(server.url, model={"patience_s": 1}), out)
    server.personas["cedar"] = Persona()
    run(plan_for(server.url, 4, model={"patience_s": 1}), out)
    rebuilt = sorted((sent.model, sent.text) for sent in exact_prompts(out))
    assert rebuilt == sorted(server.requests)
