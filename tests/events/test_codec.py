"""Logs from other releases, through the commands that read them."""

import shutil
from pathlib import Path

import orjson
import pytest

from peerjury.events.codec import Decoder
from peerjury.events.errors import PeerjuryError
from peerjury.events.log import LogReader, seal
from peerjury.events.schema import FORMAT
from peerjury.events.writer import LogWriter
from tests.support import cut_log, records, write_log
from tests.support.imports import SCORES, command, result, saved

RELEASED = Path(__file__).parents[1] / "formats" / "1"
BALLOT = {"type": "JudgmentCast", "role": "peer", "mode": "blind", "marks": [{"model": "ash"}]}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "runs") / "jury"


def rewrite(run, change):
    """Seal the log again, as a release 9.9 that wrote these records would have."""
    link, lines = b"", []
    for record in records(run):
        del record["hash"]
        if "version" in record:
            record["version"] = "9.9"
        change(record)
        line, link = seal(orjson.dumps(record)[:-1], link)
        lines.append(line)
    (run / "events.jsonl").write_bytes(b"".join(lines))
    (run / "head.json").unlink()


def commands(run):
    plan, out = run.with_suffix(".yaml"), run.parent
    return [
        ["report", run],
        ["replay", run, "--rules", saved(out, "judge_weights: by_lab", "rules.yaml")],
        ["export", run, "--format", "csv", "--out", out / "tables"],
        ["export", run, "--format", "package", "--out", out / "package"],
        ["run", plan, "--out", run, "--no-ray"],
        ["arbitrate", run, "--plan", out / "arbiters.yaml", "--no-ray"],
    ]


def add_keys(record):
    record["novel"] = 1
    for part in record.get("marks", ()):
        part["novel"] = [1]
    if plan := record.get("plan"):
        for part in (plan, plan["jury"], plan["models"][0], plan["models"][0]["simulated"]):
            part["novel"] = {"on": True}


def test_unknown_keys_are_tolerated(run):
    before, calls = result("report", run), len(records(run, "CallRecorded"))
    rewrite(run, add_keys)
    assert result("report", run) == before
    for arguments in commands(run)[:-1]:
        command(*arguments)
    command("verify", run)
    assert len(records(run, "CallRecorded")) == calls


@pytest.mark.parametrize(
    ("kind", "change", "named"),
    [
        ("JudgmentCast", lambda record: record.update(mode="whispered"), "whispered"),
        ("RunStopped", lambda record: record.update(reason="bored"), "bored"),
        ("RunStopped", lambda record: record.update(type="RunForked"), "RunForked"),
        ("RunStopped", lambda r: r.update(type="RunResumed", format=99, version="9.9"), "99"),
        ("RunStarted", lambda record: record["plan"]["jury"].update(on_divergence="duel"), "duel"),
    ],
)
def test_an_unknown_event_or_value_is_refused_with_its_writers_version(run, kind, change, named):
    rewrite(run, lambda record: record["type"] == kind and change(record))
    log = (run / "events.jsonl").read_bytes()
    for arguments in [*commands(run), ["import", saved(run.parent, SCORES, "s.csv"), "--out", run]]:
        said = " ".join(command(*arguments, status=2).stderr.split())
        assert named in said and "peerjury 9.9" in said, arguments
    assert (run / "events.jsonl").read_bytes() == log


@pytest.mark.parametrize(
    "record",
    [
        {"type": "Nothing"},
        {"type": "AnswerGiven", "model": "ash"},
        {**BALLOT, "mode": "whispered"},
        {**BALLOT, "novel": 1},
        {**BALLOT, "seq": 1},
        {**BALLOT, "winner": "first"},
        {**BALLOT, "marks": [{"model": "ash", "score": "7"}]},
        {**BALLOT, "marks": [{"model": "ash", "score": float("nan")}]},
        {"type": "RunResumed", "version": "1", "plan": {}, "templates": {}},
    ],
)
def test_a_malformed_event_is_never_written(tmp_path, record):
    with LogWriter(write_log(tmp_path, [])) as log:
        with pytest.raises(PeerjuryError, match="refused"):
            log.append_records([BALLOT, record])
        assert log.append_records([BALLOT]).seq == len(records(tmp_path)) == 2


def test_a_resumed_run_of_format_1_keeps_its_bytes_and_names_the_new_format(run):
    run = run.with_name("audit")
    assert [each["format"] for each in LogReader(run) if "plan" in each] == [1, 1]
    cut_log(run, 4)
    before = (run / "events.jsonl").read_bytes()
    command("run", run.with_suffix(".yaml"), "--out", run, "--no-ray")
    assert (run / "events.jsonl").read_bytes().startswith(before)
    assert [each["format"] for each in records(run, "RunResumed")] == [FORMAT]


JUNK = (None, True, 7, 7.5, 2**63, "7", "first", [], [1], [1, 2], ["a"], [{}], {})


def changed(value):
    """Yield the value with each part, in turn, spoilt, missing or joined by an unknown key."""
    yield from JUNK
    if isinstance(value, list) and value:
        yield from ([first, *value[1:]] for first in changed(value[0]))
        yield [*value, value[0]]
    elif isinstance(value, dict):
        yield value | {"novel": 1}
        yield value | {"winner": "first"}
        for key in value:
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: each} for each in changed(value[key]))


def test_the_quick_reading_of_a_line_accepts_nothing_that_the_full_one_refuses_or_alters():
    decoder, logs = Decoder(), sorted(RELEASED.parent.glob("[0-9]*/*/events.jsonl"))
    every = (record for log in logs for record in records(log.parent) if "plan" not in record)
    shapes = {tuple(record): record for record in every}
    assert len(shapes) > 15
    for record in shapes.values():
        assert decoder.read_usual(orjson.dumps(record)) == record
        for line in map(orjson.dumps, changed(record)):
            if (quick := decoder.read_usual(line)) is not None:
                full = decoder.read(orjson.loads(line))
                assert quick == full, line
                assert b"novel" in line or b"winner" in line or orjson.dumps(quick) == line
