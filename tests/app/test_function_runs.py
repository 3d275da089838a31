"""What runs of users' functions withhold, and what they say when those functions fail."""

import json
import shutil

import pytest

import peerjury
from peerjury.events.errors import BadInput
from peerjury.events.plan import named_columns
from peerjury.events.plan.named_columns import EXPECTED_COLUMNS
from peerjury.report.decision import result_sentences
from tests.support import ROOT

FUNCTIONS = """
import json
def spy(row): return json.dumps(row)
def good(row): return "ok"
def mixed(row): return "bad" if int(row["text"]) % 2 else "ok"
def crash(row): return "ok" if int(row["text"]) % 4 == 0 else 1 / 0
def judge(row): return int(row["answer"] == "ok")
def broken(row): return 1 / (int(row["text"]) % 2)
def check(row): return row["ideal"] == "GOLD" and row["target"] == ""
"""


def plan_of(folder, roles, questions, **more):
    (folder / "f.py").write_text(FUNCTIONS)
    models = [
        {"name": name, "model": f"python/{folder}/f.py:{name}", "roles": [role]}
        for name, role in roles.items()
    ]
    return {"models": models, "tournament": {"questions": questions, "scale": [0, 1], **more}}


def numbers(count):
    return [{"text": str(n)} for n in range(count)]


def test_expected_answers_reach_checks_and_no_contestant(tmp_path, monkeypatch):
    row = dict.fromkeys(sorted(EXPECTED_COLUMNS), "GOLD") | {"target": ""}
    row |= {"text": "1", "tier": "a"}
    plan = plan_of(tmp_path, {"spy": "answer", "check": "check"}, [row])
    run = peerjury.run(plan, tmp_path / "run", use_ray=False)
    (seen,) = map(json.loads, run.table("answers")["answer"].to_pylist())
    assert (seen["tier"], EXPECTED_COLUMNS & seen.keys()) == ("a", set())
    assert [each.passed for each in run.report().checks] == [1]
    with monkeypatch.context() as patch:
        patch.setattr(named_columns, "EXPECTED_COLUMNS", frozenset())
        old = peerjury.run(plan, tmp_path / "old", use_ray=False)
    assert "GOLD" in old.table("answers")["answer"][0].as_py()
    assert len(peerjury.run(plan, tmp_path / "old", use_ray=False).table("calls")) == 2


@pytest.mark.parametrize("questions", [90, 30, 24])
def test_a_run_with_many_crashes_did_not_stop_early_and_met_its_goal(tmp_path, questions):
    roles = {"good": "answer", "crash": "answer", "judge": "judge"}
    goal = {"gate": {"baseline": "good", "candidate": "crash"}}
    plan = plan_of(tmp_path, roles, numbers(questions), goal=goal)
    with pytest.warns(UserWarning, match="The run ended, but too much of its work failed"):
        run = peerjury.run(plan, tmp_path / "run", use_ray=False)
    report = run.report()
    assert not any("stopped early" in each for each in report.warnings)
    assert report.stopping.met
    assert peerjury.gate(run, baseline="good", candidate="crash").verdict == "fail"


def test_many_crashes_do_not_meet_a_goal_that_the_gate_cannot_decide(tmp_path):
    roles = {"good": "answer", "crash": "answer", "judge": "judge"}
    goal = {"gate": {"baseline": "good", "candidate": "crash"}}
    plan = plan_of(tmp_path, roles, numbers(5), goal=goal)
    with pytest.warns(UserWarning, match="too much of its work failed"):
        run = peerjury.run(plan, tmp_path / "run", use_ray=False)
    assert (peerjury.gate(run).verdict, run.report().stopping.met) == ("inconclusive", False)


def test_equal_figures_are_no_tie_where_scores_are_missing(tmp_path):
    roles = {"good": "answer", "mixed": "answer", "broken": "judge"}
    questions = [{"text": str(n)} for n in (1, 2, 3, 5, 7)]
    run = peerjury.run(plan_of(tmp_path, roles, questions), tmp_path / "run", use_ray=False)
    headline = result_sentences(run.report())[0]
    assert "tied" not in headline
    assert "1 of 5 for good" in headline


def test_a_count_of_failed_answers_is_never_negative(tmp_path):
    plan = plan_of(tmp_path, {"good": "answer", "mixed": "answer", "judge": "judge"}, numbers(12))
    (tmp_path / "f.py").write_text(FUNCTIONS.replace("return int(row", "return 1 / int(row"))
    coverage = peerjury.run(plan, tmp_path / "run", use_ray=False).report().coverage
    assert (coverage.failed_answers, coverage.scored_lowest, coverage.failed_ballots) == (0, 0, 6)


def test_checks_are_refused_on_an_audit(tmp_path):
    run = peerjury.open_run(shutil.copytree(ROOT / "tests/formats/2/audit", tmp_path / "run"))
    with pytest.raises(BadInput, match="no answers for a check to read"):
        run.report(rules={"checks": {"e": {"contains": "e"}}})
