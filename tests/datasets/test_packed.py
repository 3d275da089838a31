"""A large table of battles is logged in columns, and means exactly what single events would."""

import csv
import io
import json
import random
import shutil
from pathlib import Path

import pytest

import peerjury
from peerjury.app.verifying import verify
from peerjury.datasets.readers import arrays
from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
from peerjury.events.log import LogReader, seal
from peerjury.events.writer import LogWriter
from tests.support.imports import assert_cache_is_true, command, imported, result, saved

KEY = "sk-proj-Zq8Lm2Vx9Rt4Kp7Wn3Bc6Hd1"
FIELDS = ("question", "category", "judge", "role", "model_a", "model_b", "winner", "reason")


def battles(count, fields=(*FIELDS, "trial_a")):
    """Some lack a winner, a question or a judge, and some have a model battle itself."""
    chance, file = random.Random(0), io.StringIO()
    table = csv.DictWriter(file, fields, extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    for row in range(count):
        table.writerow(
            {
                "question": f"v{row}" if row % 40 else "",
                "category": f"c{row % 3}",
                "judge": chance.choice(["ann", "bo", ""]),
                "role": "person" if row % 7 == 0 else "peer",
                "model_a": chance.choice("mnop"),
                "model_b": "m" if row % 50 == 0 else chance.choice("rst"),
                "winner": chance.choice(["model_a", "model_b", "tie", "tie (bothbad)"] * 9 + [""]),
                "reason": f"it printed {KEY}" if row % 100 == 1 else "",
                "trial_a": chance.choice([0, 0, 1]),
            }
        )
    return file.getvalue()


def lines(run):
    return (run / "events.jsonl").read_bytes().splitlines(keepends=True)


def read(run):
    return [{k: v for k, v in each.items() if k not in ("at", "hash")} for each in LogReader(run)]


@pytest.fixture(autouse=True)
def short_lines(monkeypatch):
    monkeypatch.setattr(arrays, "_PACKED_ROWS", 500)


@pytest.fixture
def run(tmp_path):
    imported(tmp_path, battles(1200))
    return tmp_path / "run"


def test_packed_events_are_those_that_single_lines_would_hold(run, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "FEWEST_PACKED", 10**9)
    (other := tmp_path / "other").mkdir()
    said = imported(other, battles(1200))
    added, single = said["added"], other / "run"
    left_out = said["files"][0]["left_out"]["self_battle"]
    assert added["battles"] + added["failed_ballots"] + left_out == 1200
    assert len(lines(run)) < 60 < 2000 < len(lines(single))
    assert read(run)[2:] == read(single)[2:]
    packed, plain = (peerjury.open_run(each) for each in (run, single))
    assert packed.table("battles") == plain.table("battles")
    assert packed.report().standings == plain.report().standings
    assert len(list(packed.events())) == verify(run).events == verify(single).events
    assert verify(run).problems == []


def test_secrets_are_redacted(run):
    assert KEY.encode() not in b"".join(lines(run))
    assert "it printed [leaked secret: API key]" in {each.get("reason") for each in read(run)}


@pytest.mark.parametrize("fields", [FIELDS, ("model_a", "model_b", "winner")])
@pytest.mark.parametrize("format", [None, "1", "2"])
def test_a_grown_table_adds_only_its_new_rows(tmp_path, fields, format):
    if format:
        shutil.copytree(Path(__file__).parents[1] / "formats" / format / "import", tmp_path / "run")
    first = imported(tmp_path, battles(1200, fields))["added"]
    more = imported(tmp_path, battles(1500, fields))["added"]
    (fresh := tmp_path / "fresh").mkdir()
    whole = imported(fresh, battles(1500, fields))["added"]
    for name in ("battles", "questions"):
        assert first[name] + more[name] == whole[name]
    assert verify(tmp_path / "run").problems == []


def test_known_verdicts_in_another_order_are_left_out(tmp_path):
    rows = [f"q{row},ann,m,n,model_{'ab'[row % 2]}\n" for row in range(1100)]
    header = "question,judge,model_a,model_b,winner\n"
    imported(tmp_path, header + "".join(rows[:1050]))
    said = imported(tmp_path, header + "".join(reversed(rows)))
    assert (said["added"]["battles"], said["files"][0]["left_out"]) == (50, {"duplicate": 1050})


def test_an_export_imports_as_the_same_battles(run, tmp_path):
    command("export", run, "--format", "csv", "--out", tmp_path / "tables")
    result("import", tmp_path / "tables", "--out", again := tmp_path / "again")
    assert_cache_is_true(again)
    before, after = (peerjury.open_run(each).report().standings for each in (run, again))
    assert before == after


def test_long_reasons_make_shorter_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_PACKED_BYTES", 50_000)
    rows = "".join(f"m,n,tie,{'why ' * 250}{row}\n" for row in range(1000))
    saved(tmp_path, "model_a,model_b,winner,reason\n" + rows)
    result("import", tmp_path / "table.csv", "--out", tmp_path / "run")
    assert 40_000 < max(map(len, lines(tmp_path / "run"))) < 60_000


@pytest.mark.parametrize("at", [6, 7, -1])
def test_an_edit_is_refused_at_its_line(run, at):
    log = lines(run)
    log[at] = log[at].replace(b"peer", b"juror", 1)
    (run / "events.jsonl").write_bytes(b"".join(log))
    line = at % len(log) + 1
    with pytest.raises(LogDamaged, match=f"line {line} was changed"):
        peerjury.open_run(run)
    assert [problem.line for problem in verify(run).problems] == [line]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_a": ["m", "n"]}, "unequal lengths"),
        ({"winner": []}, "unequal lengths"),
        ({"mode": ["aloud"]}, "not a valid Battles"),
        ({"seq": 9}, "holds event 9"),
    ],
)
def test_a_sealed_line_that_is_not_sound_is_refused(run, change, words):
    log = lines(run)
    last, record = json.loads(log[5]), json.loads(log[6]) | change
    del record["hash"]
    line = seal(json.dumps(record).encode()[:-1], last["hash"].encode())[0]
    with LogWriter(run) as writer, pytest.raises(PeerjuryError, match="refused"):
        writer.append_records(
            [{k: v for k, v in record.items() if k not in ("at", "seq")} | change]
        )
    (run / "events.jsonl").write_bytes(b"".join([*log[:6], line]))
    with pytest.raises((BadInput, LogDamaged), match=f"line 7 .*{words}"):
        read(run)
