"""Every example in the manual of release 0.2.0 still works. Never edit the frozen files.

A page's code blocks run in order, in one folder. A block is named by its page and its number.
"""

import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

import peerjury
from peerjury.actors.judges.reading.pairs import read_pair
from peerjury.cli import cli
from tests.releases.freeze import BLOCK
from tests.support import ROOT
from tests.support.router import served

FROZEN = Path(__file__).parent / "0.2.0"

RETIRED = {
    ("simulator", 1): "`python -m peerjury.actors.providers.simulated` is gone",
}
"""Examples that no longer work, with the words by which the changelog says so."""

NOT_RUN = {
    ("README", 1): "installs the project",
    ("quickstart", 1): "installs the project",
    ("architecture", 1): "is a diagram",
    ("tested", 1): "is a benchmark",
    **{("extend", n): "changes a clone's private modules" for n in (1, 2, 3, 4)},
    **{("run-on-a-cluster", n): "has only other programs' commands" for n in (3, 5)},
}

ONLY_PARSED = re.compile(
    r"--address auto|runs/big"  # These need a cluster,
    r"|runs/real|^check plan.yaml$|run gate.yaml|gate \"\$RUN\""  # or keys,
    r"|^serve |runs/shadow|^label runs/mine$"  # or a server that runs until it is stopped.
)

QUESTIONS = "".join(json.dumps({"text": f"What is {n} + {n}?"}) + "\n" for n in (1, 2))
APP = "def answer(row):\n    return 'Four.'\n"
USERS_FILES = {
    "questions.csv": "text\nWhat is 1 + 1?\n",
    "questions.jsonl": QUESTIONS,
    "conversations.jsonl": QUESTIONS,
    "cases.jsonl": '{"input": {"question": "Why?"}}\n',
    "out.jsonl": '{"id": "q1", "choices": [{"text": "Because."}]}\n',
    "out.json": '{"results": [{"id": "q1", "reply": "So."}]}',
    "scores.csv": "question,judge,model,score\nq1,a,bot,80\nq1,b,bot,70\n",
    **dict.fromkeys(("app.py", "base/app.py", "v1.py", "v2.py"), APP),
}
"""Files that the manual leaves to the reader."""

PANEL = [{"name": name, "model": f"simulated/{name}"} for name in ("a", "b", "c")]
SMALL = {"models": PANEL, "tournament": {"questions": "questions.jsonl", "modes": ["blind"]}}

BEFORE = {
    "check-the-judges": ["import examples/scores.csv --out runs/mine"],
    "exports": [
        "import examples/scores.csv --out runs/mine",
        "export runs/mine --format parquet --out runs/tables",
    ],
    "gate-a-change": ["run small.yaml --out runs/kept"],
    "label-answers": ["run small.yaml --out runs/mine"],
    "reuse-answers": ["run small.yaml --out runs/main"],
}
"""Commands that make the runs which a page assumes."""

SLOW = {"spend-less", "route-requests", "use-batches", "watch-for-changes"}


def command(line):
    done = CliRunner().invoke(cli, shlex.split(line, comments=True), catch_exceptions=False)
    assert done.exit_code == 0, f"peerjury {line}\n{done.output}"
    return done.stdout


def parse(line):
    name, *arguments = shlex.split(line)
    found = cli.get_command(None, name)
    _, extra, _ = found.make_parser(found.context_class(found)).parse_args(arguments)
    assert not extra, line


def run_commands(text):
    text = text.replace("\\\n", " ")
    lines = re.findall(r"(?:^ *|\.venv/bin/|--tmux ')peerjury (.*?)(?: +#.*| > .*)?$", text, re.M)
    assert lines, "The block has no command. List it in NOT_RUN."
    for line in lines:
        if ONLY_PARSED.search(line):
            parse(line.removesuffix("'"))
            continue
        if line.startswith("import labels.xlsx"):
            fill_in("labels.xlsx")
        if line.startswith("import out.json"):  # The page shows only the options for mapping.
            line += " --out runs/mapped"
        command(line)


def fill_in(sheet):
    import openpyxl

    book = openpyxl.load_workbook(sheet)
    header, *rows = book.active.rows
    for row in rows:
        row[[cell.value for cell in header].index("score")].value = 7
    book.save(sheet)


def run_plan(text, number):
    """Complete a part of a plan and check it. Run it too, unless it calls a real provider."""
    part = yaml.safe_load(text)
    part = {"models": part} if isinstance(part, list) else part
    base = SMALL
    if "routing" in part:
        base = yaml.safe_load(Path("examples/routing.yaml").read_text("utf-8"))
    plan = base | part
    if len(plan["models"]) < 3 and "tournament" not in part:
        plan["models"] = plan["models"] + PANEL
    Path("plan.yaml").write_text(yaml.safe_dump(plan), "utf-8")
    command("check plan.yaml --offline")
    if base is SMALL and all(re.match("simulated|python", m["model"]) for m in plan["models"]):
        command(f"run plan.yaml --out runs/plan-{number}")


def run_python(text, names):
    if "127.0.0.1:8750" in text:
        with served([Path("runs/routing")]) as url:
            exec(text.replace("http://127.0.0.1:8750", url), names)
    else:
        exec(text, names)
    if "def answer(row)" in text:
        assert names["answer"]({"messages": names["messages"]}) == "Four."


def run_json(text):
    """A block of JSON is a judge's reply, or else a file of questions."""
    text = text.replace("…", "It is right.")
    if text.startswith('{"A"'):
        assert peerjury.read_ballot(text, ["A"]) == {"A": 7}
    elif '"winner"' in text:
        assert read_pair(text, []).winner == "first"
    else:
        Path("questions.jsonl").write_text(text, "utf-8")
        run = peerjury.run("small.yaml", "runs/json", use_ray=False)
        assert len(run.table("questions")) == len(text.splitlines())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PEERJURY_NO_RAY", "1")
    for key in ("AWS_BEARER_TOKEN_BEDROCK", "VERTEX_TOKEN"):  # Only `check --offline` reads them.
        monkeypatch.setenv(key, "never-sent")
    examples = shutil.copytree(FROZEN / "examples", tmp_path / "examples")
    for name, text in {**USERS_FILES, "small.yaml": yaml.safe_dump(SMALL)}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    shutil.copy(examples / "battles.csv", "votes.csv")
    for name in ("jury.yaml", "traces.jsonl"):
        shutil.copy(examples / name, name)


def pages():
    for page in sorted(FROZEN.glob("manual/*.md")):
        blocks = enumerate(BLOCK.findall(page.read_text("utf-8")), 1)
        if kept := [(n, *each) for n, each in blocks if (page.stem, n) not in RETIRED | NOT_RUN]:
            marks = [pytest.mark.slow] if page.stem in SLOW else []
            yield pytest.param(page.stem, kept, id=page.stem, marks=marks)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("page", "blocks"), list(pages()))
def test_the_examples_of_a_page_still_work(page, blocks):
    names = {
        "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
        "my_app": SimpleNamespace(reply=lambda messages: "Four."),
    }
    for line in BEFORE.get(page, ()):
        command(line)
    for number, language, text in blocks:
        if language in ("sh", "text") or "runs-on:" in text:
            run_commands(text)
        elif language == "yaml":
            run_plan(text, number)
        elif language == "python":
            run_python(text, names)
        elif language == "json":
            run_json(text)
        else:
            assert pytest.importorskip("duckdb").sql(text).fetchall()


def test_the_changelog_names_each_retired_example():
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert [words for words in RETIRED.values() if words not in changelog] == []
