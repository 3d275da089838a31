"""An import format is added through the registry alone."""

import json
import zipfile

import pytest

from peerjury.datasets.readers import registry
from peerjury.datasets.readers.registry import ImportFormat, Row
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.errors import BadInput
from tests.support.datasets import answer_events, question_events
from tests.support.imports import events, imported, marks, refusal, result, saved

TRACE = [{"role": "assistant", "tool_calls": [{"name": "add", "arguments": {"a": 1}}]}]
SAMPLE = {
    "toy": {"id": 7, "ask": "1 + 1?", "gold": 2},
    "tries": [
        {"by": "ash", "said": "2", "grades": {"cyd": 9}},
        {"by": "birch", "said": TRACE, "grades": {"cyd": 4}},
    ],
}


def rows_of(line, sample):
    toy = sample["toy"]
    key = {"question": toy["id"]}
    yield Row("questions", line, key | {"question_text": toy["ask"], "reference": toy["gold"]})
    for each in sample["tries"]:
        whose = key | {"model": each["by"]}
        yield Row("answers", line, whose | {"answer": each["said"]})
        for judge, score in each["grades"].items():
            yield Row("scores", line, whose | {"judge": judge, "score": score})


def lines(source):
    for line, sample in json_objects(source):
        yield from rows_of(line, sample)


def zipped(source):
    with zipfile.ZipFile(source.path) as archive:
        yield from rows_of(1, json.loads(archive.read("sample.json")))


@pytest.fixture(autouse=True)
def _toys(monkeypatch):
    registry.formats()
    monkeypatch.setattr(registry, "FORMATS", dict(registry.FORMATS))
    registry.register(ImportFormat("toy", lambda _, first: "toy" in first, lines))
    registry.register(
        ImportFormat(
            "toy box", lambda source, _: source.path.suffix == ".box", zipped, suffixes=(".box",)
        )
    )


def test_import_reads_it(tmp_path):
    files = imported(tmp_path, [SAMPLE], name="a.jsonl")["files"]
    assert [(f["kind"], f["rows"]) for f in files] == [
        ("questions", 1),
        ("answers", 2),
        ("scores", 2),
    ]
    (asked,) = events(tmp_path / "run", "QuestionAsked")
    assert (asked["question"], asked["text"], asked["reference"]) == ("7", "1 + 1?", "2")
    (message,) = events(tmp_path / "run", "AnswerGiven")[1]["messages"]
    call = message["parts"][0]["tool_call"]
    assert (call["name"], json.loads(call["arguments"])) == ("add", {"a": 1})
    assert [(m["model"], m["score"]) for m in marks(tmp_path / "run")] == [("ash", 9), ("birch", 4)]
    assert imported(tmp_path, [SAMPLE], name="a.jsonl")["files"][0]["status"] == "already_imported"


def test_a_plan_reads_it(tmp_path):
    path = saved(tmp_path, [SAMPLE], "a.jsonl")
    (asked,) = question_events(path)
    assert (asked.question, asked.text, asked.reference) == ("7", "1 + 1?", "2")
    again, ash, birch = answer_events(path)
    call = birch.messages[0].parts[0].tool_call
    assert (again, ash.text, call.name, json.loads(call.arguments)) == (asked, "2", "add", {"a": 1})


def test_an_archive_is_found_in_a_folder_and_not_taken_for_a_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.box", "w") as archive:
        archive.writestr("sample.json", json.dumps(SAMPLE))
    assert result("import", tmp_path, "--out", tmp_path / "run")["added"]["scores"] == 2


def test_its_rows_are_checked_like_any_tables(tmp_path):
    nameless = {**SAMPLE, "tries": [{"by": "", "said": "2", "grades": {}}]}
    assert "line 2: the model is empty" in refusal(tmp_path, [SAMPLE, nameless], name="a.jsonl")
    with pytest.raises(BadInput, match=r"starts like a toy file.*'ask'"):
        question_events(saved(tmp_path, [SAMPLE, {"toy": {"id": 8}}], "a.jsonl"))
