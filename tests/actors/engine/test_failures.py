"""No failure becomes a score, and each kind gets the treatment that suits it."""

import time
from itertools import pairwise

import pytest

from peerjury.actors.calls import Endpoint, Fault
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.queues import Task, queues_for
from peerjury.actors.protocols.work import Work
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.events.plan.persona import Persona
from tests.support import records
from tests.support.engine import PRICE, plan_for, report, run


def calls_of(out, model, step=None):
    calls = records(out, "CallRecorded")
    return [call for call in calls if call["model"] == model and step in (None, call["step"])]


def only_judging(plan):
    plan["models"][2]["roles"] = ["judge"]
    return plan


def test_an_unreadable_ballot_is_asked_for_once_more_then_counted_as_failed(server, out):
    server.personas["cedar"] = Persona(faults={"garbage": 1})
    plan = only_judging(plan_for(server.url))
    assert run(plan, out).reason == "failed"
    # Four ballots of two answers, and then each answer alone.
    assert sorted(call["attempt"] for call in calls_of(out, "cedar")) == [1] * 12 + [2] * 12
    coverage = report(out).coverage
    assert (coverage.failed_ballots, coverage.scores) == (4, 4 * 2)
    server.requests.clear()
    run(plan, out)
    assert not server.requests


def test_a_cap_used_up_by_thinking_is_charged_named_and_retried_only_when_raised(server, out):
    server.personas["cedar"] = Persona(faults={"empty": 1})
    plan = only_judging(plan_for(server.url, model={"max_tokens": 700, "price": PRICE}))
    run(plan, out)
    assert [call["output_tokens"] for call in calls_of(out, "cedar")] == [700] * 4
    assert all("Raise max_tokens for cedar" in f["message"] for f in records(out, "WorkFailed"))
    server.personas["cedar"] = Persona()
    server.requests.clear()
    run(plan, out)
    assert not server.requests
    plan["models"][2]["max_tokens"] = 2000
    run(plan, out)
    assert [request.model for request in server.requests] == ["cedar"] * 4
    assert report(out).coverage.failed_ballots == 0


def test_a_refused_answer_is_never_judged(server, out):
    server.personas["cedar"] = Persona(faults={"refusal": 1})
    run(plan_for(server.url), out)
    marked = {mark["model"] for ballot in records(out, "JudgmentCast") for mark in ballot["marks"]}
    assert marked == {"ash", "birch"}


def test_spent_credit_stops_calls_to_that_model_and_keeps_the_rest(server, out):
    server.personas["cedar"] = Persona(faults={"credit": 1})
    stop = run(plan_for(server.url, model={"concurrency": 1}), out)
    assert (stop.reason, len(calls_of(out, "cedar"))) == ("credit", 1)
    assert "cedar is out of credit" in stop.message
    assert report(out).coverage.scores == 4 * 2


def test_a_prompt_over_the_context_is_neither_cut_nor_sent(server, out):
    plan = only_judging(plan_for(server.url))
    plan["models"][2]["context_tokens"] = 50
    assert "too long" in run(plan, out).message
    assert not calls_of(out, "cedar")


def test_a_server_without_structured_output_costs_no_work(server, out):
    server.personas["ash"] = Persona(faults={"no_schema": 1})
    assert run(plan_for(server.url), out).reason == "complete"
    assert not records(out, "WorkFailed")


def test_a_failed_search_leaves_questions_ungrounded_and_the_run_complete(server, out):
    server.personas["searxng"] = Persona(faults={"denied": 1})
    search = {"service": "searxng", "base_url": server.url}
    plan = plan_for(server.url, tournament={"categories": ["current events"]}, search=search)
    assert run(plan, out).reason == "complete"
    assert report(out).coverage.scores == 6 * 3 * 2


def test_a_substituted_model_and_a_change_between_resumes_are_recorded(server, out):
    server.personas["ash"] = Persona(serves="ash-2026-01-15")
    run(plan_for(server.url), out)
    server.personas["ash"] = Persona(serves="ash-mini")
    run(plan_for(server.url, tournament={"questions_per_model": 3}), out)
    seen = [
        (i["reported"], i["status"])
        for i in records(out, "IdentityResolved")
        if i["model"] == "ash"
    ]
    assert seen == [("ash-2026-01-15", "matched"), ("ash-mini", "substituted")]


def test_retry_after_is_obeyed(server, out):
    server.personas["cedar"] = Persona(faults={"rate_limit": 0.2}, retry_after_s=0.3)
    arrivals = []

    class Timed(list):
        def append(self, request):
            if request.model == "cedar":
                arrivals.append(time.monotonic())

    timed = SimulatedServer(server.personas)
    timed.requests = Timed()
    with timed:
        assert run(plan_for(timed.url, model={"concurrency": 1}), out).reason == "complete"
    gaps = [after - before for before, after in pairwise(arrivals)]
    limited = [
        gap for gap, call in zip(gaps, calls_of(out, "cedar"), strict=False) if "fault" in call
    ]
    assert limited
    assert min(limited) >= 0.3
    assert not records(out, "WorkFailed")


def queues(count=1, works=40, **limits):
    configs = {
        str(index): ModelConfig(Endpoint(str(index), "openai", "m", "http://127.0.0.1"), **limits)
        for index in range(count)
    }
    found = list(queues_for(configs).values())
    for queue in found:
        for index in range(works):
            queue.add(Task(Work(f"w{index}", "m", "answer", index)))
    return found


def fill(queue, now):
    tasks = []
    while task := queue.due(now):
        queue.take()
        queue.called(now)
        tasks.append(task)
    queue.in_flight = 0
    return tasks


def test_a_rate_limit_pauses_the_account_halves_the_model_and_wears_off():
    limited, sharing = queues(2, works=200)
    for task in fill(limited, 0):
        assert limited.faulted(task, Fault("rate_limit", "", retry_after_s=2), 0)
    assert fill(limited, 1.9) == fill(sharing, 1.9) == []
    assert (len(fill(limited, 2)), len(fill(sharing, 2))) == (4, 8)
    for _ in range(30):
        limited.replied()
    assert len(fill(limited, 3)) == 8


def test_requests_per_minute_are_shared_by_the_account():
    both = queues(2, requests_per_minute=60)
    assert sum(len(fill(queue, tick / 4)) for tick in range(40) for queue in both) == 10


@pytest.mark.parametrize(("outage_s", "given_up"), [(25, False), (60, True)])
def test_an_outage_shorter_than_the_patience_costs_no_work(outage_s, given_up):
    (queue,) = queues()
    calls = 0
    for tick in range(outage_s * 10):
        for task in [] if queue.outage else fill(queue, tick / 10):
            calls += 1
            assert queue.faulted(task, Fault("server", "503"), tick / 10)
    assert (bool(queue.outage), len(queue)) == (given_up, 40)
    assert calls < 200


def test_one_prompt_that_always_fails_does_not_take_its_model_down():
    (queue,) = queues()
    failed = []
    for tick in range(600):
        for task in fill(queue, tick / 10):
            if task.work.id != "w3":
                queue.replied()
            elif not queue.faulted(task, Fault("server", "500"), tick / 10):
                failed.append(task.work.id)
    assert (failed, queue.outage, len(queue)) == (["w3"], None, 0)
