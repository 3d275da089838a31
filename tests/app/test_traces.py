"""Tool calls, their results and the tools on offer reach judges alike from every source."""

import gzip
import json
from pathlib import Path

import pytest

import peerjury
from peerjury.app.importing import import_files
from peerjury.app.package import export_package
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.events.messages.reading import read_chat
from peerjury.events.messages.transcript import transcript
from peerjury.projections.cache import open_tables
from tests.support import cut_log, data, records
from tests.support import peerjury as command
from tests.support.mock import Mock, chat

JUDGE = {"name": "j", "model": "simulated/j", "roles": ["judge"]}
AUTHORS = [{"name": name, "model": f"simulated/{name}", "roles": ["answer"]} for name in "ab"]
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {}}}]
FUNCTION = {"name": "cancel", "arguments": '{"order": 41}'}
ASK = {"role": "user", "content": "Cancel order 41."}
DONE = {"role": "assistant", "content": "Done.", "name": "Zed", "reasoning_content": "Mull."}
USE = {"type": "tool_use", "id": "t", "name": "cancel", "input": {"order": 41}}
STEPS = {
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "c", "content": "DENIED"},
    ],
    "older": [
        {"role": "assistant", "content": None, "function_call": FUNCTION},
        {"role": "function", "name": "cancel", "content": "DENIED"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Mull."}, USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": "DENIED"}],
        },
    ],
    "sharegpt": [
        {"from": "function_call", "value": json.dumps(FUNCTION)},
        {"from": "observation", "value": "DENIED"},
    ],
}
TRACE = {"messages": [ASK, *STEPS["openai"], DONE], "tools": TOOLS}
CALL = 'Tool call 1: cancel({"order":41})'
SHOWN = f"[Assistant]\n{CALL}\n\n[Tool]\nResult of call 1, cancel:\nDENIED"


def saved(folder, rows, name="t.jsonl"):
    (folder / name).write_text("\n".join(map(json.dumps, rows)))
    return str(folder / name)


def run(folder, models, **sections):
    run_plan({"models": models, **sections}, folder / "run", use_ray=False)
    return folder / "run"


def jury(folder, items):
    return run(folder, [JUDGE], jury={"rubric": "Is it true?", "items": items})


def ballots(folder):
    """Return the judges' prompts, as they are rebuilt from the log and checked by their hashes."""
    package = folder.with_name("package")
    export_package(folder, package)
    calls = map(json.loads, (package / "prompts.jsonl").read_bytes().splitlines())
    rebuilt = [call["text"] for call in calls if call["model"] == "j"]
    assert rebuilt
    return rebuilt


def check(prompts):
    for prompt in prompts:
        assert SHOWN in prompt
        assert "[Tools on offer]\nrefund({})" in prompt
        assert not {"Zed", "Mull"} & set(prompt.replace(".", " ").split())


@pytest.mark.parametrize("source", ["chat file", "history", "cell"])
def test_jurors_see_every_shape_alike(tmp_path, source):
    later = [{"role": "user", "content": "Sure?"}, DONE] if source == "history" else []
    rows = []
    for name, steps in STEPS.items():
        trace = {"messages": [ASK, *steps, DONE, *later], "tools": TOOLS}
        cells = {"question": name, "answer": trace} if source == "cell" else {"id": name, **trace}
        rows.append({"model": "bot", **cells})
    prompts = ballots(jury(tmp_path, saved(tmp_path, rows)))
    check(prompts)
    assert (len(prompts), len(set(prompts))) == (len(STEPS), 1)


def test_sharegpt_rows_without_ids_are_judged(tmp_path):
    said = [{"from": "human", "value": "Go."}, *STEPS["sharegpt"], {"from": "gpt", "value": "No."}]
    file = saved(tmp_path, [{"conversations": said}] * 2)
    items = {"file": file, "map": {"answer": "conversations"}, "set": {"model": "app"}}
    assert [SHOWN in prompt for prompt in ballots(jury(tmp_path, items))] == [True, True]


def test_a_tournaments_judges_see_a_table_and_a_function_alike(tmp_path):
    (tmp_path / "app.py").write_text(f"def answer(row):\n    return {TRACE!r}\n")
    agent = {"name": "f", "model": f"python/{tmp_path / 'app.py'}:answer", "roles": ["answer"]}
    row = {"question": "q", "question_text": ASK["content"], "model": "x", "answer": TRACE}
    plan = {"answers": [saved(tmp_path, [row])], "modes": ["blind"]}
    folder = run(tmp_path, [agent, JUDGE], tournament=plan)
    given, returned = open_tables(folder).read("answers", ["text", "messages", "tools"]).to_pylist()
    assert given == returned
    check(ballots(folder))

    # A reply that was paid for, but not yet read, keeps its calls too.
    cut_log(folder, next(each["seq"] for each in records(folder) if each.get("step") == "answer"))
    run(tmp_path, [agent, JUDGE], tournament=plan)
    assert open_tables(folder).read("answers", list(given)).to_pylist() == [given, returned]


def test_a_trace_from_python_is_shown_alike(tmp_path):
    plan = {"models": [JUDGE], "jury": {"rubric": "Is it true?"}}
    peerjury.judge(TRACE, plan, out=tmp_path / "run")
    check(ballots(tmp_path / "run"))


@pytest.mark.parametrize("question", [{"text": "Cancel it."}, {"turns": ["Cancel it.", "Now."]}])
def test_a_live_reply_that_is_only_a_call_is_judged(tmp_path, question):
    reply = chat(None)
    reply["choices"][0]["message"]["tool_calls"] = [{"id": "c", "function": FUNCTION}]
    plan = {"questions": saved(tmp_path, [question]), "modes": ["blind"]}
    with Mock() as server:
        live = {"name": "m", "model": "openai/m", "base_url": server.url, "roles": ["answer"]}
        server.answer(200, reply)
        folder = run(tmp_path, [live, AUTHORS[0], JUDGE], tournament=plan)
        server.shutdown()
    assert {each.count(CALL) for each in ballots(folder)} == {len(question.get("turns", "1"))}


@pytest.mark.parametrize(
    "cells",
    [
        {"messages": [ASK], "tools": TOOLS},
        {"messages": [ASK, *STEPS["anthropic"]]},
        {"text": "Cancel it.", "function": [{"name": "refund"}]},
    ],
)
def test_judges_see_a_questions_tools_and_calls(tmp_path, cells):
    given = saved(
        tmp_path, [{"question": "q", "model": m, "answer": "No."} for m in "xy"], "a.jsonl"
    )
    plan = {"questions": saved(tmp_path, [{"id": "q", **cells}]), "answers": [given]}
    for prompt in ballots(run(tmp_path, [JUDGE], tournament=plan)):
        assert SHOWN in prompt or "[Tools on offer]\nrefund(" in prompt


def test_a_column_of_words_called_tools_is_the_users_own(tmp_path):
    questions = saved(tmp_path, [{"text": "Which one?", "tools": "hammer, saw"}])
    folder = run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": questions})
    assert open_tables(folder).read("questions")["tools"].to_pylist() == [[]]


def test_an_unknown_part_is_refused_with_a_mapping_that_works(tmp_path):
    odd = [{"role": "assistant", "content": [{"widget": 1}]}, DONE]
    file = saved(tmp_path, [{"question": "q", "model": "m", "answer": odd}])
    with pytest.raises(BadInput, match=r"line 1: .*widget.*COLUMN\.-1\.content"):
        jury(tmp_path, file)
    folder = jury(tmp_path, {"file": file, "map": {"answer": "answer.-1.content"}})
    assert open_tables(folder).read("answers")["text"].to_pylist() == ["Done."]


def test_secrets_and_names_are_hidden_in_every_part(tmp_path, monkeypatch):
    secret = "q7Zp2LxV9mKd4RtB8wYc3NhF"
    monkeypatch.setenv("SHOP_API_KEY", secret)
    text = f"{secret} I am Zedbot."
    call = {"id": secret, "function": {"name": "f", "arguments": json.dumps({"say": text})}}
    messages = [
        {"role": "assistant", "content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": secret, "content": text},
    ]
    trace = {"messages": messages, "tools": [{"name": "f", "description": text}]}
    row = {"question": "q", "model": "Zedbot", "answer": trace}
    models = [JUDGE, {"name": "Zedbot", "model": "simulated/Zedbot", "roles": ["answer"]}]
    folder = run(tmp_path, models, jury={"rubric": "Fine?", "items": saved(tmp_path, [row])})
    assert secret not in (folder / "events.jsonl").read_text()
    (prompt,) = ballots(folder)
    assert (prompt.count("[leaked secret: SHOP_API_KEY]"), prompt.count("Zedbot")) == (4, 0)


def test_an_export_keeps_traces_and_a_models_own_json(tmp_path):
    own = [{"role": "assistant", "content": json.dumps([ASK, DONE])}]
    failed = {"role": "tool", "content": "", "status": "error"}
    answers = {"trace": TRACE, "own": own, "failed": [STEPS["openai"][0], failed]}
    rows = [{"question": "q", "model": model, "answer": each} for model, each in answers.items()]
    import_files([Path(saved(tmp_path, rows))], tmp_path / "first")
    command("export", tmp_path / "first", "--format", "csv", "--out", tmp_path / "csv")
    import_files([tmp_path / "csv" / "answers.csv"], tmp_path / "second")
    first, second = (
        open_tables(tmp_path / name).read("answers", ["text", "messages", "tools"]).to_pylist()
        for name in ("first", "second")
    )
    assert first == second
    assert [bool(row["messages"]) for row in first] == [True, False, True]


def test_arena_hards_500_chats_are_500_questions(tmp_path):
    import_files([data("formats/arena-hard/answers-gpt-4-0613.jsonl.gz")], tmp_path / "run")
    tables = open_tables(tmp_path / "run")
    assert len(set(tables.read("questions")["text"].to_pylist())) == 500
    assert len(tables.read("answers")) == 500


def test_tau_benchs_traces_are_read_whole():
    with gzip.open(data("formats/tau-bench/gpt-4o-airline.json.gz")) as file:
        traces = [each["traj"] for each in json.load(file)]
    assert len(traces) == 200
    for trace in traces:
        shown = transcript(*read_chat(trace))
        assert all(each["content"].strip() in shown for each in trace if each.get("content"))
        calls = sum(len(each.get("tool_calls") or ()) for each in trace)
        assert shown.count("\nTool call ") == calls == shown.count("\nResult of call ")


def test_a_page_shows_the_tools_and_the_calls(tmp_path):
    row = {"question": "q", "question_text": "Go.", "tools": TOOLS, "model": "m"}
    folder = jury(tmp_path, saved(tmp_path, [row | {"answer": TRACE["messages"]}]))
    command("report", folder, "--format", "html", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert [each in page for each in ("refund({})", "Tool call 1", "Mull")] == [True, True, False]


def test_a_chat_file_with_an_unknown_part_names_its_line_and_a_mapping(tmp_path):
    odd = {"role": "assistant", "content": [{"widget": 1}]}
    rows = [{"model": "m", "messages": said} for said in ([ASK, DONE], [ASK, odd, DONE])]
    importing = ("import", saved(tmp_path, rows), "--out", tmp_path / "run")
    refusal = command(*importing, status=2).stderr
    assert "t.jsonl line 2" in refusal
    command(*importing, *" ".join(refusal.split()).rpartition(" with ")[2].rstrip(".").split())
    assert set(open_tables(tmp_path / "run").read("answers")["text"].to_pylist()) == {"Done."}


def test_arena_hards_chats_without_their_ids_are_not_one_question(tmp_path):
    with gzip.open(data("formats/arena-hard/answers-gpt-4-0613.jsonl.gz")) as file:
        rows = [{key: row[key] for key in ("model", "messages")} for row in map(json.loads, file)]
    import_files([Path(saved(tmp_path, rows))], tmp_path / "run")
    answers = open_tables(tmp_path / "run").read("answers", ["question", "text"]).to_pylist()
    assert len({row["question"] for row in answers}) == 500
    assert answers[0]["text"] == rows[0]["messages"][-1]["content"]["answer"]


def test_a_tool_result_without_its_call_is_refused_before_any_call(tmp_path):
    plain = [{"id": str(number), "text": f"Why {number}?"} for number in range(600)]
    broken = {"id": "q", "messages": [ASK, {"role": "tool", "content": "Done."}]}
    questions = saved(tmp_path, [*plain, broken])
    with pytest.raises(BadInput, match="'q' has a tool call without its result"):
        run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": questions})
