"""Files that other tools wrote give the results that their owners state."""

import json
import statistics

import pyarrow.parquet as pq
import pytest

from tests.support import DATA
from tests.support.datasets import question_events
from tests.support.imports import command, events, result, saved

FILES = DATA / "formats"
pytestmark = pytest.mark.skipif(not FILES.exists(), reason="the reference data is absent")


@pytest.fixture
def bring(tmp_path):
    """Import files, and return what was added, the report and a reader of the exported tables."""

    def table(name):
        return pq.read_table(tmp_path / "tables" / f"{name}.parquet").to_pylist()

    def run(*names, options=""):
        paths = [FILES / name for name in names]
        added = result("import", *paths, "--out", tmp_path / "run", *options.split())["added"]
        command("export", tmp_path / "run", "--out", tmp_path / "tables")
        added = {name: count for name, count in added.items() if count}
        return added, result("report", tmp_path / "run"), table

    return run


def scores(table):
    return [row["score"] for row in table("scores") if row["score"] is not None]


def test_mt_bench_questions_and_answers(bring):
    added, _, table = bring("mt-bench/question.jsonl", "mt-bench/answers-gpt-4.jsonl")
    assert added == {"questions": 80, "answers": 30}
    assert {len(json.loads(row["turns"])) for row in table("questions")} == {2}
    first = table("answers")[0]
    assert (first["question"], first["model"]) == ("101", "gpt-4")
    assert json.loads(first["earlier"])[0].startswith("If you have just overtaken the second")
    assert first["answer"].startswith("If you have just overtaken the last")


@pytest.mark.parametrize(
    ("name", "count", "mean", "failures"),
    [("judgments", 99, 6.697, 1), ("judgments-with-failures", 40, 7.4, 120)],
)
def test_mt_bench_judgments(bring, name, count, mean, failures):
    _, report, table = bring(f"mt-bench/{name}.jsonl")
    assert {row["judge"] for row in table("scores")} == {"gpt-4"}
    assert len(scores(table)) == count
    assert statistics.mean(scores(table)) == pytest.approx(mean, abs=5e-4)
    assert report["standings"][0]["peer_score"]["value"] == pytest.approx(mean, abs=5e-4)
    assert report["coverage"]["failed_ballots"] == failures


def test_arena_hard(bring):
    added, _, table = bring("arena-hard")
    assert added == {"questions": 500, "answers": 500}
    assert all(row["question_text"] and row["category"] for row in table("answers"))
    assert table("answers")[0]["answer"].startswith("Implementing a SCIM")


def test_inspect_as_json(bring):
    added, report, table = bring("inspect/log.json")
    assert added == {"questions": 3, "answers": 3, "scores": 3}
    (row,) = report["standings"]
    assert (row["model"], row["peer_score"]["value"]) == (
        "openai/gpt-4o-mini",
        pytest.approx(2 / 3),
    )
    assert [row["answer"] for row in table("answers")] == ["Yes", "No", "No"]


def test_inspect_as_an_archive(bring):
    added, _, table = bring("inspect/log.eval")
    assert added == {"questions": 1, "answers": 1, "scores": 1}
    (asked,) = table("questions")
    assert (asked["reference"], scores(table)) == ("A", [0])
    assert "\nB. 6.8 eV\n" in asked["question_text"]


def test_an_inspect_data_set(bring):
    added, _, table = bring("inspect/dataset.jsonl")
    assert added == {"questions": 100}
    first = table("questions")[0]
    assert (first["question_text"][:15], first["reference"]) == ("Jackson entered", "bathtub")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_mgsm(tmp_path, language):
    path = FILES / f"mgsm/mgsm_{language}.tsv"
    lines = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    read = [[asked.text, asked.reference] for asked in question_events(path)]
    assert (len(read), read) == (250, [[cell.strip() for cell in line] for line in lines])
    plan = {
        "models": [{"name": name, "model": f"simulated/{name}"} for name in ("ash", "birch")],
        "tournament": {"questions": str(path), "total_questions": 3},
    }
    run = tmp_path / "run"
    command("run", saved(tmp_path, json.dumps(plan), "plan.yaml"), "--out", run, "--no-ray")
    assert [[each["text"], each["reference"]] for each in events(run, "QuestionAsked")] == read[:3]


MMLU = "--map question=question_id --map question_text=question --map reference=answer"


def test_mmlu_pro_is_refused_until_it_is_mapped(bring, tmp_path):
    path = FILES / "mmlu-pro/history.json.gz"
    hint = command("import", path, "--out", tmp_path / "run", status=2).stderr.split("Try ")[1]
    added, _, table = bring(path, options=hint)
    assert added == {"questions": 381, "answers": 381}
    assert table("answers")[0]["answer"].startswith("To determine the less obvious reason")
    asked = table("questions")[0]
    assert (asked["question"], asked["reference"]) == ("4669", "D")
    assert "\nB. to expand their empire's territory.\n" in asked["question_text"]


@pytest.mark.parametrize(("name", "right", "asked"), [("history", 265, 381), ("math", 1021, 1351)])
def test_mmlu_pro_by_its_own_extractor(bring, name, right, asked):
    options = f"{MMLU} --map answer=pred --set model=gpt-4o"
    added, report, _ = bring(f"mmlu-pro/{name}.json.gz", options=options)
    assert added["questions"] == added["answers"] + added["failed_answers"] == asked
    (graded,) = report["truth"]["references"]["models"]
    assert (graded["correct"], graded["answered"]) == (right, added["answers"])


def test_tau_bench_gives_its_published_pass_rates(bring):
    added, report, table = bring("tau-bench/gpt-4o-airline.json.gz")
    assert added == {"questions": 50, "answers": 200, "scores": 200}
    assert report["standings"][0]["peer_score"]["value"] == pytest.approx(0.42)
    all_pass = [row["pass_all"]["value"] for row in report["trials"]]
    assert all_pass == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert "book_reservation" in table("answers")[0]["trace"]
