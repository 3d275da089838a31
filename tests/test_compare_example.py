"""The example that needs no keys, and the starter plan for the same job."""

import shutil
from collections import Counter

import pytest
import yaml

from tests.support import ROOT, engine, records
from tests.support.imports import command, result

PLANTED = ["large-strict", "large-warm", "small-strict", "small-warm"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    shutil.copytree(ROOT / "examples", folder / "examples")
    command("run", folder / "examples/compare.yaml", "--out", folder / "runs/compare", "--no-ray")
    return folder


def order(standings):
    return [row["model"] for row in standings if row["model"] != "quoting-bot"]


def test_two_prompts_on_two_models_and_a_function_are_ranked_on_four_criteria(folder):
    run = folder / "runs/compare"
    asked = {each["question"]: each for each in records(run, "QuestionAsked")}
    assert all(each["context"] and len(each["messages"]) == 3 for each in asked.values())
    quotes = [each for each in records(run, "AnswerGiven") if each["model"] == "quoting-bot"]
    assert len(quotes) == 18
    assert all(each["text"] in asked[each["question"]]["context"] for each in quotes)

    report = result("report", run)
    assert order(report["standings"]) == PLANTED
    assert [warning[:10] for warning in report["warnings"]] == ["Simulated:"]
    leaders = [each["standings"][0]["model"] for each in report["criteria"]]
    assert leaders == ["large-strict", "large-strict", "large-warm", "large-strict"]
    weighed = result("report", run, "--rules", folder / "examples/compare-rules.yaml")
    assert weighed["standings"][0]["model"] == "large-warm"


def test_the_second_plan_judges_the_same_answers_in_pairs_and_pays_for_none(folder):
    # Without its file the function cannot have answered again.
    (folder / "examples/compare-bot.py").unlink()
    first, run = folder / "runs/compare", folder / "runs/pairs"
    command("run", folder / "examples/compare-pairs.yaml", "--out", run, "--no-ray")
    calls = Counter((call["step"], call["model"]) for call in records(run, "CallRecorded"))
    assert calls == {("judge", "oak"): 18 * 5 * 4, ("judge", "yew"): 18 * 5 * 4}

    def answers(run):
        return {(a["question"], a["model"]): a["text"] for a in records(run, "AnswerGiven")}

    assert answers(run) == answers(first)
    report = result("report", run)
    assert order(report["standings"]) == PLANTED
    consistency = {judge["judge"]: judge["consistency"] for judge in report["judges"]}
    assert consistency["oak"] < consistency["yew"]
    command("verify", run)


def test_the_starter_runs_blind_with_contestants_apart_from_judges(tmp_path):
    command("init", "compare", "--out", tmp_path / "plan.yaml")
    plan = yaml.safe_load((tmp_path / "plan.yaml").read_text("utf-8"))
    for model in plan["models"]:
        model["model"] = f"simulated/{model['model'].split('/')[0]}"
    engine.run(engine.saved(plan, tmp_path), run := tmp_path / "run")
    calls = {(call["step"], call["model"]) for call in records(run, "CallRecorded")}
    assert calls == {
        *(("answer", "current"), ("answer", "candidate")),
        *(("judge", "claude"), ("judge", "gemini")),
    }
    assert {each["mode"] for each in records(run, "JudgmentCast")} == {"blind"}
    assert [each["scores"] for each in result("report", run)["criteria"]] == [8] * 3
