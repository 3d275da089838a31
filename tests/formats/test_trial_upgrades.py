"""Release 0.2.0 stored both trials and repeated ballots as `repeat`. It wrote these runs."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from peerjury.events.codec import Decoder
from peerjury.events.log import LogReader
from peerjury.events.schema import FORMAT
from peerjury.projections.cache import open_tables
from tests.support.imports import imported, result
from tests.support.logs import rules_file

RUNS = Path(__file__).parent / "upgrades"


def numbers(name, kind):
    """Count the events of a kind, or the marks on ballots, by trial and repeat."""
    return Counter(
        (part.get("trial", 0), record.get("repeat", 0))
        for record in LogReader(RUNS / name)
        if record["type"] == kind
        for part in record.get("marks", [record])
    )


@pytest.mark.parametrize("name", ["repeated-answers", "repeated-ballots", "repeated-failures"])
def test_the_standings_are_those_that_the_release_reported(tmp_path, name):
    run = shutil.copytree(RUNS / name, tmp_path / "run")
    rules = rules_file(tmp_path, failed_answers="exclude")  # That release's default.
    assert result("verify", run)["ok"]
    reported = json.loads((run / "standings.json").read_text())
    found = result("report", run, "--rules", rules)["standings"]
    assert [{key: row[key] for key in reported[0]} for row in found] == reported


def test_repeated_answers_become_trials_and_their_scores_follow():
    # The epochs were 1 to 3. With two judges, the release also stored the first one unnumbered.
    answers = {(0, 0): 12, (1, 0): 12, (2, 0): 12, (3, 0): 11}
    assert numbers("repeated-answers", "AnswerGiven") == answers
    assert numbers("repeated-answers", "WorkFailed") == {(3, 0): 1}
    assert numbers("repeated-answers", "JudgmentCast") == {(1, 0): 24, (2, 0): 24, (3, 0): 22}
    assert numbers("repeated-failures", "WorkFailed") == {(0, 0): 2, (1, 0): 2, (2, 0): 2}


def test_repeated_ballots_on_one_answer_stay_repeats():
    assert numbers("repeated-ballots", "JudgmentCast") == {(0, 0): 12, (0, 1): 12}


def test_old_ballots_and_answers_are_upgraded_on_the_fast_path():
    header, *lines = (RUNS / "repeated-failures/events.jsonl").read_bytes().splitlines()
    fast, full, slow = Decoder(), Decoder(), set()
    for decoder in (fast, full):
        decoder.take_header(json.loads(header))
    for line in lines:
        if (record := fast.read_usual(line)) is None:
            record = fast.read(json.loads(line))
            slow.add(json.loads(line)["type"])
        assert record == full.read(json.loads(line))
    assert slow <= {"AnswerRepeated"}


def test_trials_imported_into_an_old_run_come_under_the_new_format(tmp_path):
    run = shutil.copytree(RUNS / "repeated-ballots", tmp_path / "run")
    imported(tmp_path, "question,model,trial,answer,judge,score\nq0,a,1,New,j,2\n")
    assert [each["format"] for each in LogReader(run) if "format" in each] == [2, FORMAT]


@pytest.mark.parametrize("release", ["1", "2"])
def test_an_import_into_an_old_run_with_calls_comes_under_the_new_format(tmp_path, release):
    run = shutil.copytree(Path(__file__).parent / release / "tournament", tmp_path / "run")
    before = open_tables(run).state
    imported(tmp_path, "question,model,trial,answer,judge,score\nq0,a,1,New,j,2\n")
    after = open_tables(run).state
    assert after.header["format"] == FORMAT
    assert (after.plan, after.header["templates"]) == (before.plan, before.header["templates"])
    assert after.header.get("masking", 1) == before.header.get("masking", 1)
    assert after.last_stop["reason"] == before.last_stop["reason"]
