"""What a run in a bucket does beyond what `test_store.py` asks of any store."""

import sys
import threading
from collections import Counter

import pytest

import peerjury
from peerjury.actors.driver import ProgressListener
from peerjury.actors.engine import durable
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.routing.policy import RouteSources
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput, LogDamaged
from peerjury.events.log import LogReader
from peerjury.events.store import lease, open_store
from peerjury.events.store.base import StoreUnavailable
from peerjury.events.store.locks import RunLocked
from peerjury.events.store.s3 import Objects
from peerjury.events.store.segments import segment_key
from peerjury.events.writer import LogWriter
from peerjury.server.pages.views import ServedRun
from peerjury.server.router.route_table import RouteTable
from tests.events.test_store import append, asked, questions
from tests.support import engine, write_log
from tests.support.logs import command


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", 0.3)
    monkeypatch.setattr(durable, "RETRY_S", 0.01)


@pytest.fixture
def provider():
    with SimulatedServer(engine.personas()) as server:
        yield server


def is_append(method, path):
    return method == "PUT" and "/log/" in path


def replies(run):
    calls = (each for each in LogReader(run) if each["type"] == "CallRecorded")
    return [call for call in calls if "fault" not in call]


@pytest.mark.parametrize("size", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_a_run_cut_off_at_any_segment_is_finished_by_a_new_machine(
    bucket, provider, new_machine, size
):
    plan = engine.plan_for(provider.url, tournament={"questions_per_model": size})
    engine.run(plan, bucket.run)
    standings, calls = engine.report(bucket.run).standings, len(replies(bucket.run))
    whole = Objects(bucket.run)
    segments = [whole.get(each["path"]).data for each in whole.listed("log")]
    assert len(segments) > 5
    for cut in range(1, len(segments)):
        new_machine()
        run = f"{bucket.run}-{cut}"
        for number, data in enumerate(segments[:cut]):
            Objects(run).put(segment_key(number), data)
        logged, before = len(replies(run)), len(provider.requests)
        new_machine()
        engine.run(plan, run)
        assert len(provider.requests) - before == calls - logged
        assert engine.report(run).standings == standings


@pytest.mark.parametrize("use_ray", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_calls_wait_for_the_bucket_and_an_outage_repeats_none(bucket, provider, use_ray):
    seen, notices, during = Counter(), [], set()

    def fault(method, path):
        seen["appends"] += is_append(method, path) and not seen["failing"]
        if seen["appends"] == 5 and seen["failing"] < 10:
            seen["failing"] += is_append(method, path)
            if seen["failing"] > 5:
                during.add(len(provider.requests))
            # The first try lands, and nothing says so until the outage ends.
            return "lose" if seen["failing"] == 1 and is_append(method, path) else "refuse"
        return None

    bucket.fault, plan = fault, engine.plan_for(provider.url)
    stop = run_plan(plan, bucket.run, use_ray=use_ray, listener=ProgressListener(notices.append))
    assert (stop.reason, seen["failing"], len(during)) == ("complete", 10, 1)
    assert any("paused" in notice and "SlowDown" in notice for notice in notices)
    assert len(provider.requests) == len(replies(bucket.run))
    assert not engine.repeats(provider.requests)


def test_a_paused_run_can_be_given_up_and_resumed(bucket, provider, monkeypatch):
    monkeypatch.setattr("peerjury.actors.driver._UNATTENDED_GRACE_S", 0)
    stop, plan = threading.Event(), engine.plan_for(provider.url)

    def fault(method, path):
        if is_append(method, path) and path.endswith(segment_key(4)):
            stop.set()
            return "refuse"
        return None

    bucket.fault = fault
    with pytest.raises(StoreUnavailable, match="run the same command again"):
        run_plan(plan, bucket.run, use_ray=False, stop=stop)
    bucket.reset()
    assert engine.run(plan, bucket.run).reason == "complete"


def test_a_live_run_refuses_another_machine_before_any_call(bucket, provider, new_machine):
    with open_store(bucket.run).hold():
        write_log(bucket.run, asked("a"))
        new_machine()
        with pytest.raises(RunLocked, match="from another machine"):
            LogWriter(bucket.run)
    plan = engine.plan_for(provider.url)
    with open_store(run := f"{bucket.run}2").hold():
        new_machine()
        with pytest.raises(RunLocked, match="from another machine"):
            engine.run(plan, run)
    assert not provider.requests
    assert engine.run(plan, run).reason == "complete"


def test_the_lease_of_a_dead_machine_blocks_nobody(bucket):
    Objects(bucket.run).put("lease", b"never renewed", writer="dead")
    with open_store(bucket.run).hold():
        write_log(bucket.run, asked("a"))
    assert questions(LogReader(bucket.run)) == ["a"]


def test_a_writer_that_stalled_is_fenced_out(bucket, new_machine):
    write_log(stalled := open_store(bucket.run), asked("a"))
    with LogWriter(stalled) as writer:
        new_machine()
        append(bucket.run, asked("b"))
        with pytest.raises(RunLocked, match="has written"):
            writer.append(asked("b"))
    with pytest.raises(RunLocked, match="has written"):
        LogWriter(stalled, begun=True)
    assert questions(LogReader(stalled)) == ["a", "b"]


def test_a_write_whose_reply_was_lost_is_not_taken_for_a_rivals(bucket):
    write_log(bucket.run, asked("a"))
    faults = ["lose"]
    bucket.fault = lambda *request: faults.pop() if faults and is_append(*request) else None
    with LogWriter(bucket.run) as writer:
        writer.append(asked("b"))
        writer.append(asked("c"))
    assert (faults, questions(LogReader(bucket.run))) == ([], ["a", "b", "c"])


def test_a_reader_fetches_only_new_segments_and_damaged_copies(bucket, new_machine):
    def fetched():
        bucket.reset()
        assert questions(LogReader(reader))[:2] == ["a", "b"]
        return sum(method == "GET" and "/log/" in path for method, path in bucket.requests)

    write_log(writer := open_store(bucket.run), asked("a"))
    append(writer, asked("b"))
    new_machine()
    reader = open_store(bucket.run)
    assert (fetched(), fetched()) == (2, 0)
    append(writer, asked("c"))
    assert fetched() == 1
    next((reader.folder / "objects").iterdir()).write_bytes(b"damaged")
    assert fetched() == 1


@pytest.mark.parametrize(
    ("number", "edited", "said"),
    [(1, True, "line 2 was changed"), (1, False, "1.jsonl is missing"), (3, False, "tail was cut")],
)
def test_an_edited_log_is_refused_by_a_machine_that_read_it_before(bucket, number, edited, said):
    write_log(bucket.run, asked("a"))
    for name in "bc":
        append(bucket.run, asked(name))
    peerjury.open_run(bucket.run)
    objects, key = Objects(bucket.run), segment_key(number)
    if edited:
        objects.put(key, objects.get(key).data.replace(b'"a"', b'"z"'))
    else:
        with objects._client() as client:
            client.delete(key)
    with pytest.raises(LogDamaged, match=said):
        peerjury.open_run(bucket.run)


def test_a_folders_log_can_be_uploaded_as_the_first_segment(bucket, tmp_path):
    write_log(tmp_path, asked("a"))
    torn = (tmp_path / "events.jsonl").read_bytes() + b'{"seq":3,'
    Objects(bucket.run).put(segment_key(0), torn)
    with open_store(bucket.run).transaction() as draft:
        append(draft, asked("b"))
    assert questions(LogReader(bucket.run)) == ["a", "b"]


def test_a_copied_folder_is_not_started_afresh_and_the_remedy_works(bucket, provider, tmp_path):
    engine.run(plan := engine.plan_for(provider.url), tmp_path)
    objects, log = Objects(bucket.run), (tmp_path / "events.jsonl").read_bytes()
    objects.put("events.jsonl", log)
    for use in (peerjury.open_run, lambda run: engine.run(plan, run)):
        with pytest.raises(BadInput, match=f"events.jsonl to .*{segment_key(0)}"):
            use(bucket.run)
    objects.put(segment_key(0), log)
    engine.run(plan, bucket.run)
    with open_store(bucket.run).read() as stored:
        assert stored.read() == log


def test_a_table_in_a_bucket_is_not_said_to_be_missing(tmp_path):
    refused = command("import", "s3://runs/scores.csv", "--out", tmp_path / "run", status=2)
    assert "is a URL" in refused.stderr


def test_what_is_lacking_is_named(bucket, monkeypatch):
    assert "NoSuchBucket" in command("report", "s3://absent/run", status=1).stderr
    for url in ("s3://", "s3://runs/a/../b", "s3://runs//a"):
        with pytest.raises(BadInput, match="s3://BUCKET/PATH"):
            peerjury.open_run(url)
    bucket.reset()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "")
    assert "no credentials" in command("report", bucket.run, status=2).stderr
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "peerjury[s3]" in command("report", bucket.run, status=2).stderr
    assert not bucket.requests


def test_served_pages_and_routes_outlast_an_outage(bucket, provider):
    engine.run(engine.plan_for(provider.url), bucket.run)
    served, table = ServedRun(open_store(bucket.run)), RouteTable(RouteSources([bucket.run]), print)
    routes, stamp = table.policy, served.stamp()
    bucket.fault = lambda *_: "refuse"
    table._draw_if_changed()
    assert ("SlowDown" in table.trouble, table.policy, served.stamp()) == (True, routes, "absent")
    bucket.reset()
    table._draw_if_changed()
    assert (table.trouble, served.stamp()) == (None, stamp)
