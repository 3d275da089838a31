"""A simulated run of release ef0db3d, whose function read the columns `topic` and `ticket`."""

import shutil
from pathlib import Path

import pytest

from peerjury.app.running import run_plan
from peerjury.events.log import LogReader
from tests.support import cut_log, records


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "upgrades" / "other-columns", tmp_path / "old")


def test_other_columns_become_metadata(folder):
    first = next(each for each in LogReader(folder / "run") if each["type"] == "QuestionAsked")
    assert "other_columns" not in first
    cells = [(cell["name"], cell["value"]) for cell in first["metadata"]]
    assert cells == [("topic", "law"), ("ticket", "T1")]


def test_a_resumed_function_is_still_given_them(folder):
    def calls():
        return sorted(each["prompt_sha256"] for each in records(folder / "run", "CallRecorded"))

    whole = calls()
    cut_log(folder / "run", records(folder / "run", "AnswerGiven")[0]["seq"])
    assert run_plan(folder / "plan.yaml", folder / "run", use_ray=False).reason == "complete"
    assert calls() == whole


def test_its_answers_are_reused(folder):
    plan = (folder / "plan.yaml").read_text().replace("modes:", "answers: [run], modes:")
    (folder / "plan.yaml").write_text(plan)
    run_plan(folder / "plan.yaml", folder / "new", use_ray=False)
    assert {each["step"] for each in records(folder / "new", "CallRecorded")} == {"judge"}
