"""What many tests need: the real command, a log made of given events, and the reference data."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from peerjury.events.packed import unpacked
from peerjury.events.schema import FORMAT, RunStarted
from peerjury.events.writer import LogWriter

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("PEERJURY_TEST_DATA", ROOT.parent / "shared" / "data"))
COMMAND = [sys.executable, "-m", "peerjury"]


def peerjury(*arguments, status=0, env=None, cwd=None, timeout=600):
    """Run the command line in a process of its own, and check its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def json_of(*arguments, **options):
    return json.loads(peerjury(*arguments, "--format", "json", **options).stdout)


def data(name):
    """Return a file of the published reference data, or skip the test."""
    if not (DATA / name).exists():
        pytest.skip(f"the reference data {name} is absent; set PEERJURY_TEST_DATA to its folder")
    return DATA / name


def write_log(folder, events, *, kind="import", plan=None, scale=(1, 10), date="2026-01-15"):
    start = RunStarted(
        format=FORMAT,
        version="test",
        kind=kind,
        date=date,
        seed=0,
        scale=scale,
        plan=plan or {},
        templates={},
    )
    with LogWriter(folder) as log:
        log.append([start, *events])
    return folder


def records(folder, kind=None):
    lines = map(json.loads, (folder / "events.jsonl").read_bytes().splitlines())
    events = (event for line in lines for event in unpacked(line))
    return [event for event in events if kind in (None, event["type"])]


def cut_log(folder, lines):
    """Leave what a crash after this many lines would have left."""
    log = folder / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:lines]))
    (folder / "head.json").unlink(missing_ok=True)
