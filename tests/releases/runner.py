"""Run the examples that a release's manual showed.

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
from tests.support.attachments import pdf, picture
from tests.support.router import served
from tests.support.traces import batch, call

ONLY_PARSED = re.compile(
    r"--address auto|runs/big|s3://"  # These need a cluster or a bucket,
    r"|runs/real|openai/|^check plan.yaml$|run gate.yaml|gate \"\$RUN\""  # or keys,
    r"|^import results/| JUDGE$"  # or the reader's own results,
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
    "base/bot/main.py": APP,
    "bot/main.py": APP,
    "traces/spans.json": json.dumps(batch(call(1), call(2, ask="How?"))),
    "scores.csv": "question,judge,model,score\nq1,a,bot,80\nq1,b,bot,70\n",
    **dict.fromkeys(("app.py", "base/app.py", "v1.py", "v2.py"), APP),
}
"""Files that the manual leaves to the reader."""

PANEL = [{"name": name, "model": f"simulated/{name}"} for name in ("a", "b", "c")]
SMALL = {"models": PANEL, "tournament": {"questions": "questions.jsonl", "modes": ["blind"]}}

RULES = set(peerjury.Rules.model_fields) - {"jury"}  # A plan has a section of that name too.

BEFORE = {
    "check-the-judges": ["import examples/scores.csv --out runs/mine"],
    "exports": [
        "import examples/scores.csv --out runs/mine",
        "export runs/mine --format parquet --out runs/tables",
    ],
    "gate-a-change": ["run small.yaml --out runs/kept"],
    "jury": ["run small.yaml --out runs/last-week"],
    "label-answers": ["run small.yaml --out runs/mine"],
    "reuse-answers": ["run small.yaml --out runs/main"],
}
"""Commands that make the runs which a page assumes."""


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
    if "models" not in part and set(part) <= RULES:
        peerjury.Rules.model_validate(part)
        return
    if "arbitration" in part:
        arbiters = yaml.safe_load(Path("examples/arbiters.yaml").read_text("utf-8"))
        Path("plan.yaml").write_text(yaml.safe_dump(arbiters | part), "utf-8")
        command("arbitrate runs/reconciled --plan plan.yaml")
        return
    base = {"models": PANEL} if "jury" in part else SMALL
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
    if "def valid_sql" in text:
        Path("graders.py").write_text(text, "utf-8")
    if "def test_the_app" in text:
        names["test_the_app_meets_its_requirements"](Path("runs"))
    if "my_app.reply" in text:
        assert names["answer"]({"messages": names["messages"]}) == "Four."


def run_json(text, number):
    """A block of JSON is a judge's reply, or else a file of questions."""
    text = text.replace("…", "It is right.")
    if text.startswith('{"A"'):
        assert peerjury.read_ballot(text, ["A"]) == {"A": 7}
    elif '"winner"' in text:
        assert read_pair(text, []).winner == "first"
    else:
        Path("questions.jsonl").write_text(text, "utf-8")
        run = peerjury.run("small.yaml", f"runs/json-{number}", use_ray=False)
        assert len(run.table("questions")) == len(text.splitlines())


def run_table(text):
    Path("table.csv").write_text(text, "utf-8")
    if ",score" in text:
        command("import table.csv --out runs/table")
    else:
        command("run table.csv --model simulated/a --judge simulated/b --out runs/table")


def lay_out(frozen):
    """Fill the working folder with a release's examples, and the files that a reader would have."""
    examples = shutil.copytree(frozen / "examples", Path("examples"))
    for name, text in {**USERS_FILES, "small.yaml": yaml.safe_dump(SMALL)}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
    for name in ("receipts/17.png", "scans/page-2.jpg", "contract.pdf"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(pdf() if name.endswith("pdf") else picture())
    shutil.copy(examples / "battles.csv", "votes.csv")
    for name in ("jury.yaml", "traces.jsonl"):
        shutil.copy(examples / name, name)


def pages(frozen, left_out, slow):
    for page in sorted(frozen.glob("manual/*.md")):
        blocks = enumerate(BLOCK.findall(page.read_text("utf-8")), 1)
        if kept := [(n, *each) for n, each in blocks if (page.stem, n) not in left_out]:
            marks = [pytest.mark.slow] if page.stem in slow else []
            yield pytest.param(page.stem, kept, id=page.stem, marks=marks)


def run_page(page, blocks):
    names = {
        "__file__": "examples/retrieval/test_app.py",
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
        elif language in ("json", "jsonl"):
            run_json(text, number)
        elif language == "csv":
            run_table(text)
        else:
            assert pytest.importorskip("duckdb").sql(text).fetchall()
