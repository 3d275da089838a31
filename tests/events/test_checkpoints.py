"""A resume and the cache parse only new events, and come to what a full reading does."""

import time

import pytest

import peerjury
from peerjury.actors.engine import checkpointing
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.events import checkpoints
from peerjury.events.checkpoints import folded
from peerjury.events.errors import LogDamaged, PeerjuryError
from peerjury.events.log import LogReader
from peerjury.events.store import open_store
from peerjury.events.writer import LogWriter, Settled
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.projections.tables import tabulate
from tests.events.test_store import append, asked, end_of
from tests.support import engine, records, write_log
from tests.support.logs import ballot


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
        file.write_bytes(file.read_bytes().replace(b'"1"', b'"9"'))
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
            patch.setattr(checkpointing, "_LEAST_EVENTS", 1)
            patch.setattr(LogWriter, "append_records", dying)
            engine.run(plan, run)
        logged, before = len(records(run, "CallRecorded")), len(server.requests)
        parsed.clear()
        engine.run(plan, run)
        assert 2 not in parsed
        assert len(server.requests) - before == calls - logged
    assert engine.report(run).standings == engine.report(tmp_path / "undisturbed").standings


def scores(questions, judge="j", score=5):
    row = {"judge": judge, "score": score}
    return [{"question": f"q{q}", "model": model, **row} for q in questions for model in "abc"]


def test_the_cache_adds_new_events_and_equals_one_built_afresh(tmp_path, parsed):
    peerjury.import_tables(scores(range(3000)), run := tmp_path / "run")
    for number in range(12):
        head = append(run, [ballot(f"q{number}", "k", {"a": 3, "d": 9}), *asked(f"n{number}")])
        parsed.clear()
        tables = open_tables(run)
        assert parsed == [3004 + 2 * number, 3005 + 2 * number]  # The questions share a line.
    assert 1 < len(tables.parquet["marks"]) <= 3
    assert len(list((run / "cache").glob("*.parquet"))) == sum(map(len, tables.parquet.values()))
    parsed.clear()
    cached = open_tables(run)
    assert not parsed
    afresh = tabulate(LogReader(run))
    for name in afresh.parquet:
        assert cached.read(name).equals(afresh.read(name))
        assert cached.as_of(head.seq - 5).read(name).equals(afresh.as_of(head.seq - 5).read(name))
    assert build_report(cached) == build_report(afresh)
    assert peerjury.open_run(run).table("scores").num_rows == 9024


@pytest.mark.parametrize("grown", [False, True])
def test_an_edited_log_is_refused_despite_its_cache(tmp_path, grown):
    peerjury.import_tables(scores(range(5)), run := tmp_path / "run")
    if grown:
        append(run, asked("new"))
    log = run / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"score":5', b'"score":9', 1))
    for use in (open_tables, lambda run: peerjury.import_tables(scores([7]), run)):
        with pytest.raises(LogDamaged, match="was changed"):
            use(run)


def test_a_later_import_checks_no_old_line_and_still_knows_copies_and_repeats(tmp_path, parsed):
    peerjury.import_tables(scores(range(5)), run := tmp_path / "run")
    assert peerjury.import_tables(scores(range(3, 6)), run).table("scores").num_rows == 18
    peerjury.import_tables(scores([0], score=8), run)
    assert not parsed
    marks = open_tables(run).read("marks", ["question", "repeat"]).to_pylist()
    assert marks[-1] == {"question": "q0", "repeat": 1}
