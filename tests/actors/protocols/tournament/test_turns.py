"""Conversations, turns and system prompts: what goes out on each wire, and what judges see."""

import json
import shutil
from collections import Counter

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.events.log import LogReader
from tests.support import cut_log, engine, records
from tests.support.imports import command, events, result, saved
from tests.support.mock import Mock, chat, generated, message

CHAT = [("user", "My kettle leaks."), ("assistant", "Since when?"), ("user", "May.")]
ROWS = [
    {
        "id": "chat",
        "messages": [{"role": role, "content": text} for role, text in CHAT],
        "system": "Speak for Acme.",
        "context": "Refunds last 30 days.",
        "rubric": "Is the policy kept?",
    },
    {"id": "turns", "turns": ["Name a fruit.", "Another?", "A third?"], "answer": ["a", "b", "c"]},
    {"id": "plain", "text": "Why is it late?", "context": "The van broke."},
]
WIRES = ("openai", "anthropic", "gemini")


def messages(sent):
    """Read a request of any wire as (role, text)."""
    body = sent.body
    if "contents" in body:
        turns = (
            [{"role": "system", **body["systemInstruction"]}] if "systemInstruction" in body else []
        )
        return [
            (turn["role"].replace("model", "assistant"), turn["parts"][0]["text"])
            for turn in turns + body["contents"]
        ]
    system = [("system", body["system"])] if "system" in body else []
    return system + [(each["role"], each["content"]) for each in body["messages"]]


def caller(sent):
    return sent.path.split("/")[1]


def respond(sent):
    text = f"{caller(sent)[::-1]} reply {len(messages(sent))}"
    if caller(sent) == "judge":
        text = json.dumps({label: {"score": 7} for label in "ABC"})
    if caller(sent) == "anthropic":
        return 200, message(content=[{"type": "text", "text": text}])
    return 200, generated(text) if caller(sent) == "gemini" else chat(text)


@pytest.fixture
def server():
    with Mock() as mock:
        mock.respond = respond
        yield mock
        mock.shutdown()


def planned(folder, server, rows=ROWS, tournament=None, **top):
    saved(folder, rows, "q.jsonl")
    saved(folder, "Secret orders.\r\n", "orders.txt")
    shared = {"system_file": "orders.txt", "price": engine.PRICE}
    models = [
        {"name": name, "model": f"{wire}/{name}", "base_url": f"{server.url}/{name}/v1", **shared}
        | {"roles": ["judge" if name == "judge" else "answer"]}
        for name, wire in zip((*WIRES, "judge"), (*WIRES, "openai"), strict=True)
    ]
    section = {"questions": "q.jsonl", "modes": ["blind"], **(tournament or {})}
    return engine.saved({"models": models, "tournament": section, **top}, folder)


def run(plan, status=0):
    said = command("run", plan, "--out", plan.parent / "run", "--no-ray", status=status).stderr
    return " ".join(said.split())


def heard_by(name, server):
    return [messages(sent) for sent in server.sent if caller(sent) == name]


def test_every_wire_sends_real_turns_and_judges_see_all_but_the_system_prompt(server, tmp_path):
    plan = planned(tmp_path, server)
    forecast = result("check", plan, "--offline")["estimate"]["calls"]
    run(plan)
    assert len(server.sent) == forecast == 3 * 5 + 3
    for wire in WIRES:
        heard, own = heard_by(wire, server), wire[::-1]
        opening = "Secret orders.\n\nSpeak for Acme.\n\n[Context]\nRefunds last 30 days."
        assert [("system", opening), *CHAT] in heard
        assert [
            *(("system", "Secret orders."), ("user", "Name a fruit.")),
            *(("assistant", f"{own} reply 2"), ("user", "Another?")),
            *(("assistant", f"{own} reply 4"), ("user", "A third?")),
        ] in heard
        ((system, user),) = [each for each in heard if "Why is it late?" in each[-1][1]]
        assert "The van broke." in system[1] and "concisely" in user[1]
    ballots = "\n".join(text for ((_, text),) in heard_by("judge", server))
    shown = ["Speak for Acme.", "30 days", "The van broke.", "A third?", "ianepo reply 2"]
    assert all(text in ballots for text in (*shown, "ianepo reply 6", *dict(CHAT).values()))
    assert "Secret" not in ballots
    assert all(prompt.text for prompt in exact_prompts(tmp_path / "run"))
    command("verify", tmp_path / "run")
    # Five calls of 10 tokens in and 5 out make three answers.
    costs = [row["usd_per_answer"] for row in result("report", tmp_path / "run")["tradeoffs"]]
    assert costs == [pytest.approx(5 * 20e-6 / 3)] * 3
    command("report", tmp_path / "run", "--format", "html", "--out", tmp_path / "page.html")
    assert all(text in (tmp_path / "page.html").read_text("utf-8") for text in shown)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_conversations_pass_through_export_and_import(form, server, tmp_path):
    run(planned(tmp_path, server))
    command("export", tmp_path / "run", "--format", form, "--out", tmp_path / "tables")
    assert not result("import", tmp_path / "tables", "--out", tmp_path / "back")["warnings"]

    def facts(name, kind):
        own = ("work_id", "index", "latency_s", "cost_usd")
        return [{k: e[k] for k in e if k not in own} for e in events(tmp_path / name, kind)]

    for kind in ("QuestionAsked", "AnswerGiven"):
        assert facts("back", kind) == facts("run", kind)
    costs = {e["question"]: e["cost_usd"] for e in events(tmp_path / "back", "AnswerGiven")}
    assert costs == pytest.approx({"chat": 20e-6, "turns": 60e-6, "plain": 20e-6})


def test_plain_questions_can_be_sent_as_written(server, tmp_path):
    run(planned(tmp_path, server, [{"text": "Why?"}], {"as_written": True}))
    assert heard_by("openai", server) == [[("system", "Secret orders."), ("user", "Why?")]]
    assert "as_written was True" in run(planned(tmp_path, server, [{"text": "Why?"}]), status=2)


def test_a_changed_system_prompt_or_a_new_context_is_served_no_old_answer(server, tmp_path):
    run(plan := planned(tmp_path, server, [{"text": "Why?"}]))
    saved(tmp_path, "Other orders.", "orders.txt")
    assert "system of openai was 'Secret orders.'" in run(plan, status=2)
    plan = planned(tmp_path, server, [{"text": "Why?", "context": "New."}])
    assert "The context of '1' changed" in run(plan, status=2)


def test_columns_reach_templates(server, tmp_path):
    saved(tmp_path, "{{ question }} For {{ tier }}, given {{ context }}", "answer.jinja")
    row, prompts = {"text": "Why?", "context": "this"}, {"answer": "answer.jinja"}
    refusal = run(planned(tmp_path, server, [row], prompts=prompts), status=2)
    assert "'tier' is not a variable, nor a column" in refusal
    rows = [{**row, "Tier": "gold", "note": "-"}, {"turns": ["Hello"]}]
    said = run(planned(tmp_path, server, rows, prompts=prompts))
    assert "nothing uses the column 'note'" in said
    assert "sent without your template 'answer'" in said
    sent = [("system", "Secret orders."), ("user", "Why? For gold, given this")]
    assert sent in heard_by("openai", server)


@pytest.mark.parametrize("shown", [True, False])
def test_search_results_can_go_to_the_answerers_alone(shown, server, tmp_path):
    rows = [{**row, "category": "current events"} for row in ROWS]
    with SimulatedServer({}) as service:
        search = {"service": "searxng", "base_url": service.url.removesuffix("/v1")}
        run(planned(tmp_path, server, rows, {"show_evidence": shown}, search=search))
    assert all("Simulated source 1" in str(each) for each in heard_by("gemini", server))
    assert ["Simulated source" in str(each) for each in heard_by("judge", server)] == [shown] * 3


def test_a_run_cut_at_any_turn_pays_for_none_twice(tmp_path):
    saved(tmp_path, ROWS[1:2], "q.jsonl")
    with SimulatedServer(engine.personas(2)) as server:
        section = {"questions": str(tmp_path / "q.jsonl"), "questions_per_model": None}
        plan, whole = engine.plan_for(server.url, 2, tournament=section), tmp_path / "whole"
        engine.run(plan, whole)
        sent, answers = Counter(server.requests), events(whole, "AnswerGiven")
        assert [len(answer["earlier"]) for answer in answers] == [2, 2]
        for turn in records(whole, "TurnAnswered"):
            for lines in (turn["seq"] - 1, turn["seq"]):
                cut = shutil.copytree(whole, tmp_path / f"cut-{turn['seq']}-{lines}")
                cut_log(cut, lines)
                # The writer acknowledges a batch whole, so a part of one is not in the log.
                paid = sum(record["type"] == "CallRecorded" for record in LogReader(cut))
                server.requests.clear()
                engine.run(plan, cut)
                assert len(server.requests) == sent.total() - paid
                assert Counter(server.requests) <= sent
                assert not engine.works_with_two_outcomes(cut)
                assert all(answer in answers for answer in events(cut, "AnswerGiven"))


def test_a_failed_turn_fails_the_answer_and_a_retry_keeps_the_turn_before(server, tmp_path):
    def refusing(sent):
        second = caller(sent) == "openai" and messages(sent)[-1][1] == "Another?"
        return (200, chat("", "content_filter")) if second else respond(sent)

    server.respond = refusing
    run(plan := planned(tmp_path, server))
    given = {(e["question"], e["model"]) for e in events(tmp_path / "run", "AnswerGiven")}
    assert len(given) == 8 and ("turns", "openai") not in given
    server.respond = respond
    server.sent.clear()
    command("run", plan, "--out", tmp_path / "run", "--no-ray", "--retry-failed")
    assert [len(each) for each in heard_by("openai", server)] == [4, 6]
    assert result("report", tmp_path / "run")["coverage"]["failed_answers"] == 0


@pytest.mark.parametrize(("judge", "warned"), [("ash", True), ("cedar", False)])
def test_one_model_enters_twice_with_a_quality_planted_in_each(judge, warned, tmp_path):
    saved(tmp_path, [{"turns": [f"Name {n} fruits.", "More?"]} for n in range(8)], "q.jsonl")
    entries = (("kind", "ash", 8), ("plain", "birch", 5.5), ("curt", "ash", 3))
    models = [
        {"name": name, "model": f"simulated/{model}", "system": f"Be {name}.", "roles": ["answer"]}
        | {"simulated": {"quality": quality}}
        for name, model, quality in entries
    ]
    models.append({"name": "judge", "model": f"simulated/{judge}", "roles": ["judge"]})
    section = {"questions": "q.jsonl", "modes": ["blind"]}
    run(engine.saved({"models": models, "tournament": section}, tmp_path))
    report = result("report", tmp_path / "run")
    assert [row["model"] for row in report["standings"]] == ["kind", "plain", "curt"]
    warning = "The judge judge is the same model as curt, kind, but not as plain."
    assert (warning in " ".join(report["warnings"])) == warned


def test_jurors_and_arbiters_see_the_whole_exchange(server, tmp_path):
    run(planned(tmp_path, server))
    command("export", tmp_path / "run", "--out", tmp_path / "tables")
    scores = {"harsh": 5, "mild": 95, "arbiter": 50}
    server.respond = lambda sent: (200, chat(json.dumps({"A": {"score": scores[caller(sent)]}})))
    models = [
        {"name": name, "model": f"openai/{name}", "base_url": f"{server.url}/{name}/v1"}
        | {"roles": ["arbiter" if name == "arbiter" else "judge"], "system": "Secret orders."}
        for name in scores
    ]
    jury = {"rubric": "Is it right?", "items": "tables/answers.parquet"}
    plan = engine.saved({"models": models, "jury": jury}, tmp_path)
    command("run", plan, "--out", tmp_path / "jury", "--no-ray")
    for name in scores:
        seen = "\n".join(text for ((_, text),) in heard_by(name, server))
        whole = ("Speak for Acme.", "30 days", "Since when?", "Another?", "ianepo reply 2")
        assert all(text in seen for text in whole) and "Secret" not in seen
    item = command("review", tmp_path / "jury", "--question", "turns", "--model", "openai")
    assert "ianepo reply 2" in item.stdout
