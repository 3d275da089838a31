"""A user's function as a contestant, in real processes."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import aclosing

import httpx
import psutil
import pytest
import yaml

import peerjury
from peerjury.actors.calls import Message, Prompt
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.providers.functions import FunctionClient, function_endpoint
from peerjury.events.plan.models import ModelSpec
from tests.support import COMMAND, ROOT, engine, imports, json_of, records
from tests.support.router import Mock, served, until

APP = """
import asyncio, ctypes, json, os, pathlib, signal, sys, time
HERE = pathlib.Path(__file__).parent
(HERE / "imported").touch()
print("loading")

def note(row):
    with open(HERE / "calls", "a") as file:
        file.write(json.dumps({**row, "pid": os.getpid()}) + "\\n")

async def answer(row):
    note(row)
    os.write(1, b'{"value": "noise"}\\n')
    match row["text"]:
        case "raise": raise ValueError(f"no such order for {os.environ['APP_API_KEY']}")
        case "exit": sys.exit(3)
        case "_exit": os._exit(4)
        case "segfault": os.kill(os.getpid(), signal.SIGSEGV)
        case "killed": os.kill(os.getpid(), signal.SIGKILL)
        case "terminated": os.kill(os.getpid(), signal.SIGTERM)
        case "regex": __import__("re").match("(a+)+$", "a" * 99 + "b")
        case "block": time.sleep(600)
        case "input": input()
        case "none": return None
        case "wait" if (HERE / "hold").exists(): time.sleep(600)
    return f"Answer to {row['id']}"

def echo(row):
    return json.loads(row["returns"])

def two(row, other): ...
"""
FAILURES = {
    "raise": "ValueError: no such order for [leaked secret: APP_API_KEY] (app.py, line 15)",
    "exit": "SystemExit: 3",
    "_exit": "exited with status 4",
    "segfault": "SIGSEGV",
    "killed": "SIGKILL",
    "terminated": "SIGTERM",
    "block": "timeout_s, is 1.5 s",
    "input": "EOFError",
    "none": "It returned None",
}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_API_KEY", "sk-0123456789")
    (tmp_path / "app.py").write_text(APP, "utf-8")

    def saved(questions, top=None, **settings):
        rows = [{"id": f"q{n}", "text": text} for n, text in enumerate(questions)]
        rows = [{**row, "reference": "gold", "answer": "gold", "tenant": "acme"} for row in rows]
        (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
        models = [{"name": n, "model": f"simulated/{n}", "price": engine.PRICE} for n in "ab"]
        app = {"name": "app", "model": "python/app.py:answer", "concurrency": 2, **settings}
        tournament = {"questions": "q.jsonl", "modes": ["blind"]}
        document = {"models": [*models, app], "tournament": tournament, **(top or {})}
        return engine.saved(document, tmp_path)

    return saved


def calls(folder):
    file = folder / "calls"
    return list(map(json.loads, file.read_text("utf-8").splitlines())) if file.exists() else []


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_way_to_fail_costs_one_answer_and_nothing_else(plan, tmp_path, out):
    file = plan([*FAILURES, *["fine"] * 10], timeout_s=1.5)
    command = ("run", file, "--out", out, "--no-ray")
    report = json_of(*command)
    failures = {failure["question"]: failure for failure in records(out, "WorkFailed")}
    assert len(failures) == len(FAILURES)
    for number, message in enumerate(FAILURES.values()):
        assert message in failures[f"q{number}"]["message"]
    assert {(f["reason"], f["retry"]) for f in failures.values()} == {("exception", False)}
    assert Counter(a["model"] for a in records(out, "AnswerGiven")) == {"a": 19, "b": 19, "app": 10}
    assert report["stopped"]["reason"] == "complete"
    assert [row["usd"] for row in report["cost"]["by_model"] if row["model"] == "app"] == [None]
    assert all(sent.text for sent in exact_prompts(out))

    (row,) = [call for call in calls(tmp_path) if call["id"] == "q9"]
    assert row.pop("messages") == [{"role": "user", "content": "fine"}]
    assert row == {"id": "q9", "text": "fine", "tenant": "acme", "pid": row["pid"]}
    assert all(is_gone(call["pid"]) for call in calls(tmp_path))
    engine.run(file, out)
    assert len(calls(tmp_path)) == 19


def test_a_function_joins_a_run_and_gets_its_own_earlier_turn(plan, tmp_path, out):
    document = yaml.safe_load(plan([]).read_text("utf-8"))
    document["tournament"]["questions"] = [{"turns": ["One", "Two"], "tenant": "acme"}]
    *models, app = document["models"]
    app["model"] = f"python/{tmp_path / 'app.py'}:answer"
    peerjury.run({**document, "models": models}, out, use_ray=False)
    with pytest.raises(peerjury.BadInput, match="did not store the column 'tenant'"):
        peerjury.run(document, out, use_ray=False)
    document["tournament"]["answers"] = str(out)
    peerjury.run(document, tmp_path / "joined", use_ray=False)
    last = calls(tmp_path)[-1]
    assert [each["content"] for each in last["messages"]] == ["One", "Answer to 1", "Two"]
    assert last["text"] == "Two" and last["tenant"] == "acme"


def test_a_function_that_always_raises_is_no_outage_and_can_be_fixed(plan, tmp_path, out):
    file = plan(["raise"] * 10)
    stop = engine.run(file, out)
    assert stop.reason == "failed"
    assert "app lost 10 of its 10 answers: ValueError" in stop.message
    (tmp_path / "app.py").write_text("def answer(row): return 'Mended'", "utf-8")
    peerjury.run(file, out, use_ray=False, retry_failed=True)
    assert Counter(a["model"] for a in records(out, "AnswerGiven"))["app"] == 10


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": "python/absent.py:answer"}, "there is no file"),
        ({"model": "python/absent.module:answer"}, "No module named 'absent'"),
        ({"model": "python/app:anwser"}, "no attribute 'anwser'"),
        ({"model": "python/app.py:two"}, "must take one argument"),
        ({"model": "python/app.py:HERE"}, "not a function"),
        ({"model": "python/dies.py:answer"}, "exited with status 7"),
        ({"model": "python/app.py"}, "python/app.py:answer"),
        ({"roles": ["answer", "judge"]}, "has one role"),
        ({"temperature": 0}, "no temperature"),
    ],
)
def test_an_unusable_function_is_refused_before_any_call(plan, tmp_path, out, settings, said):
    (tmp_path / "dies.py").write_text("import os; os._exit(7)", "utf-8")
    file = plan(["fine"], **settings)
    for attempt in (lambda: engine.run(file, out), lambda: peerjury.check(file)):
        with pytest.raises(peerjury.BadInput, match=rf"plan.yaml, line \d+: .*{said}"):
            attempt()
    assert not out.exists()


def test_a_budget_counts_a_priced_function_and_says_that_it_leaves_out_another(plan, out, caplog):
    file = plan(["fine"] * 6, {"budget_usd": 3.5}, price={"call": 1})
    assert engine.run(file, out / "priced").reason == "budget"
    spent = engine.report(out / "priced").cost.by_model
    assert [(row.calls, row.usd) for row in spent if row.model == "app"] == [(3, 3)]
    run = peerjury.run(plan(["fine"] * 6, {"budget_usd": 3.5}), out / "unpriced", use_ray=False)
    assert "budget_usd leaves it out" in caplog.text
    assert (run.report().stopped.reason, run.report().cost.usd) == ("complete", None)


def test_a_killed_run_leaves_no_process_and_repeats_only_calls_in_flight(plan, tmp_path, out):
    command = ["run", plan([*["fine"] * 4, "wait", "wait", "fine"]), "--out", out]
    (tmp_path / "hold").touch()
    with subprocess.Popen([*COMMAND, *command, "--no-ray"], stderr=subprocess.DEVNULL) as driver:
        try:
            until(lambda: len(calls(tmp_path)) == 6, 180)
        finally:
            os.kill(driver.pid, signal.SIGKILL)
    until(lambda: all(is_gone(call["pid"]) for call in calls(tmp_path)))
    (tmp_path / "hold").unlink()
    engine.run(command[1], out)
    made = Counter(call["id"] for call in calls(tmp_path))
    assert [made[f"q{number}"] for number in range(7)] == [1, 1, 1, 1, 2, 2, 1]
    assert not records(out, "WorkFailed")
    assert engine.works_with_two_outcomes(out) == 0


def test_a_function_stuck_in_a_regex_ends_though_the_run_was_killed(plan, tmp_path, out):
    command = [*COMMAND, "run", plan(["regex"], timeout_s=2), "--out", out, "--no-ray"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as driver:
        try:
            until(lambda: calls(tmp_path), 180)
        finally:
            os.kill(driver.pid, signal.SIGKILL)
    (call,) = calls(tmp_path)
    try:
        until(lambda: is_gone(call["pid"]))
    finally:
        if not is_gone(call["pid"]):
            os.kill(call["pid"], signal.SIGKILL)


def test_an_edit_in_mid_run_gives_no_answer(tmp_path):
    (file := tmp_path / "app.py").write_text("import os\ndef answer(row): os._exit(1)", "utf-8")

    async def sent():
        endpoint = function_endpoint(ModelSpec(name="app", model="python/app.py:answer"), tmp_path)
        async with aclosing(FunctionClient(endpoint)) as client:
            await client.send(Prompt("Hi"))
            file.write_text("def answer(row): return 'Other'", "utf-8")
            return await client.send(Prompt("Hi"))

    assert "app.py was edited during the run" in asyncio.run(sent()).fault.message


def test_reading_a_run_never_imports_its_function(plan, tmp_path, out, monkeypatch):
    file = plan(["fine"] * 6, {"routing": {"shadow": {"incumbent": "a", "sample": 1}}})
    run = peerjury.run(file, out, use_ray=False)
    (tmp_path / "imported").unlink()
    monkeypatch.chdir(tmp_path)  # Where a stored plan's files would be looked for.
    assert run.report()._repr_html_() and run.explain("app") and run.replay({"rank_by": "elo"})
    for line in ("export run --out package --format package", "verify package", "route run"):
        imports.command(*line.split())
    with served([out], file, shadow=tmp_path / "shadow") as url:
        assert httpx.get(url, follow_redirects=True).status_code == 200
        chat = {"messages": [{"role": "user", "content": "Hi"}]}
        refused = httpx.post(f"{url}/v1/chat/completions", json={"model": "app", **chat})
        assert refused.is_error
        assert httpx.post(f"{url}/v1/chat/completions", json={"model": "a", **chat}).is_success
    with pytest.raises(peerjury.BadInput, match="has one role"):
        peerjury.arbitrate(out, file, use_ray=False)
    assert not (tmp_path / "imported").exists()


def reply_of(target, folder, prompt):
    async def sent():
        endpoint = function_endpoint(ModelSpec(name="app", model=f"python/{target}"), folder)
        async with aclosing(FunctionClient(endpoint)) as client:
            return await client.send(prompt)

    return asyncio.run(sent())


def test_judges_see_what_an_agent_added_and_not_its_prompt(plan, tmp_path):
    sent = [Message("user", "Hello"), Message("assistant", "Hi"), Message("user", "Where is it?")]
    echoed = [{"role": each.role, "content": each.text} for each in sent]
    echoed[-1]["content"] += " Secret retrieved notes."
    use = {"type": "tool_use", "id": "t", "name": "track", "input": {"order": 7}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "In Oslo"}
    steps = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    last = {"role": "assistant", "content": "It is in Oslo."}
    whole = [{"role": "system", "content": "Secret prompt"}, *echoed]

    def shown(value):
        return reply_of("app.py:echo", tmp_path, Prompt(sent, row={"returns": json.dumps(value)}))

    text = shown([*whole, *steps, last]).text
    assert 'track({"order":7})' in text and "In Oslo" in text and text.endswith("It is in Oslo.")
    assert "Secret" not in text and "Hello" not in text
    assert shown([*whole, last]).text == shown(last).text == "It is in Oslo."
    assert "no reply" in shown(whole).fault.message


def test_the_examples_answer(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/own-app.py", tmp_path)
    text = reply_of("own-app.py:agent", tmp_path, Prompt("A refund?")).text
    assert "Tool call 1: search_policies" in text and "30 days" in text
    with Mock() as app:
        monkeypatch.setenv("APP_URL", app.url)
        app.script = (200, [], [{"reply": "Hello from the app"}])
        assert reply_of("own-app.py:over_http", tmp_path, Prompt("Hi")).text == "Hello from the app"
        app.script = (500, [], [{}])
        assert "500" in reply_of("own-app.py:over_http", tmp_path, Prompt("Hi")).fault.message
