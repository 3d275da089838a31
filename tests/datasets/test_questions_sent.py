"""What a question file becomes on the wire, and what the commands say of it."""

import json

import pytest

from tests.support.imports import command, events, result, saved
from tests.support.mock import Mock, chat

ROW = {"question": "Which is a noble gas?", "options": ["Iron", "Neon"], "answer": "B"}
SHOWN = "Which is a noble gas?\n\nA. Iron\nB. Neon"


@pytest.fixture
def server():
    def respond(sent):
        ballot = json.dumps({label: {"score": 7} for label in "ABC"})
        return 200, chat(ballot if "response_format" in sent.body else "The second.")

    with Mock() as mock:
        mock.respond = respond
        yield mock
        mock.shutdown()


def planned(folder, server, **section):
    models = [{"name": name, "model": f"openai/{name}", "base_url": server.url} for name in "xy"]
    return saved(folder, json.dumps({"models": models, **section}), "plan.json")


def run(plan, out):
    return command("run", plan, "--out", out, "--no-ray").stderr


def prompts(server):
    return [sent.body["messages"][-1]["content"] for sent in server.sent]


@pytest.mark.parametrize(
    ("name", "content", "shown", "warning"),
    [
        ("q.jsonl", [{**ROW, "why": "4217"}], SHOWN, "nothing uses the column 'why'"),
        ("q.tsv", "How many jars are there?\t4217\n", "How many jars are there?", "has no header"),
    ],
)
def test_all_see_the_question_and_none_its_key(name, content, shown, warning, server, tmp_path):
    saved(tmp_path, content, name)
    plan = planned(tmp_path, server, tournament={"questions": name})
    assert warning in "".join(result("check", plan, "--offline")["warnings"])
    assert warning in " ".join(run(plan, tmp_path / "run").split())
    assert events(tmp_path / "run", "JudgmentCast")
    assert all(shown in prompt and "4217" not in prompt for prompt in prompts(server))


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_jurors_see_the_questions_of_exported_answers(form, server, tmp_path):
    saved(tmp_path, [ROW], "q.jsonl")
    run(planned(tmp_path, server, tournament={"questions": "q.jsonl"}), tmp_path / "run")
    command("export", tmp_path / "run", "--format", form, "--out", tmp_path / "tables")
    server.sent.clear()
    jury = {"rubric": "Is it right?", "items": f"tables/answers.{form}"}
    assert "question_text" not in run(planned(tmp_path, server, jury=jury), tmp_path / "jury")
    assert [SHOWN in prompt for prompt in prompts(server)] == [True] * 4


def test_items_that_do_not_say_what_was_asked_are_named(server, tmp_path):
    trace = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Gone"}]
    items = [
        {"question": "bare", "model": "m", "answer": "4"},
        {"question": "told", "model": "m", "answer": "4", "question_text": "2 + 2?"},
        {"question": "chat", "model": "m", "answer": trace},
    ]
    saved(tmp_path, items, "items.jsonl")
    plan = planned(tmp_path, server, jury={"rubric": "Is it right?", "items": "items.jsonl"})
    warning = "not what was asked: 'bare'. "
    assert warning in "".join(result("check", plan, "--offline")["warnings"])
    assert warning in " ".join(run(plan, tmp_path / "run").split())
