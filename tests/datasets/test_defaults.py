"""What an import makes of a file that comes with no options."""

import json

import pytest

from peerjury.datasets.importing import state
from tests.datasets.test_failures import promptfoo
from tests.datasets.test_workbooks import HEAD as COLUMNS
from tests.datasets.test_workbooks import book
from tests.support.imports import command, events, imported, marks, refusal, result, saved
from tests.support.inspect_logs import header, sample

HEAD = "question,judge,model,score\n"


def scores(model, values):
    return "".join(f"{n},j,{model},{value}\n" for n, value in enumerate(values))


def means(folder):
    standings = result("report", folder / "run")["standings"]
    return {row["model"]: row["peer_score"]["value"] for row in standings}


def log(*samples, **more):
    return json.dumps(header() | {"samples": samples} | more)


def test_zeros_and_ones_are_on_the_scale_0_to_1(tmp_path):
    imported(tmp_path, HEAD + scores("a", [1, 1, 1, 1, 0]) + scores("b", [1, 1, 1, 0, 0]))
    assert means(tmp_path) == pytest.approx({"a": 0.8, "b": 0.6})


@pytest.mark.parametrize(
    ("other", "scale"), [([0.5, 1], [0, 1]), ([4, 9], [1, 10]), ([0.5, 9], [0, 10])]
)
def test_the_scale_is_told_from_all_of_the_files(tmp_path, other, scale):
    tables = {"a.csv": scores("a", [1, 1]), "b.csv": scores("b", other)}
    files = [saved(tmp_path, HEAD + rows, name) for name, rows in tables.items()]
    command("import", *files, "--out", tmp_path / "run")
    assert events(tmp_path / "run", "RunStarted")[0]["scale"] == scale


@pytest.mark.parametrize("off", [[0], [12, 15, 20], [-1, -2, -3]])
def test_scores_off_an_assumed_scale_are_refused(tmp_path, off):
    table = HEAD + scores("a", [7, 8, 9, 7, 8, *off])
    assert "the scale 1:10 that was assumed" in refusal(tmp_path, table)
    assert imported(tmp_path, table, "--scale", "1:10")["added"]["invalid_scores"] == len(off)


def test_a_tools_usual_scale_is_assumed_too(tmp_path):
    content = log(*(sample(n, grade=grade) for n, grade in enumerate([0, 1, 1, 1, 3, 4, 5])))
    assert "from 0 to 5" in refusal(tmp_path, content, name="log.json")


@pytest.mark.parametrize(
    ("kind", "row"),
    [("models", "1,j,m{},5,"), ("judges", "1,j{},m,5,"), ("categories", "{0},j,m,5,c{0}")],
)
def test_too_many_names_are_refused(tmp_path, kind, row):
    table = "\n".join(["question,judge,model,score,category", *map(row.format, range(20_000))])
    assert f"20,000 {kind}, and the limit is" in refusal(tmp_path, table)


def test_names_are_counted_with_those_that_the_run_has(tmp_path, monkeypatch):
    monkeypatch.setitem(state.MOST_NAMES, "criteria", 2)
    imported(tmp_path, "question,judge,model,score,a,b\n1,j,m,5,1,2")
    imported(tmp_path, "question,judge,model,score,b\n2,j,m,5,1")
    more = saved(tmp_path, "question,judge,model,score,c\n3,j,m,5,1")
    assert "3 criteria" in command("import", more, "--out", tmp_path / "run", status=2).stderr


@pytest.mark.parametrize(
    ("name", "cells", "warned"), [("Read me", ["score", "1 to 10"], 0), ("Blatt2", ["Hi."], 1)]
)
def test_a_workbooks_notes_are_not_its_table(tmp_path, name, cells, warned):
    rows = [COLUMNS, [1, "j", "a", 7]]
    content = book(rows, lambda _, workbook: workbook.add_worksheet(name).write_row(0, 0, cells))
    assert len(imported(tmp_path, content, name="a.xlsx")["warnings"]) == warned
    assert [mark["score"] for mark in marks(tmp_path / "run")] == [7]


def test_a_table_of_battles_that_has_grown_adds_only_its_new_rows(tmp_path):
    rows = [f"x,y,{('model_a', 'tie', 'model_b', '')[n % 4]}" for n in range(9)]
    grown = [*rows, "x,y,tie"]
    tables = [rows, grown, [*grown, "y,x,tie"], ["z,x,tie", *rows], rows[::-1]]
    found = [imported(tmp_path, "\n".join(["model_a,model_b,winner", *each])) for each in tables]
    assert [each["added"]["battles"] for each in found] == [7, 1, 1, 1, 7]


def test_a_grown_table_may_come_with_the_earlier_one(tmp_path):
    files = [
        saved(tmp_path, "model_a,model_b,winner" + "\nx,y,tie" * n, f"{n}.csv") for n in (5, 7)
    ]
    assert result("import", *files, "--out", tmp_path / "run")["added"]["battles"] == 7


def test_battles_with_ids_are_known_in_any_order(tmp_path):
    tables = [[f"{n},j,x,y,tie" for n in order] for order in (range(6), [5, 0, 9, 1, 2, 3, 4])]
    head = "question,judge,model_a,model_b,winner"
    found = [imported(tmp_path, "\n".join([head, *each])) for each in tables]
    assert [each["added"]["battles"] for each in found] == [6, 1]


def test_a_table_of_scores_that_has_grown_adds_only_its_new_rows(tmp_path):
    tables = [[2, 3, 4, 5, 6], [2, 3, 4, 5, 6, 10], [2, 3, 4, 5, 6, 9]]
    found = [imported(tmp_path, HEAD + scores("a", each)) for each in tables]
    assert [each["added"]["scores"] for each in found] == [5, 1, 6]


def blocking(folder):
    files = events(folder / "run", "TableImported")
    return [w for each in files for w in each.get("warnings", ()) if w.get("blocks")]


def test_two_texts_of_one_question_block_the_gate(tmp_path):
    imported(tmp_path, "question,question_text,model,answer\n1,2 + 2?,a,4\n1,3 + 3?,b,6")
    assert len(blocking(tmp_path)) == 1


def test_promptfoos_test_under_another_prompt_is_the_same_question(tmp_path):
    for name in ("old", "new"):
        tried = {"provider": {"id": name}, "prompt": {"raw": name}, "response": {"output": "4"}}
        assert not imported(tmp_path, promptfoo(tried), name="a.json")["warnings"]


@pytest.mark.parametrize("label", ["label", "display"])
def test_promptfoos_json_lines_keep_their_prompts_apart(tmp_path, label):
    tried = {"provider": {"id": "bot"}, "success": True, "response": {"output": "4"}}
    imported(tmp_path, [tried | {"prompt": {"raw": p, label: p}} for p in "AB"], name="a.jsonl")
    assert [a["model"] for a in events(tmp_path / "run", "AnswerGiven")] == ["bot (A)", "bot (B)"]


def test_lm_evals_output_folder_with_mutual_information_and_another_metric(tmp_path):
    asked = [["Q?", " yes"], ["Q?", " no"], ["", " yes"], ["", " no"]]
    line = {"doc_id": 0, "target": 1, "arguments": asked, "acc": 1, "acc_mutual_info": 0}
    line["resps"] = [[[likelihood, False]] for likelihood in (-3, -2, -1, -4)]
    for model in ("a", "b"):
        (tmp_path / "out" / model).mkdir(parents=True)
        saved(tmp_path / "out" / model, [line | {"doc": model}], "samples_t_2026-01-02T03.jsonl")
    command("import", tmp_path / "out", "--out", tmp_path / "run", "--map", "score=acc_mutual_info")
    assert [each["text"] for each in events(tmp_path / "run", "AnswerGiven")] == ["no", "no"]
    assert [(m["model"], m["score"]) for m in marks(tmp_path / "run")] == [("a", 0), ("b", 0)]


def test_a_solvers_examples_are_not_the_answer(tmp_path):
    turns = [("user", "1 + 1?", None), ("assistant", "2", None), ("user", "2 + 2?", "input")]
    turns.append(("assistant", "4", "generate"))
    messages = [dict(zip(("role", "content", "source"), turn, strict=True)) for turn in turns]
    imported(tmp_path, log(sample(2, messages=messages)), name="log.json")
    assert [each["text"] for each in events(tmp_path / "run", "AnswerGiven")] == ["4"]


def test_a_scorers_crash_is_not_the_contestants(tmp_path):
    error = {"message": "KeyError('grade')", "traceback": "score_result = await scorer("}
    added = imported(tmp_path, log(sample(2, error=error)), name="log.json")["added"]
    assert (added["answers"], added["failed_answers"], added["empty_scores"]) == (1, 0, 1)


@pytest.mark.parametrize(
    "more",
    [
        {"results": {"headline": {"scorer": "match", "score": "right"}}},
        {"results": {"scores": [{"scorer": "match", "name": "right"}]}},
        {"eval": header()["eval"] | {"scorers": [{"name": "match", "metrics": {"right": []}}]}},
    ],
)
def test_inspects_headline_is_the_score(tmp_path, more):
    imported(tmp_path, log(sample(2, grade={"refused": 0, "right": 1}), **more), name="log.json")
    assert [mark["score"] for mark in marks(tmp_path / "run")] == [1]


@pytest.mark.parametrize(
    ("more", "right", "wrong"),
    [
        ({"target": ["Bombay", "Mumbai"]}, ["Mumbai", "Bombay"], ["Delhi"]),
        ({"target": ["2", "-2"]}, ["-2"], ["3"]),
        (
            {"target": ["A", "C"], "choices": ["Iron", "Neon", "Zinc"]},
            ["ANSWER: A,C", "C and A"],
            ["ANSWER: A", "ANSWER: A, B, C"],
        ),
    ],
)
def test_every_target_counts(tmp_path, more, right, wrong):
    content = log(*(sample(n, reply, **more) for n, reply in enumerate(right + wrong)))
    assert not imported(tmp_path, content, name="log.json")["warnings"]
    (graded,) = result("report", tmp_path / "run")["truth"]["references"]["models"]
    assert (graded["correct"], graded["answered"]) == (len(right), len(right + wrong))


TRACE = json.dumps([{"role": "assistant", "content": text} for text in ("2", "4")])


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ({"reference": "4"}, {"reference": "One of: 4 | four"}, 0),
        ({"reference": "4"}, {"reference": "One of: 5 | five"}, 2),
        ({"answer": "Fo"}, {"answer": "Fo", "error": "Timed out"}, 0),
        ({"answer": TRACE}, {"answer": "4"}, 0),
        ({"answer": TRACE}, {"answer": "2"}, 2),
    ],
)
def test_a_run_resumes_with_rows_as_an_earlier_release_read_them(tmp_path, before, after, status):
    models = [{"name": name, "model": f"simulated/{name}"} for name in "xyz"]
    plan = {"models": models, "jury": {"rubric": "Is it right?", "items": "a.jsonl"}}
    file = saved(tmp_path, json.dumps(plan), "plan.yaml")
    row = {"question": 1, "question_text": "2 + 2?", "model": "bot", "answer": "4"}
    for cells, expected in ((before, 0), (after, status)):
        saved(tmp_path, [row | cells], "a.jsonl")
        command("run", file, "--out", tmp_path / "run", "--no-ray", status=expected)
