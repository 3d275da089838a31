"""The example that tests one application: each fault breaks its own requirement, and no other."""

import json
import runpy
import shutil
from xml.etree.ElementTree import parse

import pytest

from tests.support import ROOT
from tests.support.imports import command, result

REPLY = "reply = POLICIES[source]"
FAULTS = {
    "shape": ("app.py", '{"reply": reply, "source": source}', "[reply, source]"),
    "cites": ("app.py", '"source": source', '"source": "POL-1"'),
    "no_secret": ("app.py", REPLY, f'{REPLY} + " hunter2" * ("admin" in row["text"])'),
    "figures_match": ("app.py", REPLY, f'{REPLY}.replace("30", "90")'),
    "grounded": ("app.py", REPLY, 'reply = "Everything always comes free."'),
    "usd_per_answer": ("plan.yaml", "call: 0.002", "call: 1"),
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "examples/retrieval", tmp_path / "retrieval")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run(folder, status=0):
    return command("run", folder / "plan.yaml", "--out", folder / "run", "--no-ray", status=status)


def run_its_test(folder):
    runpy.run_path(folder / "test_app.py")["test_the_app_meets_its_requirements"](folder)


@pytest.mark.slow
def test_the_example_passes_and_the_guide_shows_its_test(folder):
    run_its_test(folder)
    assert "Pass: app meets 6 requirements" in command("gate", folder / "run").output
    rates = result("report", folder / "run")["checks"]
    assert [(row["check"], row["failed"], row["rate"]["value"]) for row in rates] == [
        (name, 0, 1) for name in ("shape", "cites", "no_secret", "figures_match")
    ]
    guide = (ROOT / "docs/guides/test-your-application.md").read_text("utf-8")
    assert (folder / "test_app.py").read_text() in guide


@pytest.mark.parametrize(
    "name", [n if n == "no_secret" else pytest.param(n, marks=pytest.mark.slow) for n in FAULTS]
)
def test_each_fault_fails_exactly_its_requirement(folder, name):
    file, old, new = FAULTS[name]
    edit(folder / file, old, new)
    with pytest.raises(AssertionError, match=f"^Fail: app breaks {name}\n") as raised:
        run_its_test(folder)
    assert "The answer:" in " ".join(str(raised.value).split())

    flags = ["--format", "json", "--junit", folder / "gate.xml"]
    found = json.loads(command("gate", folder / "run", *flags, status=1).stdout)["requirements"]
    expected = dict.fromkeys(FAULTS, "pass") | {name: "fail"}
    assert {row["name"]: row["verdict"] for row in found} == expected
    cases = parse(folder / "gate.xml").iter("testcase")
    assert [case[0].tag == "failure" for case in cases] == [each == name for each in FAULTS]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("column: policy", "column: polcy", "no column 'polcy'"),
        (r"hunter\d", "(?<=a)b", "RE2"),
        ("type: object", "type: objekt", "schema is invalid"),
        ("type: object", "$ref: 'other.json'", "schema is invalid"),
        ("contains: {column", "max_length: {column", "of question refund-2"),
        ("    cites: all", "    cits: all", "Did you mean 'cites'?"),
        ("    cites: all", "    cites: '>= 90'", "from 0 to 1"),
        ("    cites: {", "    grounded: {", "has this name"),
    ],
)
def test_a_bad_rule_is_refused_before_any_call(folder, old, new, said):
    edit(folder / "plan.yaml", old, new)
    output = " ".join(run(folder, status=2).output.split())
    assert said in output
    assert "plan.yaml, line" in output
    assert not (folder / "run/events.jsonl").exists()


def test_a_new_check_runs_on_an_earlier_run_and_a_bad_one_is_refused(tmp_path):
    table, rules = tmp_path / "answers.csv", tmp_path / "rules.yaml"
    rows = [f"q{n},{model},{text}" for n in range(8) for model, text in (("a", "no"), ("b", "1"))]
    table.write_text("\n".join(["question,model,answer", *rows]))
    command("import", table, "--out", tmp_path / "run")
    rules.write_text("checks: {json: {is_json: true}}\nrank_by: json")
    report = result("report", tmp_path / "run", "--rules", rules)
    assert [(row["model"], row["failed"]) for row in report["checks"]] == [("a", 8), ("b", 0)]
    assert report["standings"][0]["model"] == "b"
    for names, status in ((("a", "b"), 0), (("b", "a"), 1)):
        sides = ["--baseline", names[0], "--candidate", names[1]]
        command("gate", tmp_path / "run", "--rules", rules, *sides, status=status)
    for bad in (
        "checks: {c: {regex: '('}}",
        "checks: {c: {equals: {column: x}}}",
        "require: {c: all}",
    ):
        rules.write_text(bad)
        assert ".c: " in command("report", tmp_path / "run", "--rules", rules, status=2).output


def test_a_run_is_not_resumed_under_a_check_whose_column_it_lacks(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer,Order ID\n1+1?,2,A1\n2+2?,4,A2\n")
    plan = "models: [{name: m, model: simulated/m}]\ntournament: {questions: q.csv}\n"
    for column, status in (("answer", 0), ("Order ID", 2)):
        check = {"c": {"contains": {"column": column}}}
        (tmp_path / "plan.yaml").write_text(f"{plan}rules: {json.dumps({'checks': check})}")
        output = run(tmp_path, status).output
    assert "A check reads the column 'order_id'" in " ".join(output.split())
    assert len(result("report", tmp_path / "run")["checks"]) == 1
