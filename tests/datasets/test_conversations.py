"""Conversations, turns and context, from the files that people save."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.events.conversation import chat, exchange
from peerjury.events.errors import BadInput
from tests.support import data
from tests.support.datasets import answer_events, question_events
from tests.support.imports import events, imported, saved


def said(role, content):
    return {"role": role, "content": content}


CHAT = [said("user", "My kettle leaks."), said("assistant", "Since when?"), said("user", "May.")]
ROWS = [
    {"id": "a", "messages": CHAT, "turns": None, "context": "Refunds last 30 days."},
    {"id": "b", "messages": None, "turns": ["Name a fruit.", "It's sour?"], "context": None},
]


def asked(folder, rows, **options):
    notices = []
    return question_events(saved(folder, rows, "q.jsonl"), notices.append, **options), notices


def sent(question, *arguments):
    return [said(each.role, each.text) for each in chat(question, *arguments)]


@pytest.mark.parametrize("form", ["json cells", "python cells", "parquet"])
def test_every_kind_of_table_gives_the_same_conversations(form, tmp_path):
    (first, second), notices = asked(tmp_path, ROWS)
    assert not notices
    assert sent(first) == [said("system", "[Context]\nRefunds last 30 days."), *CHAT]
    assert second.turns == ("Name a fruit.", "It's sour?")
    path = tmp_path / ("q.parquet" if form == "parquet" else "q.csv")
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), path)
    else:
        spell = json.dumps if form == "json cells" else repr
        cells = [[spell(v) if isinstance(v, list) else v for v in row.values()] for row in ROWS]
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([ROWS[0], *cells])
    assert question_events(path) == [first, second]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": CHAT},
        {"id": "BFCL", "question": [CHAT]},
        {"question": "q1", "messages": CHAT},
        {"text": "May.", "messages": CHAT},
        {"messages": [*CHAT[:2], said(" User ", "May.")]},
        {"messages": [*CHAT[:2], said("user", [{"type": "text", "text": "May."}])]},
        {"conversations": [{"from": each["role"], "value": each["content"]} for each in CHAT]},
    ],
)
def test_other_spellings_of_a_conversation(row, tmp_path):
    (question,), notices = asked(tmp_path, [row])
    assert (sent(question), notices) == (CHAT, [])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": CHAT[:2]}, "ends with the assistant"),
        ({"messages": [said("user", [{"type": "image_url", "image_url": {}}])]}, "neither bytes"),
        ({"messages": [{**said("assistant", None), "tool_calls": [{}]}, *CHAT]}, "has no name"),
        ({"messages": [said("critic", "4"), *CHAT]}, "has no role among"),
        ({"text": "Why?", "messages": [said("user", [{"kind": "x"}])]}, "which is not text"),
        ({"text": "Why?", "messages": CHAT}, "say something else"),
        ({"text": [CHAT, CHAT]}, "has no role"),
        ({"messages": [said("user", " ")]}, "is empty"),
        ({"messages": "Hello"}, "not a list"),
        ({"messages": ["Hello"]}, "has no role"),
        ({"turns": ["Hello", 4]}, "only text"),
        ({"turns": CHAT}, "Call them messages"),
        ({"turns": ["Hello"], "messages": CHAT}, "both messages and turns"),
        ({"turns": []}, "is empty"),
        ({"text": "Why?", "messages": CHAT[:2]}, "must end with the user"),
        ({"text": "Why?", "messages": "[{role: user"}, "are not a list"),
    ],
)
def test_a_conversation_that_cannot_be_sent_is_refused_by_its_line(row, message, tmp_path):
    with pytest.raises(BadInput, match=f"q.jsonl line 2: .*{message}"):
        asked(tmp_path, [{"messages": CHAT}, row])


@pytest.mark.parametrize(
    ("row", "notice"),
    [
        ({"messages": [{**said("user", "Why?"), "name": "Ann"}]}, "and not 'name'"),
    ],
)
def test_what_is_not_sent_is_named(row, notice, tmp_path):
    (question,), (heard,) = asked(tmp_path, [row])
    assert sent(question) == [said("user", "Why?")]
    assert notice in heard


def test_finished_chats_are_asked_without_their_last_reply_and_that_is_said(tmp_path):
    (question,), (heard,) = asked(tmp_path, [{"messages": CHAT[:2]}])
    assert (sent(question), question.reference) == (CHAT[:1], "Since when?")
    assert "must end with the user" in heard


def test_a_row_that_lacks_a_template_s_column_is_counted(tmp_path):
    rows = [{"text": "Why?", "tier": "gold"}, {"text": "How?"}, {"text": "Who?", "tier": ""}]
    _, (heard,) = asked(tmp_path, rows, wanted={"tier"})
    assert "line 2: a template shows the column 'tier', which is empty here (2 in all)" in heard


def test_options_go_under_the_last_turn_and_references_with_theirs(tmp_path):
    row = {"turns": ["2 + 2?", "A gas?"], "options": ["Iron", "Neon"], "answer": ["4", "Neon"]}
    (question,), _ = asked(tmp_path, [row])
    assert question.turns == ("2 + 2?", "A gas?\n\nA. Iron\nB. Neon")
    assert (question.earlier_references, question.reference) == (("4",), "B")
    listed = exchange(question, {"text": '["Four", "B"]'})
    apart = exchange(question, {"text": "B", "earlier": ["Four"]})
    assert listed == apart
    assert apart.answer == "[Reply to turn 1]\nFour\n\n[Reply to turn 2]\nB"


def test_only_the_columns_that_are_read_are_stored(tmp_path):
    row = {"text": "Why?", "answer": "So.", "gold": "So.", "tags": ["a"], "email": "a@b.example"}
    (question,), (notice,) = asked(tmp_path, [row], wanted={"tags"})
    assert [cell.model_dump(exclude_defaults=True) for cell in question.metadata] == [
        {"name": "tags", "value": '["a"]'}
    ]
    assert "columns 'gold', 'email'," in notice
    (question,), _ = asked(tmp_path, [row], wanted=None)
    assert {cell.name: cell.value for cell in question.metadata} == {
        "tags": '["a"]',
        "email": "a@b.example",
    }


def test_a_system_prompt_that_differs_by_model_is_kept_from_judges(tmp_path):
    shared = {"question": "q", "question_text": "Why?", "answer": "So.", "context": "Known."}
    rows, notices = [{**shared, "model": name, "system": f"Be {name}."} for name in "xy"], []
    question, *_ = answer_events(saved(tmp_path, rows, "a.jsonl"), notices.append)
    assert (question.system, question.context) == (None, "Known.")
    assert "differ in their system" in notices[0]


@pytest.mark.parametrize("cells", [{"answer": "B"}, {"judge": "j", "score": 7}])
def test_an_import_shows_options(cells, tmp_path):
    row = {"question": "q", "question_text": "A gas?", "options": ["Iron", "Neon"], "model": "m"}
    imported(tmp_path, [{**row, "reference": "Neon", **cells}], name="t.jsonl")
    (question,) = events(tmp_path / "run", "QuestionAsked")
    assert (question["text"], question["reference"]) == ("A gas?\n\nA. Iron\nB. Neon", "B")


def test_mt_bench_loads_unchanged():
    path, notices = data("formats/mt-bench/question.jsonl"), []
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    questions = question_events(path, notices.append)
    assert (len(questions), notices) == (80, [])
    for row, question in zip(rows, questions, strict=True):
        assert (question.question, question.category) == (str(row["question_id"]), row["category"])
        assert list(question.turns) == row["turns"]
        if len(given := row.get("reference", ())) == 2:
            kept = [*question.earlier_references, question.reference or ""]
            assert [each.strip() for each in kept] == [each.strip() for each in given]
