"""A resume and the cache parse only new events, and come to what a full reading does."""

import time

import pytest

from peerjury.actors.engine import checkpointing
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.events import checkpoints
from peerjury.events.checkpoints import folded
from peerjury.events.errors import LogDamaged, PeerjuryError
from peerjury.events.log import LogReader
from peerjury.events.store import open_store
from peerjury.events.writer import LogWriter, Settled
from tests.events.test_store import append, asked, end_of
from tests.support import engine, records, write_log


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(checkpoints, "WORTHWHILE_BYTES", 1)
    return tmp_path / "home" / "peerjury" / "checkpoints"


@pytest.fixture
def parsed(monkeypatch):
    """The number of every line that a reader checks."""
    seen, check = [], LogReader._open

    def noting(reader, line, seq, *rest):
        seen.append(seq)
        return check(reader, line, seq, *rest)

    monkeypatch.setattr(LogReader, "_open", noting)
    return seen


@pytest.fixture
def store(tmp_path):
    write_log(tmp_path / "run", [*asked("a", work_id="1"), *asked("b", work_id="2")])
    folded(store := open_store(tmp_path / "run"), Settled())
    return store


def test_a_writer_reads_only_new_events_and_still_knows_the_old(store, parsed):
    append(store, asked("c", work_id="3"))
    with LogWriter(store) as writer:
        assert parsed == [4]
        with pytest.raises(PeerjuryError, match="already has an outcome"):
            writer.append(asked("a", work_id="1"))
        writer.append(asked("d"))
    assert writer.position == end_of(store)


def test_an_edit_before_the_checkpoint_is_refused(store):
    log = store.folder / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"question":"a"', b'"question":"z"'))
    with pytest.raises(LogDamaged, match="line 2 was changed"):
        LogWriter(store)


@pytest.mark.parametrize("spoiled", ["basis", "code", "bytes", "folder"])
def test_a_checkpoint_that_may_not_fit_is_passed_over(store, folder, parsed, monkeypatch, spoiled):
    (file,) = folder.iterdir()
    if spoiled == "code":
        monkeypatch.setattr(checkpoints, "_code", lambda: "other")
    elif spoiled == "bytes":
        file.write_bytes(file.read_bytes().replace(b"\x011", b"\x019"))
    elif spoiled == "folder":
        folder.chmod(0o777)
    assert folded(store, Settled(), spoiled == "basis" or None)[0] == {"1", "2"}
    assert parsed == [1, 2, 3]


def test_a_killed_run_resumes_from_the_checkpoints_that_it_left(tmp_path, monkeypatch, parsed):
    append_records, run = LogWriter.append_records, tmp_path / "run"

    def dying(writer, batch):
        if writer.head.seq > 60:
            time.sleep(0.5)  # The run is followed meanwhile.
            raise PeerjuryError("killed")
        return append_records(writer, batch)

    with SimulatedServer(engine.personas()) as server:
        plan = engine.plan_for(server.url, tournament={"questions_per_model": 4})
        engine.run(plan, tmp_path / "undisturbed")
        calls = len(server.requests)
        with monkeypatch.context() as patch, pytest.raises(PeerjuryError, match="killed"):
            patch.setattr(checkpointing, "_EVERY_S", 0.01)
            patch.setattr(checkpointing, "_REST", 0)
            patch.setattr(LogWriter, "append_records", dying)
            engine.run(plan, run)
        logged, before = len(records(run, "CallRecorded")), len(server.requests)
        parsed.clear()
        engine.run(plan, run)
        assert 2 not in parsed
        assert len(server.requests) - before == calls - logged
    assert engine.report(run).standings == engine.report(tmp_path / "undisturbed").standings
