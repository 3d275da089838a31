"""What any store must do. To test another, add it to the fixture `location`."""

import hashlib
import pickle
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

import peerjury
from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
from peerjury.events.log import LogReader, has_log, log_contains
from peerjury.events.schema import QuestionAsked
from peerjury.events.store import existing_store, open_store
from peerjury.events.store.base import Head
from peerjury.events.store.locks import RunLocked
from peerjury.events.writer import LogWriter
from peerjury.server.pages.app import page_routes
from tests.support import write_log
from tests.support.logs import command

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["files", "bucket"])
def location(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.getfixturevalue("bucket").run if request.param == "bucket" else f"{tmp_path}/run"


@pytest.fixture
def store(location):
    write_log(location, asked("a", "b"))
    return open_store(location)


def asked(*names, **fields):
    return [QuestionAsked(question=name, **fields) for name in names]


def append(store, events):
    with LogWriter(store) as writer:
        return writer.append(events)


def questions(records):
    return [record["question"] for record in records if "question" in record]


def content(store, offset=0):
    with store.read(offset) as log:
        return log.read()


def end_of(store):
    reader = LogReader(store)
    list(reader)
    return reader.position


def append_raw(store, data):
    """Leave bytes that no head acknowledges, as a crash does."""
    end = end_of(store)
    with closing(store.lock()) as appender:
        appender.start(end.offset, end.head)
        appender.append(data, end.head)


def test_opening_a_store_touches_nothing(location, tmp_path):
    store = open_store(location)
    assert (store.exists(), has_log(store), store.head()) == (False, False, None)
    assert (str(store), store.name) == (location, "run")
    with pytest.raises(BadInput, match="is not a run"):
        existing_store(location)
    assert not list(tmp_path.iterdir())


def test_a_writer_that_wrote_nothing_has_begun_no_run(location):
    LogWriter(location).close()
    assert not has_log(location)


def test_an_append_is_read_back_and_moves_the_head_and_the_version(store):
    before, version = content(store), store.version()
    assert store.version() == version
    head = append(store, asked("c"))
    assert questions(LogReader(store)) == ["a", "b", "c"]
    assert store.head() == head == end_of(store).head
    assert store.version() != version
    assert content(store) == before + content(store, len(before))
    assert log_contains(store, b"absent", b'"question":"c"')
    assert not log_contains(store, b"absent")


def test_a_store_is_small_to_send_even_while_it_is_written_to(store):
    with LogWriter(store) as writer:
        writer.append(asked("c", text="long " * 1000))
        sent = pickle.dumps(store.resolve())
    assert len(sent) < 500
    assert questions(LogReader(pickle.loads(sent))) == ["a", "b", "c"]


def test_a_reader_goes_on_from_a_position(store):
    position = end_of(store)
    reader = LogReader(store, position)
    assert (list(reader), reader.position) == ([], position)
    append(store, asked("c", "d"))
    reader = LogReader(store, position)
    assert list(reader) == list(LogReader(store))[3:]
    assert reader.position == end_of(store)


def test_a_position_in_another_log_is_refused(store):
    end = end_of(store)
    for wrong in (replace(end, head=Head(3, "0" * 32)), replace(end, offset=end.offset + 500)):
        with pytest.raises(LogDamaged, match="line 3 is not the event that was read before"):
            list(LogReader(store, wrong))


def test_damage_after_a_position_is_found(store):
    position = end_of(store)
    append_raw(store, content(store).splitlines(True)[2].replace(b'"seq":3', b'"seq":4'))
    with pytest.raises(LogDamaged, match="line 4 was changed"):
        list(LogReader(store, position))


@pytest.mark.parametrize("cut", [1, 30, "the last line"])
def test_a_torn_tail_is_skipped_and_then_dropped(store, tmp_path, cut):
    whole, position = content(store), end_of(store)
    (tmp_path / "events.jsonl").write_bytes(whole)
    append(tmp_path, asked("c", "d", work_id="one outcome"))
    first, last = content(open_store(tmp_path), len(whole)).splitlines(True)
    append_raw(store, first + (b"" if cut == "the last line" else last[:-cut]))
    reader = LogReader(store)
    assert (questions(reader), reader.torn, reader.position) == (["a", "b"], True, position)
    append(store, asked("e"))
    reader = LogReader(store, position)
    assert (questions(reader), reader.torn) == (["e"], False)


def test_only_one_of_two_writers_appends(store):
    """A store may refuse the second writer, or fence out the first."""
    written = []
    with ExitStack() as stack:
        writers = {"first": stack.enter_context(LogWriter(store))}
        with suppress(RunLocked):
            writers["second"] = stack.enter_context(LogWriter(store))
        for name, writer in writers.items():
            with suppress(PeerjuryError):
                writer.append(asked(name))
                written.append(name)
    assert len(written) == 1
    assert questions(LogReader(store)) == ["a", "b", *written]


_WRITE_AND_WAIT = """
import pickle, sys
from peerjury.events.writer import LogWriter
store, events = pickle.load(sys.stdin.buffer)
writer = LogWriter(store)
print(writer.append(events).seq, flush=True)
sys.stdin.read()
"""


def test_a_killed_writer_loses_nothing_and_blocks_nobody(store):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _WRITE_AND_WAIT], cwd=ROOT, **pipes) as writer:
        writer.stdin.write(pickle.dumps((store, asked("c"))))
        writer.stdin.flush()
        assert writer.stdout.readline() == b"4\n"
        writer.kill()
    append(store, asked("d"))
    assert questions(LogReader(store)) == ["a", "b", "c", "d"]


def test_a_transaction_adds_everything_or_nothing(store):
    with suppress(KeyError), store.transaction() as draft:
        append(draft, asked("lost"))
        raise KeyError
    with store.transaction() as draft:
        append(draft, asked("c"))
        sha256, head = draft.add_attachment(b"image"), append(draft, asked("d"))
        assert questions(LogReader(store)) == ["a", "b"]
    assert questions(LogReader(store)) == ["a", "b", "c", "d"]
    assert (store.head(), store.attachment(sha256)) == (head, b"image")


@pytest.mark.parametrize("data", [b"", bytes(range(256))], ids=["empty", "binary"])
def test_an_attachment_is_found_by_its_hash(location, data):
    sha256 = open_store(location).add_attachment(data)
    assert sha256 == hashlib.sha256(data).hexdigest() == open_store(location).add_attachment(data)
    assert open_store(location).attachment(sha256) == data


def test_a_changed_attachment_is_refused_until_it_is_added_again(store):
    sha256 = store.add_attachment(b"image")
    store._write_attachment(sha256, b"ima")
    with pytest.raises(LogDamaged, match="was changed"):
        store.attachment(sha256)
    assert store.attachment(store.add_attachment(b"image")) == b"image"


@pytest.mark.parametrize("name", ["0" * 64, "../events.jsonl", ""])
def test_an_unknown_attachment_is_missing(store, name):
    store.add_attachment(b"image")
    with pytest.raises(LogDamaged, match="is missing"):
        store.attachment(name)


@pytest.mark.parametrize("log", sorted(ROOT.glob("tests/formats/[12]/*/events.jsonl"))[::3])
def test_an_older_format_is_upgraded_from_a_position_too(log, tmp_path):
    lines = log.read_bytes().splitlines(True)
    (tmp_path / "events.jsonl").write_bytes(b"".join(lines[: len(lines) // 2]))
    position = end_of(tmp_path)
    rest = list(LogReader(log.parent, position))
    assert rest
    assert rest == [each for each in LogReader(log.parent) if each["seq"] > position.head.seq]


PLAN = """
models: [{name: ash, model: simulated/ash}, {name: elm, model: simulated/elm},
         {name: oak, model: simulated/oak}]
tournament: %s
"""


def test_every_command_reaches_a_run_through_its_store(location, tmp_path):
    """A location that was made a `Path`, or a log opened as a file, fails on the second store."""
    Path("plan.yaml").write_text(PLAN % "{questions_per_model: 1}")
    Path("reuse.yaml").write_text(PLAN % f"{{answers: ['{location}']}}")
    Path("scores.csv").write_text("question,judge,model,score\nq,ash,elm,7\nq,ash,oak,3\n")
    second, third = f"{location}-reused", f"{location}-imported"
    for arguments in (
        ("run", "plan.yaml", "--no-ray", "--out", location),
        ("run", "plan.yaml", "--no-ray", "--out", location),
        ("check", "plan.yaml", "--offline", "--out", location),
        ("run", "reuse.yaml", "--no-ray", "--out", second),
        ("import", "scores.csv", "--out", third),
        ("report", third),
        ("replay", location),
        ("explain", location, "ash"),
        ("compare", location, second),
        ("route", location),
        ("label", location, "--out", "sheet.csv"),
        ("verify", location),
        ("export", location, "--out", "tables"),
        ("export", location, "--format", "package", "--out", "package"),
    ):
        command(*arguments)
    command("gate", location, "--baseline", "ash", "--candidate", "elm", status=4)
    assert "has no jury" in command("review", location, status=2).stderr
    pages = TestClient(Starlette(routes=page_routes([location])))
    assert "oak" in pages.get("/").text
    rows = [{"question": "q2", "judge": "ash", "model": "elm", "score": 4}]
    assert peerjury.import_tables(rows, third).table("scores").num_rows == 3
    run = peerjury.open_run(location)
    assert list(run.events()) == list(LogReader("package"))
    assert peerjury.open_run(run).seq == run.seq
    assert (run.path / "cache").is_dir()
    assert not list(tmp_path.glob("*:"))
