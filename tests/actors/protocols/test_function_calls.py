"""Python functions as checks and judges, and a function's own context, in real processes."""

import json
from collections import Counter
from pathlib import Path

import pytest

import peerjury
from peerjury.actors.protocols.sent_prompts import exact_prompts
from tests.support import cut_log, records
from tests.support.imports import command

APP = """
import os
def good(row):
    return {"answer": row["text"].upper(), "context": ["Passage one.", os.environ["APP_API_KEY"]],
            "cost_usd": 0.25}
def bad(row):
    return row["text"].upper() if row["id"] == "q0" else "no"
"""
CHECKS = """
import json, pathlib
def loud(row):
    with open(pathlib.Path(__file__).with_name("calls"), "a") as file:
        file.write(json.dumps(row) + "\\n")
    return row["answer"].isupper()
def odd(row):
    if row["id"] == "q0": raise ValueError("broken")
    return {"q1": "yes", "q2": None, "q3": {"score": False, "reason": "Too short."}}[row["id"]]
"""
REWARD = """
def score(row):
    return {"score": 9 if row["answer"].isupper() else 2, "reason": "By its case."}
def odd(row):
    return {"q1": 11, "q2": float("nan"), "q3": True}[row["id"]]
"""


def function(name, target, role="answer"):
    return {"name": name, "model": f"python/{target}", "roles": [role], "concurrency": 1}


GOOD, BAD = function("good", "app.py:good"), function("bad", "app.py:bad")
LOUD = function("loud", "checks.py:loud", "check")
JUDGE = function("reward", "reward.py:score", "judge")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APP_API_KEY", "sk-Zq81x0PbT4mW9cLd72Hn")
    for name, text in (("app.py", APP), ("checks.py", CHECKS), ("reward.py", REWARD)):
        (tmp_path / name).write_text(text, "utf-8")

    def started(*models, count=4, section=None, **top):
        rows = [f"q{n},say {n},SAY {n},order-{n}" for n in range(count)]
        (tmp_path / "q.csv").write_text("\n".join(["id,text,reference,order", *rows]), "utf-8")
        if "jury" not in top:
            top["tournament"] = {"questions": "q.csv", "modes": ["blind"], **(section or {})}
        return peerjury.run({"models": list(models), **top}, "run", use_ray=False)

    return started


def calls():
    return Counter(each["model"] for each in records(Path("run"), "CallRecorded"))


def failed(report):
    return {(each.check, each.model): (each.failed, each.unknown) for each in report.checks}


def test_a_check_sees_the_row_runs_once_and_runs_again_when_edited(run, tmp_path):
    report = run(GOOD, BAD, LOUD, rules={"rank_by": "loud"}).report()
    assert failed(report) == {("loud", "good"): (0, 0), ("loud", "bad"): (3, 0)}
    assert [(row.model, row.pass_rate.value) for row in report.standings] == [
        ("good", 1),
        ("bad", 0.25),
    ]
    rows = map(json.loads, (tmp_path / "calls").read_text("utf-8").splitlines())
    assert next(row for row in rows if row["id"] == "q1" and row["answer"] == "no") == {
        **{"id": "q1", "text": "say 1", "reference": "SAY 1", "order": "order-1", "answer": "no"},
        "messages": [{"role": "user", "content": "say 1"}, {"role": "assistant", "content": "no"}],
    }
    run(GOOD, BAD, LOUD)
    assert calls() == {"good": 4, "bad": 4, "loud": 8}

    (tmp_path / "checks.py").write_text(CHECKS.replace("isupper()", "islower()  "), "utf-8")
    for _ in range(2):
        report = run(GOOD, BAD, LOUD).report()
        assert failed(report) == {("loud", "good"): (4, 0), ("loud", "bad"): (1, 0)}
        assert calls() == {"good": 4, "bad": 4, "loud": 16}
    assert all(each.text for each in exact_prompts("run"))

    # Killed as the second edition began: what the first one said no longer stands.
    cut_log(
        tmp_path / "run",
        max(r["seq"] for r in records(Path("run"), "RunResumed") if "reopened" in r),
    )
    assert set(failed(peerjury.open_run("run").report()).values()) == {(0, 4)}


def test_a_crash_or_a_value_that_is_no_verdict_is_never_a_pass_or_a_score(run):
    odd = function("odd", "checks.py:odd", "check"), function("judge", "reward.py:odd", "judge")
    report = run(BAD, *odd).report()
    assert failed(report) == {("odd", "bad"): (1, 3)}
    assert (report.coverage.scores, report.standings[0].peer_score.value) == (1, 10)
    run(BAD, *odd)
    assert calls() == {"bad": 4, "odd": 4, "judge": 4}


def test_a_function_judges_a_tournament_and_an_edit_is_refused(run, tmp_path):
    report = run(GOOD, BAD, JUDGE).report()
    assert [(row.model, row.peer_score.value) for row in report.standings] == [
        ("good", 9),
        ("bad", 3.75),
    ]
    run(GOOD, BAD, JUDGE)
    assert calls()["reward"] == 8
    (tmp_path / "reward.py").write_text(REWARD.replace("9", "10"), "utf-8")
    with pytest.raises(peerjury.BadInput, match="reward has changed"):
        run(GOOD, BAD, JUDGE)


@pytest.mark.slow
def test_a_function_judge_settles_a_goal(run):
    report = run(GOOD, BAD, JUDGE, count=400, section={"goal": "winner"}).report()
    assert report.stopped.reason == "settled"
    assert calls()["reward"] <= calls()["good"] + calls()["bad"] < 400


@pytest.mark.parametrize("kind", ["jury", "tournament"])
def test_given_answers_are_checked_and_judged_with_their_own_context(run, tmp_path, kind):
    rows = "question,question_text,model,answer,context\nq,Why?,a,SO,Book A\nq,Why?,b,so,Book B"
    (tmp_path / "a.csv").write_text(rows, "utf-8")
    section = {
        "rubric": "Faithful.",
        "scale": [1, 10],
        "items" if kind == "jury" else "answers": "a.csv",
    }
    model = {"name": "model", "model": "simulated/judge", "roles": ["judge"]}
    plan = {"models": [LOUD, JUDGE, model], kind: section}
    report = peerjury.run(plan, "run", use_ray=False).report()
    assert failed(report) == {("loud", "a"): (0, 0), ("loud", "b"): (1, 0)}
    cast = [each for each in records(Path("run"), "JudgmentCast") if each["judge"] == "reward"]
    assert sorted((m["model"], m["score"]) for b in cast for m in b["marks"]) == [
        ("a", 9),
        ("b", 2),
    ]
    shown = "".join(each.text for each in exact_prompts("run") if each.model == "model")
    assert "Book A\n\n[Answer]\nSO" in shown and "Book B\n\n[Answer]\nso" in shown


def test_judges_see_a_functions_context_without_its_secrets(run, tmp_path):
    judge = {"name": "judge", "model": "simulated/judge", "roles": ["judge"]}
    report = run(GOOD, judge, count=2).report()
    context = "Passage one.\n\n[leaked secret: APP_API_KEY]"
    assert {each["context"] for each in records(Path("run"), "AnswerGiven")} == {context}
    ballots = [each.text for each in exact_prompts("run") if each.model == "judge"]
    assert len(ballots) == 2 and all(context in text for text in ballots)
    command("export", "run", "--format", "csv", "--out", "tables")
    command("import", "tables", "--out", "copy")
    assert {each["context"] for each in records(Path("copy"), "AnswerGiven")} == {context}
    assert "Zq81x0" not in (tmp_path / "run" / "events.jsonl").read_text("utf-8")
    assert {row.model: row.usd for row in report.cost.by_model}["good"] == 0.5


def test_check_prices_functions_that_judge_or_check(run):
    run(GOOD, BAD)
    priced = [each | {"price": {"call": 0.5}} for each in (LOUD, JUDGE)]
    section = {"questions": "q.csv", "modes": ["blind"]}
    plan = {"models": [GOOD, BAD, *priced], "tournament": section}
    for out in (None, "run"):
        found = {each.model: each.estimate.usd for each in peerjury.check(plan, out=out).models}
        assert (found["loud"], found["reward"]) == (4, 4)


@pytest.mark.parametrize(
    ("models", "more", "message"),
    [
        ([GOOD, BAD, JUDGE], {"section": {"ballot": "pairwise"}}, "one answer at a time"),
        ([GOOD, {"name": "m", "model": "simulated/m", "roles": ["check"]}], {}, "for a function"),
        ([GOOD, LOUD], {"rules": {"rank_by": "lod"}}, "Did you mean 'loud'"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_any_call(run, tmp_path, models, more, message):
    with pytest.raises(peerjury.BadInput, match=message):
        run(*models, **more)
    assert not (tmp_path / "run").exists()
