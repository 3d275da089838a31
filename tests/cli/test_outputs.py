"""No output replaces a run's files, and none is taken for a local path if it is a URL."""

import shutil

import pytest

import peerjury
from peerjury.events.errors import BadInput
from tests.app.test_verify import contents
from tests.support.engine import plan_for
from tests.support.imports import SCORES, command, imported, saved

WRITERS = (
    ("route", "run", "--out"),
    ("report", "run", "--out"),
    ("gate", "run", "--baseline", "bob", "--candidate", "cyd", "--junit"),
    ("export", "run", "--format", "csv", "--out"),
    ("import", "table.csv", "--out"),
)


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported(tmp_path, SCORES)
    shutil.copytree("run", "other")
    (tmp_path / "link.md").symlink_to("other/events.jsonl")
    (tmp_path / "linked").symlink_to("other/cache")
    (tmp_path / "hard.md").hardlink_to("other/events.jsonl")


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer[0])
def test_a_runs_files_are_never_written_over(tmp_path, writer):
    before = contents(tmp_path / "other"), (tmp_path / "run/events.jsonl").read_bytes()
    for out in (
        *("run/events.jsonl", "other/head.json", "other/EVENTS.jsonl", "other/.lock"),
        *("link.md", "hard.md", "linked/marks.parquet", "run/../other/cache"),
    ):
        assert "a run's own files" in command(*writer, out, status=2).stderr
    assert (contents(tmp_path / "other"), (tmp_path / "run/events.jsonl").read_bytes()) == before


def test_a_report_may_be_written_beside_its_log_again_and_again(tmp_path):
    for _ in range(2):
        command("report", "run", "--out", "run/report.json")
    assert "standings" in (tmp_path / "run/report.json").read_text()


def test_a_package_is_replaced_only_whole_and_only_while_it_is_a_copy(tmp_path):
    export = ("export", "run", "--format", "package", "--out", "package")
    command(*export)
    command(*export)
    command("report", "other", "--out", "package/report.md", status=2)
    more = saved(tmp_path, "question,judge,model,score\n9,ann,bob,3\n", "more.csv")
    command("import", more, "--out", "package")
    before = contents(tmp_path / "package")
    assert "a run of its own" in command(*export, status=2).stderr
    assert contents(tmp_path / "package") == before


@pytest.mark.parametrize("url", ["gs://bucket/run", "https://files.test/run.csv"])
def test_a_url_is_refused(tmp_path, url):
    for writer in (*WRITERS, ("demo", "--no-ray", "--out"), ("init", "tournament", "--out")):
        assert "only local paths" in command(*writer, url, status=2).stderr
    with pytest.raises(BadInput, match="only local paths"):
        peerjury.run(plan_for("http://127.0.0.1:9"), url, use_ray=False)
    assert not list(tmp_path.glob("*:"))


def test_only_a_run_may_be_in_a_bucket(tmp_path):
    for writer in (*WRITERS[:4], ("init", "tournament", "--out")):
        assert "only local paths" in command(*writer, "s3://bucket/run", status=2).stderr
    assert not list(tmp_path.glob("*:"))


@pytest.mark.parametrize("writer", WRITERS[:3], ids=lambda writer: writer[0])
def test_a_plan_or_a_table_is_never_written_over(tmp_path, writer):
    inputs = {"plan.yaml": "models: []\n", "plan.json": '{"models": []}', "q.txt": "Why?\nHow?\n"}
    for name, text in (inputs | {"table.csv": SCORES, ".env": "A=1"}).items():
        saved(tmp_path, text, name)
        assert "left alone" in command(*writer, name, status=2).stderr
        assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize("name", ["out.txt", "out.json", "out.md", "out.html"])
def test_an_earlier_report_is_replaced(name):
    for run in ("run", "other"):
        command("report", run, "--out", name)
