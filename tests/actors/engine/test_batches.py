"""Batches cost half, and none is paid for twice."""

import copy
import json
import math
import re
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from peerjury.actors.calls import Endpoint
from peerjury.actors.driver import ProgressListener
from peerjury.actors.engine import following
from peerjury.actors.protocols.audit.matrix import NUMBER
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.providers.batch_apis import BATCH_APIS
from peerjury.actors.providers.batch_client import BatchClient
from peerjury.actors.providers.schemas import as_openapi
from peerjury.actors.simulator.formats import error_body
from peerjury.app.checking import check_plan
from peerjury.app.running import arbitrate, run_plan
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from peerjury.events.writer import LogWriter
from peerjury.plans.loading import load_plan
from tests.support import ROOT, peerjury, records
from tests.support.engine import (
    PRICE,
    plan_for,
    repeats,
    report,
    run,
    saved,
    works_with_two_outcomes,
)

WIRES = ("openai", "anthropic", "gemini")
LISTING_LAG_S = following.LISTING_LAG_S
TIMED_OUT = 504, {"error": {"message": "Gateway timeout."}}


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(following, "FIRST_POLL_S", 0.002)
    monkeypatch.setattr(following, "LISTING_LAG_S", 0.002)


def batch_plan(server, wires=WIRES, batch=True, **more):
    plan = plan_for(server.url, len(wires), model={"price": PRICE, "batch": batch}, **more)
    for model, wire in zip(plan["models"], wires, strict=True):
        model.update(model=f"{wire}/{model['name']}", patience_s=0.01)
    return plan


def direct_twin(server, folder, wires=WIRES, **more):
    run(batch_plan(server, wires, batch=False, **more), folder / "direct")
    requests = sorted(server.requests)
    server.requests.clear()
    return report(folder / "direct"), requests


def slow(server):
    for name, persona in server.personas.items():
        server.personas[name] = persona.model_copy(update={"latency_s": 3600})


def finish(server):
    for batch in server.batches.batches.values():
        batch.due = 0
    for name, persona in server.personas.items():
        server.personas[name] = persona.model_copy(update={"latency_s": 0})


def leave(plan, out, **options):
    return run_plan(plan, out, use_ray=False, wait=False, **options)


def test_a_batch_run_is_its_direct_twin_at_half_the_price_in_three_rounds(server, out, tmp_path):
    direct, requests = direct_twin(server, tmp_path)
    assert run(batch_plan(server), out).reason == "complete"
    batched = report(out)
    assert (batched.standings, sorted(server.requests)) == (direct.standings, requests)
    assert batched.cost.usd == pytest.approx(direct.cost.usd / 2)
    assert Counter(b.wire for b in server.batches.batches.values()) == dict.fromkeys(WIRES, 3)
    assert not server.batches.uploads
    assert batched.cost.median_latency_s is None
    assert sorted((sent.model, sent.text) for sent in exact_prompts(out)) == requests


def test_direct_and_batch_models_mix(server, out, tmp_path):
    direct, _ = direct_twin(server, tmp_path)
    plan = batch_plan(server)
    plan["models"][0]["batch"] = False
    assert run(plan, out).reason == "complete"
    assert report(out).standings == direct.standings
    assert len(server.batches.batches) == 2 * 3
    timed = [each.median_latency_s is not None for each in report(out).cost.by_model]
    assert timed == [True, False, False]


def example(name, *, batch):
    plan = load_plan(ROOT / "examples" / f"{name}.yaml")
    models = tuple(model.model_copy(update={"batch": batch}) for model in plan.models)
    return plan.model_copy(update={"models": models})


@pytest.mark.parametrize("name", ["audit", "jury"])
def test_other_protocols_and_arbiters_give_the_same_results_in_batches(tmp_path, name):
    made = []
    for batch in (False, True):
        folder = tmp_path / str(batch)
        assert run(example(name, batch=batch), folder).reason == "complete"
        assert (
            arbitrate(folder, example("arbiters", batch=batch), use_ray=False).reason == "complete"
        )
        calls = [call for call in records(folder, "CallRecorded") if call["step"] != "search"]
        assert {"batch" in call for call in calls} == {batch}
        found = report(folder)
        results = repr((len(calls), found.standings, found.verdicts, found.reconciliation))
        made.append(re.sub(r"(seq|usd)=[\w.-]+", "", results))
    assert made[0] == made[1]


@pytest.mark.slow
def test_on_ray_a_resume_collects_what_was_left(server, out, tmp_path):
    plan = batch_plan(server)
    leave(plan, out), leave(plan, out)
    assert records(out, "QuestionAsked")
    peerjury("run", saved(plan, tmp_path), "--out", out)
    assert (len(server.requests), len(server.batches.batches)) == (3 + 6 * 3 + 6 * 3, 3 * 3)


def test_a_kill_at_any_line_pays_for_nothing_twice(server, out, tmp_path, monkeypatch):
    """Each kill leaves the provider as it was when that line was written."""
    design = {"tournament": {"questions_per_model": None, "total_questions": 1}}
    direct, requests = direct_twin(server, tmp_path, **design)
    plan, held, append = batch_plan(server, **design), [], LogWriter.append_records

    def noting(writer, written):
        with lock:
            state = server.requests, server.batches.batches, server.batches.uploads
            held.extend([tuple(map(copy.copy, state))] * len(written))
        return append(writer, written)

    def serving(scope, content, serve=server.batches.serve):
        with lock:
            return serve(scope, content)

    lock, server.batches.serve = threading.Lock(), serving
    monkeypatch.setattr(following, "_SETTLED_S", 0)  # Each resume comes a day later.
    with monkeypatch.context() as patched:
        patched.setattr(LogWriter, "append_records", noting)
        run(plan, out)
    lines = (out / "events.jsonl").read_bytes().splitlines(keepends=True)
    assert len(held) == len(lines) > 35
    for kept, state in enumerate(held):
        crashed = tmp_path / f"crash-{kept}"
        crashed.mkdir()
        (crashed / "events.jsonl").write_bytes(b"".join(lines[:kept]) + lines[kept][:25])
        server.requests[:], server.batches.batches, server.batches.uploads = map(copy.copy, state)
        assert run(plan, crashed).reason == "complete"
        assert sorted(server.requests) == requests
        assert not server.batches.uploads
        assert not works_with_two_outcomes(crashed)
        assert len(records(crashed, "CallRecorded")) == len(requests)
        assert report(crashed).standings == direct.standings


def losing_ids(server, *, listing=True):
    """Have the server create each batch, and then fail to say so."""
    serve = server.batches.serve

    def lossy(scope, content):
        answered = serve(scope, content)
        creates = scope["method"] == "POST" and "batch" in scope["path"]
        lists = scope["method"] == "GET" and scope["path"].endswith("/batches")
        return (
            error_body("openai", 500, "Lost.") if creates or (lists and not listing) else answered
        )

    server.batches.serve = lossy
    return lambda: setattr(server.batches, "serve", serve)


def test_a_batch_whose_id_was_lost_is_found(server, out, tmp_path):
    direct, requests = direct_twin(server, tmp_path)
    losing_ids(server)
    assert run(batch_plan(server), out).reason == "complete"
    assert (report(out).standings, sorted(server.requests)) == (direct.standings, requests)


def test_another_runs_batch_of_the_same_size_is_not_taken_for_ours(server, out, tmp_path):
    plan, notices = batch_plan(server, ("anthropic",) * 2), []
    slow(server)
    leave(plan, tmp_path / "other")
    theirs = set(server.batches.batches)
    losing_ids(server)
    assert leave(plan, out, listener=ProgressListener(notices.append)).reason == "waiting"
    assert any("not certain" in notice for notice in notices)
    finish(server)
    assert run(plan, out).reason == "complete"
    assert len(server.batches.batches) == len(theirs) + 2 * 3
    assert theirs.isdisjoint(created["id"] for created in records(out, "BatchCreated"))


def test_in_doubt_no_batch_is_created_until_the_user_asks(server, out):
    plan, fix = batch_plan(server, budget_usd=5), losing_ids(server, listing=False)
    for _ in range(2):
        stop = run(plan, out)
        assert (stop.reason, len(server.batches.batches)) == ("unavailable", 3)
    intent = records(out, "BatchIntended")[0]
    assert f"--give-up-batch {intent['batch']}" in stop.message
    fix()
    seen = []
    options = {
        "give_up_batches": [intent["batch"]],
        "listener": ProgressListener(print, seen.append),
    }
    assert run_plan(plan, out, use_ray=False, **options).reason == "complete"
    assert repeats(server.requests) == len(intent["calls"]) == 1
    assert seen[-1].usd == pytest.approx(report(out).cost.usd + intent["calls"][0]["reserved_usd"])


def test_a_user_can_leave_and_collect_with_the_same_command(server, out, tmp_path):
    slow(server)
    path = saved(batch_plan(server), tmp_path)
    said = peerjury("run", path, "--out", out, "--no-ray", "--no-wait", status=3).stderr
    assert "ash batch pj" in said
    assert re.search(r"in progress, 0/1 done, \d+ s old", said)
    assert leave(path, out).reason == "waiting"
    assert len(server.batches.batches) == 3
    assert check_plan(path, offline=True, out=out).estimate.calls == 6 * 3 + 6 * 3
    changed = batch_plan(server)
    changed["models"][0]["temperature"] = 1
    with pytest.raises(BadInput, match="temperature of ash"):
        run(changed, out)
    finish(server)
    # What was sent is collected, at its own price, even if the rest is to go directly.
    assert run(batch_plan(server, batch=False), out).reason == "complete"
    assert not repeats(server.requests)
    rates = Counter(call["price"]["input"] for call in records(out, "CallRecorded"))
    assert rates == {0.5: 3, 1.0: 36}


@pytest.mark.parametrize("ending", ["expired", "cancelled", "failed"])
def test_a_batch_cut_short_keeps_what_it_delivered(server, out, tmp_path, ending):
    direct, requests = direct_twin(server, tmp_path)
    server.batches.endings = ["completed"] * 3 + [ending] * 3
    assert run(batch_plan(server), out).reason == "complete"
    assert (report(out).standings, sorted(server.requests)) == (direct.standings, requests)
    assert report(out).cost.usd == pytest.approx(direct.cost.usd / 2)
    assert report(out).cost.faults >= 3 * 3
    assert not server.batches.uploads


def test_faults_inside_a_batch_are_met_as_in_direct_calls(server, out):
    for name in server.personas:
        server.personas[name] = Persona(
            faults={"no_schema": 1, "server_error": 0.1, "garbage": 0.3}
        )
    assert run(batch_plan(server), out).reason == "complete"
    assert {call.get("fault") for call in records(out, "CallRecorded")} == {
        None,
        "adapted",
        "server",
    }
    assert report(out).coverage.scores == 6 * 3 * 2


@pytest.mark.parametrize(("fault", "reason"), [("credit", "credit"), ("down", "unavailable")])
def test_a_model_that_keeps_failing_is_left_for_a_resume(server, out, fault, reason):
    healthy, server.personas["ash"] = server.personas["ash"], Persona(faults={fault: 1})
    assert run(batch_plan(server), out).reason == reason
    server.personas["ash"] = healthy
    assert run(batch_plan(server), out).reason == "complete"
    assert report(out).coverage.scores == 6 * 3 * 2


def test_a_server_without_batches_is_named(server, out):
    server.batches.serve = lambda scope, content: None
    stop = run(batch_plan(server), out)
    assert (stop.reason, server.requests) == ("unavailable", [])
    assert "remove `batch`" in stop.message


def test_results_that_stop_short_are_fetched_again_not_paid_for_again(server, out):
    serve, cut = server.batches.serve, set()

    def cutting(scope, content):
        status, body = serve(scope, content)
        if isinstance(body, bytes) and scope["path"] not in cut:
            cut.add(scope["path"])
            return status, body[:-30]
        return status, body

    server.batches.serve = cutting
    assert run(batch_plan(server), out).reason == "complete"
    assert (len(cut), repeats(server.requests)) == (6, 0)


@pytest.mark.parametrize(("limit", "most"), [("most_requests", 4), ("most_bytes", 5000)])
def test_work_is_split_at_a_providers_limits(server, out, monkeypatch, limit, most):
    for api in BATCH_APIS.values():
        monkeypatch.setattr(api, limit, most)
    assert run(batch_plan(server), out).reason == "complete"
    ballots = [b for b in records(out, "BatchIntended") if b["calls"][0]["step"] == "judge"]
    assert len(ballots) > 3
    assert max(len(batch["calls"]) for batch in ballots) <= 4
    assert not repeats(server.requests)


def test_the_budget_reserves_at_the_batch_price_and_once(server, out, tmp_path):
    slow(server)
    leave(batch_plan(server), tmp_path / "probe")
    intents = records(tmp_path / "probe", "BatchIntended")
    most = math.fsum(intent["calls"][0]["reserved_usd"] for intent in intents)
    assert most == pytest.approx(3 * 16_384 * 1e-6, rel=0.1)
    plan, seen = batch_plan(server, budget_usd=1.01 * most), []
    for _ in range(3):
        leave(plan, out, listener=ProgressListener(print, seen.append))
    assert (len(records(out, "BatchIntended")), seen[-1].usd) == (3, 0)
    finish(server)
    assert run(plan, out).reason == "complete"


def test_a_batch_run_stops_within_its_budget(server, out):
    plan = batch_plan(server, budget_usd=0.005)
    for model in plan["models"]:
        model["max_tokens"] = 1000
    assert run(plan, out).reason == "budget"
    assert 0.002 < report(out).cost.usd <= 0.005
    assert run(plan | {"budget_usd": 1}, out).reason == "complete"
    assert not repeats(server.requests)


@pytest.mark.parametrize("model", ["mistral/large", "ollama/qwen"])
def test_a_provider_without_batches_is_refused_before_any_call(server, out, model):
    plan = batch_plan(server)
    plan["models"][1]["model"] = model
    with pytest.raises(BadInput, match="birch cannot use `batch: true`"):
        run(plan, out)
    assert not server.requests


def test_a_simulated_batch_ends_with_its_process_and_is_sent_again(out):
    models = [{"name": n, "model": f"simulated/{n}", "batch": True} for n in ("a", "b", "c")]
    plan = {"models": models, "tournament": {"questions_per_model": 1}}
    assert leave(plan, out).reason == "waiting"
    assert run(plan, out).reason == "complete"
    assert report(out).simulated


def is_create(scope):
    return scope["method"] == "POST" and "batch" in scope["path"]


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(("listed_after_s", "stops"), [(10, 0), (100, 0), (330, 2)])
def test_a_batch_that_is_listed_late_is_not_sent_again(
    server, out, monkeypatch, wire, listed_after_s, stops
):
    """Each look at the list takes ten seconds of the follower's clock."""
    now, hidden, serve = [0], [], server.batches.serve
    clock = SimpleNamespace(monotonic=lambda: now[0], time=following.time.time)
    monkeypatch.setattr(following, "time", clock)
    monkeypatch.setattr(following, "LISTING_LAG_S", LISTING_LAG_S)

    def lagging(scope, content):
        if hidden and scope["method"] == "GET" and scope["path"].endswith("/batches"):
            if now[0] >= listed_after_s:
                server.batches.batches.update(hidden)
            now[0] += 10
        answered = serve(scope, content)
        if is_create(scope) and not hidden:
            hidden.append(server.batches.batches.popitem())
            return TIMED_OUT
        return answered

    server.batches.serve = lagging
    plan = batch_plan(server, (wire,) * 2)
    for _ in range(stops):
        stop = run(plan, out)
        assert stop.reason == "unavailable" and "--give-up-batch" in stop.message
    assert run(plan, out).reason == "complete"
    assert repeats(server.requests) == 0


def test_a_batch_that_was_never_created_is_sent_again_a_day_later(server, out, monkeypatch):
    serve, plan = server.batches.serve, batch_plan(server, ("openai",) * 2)
    server.batches.serve = lambda scope, body: TIMED_OUT if is_create(scope) else serve(scope, body)
    assert run(plan, out).reason == "unavailable"
    server.batches.serve, now = serve, following.time
    for hours, reason in ((23, "unavailable"), (25, "complete")):
        clock = SimpleNamespace(monotonic=now.monotonic, time=lambda h=hours: now.time() + h * 3600)
        monkeypatch.setattr(following, "time", clock)
        assert run(plan, out).reason == reason
    assert repeats(server.requests) == 0


def test_without_waiting_a_batch_in_doubt_is_left_for_later(server, out, monkeypatch):
    monkeypatch.setattr(following, "LISTING_LAG_S", LISTING_LAG_S)
    serve, failing = server.batches.serve, TIMED_OUT
    server.batches.serve = lambda scope, body: failing if is_create(scope) else serve(scope, body)
    plan = batch_plan(server, ("openai",) * 2)
    assert [leave(plan, out).reason for _ in range(2)] == ["waiting"] * 2
    assert len(records(out, "BatchIntended")) == 2


def small_queue(server, folder, wire, most):
    """Return a plan of 64 ballots for one judge, whose queue takes `most(tries)` of them."""
    serve, sizes = server.batches.serve, []

    def limited(scope, content):
        if is_create(scope):
            body = json.loads(content)
            if wire == "gemini":
                sizes.append(len(body["batch"]["inputConfig"]["requests"]["requests"]))
            else:
                sizes.append(len(server.batches.uploads[body["input_file_id"]][1].splitlines()))
            if sizes[-1] > most(len(sizes)):
                if wire == "gemini":
                    return error_body(wire, 429, "You exceeded your current quota.")
                server.batches.endings = ["failed"]
        return serve(scope, content)

    server.batches.serve = limited
    plan = batch_plan(server, ("openai", "openai", wire), batch=False)
    for model in plan["models"]:
        model |= {"roles": ["answer"], "patience_s": 30}
    plan["models"][2] |= {"roles": ["judge"], "batch": True}
    (questions := folder / "questions.txt").write_text("".join(f"Why {n}?\n" for n in range(64)))
    return plan | {"tournament": {"questions": str(questions), "modes": ["blind"]}}, sizes


@pytest.mark.parametrize("wire", ["gemini", "openai"])
def test_a_full_queue_shrinks_the_batch_and_the_log_remembers(server, out, tmp_path, wire):
    plan, sizes = small_queue(server, tmp_path, wire, lambda tries: 10)
    reasons = [leave(plan, out).reason for _ in range(20)]
    assert set(reasons) == {"waiting", "complete"}
    assert (report(out).coverage.scores, repeats(server.requests)) == (64 * 2, 0)
    assert sum(size > 20 for size in sizes) == 1


def test_batches_grow_again_once_the_queue_has_room(server, out, tmp_path):
    plan, sizes = small_queue(server, tmp_path, "gemini", lambda tries: 64 * (tries > 3))
    assert run(plan, out).reason == "complete"
    assert sizes[3] == 1
    assert max(sizes[3:]) >= 12


def test_a_queue_that_takes_nothing_leaves_the_model_for_a_resume(server, out, tmp_path):
    plan, sizes = small_queue(server, tmp_path, "gemini", lambda tries: 0)
    assert (run(plan, out).reason, sizes[-1]) == ("unavailable", 1)


def test_gemini_batches_carry_the_older_kind_of_schema(server, out):
    types, serve, configs = pytest.importorskip("google.genai.types"), server.batches.serve, []

    def noting(scope, content):
        if is_create(scope):
            requests = json.loads(content)["batch"]["inputConfig"]["requests"]["requests"]
            configs.extend(each["request"]["generationConfig"] for each in requests)
        return serve(scope, content)

    server.batches.serve = noting
    assert run(batch_plan(server, ("gemini",) * 2), out).reason == "complete"
    assert not any("responseJsonSchema" in config for config in configs)
    ballot = configs[-1]["responseSchema"]
    assert "additionalProperties" not in str(ballot)
    mark = types.Schema.model_validate(ballot).properties["A"]
    assert mark.property_ordering[:2] == ["reason", "score"]
    assert (mark.properties["score"].type, mark.properties["score"].maximum) == ("INTEGER", 10)
    assert as_openapi(NUMBER) == {"type": "NUMBER", "nullable": True}


@pytest.mark.parametrize(
    ("url", "megabytes"), [(None, 199), ("https://api.groq.com/openai/v1", 99)]
)
def test_other_servers_get_smaller_files_than_openai(url, megabytes):
    assert BatchClient(Endpoint("m", "openai", "m", url))._api.most_bytes == megabytes * 10**6
