"""`peerjury run QUESTIONS --model ID`, with no plan."""

import csv
import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support import data, records
from tests.support.imports import command, result

APP = """
def right(row): return row["id"]
def evasive(row): return row["id"] if int(row["id"]) % 2 else "Hard to say."
def crashing(row): return row["id"] if int(row["id"]) % 4 else 1 / 0
"""
REPLAY = """
import gzip, json
with gzip.open({path!r}) as file:
    ROWS = [json.loads(line) for line in file]
def published(name):
    return lambda row: ROWS[int(row["id"])][name]["solution"]
"""
RUN = Path("runs/one")
RIGHT, EVASIVE, CRASHING = (f"python/app.py:{name}" for name in ("right", "evasive", "crashing"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PEERJURY_NO_RAY", "1")
    Path("app.py").write_text(APP, "utf-8")
    rows = [f"{n},What is {n} + 0?,{n}" for n in range(1, 25)]
    Path("q.csv").write_text("\n".join(["id,text,reference", *rows]), "utf-8")
    Path("open.csv").write_text("text\nWrite a poem.\n", "utf-8")


def line(*models, table="q.csv"):
    return "run", table, *(f"--model={each}" for each in models), "--out", RUN


def calls():
    return Counter((each["model"], each["step"]) for each in records(RUN, "CallRecorded"))


def accuracies(report):
    assert report["ranked_by"] == "accuracy"
    return {row["model"]: row["accuracy"]["value"] for row in report["standings"]}


def test_a_table_is_ranked_by_accuracy_and_nothing_is_paid_for_twice(monkeypatch):
    summary = command(*line(EVASIVE)).stdout
    assert "50.0%" in summary and " ".join(summary.split()).count("no clear final answer") == 3
    assert "24 calls" in summary and len(summary.splitlines()) <= 24
    assert accuracies(result(*line(EVASIVE, CRASHING))) == {CRASHING: 0.75, EVASIVE: 0.5}
    command(*line(EVASIVE, CRASHING))
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("runs")
        command("run", "one/plan.yaml", "--out", "one")
    assert calls() == {(EVASIVE, "answer"): 24, (CRASHING, "answer"): 24}
    assert "calls" in command("check", RUN / "plan.yaml", "--offline").stdout.lower()


def test_a_judge_can_be_added_and_casts_blind_ballots_only():
    models = "simulated/a", "simulated/b"
    assert len(accuracies(result(*line(*models)))) == 2
    report = result(*line(*models), "--judge", "simulated/j", "--rubric", "Be exact.")
    assert report["ranked_by"] == "adjusted_score"
    assert {each["mode"] for each in records(RUN, "JudgmentCast")} == {"blind"}
    assert calls() == {("simulated/j", "judge"): 24} | {(each, "answer"): 24 for each in models}
    assert "Be exact." in (RUN / "plan.yaml").read_text("utf-8")

    Path("rules.yaml").write_text("rank_by: accuracy", "utf-8")
    again = result("report", RUN, "--rules", "rules.yaml")
    truth = {row["model"]: row["accuracy"] for row in report["truth"]["references"]["models"]}
    assert {row["model"]: row["accuracy"] for row in again["standings"]} == truth
    before, after = ({r["model"]: r["peer_score"] for r in x["standings"]} for x in (report, again))
    assert before == after


def test_an_edited_plan_is_left_alone_and_a_refused_line_is_not_saved():
    command(*line("simulated/a"))
    saved = (plan := RUN / "plan.yaml").read_text("utf-8")
    assert "removed" in command(*line("simulated/b"), status=2).stderr
    assert plan.read_text("utf-8") == saved
    plan.write_text(edited := f"{saved}rules: {{checks: {{short: {{max_length: 1}}}}}}\n", "utf-8")
    assert "short: simulated/a fails 24" in command("run", plan, "--out", RUN).stdout
    assert "has been edited" in command(*line("simulated/a", "simulated/b"), status=2).stderr
    assert plan.read_text("utf-8") == edited


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (line("simulated/a", table="open.csv"), "--judge provider/id"),
        (line(), "--model openai/"),
        (line("gpt-5"), "provider/id"),
        (line("simulated/a", "simulated/a"), "given twice"),
        ((*line("simulated/a"), "--rubric", "Kind."), "Add --judge"),
        ((*line("simulated/a"), "--judge", "simulated/a"), "the only judge"),
        (line("simulated/a", table="plan.yaml"), "is a plan"),
        (line("simulated/a", table="absent.csv"), "absent.csv"),
    ],
)
def test_a_line_that_cannot_work_says_what_to_add_and_leaves_nothing(arguments, message):
    assert message in command(*arguments, status=2).stderr
    assert not RUN.exists()


def test_imported_answers_are_ranked_gated_and_routed_by_accuracy():
    rows = ["question,question_text,reference,model,answer"]
    for n in range(40):
        asked = f"{n},What is {n} + 0?,{n}"
        rows += [f"{asked},sure,{n}", f"{asked},shy,{n if n % 2 else 'Hard to say.'}"]
    # Failing a question that has no reference says nothing of accuracy.
    rows += ["poem,Write a poem.,,sure,", "poem,Write a poem.,,shy,Roses."]
    Path("a.csv").write_text("\n".join(rows), "utf-8")
    command("import", "a.csv", "--out", RUN)
    report = result("report", RUN)
    assert accuracies(report) == {"sure": 1, "shy": 0.5}
    assert [row["rank_interval"] for row in report["standings"]] == [[1, 1], [2, 2]]
    gate = result("gate", RUN, "--baseline", "sure", "--candidate", "shy", status=1)
    assert (gate["verdict"], gate["difference"]["value"]) == ("fail", -0.5)
    (route,) = result("route", RUN)["routes"][:1]
    assert route["primary"]["model"] == "sure"
    assert "Accuracy" in command("report", RUN, "--format", "html").stdout
    assert "accuracy" in command("explain", RUN, "shy").stdout


@pytest.mark.slow
def test_accuracies_on_gsm8k_equal_the_owners_labels():
    path = data("gsm8k/example_model_solutions.jsonl.gz")
    with gzip.open(path) as file:
        rows = [json.loads(each) for each in file]
    names = [name for name, each in rows[0].items() if isinstance(each, dict)]
    functions = "".join(f"m{name} = published({name!r})\n" for name in names)
    Path("replay.py").write_text(REPLAY.format(path=str(path)) + functions, "utf-8")
    with Path("gsm8k.csv").open("w", encoding="utf-8", newline="") as file:
        table = [(n, row["question"], row["ground_truth"]) for n, row in enumerate(rows)]
        csv.writer(file).writerows([("id", "text", "reference"), *table])
    labels = {
        f"python/replay.py:m{name}": sum(row[name]["is_correct"] for row in rows) / len(rows)
        for name in names
    }
    assert (len(rows), len(labels)) == (1319, 4)
    assert accuracies(result(*line(*labels, table="gsm8k.csv"))) == pytest.approx(labels, abs=1e-6)
