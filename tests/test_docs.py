"""The manual is true: its commands run, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("peerjury ")]


def case(page):
    marks = () if page.name == "quickstart.md" else pytest.mark.slow
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [case(page) for page in PAGES if commands(page)])
def test_the_commands_of_a_page_succeed(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # Ray adds seconds to each command and has tests of its own.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PEERJURY_NO_RAY": "1"}
    for command in commands(page):
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, f"{command}\n{done.stderr.decode()}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in readme] == []


def test_pages_named_in_the_source_exist():
    files = [ROOT / "cluster.yaml"]
    for folder in ("actors", "benchmarks", "events", "examples", "peerjury", "projections"):
        files += [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.yaml")]
    text = "".join(file.read_text("utf-8") for file in files)
    named = set(re.findall(r"(?<![/\w])docs/[\w/-]+\.md", text))
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_examples_of_extending_work(tmp_path):
    import_format, statistic, topic = blocks(ROOT / "docs/guides/extend.md", "python")
    # In one script the statistic needs no import, and the registries of this process stay clean.
    topic = re.sub(r"from peerjury.projections.extras.counting .*", "", topic)
    script = tmp_path / "extended.py"
    start = "import runpy; runpy.run_module('peerjury', run_name='__main__')"
    script.write_text("\n".join([import_format, statistic, topic, start]), "utf-8")
    rows = [{"case": "q", "grader": "j", "system": name, "acme_grade": 7} for name in "abc"]
    (tmp_path / "acme.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    for arguments in (["import", "acme.jsonl", "--out", "run"], ["report", "run"]):
        command = [sys.executable, script, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "3 scores count." in done.stdout
