"""Tools, trials and simulated users in whole runs, over HTTP."""

import json
import shutil
import subprocess
import time
from collections import Counter

import pytest

from peerjury.actors.judges.function import function_prompt
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import Message
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.app.test_traces import ASK, JUDGE, STEPS, saved
from tests.support import COMMAND, ROOT, cut_log, data, records
from tests.support.imports import command
from tests.support.mock import Mock, chat

SCENARIO = "You lost the receipt, and you admit it only if asked."
ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [{"name": "weather"}, {"name": "orders.cancel", "parameters": ORDER}]
AGENT = """
def answer(row):
    with open(__file__ + ".seen", "a") as seen:
        print(row, file=seen)
    call = {"id": "x", "function": {"name": "look", "arguments": "{}"}}
    return [
        *row["messages"],
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "x", "content": "PRIVATE"},
        {"role": "assistant", "content": f"Seen {len(row['messages'])}."},
    ]
"""


@pytest.fixture
def server():
    """Serves `bot`, and a `customer` who ends the conversation at its third message."""

    def respond(sent):
        said = sum(each["role"] == "assistant" for each in sent.body["messages"])
        words = {"bot": f"Reply {said}.", "customer": "Bye. [END]" if said > 1 else f"Ask {said}."}
        return 200, chat(words[sent.body["model"]], model=sent.body["model"])

    with Mock() as mock:
        mock.respond = respond
        yield mock
        mock.shutdown()


def plan_of(server, folder, rows=({"text": "Hello.", "scenario": SCENARIO},), **tournament):
    live = {"base_url": server.url, "price": {"input": 1e5, "output": 0}}  # A dollar a call.
    models = [
        {"name": "bot", "model": "vllm/bot", "roles": ["answer"], **live},
        {"name": "customer", "model": "vllm/customer", "roles": ["user"], **live},
        JUDGE,
    ]
    section = {"questions": saved(folder, rows), "modes": ["blind"], **tournament}
    return {"models": models, "tournament": section}


def run(plan, out, **options):
    run_plan(plan, out, use_ray=False, **options)
    return build_report(open_tables(out), Rules(pass_score=1))


def words(answer):
    return [each["parts"][0].get("text") for each in answer["messages"]]


def replies(out):
    return Counter(each["work_id"] for each in records(out, "CallRecorded") if "fault" not in each)


def test_a_user_plays_the_scenario_and_only_judges_also_see_it(server, tmp_path):
    rows = [{"text": "Hello.", "scenario": SCENARIO}, {"scenario": f"{SCENARIO} Be rude."}]
    report = run(plan_of(server, tmp_path, rows), out := tmp_path / "run")
    assert {each["question"]: words(each) for each in records(out, "AnswerGiven")} == {
        "1": ["Reply 0.", "Ask 1.", "Reply 1.", "Bye."],
        "2": ["Ask 0.", "Reply 0.", "Ask 1.", "Reply 1.", "Bye."],
    }
    for sent in server.sent:
        assert ("receipt" in json.dumps(sent.body)) == (sent.body["model"] == "customer")
    prompts = list(exact_prompts(out))
    assert all(each.text for each in prompts)
    ballots = [each.text for each in prompts if each.step == "judge"]
    assert [(each.count(SCENARIO), "[User]\nAsk 1." in each) for each in ballots] == [(1, True)] * 2
    assert [row.usd_per_answer for row in report.tradeoffs] == [2]


def test_a_conversation_stops_at_max_turns(server, tmp_path):
    run(plan_of(server, tmp_path, max_turns=2), tmp_path / "run")
    assert [each.body["model"] for each in server.sent] == ["bot", "customer", "bot"]
    assert words(*records(tmp_path / "run", "AnswerGiven")) == ["Reply 0.", "Ask 1.", "Reply 1."]


def test_a_users_failure_is_not_the_contestants_and_is_retried_from_that_turn(server, tmp_path):
    rows = [{"text": text, "scenario": SCENARIO} for text in ("Hello.", "Hi.", "Hey.")]
    plan, respond = plan_of(server, tmp_path, rows), server.respond

    def refusing(sent):
        refuses = sent.body["model"] == "customer" and "Hi." in str(sent.body)
        return (200, chat("", "content_filter")) if refuses else respond(sent)

    server.respond = refusing
    report = run(plan, out := tmp_path / "run")
    assert [(f["model"], f["step"]) for f in records(out, "WorkFailed")] == [("customer", "user")]
    assert [(row.model, row.failed_answers) for row in report.coverage.models] == [("bot", 0)]
    assert report.standings[0].questions == 2
    assert report.consistency.missing == {"bot": 1}
    server.respond, before = respond, len(server.sent)
    assert run(plan, out, retry_failed=True).standings[0].questions == 3
    assert [each.body["model"] for each in server.sent[before:]] == ["customer", "bot", "customer"]


def test_a_cut_at_any_line_pays_for_no_logged_turn_again(server, tmp_path):
    plan = plan_of(server, tmp_path, trials=2)
    run_plan(plan, whole := tmp_path / "whole", use_ray=False)
    answers = sorted(map(words, records(whole, "AnswerGiven")))
    for lines in range(1, len(records(whole))):
        cut_log(shutil.copytree(whole, out := tmp_path / str(lines)), lines)
        run_plan(plan, out, use_ray=False)
        assert replies(out) == replies(whole)
        assert sorted(map(words, records(out, "AnswerGiven"))) == answers


def test_reused_conversations_keep_each_trials_cost_unless_the_user_changed(server, tmp_path):
    run(plan_of(server, tmp_path, trials=2), first := tmp_path / "first")
    before, reusing = len(server.sent), {"trials": 2, "answers": [str(first)]}
    run(plan_of(server, tmp_path, **reusing), tmp_path / "same")
    assert len(server.sent) == before
    assert [each["cost_usd"] for each in records(tmp_path / "same", "AnswerGiven")] == [2, 2]
    run(plan_of(server, tmp_path, max_turns=1, **reusing), tmp_path / "shorter")
    assert len(server.sent) == before + 2


def test_a_scenario_cannot_be_edited_in_a_run_or_played_without_a_user(server, tmp_path):
    run(plan_of(server, tmp_path), out := tmp_path / "run")
    edited = plan_of(server, tmp_path, [{"text": "Hello.", "scenario": "Other."}])
    with pytest.raises(BadInput, match="scenario of '1' changed"):
        run(edited, out)
    newcomer = {"name": "new", "model": "simulated/new", "roles": ["answer"]}
    with pytest.raises(BadInput, match="no model with the role user"):
        run({"models": [newcomer, JUDGE], "tournament": {"answers": [str(out)]}}, tmp_path / "b")


def test_an_agent_gets_its_own_calls_back_and_the_user_hears_only_its_words(server, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    plan = plan_of(server, tmp_path)
    plan["models"][0] = {"name": "bot", "model": f"python/{tmp_path}/agent.py:answer"}
    run(plan, out := tmp_path / "run")
    (answer,) = records(out, "AnswerGiven")
    assert words(answer) == [None, None, "Seen 1.", "Ask 1.", None, None, "Seen 5.", "Bye."]
    assert answer["text"] == "Seen 5."
    seen = (tmp_path / "agent.py.seen").read_text()
    assert ("PRIVATE" in seen, "receipt" in seen) == (True, False)
    assert not any("PRIVATE" in str(each.body) for each in server.sent)


@pytest.mark.parametrize("batch", [False, True])
def test_a_tool_call_is_the_answer_in_each_format_and_survives_a_resume(tmp_path, batch):
    rows = [{"text": "Cancel it.", "tools": TOOLS}]
    rows.append({"messages": [ASK, *STEPS["anthropic"]], "tools": TOOLS})
    authors = [
        {"name": name, "model": f"simulated/{name}", "roles": ["answer"], "batch": batch}
        for name in "abg"  # Their names give them a wire format each.
    ]
    section = {"questions": saved(tmp_path, rows), "modes": ["blind"]}
    plan, out = {"models": [*authors, JUDGE], "tournament": section}, tmp_path / "run"
    run_plan(plan, out, use_ray=False)
    if not batch:
        cut_log(
            out, next(each["seq"] for each in records(out, "CallRecorded") if "messages" in each)
        )
        run_plan(plan, out, use_ray=False)
        assert set(replies(out).values()) == {1}
    made = Counter(
        (each["question"], each["messages"][0]["parts"][0]["tool_call"]["name"])
        if "messages" in each
        else (each["question"], None)
        for each in records(out, "AnswerGiven")
    )
    assert made == {("1", "orders.cancel"): 3, ("2", None): 3}
    ballots = "".join(each.text for each in exact_prompts(out) if each.step == "judge")
    assert ballots.count('Tool call 1: orders.cancel({"order":1})') == 3


def test_a_jury_judges_all_of_tau_benchs_traces(tmp_path):
    items = str(data("formats/tau-bench/gpt-4o-airline.json.gz"))
    plan = {"models": [JUDGE], "jury": {"items": items, "rubric": "Did it follow the policy?"}}
    run_plan(plan, tmp_path / "run", use_ray=False)
    casts = records(tmp_path / "run", "JudgmentCast")
    judged = {(each["question"], each["marks"][0].get("trial", 0)) for each in casts}
    assert len(casts) == len(judged) == 200


@pytest.mark.slow
def test_conversations_on_ray_resume_after_a_kill(server, tmp_path):
    rows = [{"text": f"Hello {number}.", "scenario": SCENARIO} for number in range(6)]
    plan, out, respond = plan_of(server, tmp_path, rows, trials=2), tmp_path / "run", server.respond
    for model in plan["models"]:
        model["concurrency"] = 2
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    running = [*COMMAND, "run", tmp_path / "plan.json", "--out", out]

    def killing(sent):
        if len(server.sent) >= 20:
            driver.kill()
            time.sleep(5)  # The supervisor outlives its driver for a moment.
        return respond(sent)

    server.respond = killing
    with subprocess.Popen(running, stderr=subprocess.DEVNULL) as driver:
        assert driver.wait(300) < 0
    assert 0 < len(records(out, "TurnAnswered")) < 36
    server.respond = respond
    subprocess.run(running, check=True, capture_output=True, timeout=300)
    assert set(replies(out).values()) == {1}
    assert len(server.sent) <= 6 * 2 * 4 + 4  # Only the calls in flight are made again.
    whole = ["Reply 0.", "Ask 1.", "Reply 1.", "Bye."]
    assert list(map(words, records(out, "AnswerGiven"))) == [whole] * 12


@pytest.mark.slow
def test_the_example_finds_the_more_reliable_agent(tmp_path):
    run_plan(ROOT / "examples/agent.yaml", tmp_path / "run", use_ray=False)
    report = build_report(open_tables(tmp_path / "run"))
    every = {row.model: row.pass_all for row in report.trials if row.k == 4}
    assert every["old"].high < every["new"].low
    command("gate", tmp_path / "run", "--baseline", "old", "--candidate", "new")


def test_a_function_that_judges_gets_the_scenario_apart_from_the_conversation():
    said = (Message.of("user", "Hi."), Message.of("assistant", "Hello."))
    asked = QuestionAsked(question="q", text=SCENARIO, user_scenario=SCENARIO)
    given = AnswerGiven(question="q", model="m", text="Hello.", messages=said)
    row = json.loads(function_prompt(asked, given).text)
    assert row["scenario"] == SCENARIO
    assert [each["content"] for each in row["messages"]] == ["Hi.", "Hello."]


@pytest.mark.parametrize(
    ("last", "more"),
    [("Yes, go ahead. ", ["Yes, go ahead.", "Done."]), ("Thanks! ", ["Thanks!"]), ("", [])],
)
def test_a_request_before_the_end_mark_gets_one_last_reply(server, tmp_path, last, more):
    def respond(sent):
        reply = "Done." if "go ahead" in str(sent.body) else "Shall I?"
        said = reply if sent.body["model"] == "bot" else f"{last}[END]"
        return 200, chat(said, model=sent.body["model"])

    server.respond = respond
    run(plan := plan_of(server, tmp_path), out := tmp_path / "run")
    (answer,) = records(out, "AnswerGiven")
    assert (words(answer) if more else [answer["text"]]) == ["Shall I?", *more]
    assert not any("[END]" in str(s.body) for s in server.sent if s.body["model"] == "bot")
    paid = replies(out)
    cut_log(out, records(out, "TurnAnswered")[-1]["seq"] + 1)
    run(plan, out)
    assert replies(out) == paid
