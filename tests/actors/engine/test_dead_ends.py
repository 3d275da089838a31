"""A run that lost its work says so, and can be finished without buying anything twice."""

import json
import re
import shutil
import threading

import httpx
import pytest

import peerjury
from peerjury.actors.driver import ProgressListener
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.running import arbitrate, run_plan
from peerjury.app.verifying import verify
from peerjury.events.plan.persona import Persona
from peerjury.events.schema import WorkFailed, from_record
from peerjury.events.writer import LogWriter
from tests.support import peerjury as command
from tests.support import records
from tests.support.engine import plan_for, repeats, report, run, saved
from tests.support.mock import Mock, chat, error

DISABLED = 400, error("This organization has been disabled.")
TOO_LONG = 400, error("This model's maximum context length is 512 tokens.")


@pytest.fixture
def gate(server):
    """Stands before the simulated models. What `gate.fault(sent)` returns is sent instead."""
    with Mock() as gate, httpx.Client(trust_env=False) as client:

        def respond(sent):
            if response := gate.fault(sent):
                return response
            passed = client.post(server.url + sent.path, json=sent.body)
            return passed.status_code, passed.content

        gate.fault, gate.respond = lambda sent: None, respond
        yield gate
        gate.shutdown()


def fix(gate):
    gate.fault = lambda sent: None
    gate.sent.clear()


def on_questions(gate, folder, count=10, **settings):
    path = folder / "questions.txt"
    path.write_text("".join(f"What is {n} squared?\n" for n in range(count)))
    plan = plan_for(gate.url, **settings)
    plan["tournament"] = {"questions": str(path), "modes": ["blind"]}
    return plan


def is_ballot(sent):
    return "response_format" in sent.body


def after(gate, healthy, response):
    return lambda sent: any(sent is each for each in gate.sent[healthy:]) and response


def retry(plan, out):
    return run_plan(plan, out, use_ray=False, retry_failed=True)


def assert_whole(out, questions=10):
    coverage = report(out).coverage
    assert (coverage.failures, coverage.scores) == ([], questions * 3 * 2)
    assert verify(out).problems == []


@pytest.mark.parametrize(
    ("healthy", "said"), [(40, DISABLED), (12, (422, error("Konto gesperrt"))), (50, DISABLED)]
)
def test_many_rejections_in_a_row_are_the_accounts(gate, server, out, tmp_path, healthy, said):
    plan = on_questions(gate, tmp_path, model={"concurrency": 2})
    gate.fault = after(gate, healthy, said)
    for _ in range(2):
        stop = run(plan, out)
        assert stop.reason == "unavailable"
        assert said[1]["error"]["message"] in stop.message
    fix(gate)
    assert run(plan, out).reason == "complete"
    assert_whole(out)
    assert len(server.requests) == 60


@pytest.mark.parametrize(
    ("lost", "said"),
    [
        (4, DISABLED),
        (1, DISABLED),
        (1, (403, error("Your account has been suspended."))),
        (1, (401, error("Unauthorized"))),
    ],
)
def test_an_account_that_closes_at_the_end_stops_the_run(gate, server, out, tmp_path, lost, said):
    plan = on_questions(gate, tmp_path)
    gate.fault = after(gate, 60 - lost, said)
    if said[0] == 401:  # It is tried again for as long as an outage would be.
        plan = on_questions(gate, tmp_path, model={"patience_s": 0.01})
    for _ in range(2):
        stop = run(plan, out)
        assert (stop.reason, said[1]["error"]["message"] in stop.message) == ("unavailable", True)
    assert all(failure["retry"] for failure in records(out, "WorkFailed"))
    fix(gate)
    assert (run(plan, out).reason, len(gate.sent)) == ("complete", lost)
    assert_whole(out)


def rejecting_two_ballots_before_any_reply(gate, said):
    """As at a real provider, where a rejection comes back sooner than the replies in flight."""
    arrived = threading.Barrier(10)

    def fault(sent):
        if not (is_ballot(sent) and sent.body["model"] == "ash"):
            return None
        if sum(is_ballot(each) and each.body["model"] == "ash" for each in gate.sent) <= 10:
            arrived.wait(60)
        return re.search("What is [89]", str(sent.body)) and said

    gate.fault = fault


@pytest.mark.parametrize("fixed", [True, False])
def test_last_rejections_in_unknown_words_get_one_more_try(gate, out, tmp_path, fixed):
    plan = on_questions(gate, tmp_path, model={"concurrency": 10})
    rejecting_two_ballots_before_any_reply(gate, (422, error("Konto gesperrt")))
    stop = run(plan, out)
    assert (stop.reason, "Konto gesperrt" in stop.message) == ("unavailable", True)
    if fixed:
        fix(gate)
    assert run(plan, out).reason == "complete"
    assert report(out).coverage.failed_ballots == (0 if fixed else 2)


@pytest.mark.parametrize(
    "said",
    [TOO_LONG, (400, error("Blocked by the content filter: 'my account was suspended'"))],
)
def test_last_rejections_that_blame_the_prompt_are_named_with_their_remedy(
    gate, out, tmp_path, said
):
    plan, notices = on_questions(gate, tmp_path, model={"concurrency": 10}), []
    rejecting_two_ballots_before_any_reply(gate, said)
    stop = run_plan(plan, out, use_ray=False, listener=ProgressListener(notices.append))
    assert stop.reason == "complete"
    assert any(re.search("ash lost 2 of its 10 ballots.*--retry-failed", n) for n in notices)
    fix(gate)
    assert (retry(plan, out).reason, len(gate.sent)) == ("complete", 2)
    assert_whole(out)


def test_a_disabled_account_is_not_sent_the_rest_of_the_run(gate, out, tmp_path):
    gate.fault = lambda sent: len(gate.sent) > 12 and DISABLED
    run(on_questions(gate, tmp_path, 60, model={"concurrency": 2}), out)
    assert len(gate.sent) < 12 + 3 * 12


def test_one_last_rejection_in_unknown_words_stops_the_run(gate, out, tmp_path):
    plan = on_questions(gate, tmp_path)
    gate.fault = after(gate, 59, (422, error("Konto gesperrt")))
    assert [run(plan, out).reason for _ in range(3)] == ["unavailable"] * 3
    fix(gate)
    assert (run(plan, out).reason, len(gate.sent)) == ("complete", 1)
    assert_whole(out)


def test_one_question_that_everyone_rejects_twice_fails_for_good(gate, out, tmp_path):
    plan = on_questions(gate, tmp_path)
    gate.fault = lambda sent: is_ballot(sent) and "What is 9" in str(sent.body) and (400, error())
    plan["tournament"]["repeats"] = 3
    plan["models"] = [{**model, "concurrency": 1} for model in plan["models"]]
    assert [run(plan, out).reason for _ in range(2)] == ["unavailable", "complete"]
    assert [each for each in exact_prompts(out) if "one word" in each.text] and verify(out).ok
    assert {each["step"] for each in records(out, "WorkFailed")} == {"judge"}
    fix(gate)
    assert (run(plan, out).reason, gate.sent) == ("complete", [])


def test_a_resume_gets_past_a_row_of_bad_prompts(gate, out, tmp_path):
    plan = on_questions(gate, tmp_path, 24, model={"concurrency": 1})
    bad = [f"What is {n} " for n in range(2, 12)]
    gate.fault = lambda sent: any(text in str(sent.body) for text in bad) and (400, error("No."))
    assert [run(plan, out).reason for _ in range(2)] == ["unavailable", "complete"]
    assert report(out).coverage.scores == 14 * 3 * 2


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((200, chat("They are all lovely.")), "holds no score"),
        ((200, chat("")), "was empty"),
        ((200, chat("", "content_filter")), "declined"),
        (TOO_LONG, "larger context"),
    ],
)
def test_a_run_with_no_score_says_why_and_is_finished_by_a_retry(
    gate, out, tmp_path, response, cause
):
    plan = on_questions(gate, tmp_path)
    gate.fault = lambda sent: is_ballot(sent) and response
    stop = run(plan, out)
    assert stop.reason == "failed"
    for words in ("Nothing was scored", "ash lost 10 of its 10 ballots", cause, "--retry-failed"):
        assert words in stop.message
    assert retry(plan, out) == stop
    fix(gate)
    assert (run(plan, out), gate.sent) == (stop, [])
    assert retry(plan, out).reason == "complete"
    assert (retry(plan, out).reason, len(gate.sent)) == ("complete", 30)
    assert_whole(out)
    assert all(prompt.text for prompt in exact_prompts(out))


def test_retried_answers_are_judged(server, out):
    server.personas["cedar"] = Persona(faults={"refusal": 1})
    plan = plan_for(server.url)
    with pytest.warns(UserWarning, match="cedar lost 4 of its 4 answers"):
        peerjury.run(plan, out, use_ray=False)
    server.personas["cedar"] = Persona()
    peerjury.run(plan, out, use_ray=False, retry_failed=True)
    assert_whole(out, questions=6)


def test_the_command_exits_3_for_one_lost_judge(gate, server, out, tmp_path):
    path = saved(on_questions(gate, tmp_path), tmp_path)
    gate.fault = lambda sent: is_ballot(sent) and sent.body["model"] == "birch" and TOO_LONG
    said = command("run", path, "--out", out, "--no-ray", status=3).stderr
    assert "birch lost 10 of its 10 ballots" in said
    assert "ash lost" not in said
    fix(gate)
    command("run", path, "--out", out, "--no-ray", "--retry-failed")
    assert_whole(out)
    assert not repeats(server.requests)


def test_a_log_that_calls_a_lost_run_complete_is_not_believed(gate, out, tmp_path):
    plan = on_questions(gate, tmp_path)
    gate.fault = lambda sent: is_ballot(sent) and TOO_LONG
    run(plan, out)
    *events, stop = map(from_record, records(out))
    assert not any(event.retry for event in events if isinstance(event, WorkFailed))
    shutil.rmtree(out)
    with LogWriter(out) as log:
        log.append([*events, type(stop)(reason="complete")])
    fix(gate)
    assert run(plan, out) == stop
    assert retry(plan, out).reason == "complete"
    assert_whole(out)


def test_an_arbiters_failures_are_retried_apart_from_the_runs(gate, out, tmp_path):
    plan = on_questions(gate, tmp_path)
    gate.fault = lambda sent: is_ballot(sent) and "What is 9" in str(sent.body) and TOO_LONG
    run(plan, out)
    bench = {"models": plan_for(gate.url, 4)["models"][3:]}
    gate.fault = lambda sent: (200, chat("No comment."))
    assert "damson lost" in arbitrate(out, bench, use_ray=False).message
    fix(gate)
    found = peerjury.arbitrate(out, bench, use_ray=False, retry_failed=True).report()
    assert {sent.body["model"] for sent in gate.sent} == {"damson"}
    assert {(each.step, each.count) for each in found.coverage.failures} == {("judge", 1)}
    assert verify(out).problems == []


@pytest.mark.parametrize(
    ("provider", "field"), [("gemini", "responseJsonSchema"), ("openai", "json_schema")]
)
def test_an_invalid_argument_is_tried_without_the_schema(
    gate, out, tmp_path, monkeypatch, provider, field
):
    monkeypatch.setenv("GEMINI_API_KEY", "test-key-1234")
    plan = on_questions(gate, tmp_path)
    for model in plan["models"]:
        model["model"] = f"{provider}/{model['name']}"
    said = error("Request contains an invalid argument.", code=400, status="INVALID_ARGUMENT")
    gate.fault = lambda sent: field in json.dumps(sent.body) and (400, said)
    assert run(plan, out).reason == "complete"
    assert any(call.get("fault") == "adapted" for call in records(out, "CallRecorded"))
    assert_whole(out)
