"""`--map` and `--set`, a plan's `map` and `set`, and the mapping that a refusal suggests."""

import json
import shlex
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury import import_tables
from peerjury.events.errors import BadInput
from peerjury.plans.loading import load_plan
from peerjury.plans.named_files import table_events
from tests.support import ROOT
from tests.support.imports import command, events, imported, marks, refusal, saved

NESTED = [{"caseId": 7, "Out": {"choices": [{"text": "no"}, {"text": "yes"}]}}]
MAPPING = "--map question=caseId --map answer=Out.choices.-1.text --set model=bot"
GOLD = [{"question": "2 + 2?", "model": "bot", "answer": "4", "response": "5"}]


def answers(folder):
    return [(e["question"], e["model"], e["text"]) for e in events(folder / "run", "AnswerGiven")]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_a_path_reaches_into_any_kind_of_file(tmp_path, form):
    cell = json.dumps(NESTED[0]["Out"]).replace('"', '""')
    pq.write_table(pa.Table.from_pylist(NESTED), tmp_path / "a.parquet")
    content = {
        "jsonl": NESTED,
        "csv": f'My results\ncaseId,Out\n7,"{cell}"\n',
        "parquet": (tmp_path / "a.parquet").read_bytes(),
    }
    imported(tmp_path, content[form], *MAPPING.split(), name=f"a.{form}")
    assert answers(tmp_path) == [("7", "bot", "yes")]


def test_stars_make_a_row_of_each_item(tmp_path):
    cases = [{"id": 1, "by": {"ash": "a", "birch": "b"}}, {"id": 2, "by": {"ash": "c"}}]
    paths = ("question=cases.*.id", "model=cases.*.by.~", "answer=cases.*.by.*")
    imported(tmp_path, [{"cases": cases}], *(f"--map={each}" for each in paths), name="a.json")
    assert answers(tmp_path) == [("1", "ash", "a"), ("1", "birch", "b"), ("2", "ash", "c")]


def test_a_wide_table_comes_in_a_judge_at_a_time(tmp_path):
    def bring(judge):
        options = ("--map", f"score={judge}", "--set", f"judge={judge}")
        return imported(tmp_path, "question,model,gpt.4,ann\n1,bot,7,9\n", *options)["added"]

    assert [bring(judge)["scores"] for judge in ("gpt.4", "ann", "ann")] == [1, 1, 0]
    assert [(m["judge"], m["score"]) for m in marks(tmp_path / "run")] == [("gpt.4", 7), ("ann", 9)]


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--map=reference=casId", "Did you mean 'caseid'?"),
        ("--map=reference=Out.choices.2.text", "has nothing at 'Out.choices.2.text'"),
        ("--map=reference=Out.* --map=category=Out.choices.*", "two lists side by side"),
        ("--map=reference", "write NAME=PATH"),
        ("--set=model=other", "once for each name"),
        ("--set=answer=yes", "both"),
        ("--map=refrence=caseId", "Did you mean 'reference'?"),
    ],
)
def test_a_bad_mapping_is_named(tmp_path, option, expected):
    message = refusal(tmp_path, NESTED, *MAPPING.split(), *option.split(), name="a.jsonl")
    assert expected in message


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("ID,Prompt,System,Output\n7,Hi?,bot,5\n", "a.csv"),
        ([{"results": [{"uid": 7, "agent": {"name": "bot"}, "reply": {"text": "5"}}]}], "a.json"),
        ([GOLD[0] | {"question": 7}], "a.jsonl"),
    ],
)
def test_the_mapping_that_a_refusal_suggests_works(tmp_path, content, name):
    suggested = refusal(tmp_path, content, name=name).split("Try ")[1]
    imported(tmp_path, content, *shlex.split(suggested), name=name)
    assert answers(tmp_path) == [("7", "bot", "5")]


def test_a_gold_answer_beside_scores_is_left_out(tmp_path):
    done = imported(tmp_path, [GOLD[0] | {"judge": "ann", "score": 2}], name="a.jsonl")
    assert (done["added"]["scores"], answers(tmp_path)) == (1, [])
    assert "--map answer=response" in done["warnings"][0]


@pytest.mark.parametrize("judge", ['["big", "single-v1"]', "('big', 'single-v1')"])
def test_a_judge_listed_with_its_prompt_is_the_judge(tmp_path, judge):
    imported(tmp_path, f"question\tjudge\tmodel\tscore\n1\t{judge}\tbig\t9\n", name="a.tsv")
    assert marks(tmp_path / "run")[0]["judge"] == "big"


def test_an_error_column_says_why_an_answer_is_missing(tmp_path):
    imported(tmp_path, "question,model,answer,error\n1,bot,,HTTP 500\n2,bot,Fine,false\n")
    (failure,) = events(tmp_path / "run", "WorkFailed")
    assert (failure["reason"], failure["message"]) == ("error", "HTTP 500")
    assert answers(tmp_path) == [("2", "bot", "Fine")]


def test_a_plan_takes_the_mapping_that_its_refusal_suggests(tmp_path):
    def items(table):
        return table_events(load_plan({"jury": {"rubric": "Right?", "items": table}}))

    path = str(saved(tmp_path, GOLD, "a.jsonl"))
    with pytest.raises(BadInput, match="both 'answer' and 'response'") as refused:
        items(path)
    asked, answer = items(json.loads(str(refused.value).split("try ")[1]) | {"file": path})
    assert (asked.reference, answer.text) == ("4", "5")


def test_a_run_with_mapped_questions_resumes(tmp_path):
    saved(tmp_path, [{"ask": {"en": "2 + 2?"}, "n": 9}], "a.jsonl")
    table = {"file": "a.jsonl", "map": {"text": "ask.en", "id": "n"}, "set": {"category": "sums"}}
    models = [{"name": name, "model": f"simulated/{name}"} for name in ("ash", "birch")]
    plan = saved(tmp_path, json.dumps({"models": models, "tournament": {"questions": table}}), "p")
    for _ in range(2):
        command("run", plan, "--out", tmp_path / "run", "--no-ray")
    (asked,) = events(tmp_path / "run", "QuestionAsked")
    assert (asked["question"], asked["text"], asked["category"]) == ("9", "2 + 2?", "sums")


def test_a_released_run_takes_an_import_under_its_own_plan(tmp_path):
    released = ROOT / "tests/formats/1"
    shutil.copytree(released / "jury", tmp_path / "run")
    stored = events(tmp_path / "run", "RunStarted")[0]["plan"]
    assert load_plan(stored).stored() != stored, "The plan must have gained a key since."
    plan = saved(tmp_path, json.dumps(stored), "plan.yaml")
    imported(tmp_path, "question,model,answer\n1,bot,Fine\n", "--plan", plan)
    (header,) = events(tmp_path / "run", "RunResumed")
    assert header["format"] > 1, "An earlier release must not misread what was added."
    assert load_plan(header["plan"]).stored() == load_plan(stored).stored()
    other = saved(tmp_path, json.dumps(stored | {"seed": 99}), "plan.yaml")
    file = saved(tmp_path, "question,model,answer\n2,bot,Fine\n")
    done = command("import", file, "--out", tmp_path / "run", "--plan", other, status=2)
    assert "not the plan that it ran under" in done.stderr


def test_python_takes_the_mapping_too(tmp_path):
    paths = {"question": "caseId", "answer": "Out.choices.-1.text"}
    import_tables(NESTED, out=tmp_path / "run", scale=(0, 1), map=paths, set={"model": "bot"})
    assert answers(tmp_path) == [("7", "bot", "yes")]
