"""Providers' replies as people save them: judges get words and calls, never thinking or names."""

import json

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.datasets.reconcile import same_answer
from peerjury.events.messages.transcript import transcript
from peerjury.events.trimming import chat_in
from tests.support.imports import command, events, imported, refusal, saved

ASKED = {"role": "user", "content": "Cancel 41."}
DONE = {"role": "assistant", "content": "Done."}
BLOCKS = [{"type": "thinking", "thinking": "SECRET"}, {"type": "text", "text": "Done."}]
PARTS = [{"text": "SECRET", "thought": True}, {"text": "Done."}]
BEDROCK = {
    "role": "assistant",
    "content": [{"reasoningContent": {"reasoningText": {"text": "SECRET"}}}, {"text": "Done."}],
}
REPLIES = [
    BLOCKS,
    BLOCKS[1:],
    PARTS,
    {"output": {"message": BEDROCK}, "stopReason": "end_turn"},
    {"model": "SECRET", "message": DONE | {"thinking": "SECRET"}, "done": True},
    [DONE | {"channel": "analysis", "content": "SECRET"}, DONE | {"channel": "final"}],
    [DONE | {"name": "SECRET", "tool_calls": None}],
]
JURY = """\
models: [{name: j, model: simulated/editor}, {name: k, model: simulated/planner}]
jury: {rubric: Is it done, items: a.jsonl}
"""


def answers(folder):
    return events(folder / "run", "AnswerGiven")


def rows(*cells):
    asked = {"question_text": "Cancel 41.", "model": "m"}
    return [asked | {"question": n, "answer": cell} for n, cell in enumerate(cells)]


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_saved_reply_is_its_words(tmp_path, write):
    imported(tmp_path, rows(*map(write, REPLIES)), name="a.jsonl")
    assert [each["text"] for each in answers(tmp_path)] == ["Done."] * len(REPLIES)
    assert "SECRET" not in (tmp_path / "run" / "events.jsonl").read_text()


@pytest.mark.parametrize(
    "own",
    [
        '[{"type": "text", "text": "Name", "required": true}]',
        '[{"type": "reasoning", "score": 3}, {"thought": "first"}]',
        '{"message": "Done.", "output": {"message": {"code": 3}}}',
        "{'name': 'Ann', 'role': 'user'}",
        "[{'a': 1} for a in b]",
    ],
)
def test_a_models_own_data_stays_text(own):
    assert chat_in(own) is None


def test_a_reply_that_a_run_stored_as_text_is_the_same_answer():
    stored = {"text": json.dumps(REPLIES[3])}
    assert same_answer(stored, {"text": "Done."})
    assert not same_answer(stored, {"text": "Not done."})


def test_jurors_arbiters_and_labellers_see_no_thinking(tmp_path):
    saved(tmp_path, rows("<think>SECRET</think>Done.", "<think>SECRET", "A <think> tag"), "a.jsonl")
    run, plan = tmp_path / "run", saved(tmp_path, JURY, "jury.yaml")
    command("run", plan, "--out", run, "--no-ray")
    owl = "models: [{name: Owl, model: simulated/owl, roles: [arbiter]}]\n"
    owl += "arbitration: {name: owl}\nrules: {jury: {min_jurors: 3}}\n"
    command("arbitrate", run, "--plan", saved(tmp_path, owl, "owl.yaml"), "--no-ray")
    command("label", run, "--out", sheet := tmp_path / "labels.csv")
    sent = [(each.model, each.text) for each in exact_prompts(run)]
    for shown in (*("".join(t for m, t in sent if m == by) for by in "jk"), sheet.read_text()):
        assert all(words in shown for words in ("Done.", "only its thinking", "A <think> tag"))
    assert "Owl" in dict(sent)
    assert "SECRET" not in f"{sent}{sheet.read_text()}"


SPEC = {"name": "cancel", "description": "Cancels."}
GEMINI = [{"role": "user", "parts": [{"text": "Cancel 41."}]}, {"role": "model", "parts": PARTS}]
CHATS = [
    {"contents": GEMINI, "tools": [{"functionDeclarations": [SPEC]}]},
    {"contents": GEMINI, "config": {"tools": [{"function_declarations": [SPEC]}]}},
    {"messages": [ASKED, BEDROCK], "toolConfig": {"tools": [{"toolSpec": SPEC}]}},
    {
        "conversations": [
            {"from": "human", "value": "Cancel 41."},
            {"from": "gpt", "value": "Done."},
        ],
        "tools": json.dumps([SPEC]),
    },
]


@pytest.mark.parametrize("chat", CHATS)
def test_a_file_of_any_vendors_chats_keeps_the_tools(tmp_path, chat):
    imported(tmp_path, [chat | {"model": "m"}], name="a.jsonl")
    assert [(each["text"], each["tools"]) for each in answers(tmp_path)] == [("Done.", [SPEC])]
    assert events(tmp_path / "run", "QuestionAsked")[0]["text"] == "Cancel 41."


def test_a_request_and_its_response_keep_the_earlier_calls():
    call = {"type": "function_call", "call_id": "c", "name": "cancel", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "Shipped."}
    both = {"input": [ASKED, call, result], "output": [DONE | {"type": "message"}], "tools": [SPEC]}
    shown = transcript(*chat_in(json.dumps(both)))
    assert all(words in shown for words in ("Cancels.", "cancel({})", "Shipped.", "Done."))


TWO = {"model": "m", "choices": [{"message": DONE}, {"message": DONE | {"content": "No."}}]}


def trials(folder):
    return [(each.get("trial", 0), each["text"]) for each in answers(folder)]


def test_each_choice_of_a_batch_is_a_trial(tmp_path):
    row = {"custom_id": "1", "error": None, "response": {"body": TWO}}
    imported(tmp_path, [row], name="a.jsonl")
    assert trials(tmp_path) == [(0, "Done."), (1, "No.")]


def test_choices_in_a_cell_are_refused_with_a_mapping_that_works(tmp_path):
    paths = ("answer=COLUMN.choices.*.message", "trial=COLUMN.choices.~")
    message = refusal(tmp_path, rows(TWO), name="a.jsonl")
    assert all(path in message for path in paths)
    options = [f"--map={path.replace('COLUMN', 'answer')}" for path in paths]
    imported(tmp_path, rows(TWO), *options, name="a.jsonl")
    assert trials(tmp_path) == [(0, "Done."), (1, "No.")]


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        ({"candidates": [{"content": GEMINI[1]}]}, "candidates.0.content"),
        ({"role": "assistant", "content": BLOCKS}, "content"),
        (REPLIES[3], "output.message"),
        (REPLIES[4], "message"),
    ],
)
def test_the_suggested_mapping_takes_the_whole_reply(tmp_path, reply, path):
    table = [reply | {"question": n, "model": "m"} for n in (1, 2)]
    assert f"answer={path}" in refusal(tmp_path, table, name="a.jsonl").split()
    imported(tmp_path, table, f"--map=answer={path}", name="a.jsonl")
    assert trials(tmp_path) == [(0, "Done.")] * 2


def test_a_logged_request_has_its_system_blocks_as_words(tmp_path):
    request = {"model": "m", "max_tokens": 9, "system": [{"type": "text", "text": "Be brief."}]}
    imported(tmp_path, [request | {"messages": [ASKED, DONE]}], name="a.jsonl")
    (asked,) = events(tmp_path / "run", "QuestionAsked")
    assert asked["text"] == "[System]\nBe brief.\n\n[User]\nCancel 41."
