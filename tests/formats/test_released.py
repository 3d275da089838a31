"""Logs that a release wrote open, whole, in this one. Never regenerate or edit them.

Each numbered folder holds small simulated runs in that log format, the plans that made them, and
in `expected.json` what that release reported.
"""

import json
import shutil
from pathlib import Path

import pytest

import peerjury
from peerjury.app.verifying import verify
from peerjury.events.log import LogReader
from peerjury.events.packed import PACKED_TYPES
from peerjury.events.schema import EVENT_TYPES, FORMAT, LINE_KEYS, from_record
from peerjury.version import VERSION
from tests.support import records

HERE = Path(__file__).parent
RUNS = sorted(log.parent.relative_to(HERE).as_posix() for log in HERE.glob("[0-9]*/*/events.jsonl"))


@pytest.fixture
def run(request, tmp_path):
    """A copy, since reading leaves a cache."""
    return shutil.copytree(HERE, tmp_path / "formats") / request.param


def assert_holds(found, expected, where=""):
    """Later releases may add keys, and may drop or change none."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, value in enumerate(expected):
            assert_holds(found[index], value, f"{where}[{index}]")
    else:
        assert found == pytest.approx(expected, abs=1e-4), where


def test_every_released_format_has_a_fixture():
    """`make.py` writes the current format's when it is released."""
    newest = FORMAT - 1 if ".dev" in VERSION else FORMAT
    assert {f"{number}/tournament" for number in range(1, newest + 1)} <= set(RUNS)


@pytest.mark.skipif(".dev" in VERSION, reason="The format may still gain events.")
def test_the_fixtures_of_the_current_format_hold_every_kind_of_event():
    runs = [HERE / run for run in RUNS if run.startswith(f"{FORMAT}/")]
    stored = {line["type"] for run in runs for line in LogReader(run, packed=True)}
    assert stored == {*EVENT_TYPES, *PACKED_TYPES}


@pytest.mark.parametrize("run", RUNS, indirect=True)
def test_every_field_of_every_event_is_read(run):
    read = [from_record(record).model_dump(mode="json") for record in LogReader(run)]
    stored = [{k: v for k, v in line.items() if k not in LINE_KEYS} for line in records(run)]
    assert_holds(read, stored)


@pytest.mark.parametrize("run", RUNS, indirect=True)
def test_it_verifies_and_reports_what_it_did_then(run):
    assert verify(run).problems == []
    expected = json.loads((run.parent / "expected.json").read_bytes())[run.name]
    # Before format 3, failed answers were left out by default.
    then = peerjury.Rules(failed_answers="exclude") if int(run.parent.name) < 3 else None
    assert_holds(peerjury.open_run(run).report(then).to_dict(), expected)


@pytest.mark.parametrize("run", [run for run in RUNS if "import" not in run], indirect=True)
def test_running_its_plan_again_pays_for_nothing(run):
    before = records(run, "CallRecorded")
    peerjury.run(run.with_suffix(".yaml"), run, use_ray=False)
    assert records(run, "CallRecorded") == before
