"""An answer is reused only if the same thing would be sent to the same contestant."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from peerjury.events.errors import BadInput
from peerjury.events.plan import named_columns
from tests.datasets.test_reuse import ANN, BOB, calls, plan, rows, run
from tests.support import cut_log, records
from tests.support.imports import saved

APP = """import json, pathlib, tempfile
def answer(row):
    from lib import tone
    count = pathlib.Path("count.json")
    count.write_text(json.dumps(json.loads(count.read_text()) + 1))
    open(".env").close()
    with tempfile.TemporaryDirectory() as scratch:
        pathlib.Path(scratch, "prompt.txt").touch()
    notes = [each.read_text() for each in pathlib.Path("notes").iterdir()]
    return f"{tone.QUALITY} {open('prompt.txt').read()} {notes}"
"""
FILES = {
    "app.py": APP,
    "lib/tone.py": "QUALITY = 8",
    "prompt.txt": "Be kind.",
    "notes/a.md": "A",
    "count.json": "0",
    ".env": "A=1\nMY_API_KEY=old",
    "q.csv": "id,text\nq1,What is q1?\nq2,What is q2?\n",
}
FUNCTION = {"name": "app", "model": "python/app.py:answer", "concurrency": 1}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (file := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def with_function(**more):
    return plan(FUNCTION, BOB, questions="q.csv", **more)


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("app.py", "def answer(row): return 'No.'", "app.py"),
        ("lib/tone.py", "QUALITY = 1", "lib/tone.py"),
        ("prompt.txt", "Be rude.", "prompt.txt"),
        ("notes/b.md", "B", "notes"),
        (".env", "A=2", ".env"),
    ],
)
def test_an_edited_function_is_another_contestant(project, tmp_path, file, text, named):
    run(with_function(), first := tmp_path / "first")
    (project / file).write_text(text, "utf-8")
    with pytest.raises(BadInput, match=f"app has changed: it used another {named}"):
        run(with_function(), first)
    assert f"{named}, which app uses, changed" in run(with_function(answers=first), tmp_path / "b")
    assert calls(tmp_path / "b") == {"app": 2}


def test_an_unchanged_function_resumes_and_is_reused_wherever_it_moves(project, tmp_path):
    run(with_function(), first := tmp_path / "first")
    cut_log(first, next(c["seq"] for c in records(first, "CallRecorded") if c["model"] == "app"))
    (project / ".env").write_text("# New key.\nMY_API_KEY=new\nA=1\n", "utf-8")
    (project / "unused.py").touch()
    run(with_function(), first)
    assert calls(first)["app"] == 2
    project = shutil.move(project, tmp_path / "moved")
    run(plan(answers=first), between := tmp_path / "between")
    run(with_function(answers=between), last := tmp_path / "last")
    assert not calls(last)
    assert "already finished" in run(with_function(answers=between), last)
    (project / "prompt.txt").write_text("Be rude.", "utf-8")
    with pytest.raises(BadInput, match="app has changed"):
        run(with_function(answers=between), last)


def test_a_table_does_not_stand_in_for_a_function_without_a_version(project, tmp_path):
    table = saved(tmp_path, rows("app"), "a.jsonl")
    assert "nothing shows that" in run(with_function(answers=table), out := tmp_path / "run")
    assert calls(out)["app"] == 2


@pytest.mark.parametrize("edit", [{"answer": "Other"}, {"answer": "", "error": "KeyError"}])
def test_an_edited_table_is_refused_and_a_longer_one_is_not(tmp_path, edit):
    given = plan(answers=saved(tmp_path, rows("x", "y"), "a.jsonl"))
    run(given, out := tmp_path / "run")
    saved(tmp_path, rows("x", "y", questions=["q3", "q2", "q1"]), "a.jsonl")
    run(given, out)
    before = records(out)
    saved(tmp_path, rows("x") + rows("y", **edit), "a.jsonl")
    with pytest.raises(BadInput, match=r"answer of y to 'q1' in a\.jsonl is not the one"):
        run(given, out)
    assert records(out) == before


@pytest.mark.parametrize(
    ("change", "asked"),
    [({"max_tokens": 5}, 2), ({"max_tokens": 9000}, 0), ({"headers": {"x-route": "b"}}, 2)],
)
def test_a_request_that_would_differ_is_sent_again(project, tmp_path, change, asked):
    run(plan(ANN, BOB, questions="q.csv"), first := tmp_path / "first")
    run(plan(ANN | change, BOB, questions="q.csv", answers=first), tmp_path / "b")
    assert calls(tmp_path / "b")["ann"] == asked


@pytest.mark.parametrize(
    ("before", "read"),
    [
        ("kind-style", "os.environ['STYLE']"),
        (None, "os.getenv('STYLE')"),
        ("kind-style", "whole[0]['STYLE']"),
        (None, "{name.lower(): value for name, value in whole[2]}.get('style')"),
    ],
)
def test_a_variable_that_a_function_reads_is_part_of_it(project, monkeypatch, before, read):
    app = f"""import os, tempfile
def answer(row):
    whole = [dict(os.environ), os.environ.copy(), list(os.environ.items()), tempfile.gettempdir()]
    return str(len(str({read})) + bool(os.getenv('MY_API_KEY')))
"""
    (project / "app.py").write_text(app, "utf-8")
    for name in ("JOB", "MY_API_KEY", *["STYLE"] * bool(before)):
        monkeypatch.setenv(name, "kind-style")
    run(with_function(), first := project.with_name("first"))
    log = (first / "events.jsonl").read_text("utf-8")
    assert "kind-style" not in log
    for name in ("JOB", "MY_API_KEY"):
        monkeypatch.setenv(name, "another")
    run(with_function(), first)
    assert (first / "events.jsonl").read_text("utf-8") == log
    monkeypatch.setenv("STYLE", "rude")
    with pytest.raises(BadInput, match=r"it used another \$(STYLE|\* in app.py)"):
        run(with_function(), first)
    run(with_function(answers=[str(first)]), second := project.with_name("second"))
    asked = [each for each in records(second, "CallRecorded") if each["step"] == "answer"]
    assert [each["model"] for each in asked] == ["app", "app"]


OUTSIDE = """import pathlib, sqlite3, subprocess
DATA = pathlib.Path({data!r})
def answer(row):
    with sqlite3.connect(DATA / "cache.db") as cache:
        cache.execute("create table if not exists seen (id)")
        cache.execute("insert into seen values (1)")
    with open(DATA / "calls.txt", "a") as calls:
        calls.write(".")
    rates = sqlite3.connect(DATA / "rates.db").execute("pragma user_version").fetchall()
    tool = subprocess.check_output(["sh", DATA / "tool.sh"])
    return str([rates, tool, *((DATA / n).read_text() for n in ("faq.txt", ".tone", ".api_key"))])
"""


def test_data_outside_the_project_is_part_of_a_function(project, tmp_path):
    def write(name, number):
        if not name.endswith(".db"):
            return (data / name).write_text(f"echo {number}", "utf-8")
        with closing(sqlite3.connect(data / name)) as rates:
            return rates.execute(f"pragma user_version = {number}")

    (data := tmp_path / "data").mkdir()
    (project / "app.py").write_text(OUTSIDE.format(data=str(data)), "utf-8")
    inputs = ("faq.txt", ".tone", "rates.db", "tool.sh")
    for name in (*inputs, ".api_key"):
        write(name, 1)
    run(with_function(), first := tmp_path / "first")
    assert not records(first, "WorkFailed")
    write(".api_key", 2)
    shutil.move(project, tmp_path / "data" / "moved")
    assert "already finished" in run(with_function(), first)
    for name in inputs:
        before = (data / name).read_bytes()
        write(name, 2)
        with pytest.raises(BadInput, match=f"it used another .*/{name}"):
            run(with_function(), first)
        (data / name).write_bytes(before)


def test_an_expected_answer_that_an_earlier_run_showed_is_withheld(project, tmp_path, monkeypatch):
    (project / "app.py").write_text("def answer(row): return str(row)", "utf-8")
    (project / "q.csv").write_text("id,text,expected,tier\nq1,Why?,GOLD,basic\n", "utf-8")
    with monkeypatch.context() as then:
        then.setattr(named_columns, "EXPECTED_COLUMNS", frozenset())
        run(with_function(), tmp_path / "old")
    for _ in range(2):
        run(plan(FUNCTION, BOB, answers=tmp_path / "old"), tmp_path / "new")
    was, now = (
        next(e["text"] for e in records(tmp_path / name, "AnswerGiven") if e["model"] == "app")
        for name in ("old", "new")
    )
    assert "GOLD" in was and "GOLD" not in now and "basic" in now
