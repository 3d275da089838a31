"""PeerRank's phase files, with the oddities that its runs have."""

import json

import pytest

from tests.support import data
from tests.support.imports import command, events, facts, marks, result, saved

TEXT = "Why?"
ANSWERS = {
    "a": {"text": "Because.", "cost": 0.5},
    "b": {"text": "So."},
    "c": {"text": "Error: 500"},
}
PHASES = {
    1: {
        "questions_by_model": {"a": [{"category": "logic", "question": TEXT}], "b": ["Error: 429"]}
    },
    2: {"questions": [{"source": "a", "category": "logic", "text": TEXT, "answers": ANSWERS}]},
    3: {
        "evaluations_by_mode": {
            "shuffle_blind": {
                "a": {TEXT: {"b": {"score": "8/10", "flags": ["evasive"]}, "c": {"score": 1}}},
                "b": {TEXT: {}},
                "c": {TEXT: {"a": 6, "b": {"score": 85}, "c": 1}},
            },
            "blind_only": {"a": {TEXT: {"b": 5, "a": 7}}, "b": {}, "c": {}},
        }
    },
}


@pytest.fixture
def phases(tmp_path):
    return {
        number: saved(
            tmp_path, json.dumps({"phase": number, **content}, indent=2), f"{number}.json"
        )
        for number, content in PHASES.items()
    }


def test_oddities(phases, tmp_path):
    run = tmp_path / "run"
    done = result("import", phases[3], phases[1], phases[2], "--out", run)
    keys = ("mode", "judge", "model", "score", "rejected", "position")
    assert [tuple(map(mark.get, keys)) for mark in marks(run)] == [
        ("blind", "a", "b", 8, None, None),
        ("blind", "a", "a", None, None, None),
        ("blind", "c", "a", 6, None, None),
        ("blind", "c", "b", None, "85", None),
        ("fixed", "a", "a", 7, None, 1),
        ("fixed", "a", "b", 5, None, 2),
    ]
    assert "2 scores for answers that failed" in done["warnings"][0]
    report = result("report", run)
    assert (report["coverage"]["failed_answers"], report["coverage"]["failed_ballots"]) == (1, 1)
    assert not report["simulated"]
    assert [(each["asker"], each["text"]) for each in events(run, "QuestionAsked")] == [("a", TEXT)]


def test_phases_may_come_one_at_a_time_unless_a_failure_was_scored(phases, tmp_path):
    command("import", *phases.values(), "--out", tmp_path / "together")
    for file in phases.values():
        command("import", file, "--out", tmp_path / "apart")
    assert facts(tmp_path / "apart") == facts(tmp_path / "together")
    assert "without its phase 2" in command("import", phases[3], "--out", tmp_path / "late").stderr
    assert "new run" in command("import", phases[2], "--out", tmp_path / "late", status=2).stderr


def test_two_revisions_are_not_mixed(phases, tmp_path):
    saved(tmp_path, json.dumps({"revision": "v2", **PHASES[2]}), "other.json")
    done = command("import", tmp_path, "--out", tmp_path / "run", status=2)
    assert "more than one run" in done.stderr


def test_the_sample_as_a_folder_or_a_pattern(tmp_path):
    folder = data("peerrank")
    added = result("import", folder, "--out", tmp_path / "folder")["added"]
    assert (added["questions"], added["answers"], added["scores"]) == (15, 75, 1125)
    command("import", *sorted(folder.iterdir(), reverse=True), "--out", tmp_path / "files")
    assert facts(tmp_path / "files") == facts(tmp_path / "folder")
