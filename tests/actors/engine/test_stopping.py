"""What comes at a run from outside: signals, a closed terminal, a log that goes, and no Ray."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tomllib

import pytest
from packaging.requirements import Requirement

from peerjury.actors import driver
from peerjury.actors.driver import ProgressListener
from peerjury.actors.engine.supervisor import Supervisor
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.writer import LogWriter
from tests.support import COMMAND, ROOT, records
from tests.support.engine import run, saved
from tests.support.faults.trial import eventually
from tests.support.mock import Mock
from tests.support.pair import pair_on, reply_to


@pytest.fixture(autouse=True)
def _hangups_are_heard():
    """Tests that were started under nohup would pass its deafness on to their runs."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.fixture
def mock():
    with Mock() as mock:
        yield mock
        mock.shutdown()


@pytest.fixture
def plan(mock, tmp_path):
    return pair_on(mock, tmp_path, concurrency=2)


def at_call(mock, number, act):
    lock, done = threading.Lock(), []

    def respond(sent):
        with lock:
            if len(mock.sent) >= number and not done:
                done.append(act())
        return 200, reply_to(sent)

    mock.respond = respond


def renamed_over(log):
    shutil.copy(log, log.with_name("copy")).replace(log)


@pytest.mark.parametrize(
    "act",
    [
        renamed_over,
        lambda log: shutil.rmtree(log.parent, ignore_errors=True),
        lambda log: log.parent.rename(log.parent.with_name("moved")),
        lambda log: log.write_bytes(b""),
    ],
    ids=["replaced", "deleted", "moved", "emptied"],
)
def test_a_run_whose_log_goes_stops_at_its_next_write(mock, plan, out, act):
    at_call(mock, 8, lambda: act(out / "events.jsonl"))
    with pytest.raises(PeerjuryError, match="replaced, changed, moved or deleted"):
        run(plan, out)
    assert len(mock.sent) <= 8 + 4


def test_a_log_that_goes_between_two_writers_is_not_begun_again(out):
    with pytest.raises(PeerjuryError, match="deleted"):
        LogWriter(out, begun=True)
    assert not out.exists()


@pytest.fixture
def signalled(mock, monkeypatch):
    """Send signals at the eighth call, and keep the calls in flight until the run has acted."""
    noted, orders = threading.Semaphore(0), []
    note, interrupt = driver._Signals._note, Supervisor.interrupt

    def interrupting(supervisor, *, at_once=False):
        interrupt(supervisor, at_once=at_once)
        orders.append(at_once)

    monkeypatch.setattr(driver._Signals, "_note", lambda *given: (note(*given), noted.release()))
    monkeypatch.setattr(Supervisor, "interrupt", interrupting)
    monkeypatch.setattr(driver, "_ECHO_S", 3600)

    def send(names, at_once):
        for name in names:
            os.kill(os.getpid(), signal.Signals[name])
            noted.acquire(timeout=60)
        earlier = len(orders)
        eventually(lambda: at_once in orders[earlier:])

    return lambda *names, at_once=False: at_call(mock, 8, lambda: send(names, at_once))


@pytest.mark.parametrize(
    "names", [("SIGHUP", "SIGHUP"), ("SIGTERM", "SIGTERM"), ("SIGQUIT",)], ids="+".join
)
def test_a_stop_signal_and_its_echo_pay_for_nothing_twice(mock, plan, out, signalled, names):
    signalled(*names)
    assert run(plan, out).reason == "interrupted"
    assert run(plan, out).reason == "complete"
    assert len(mock.sent) == 40


def test_a_second_ctrl_c_gives_up_the_calls_in_flight(plan, out, signalled):
    signalled("SIGINT", "SIGINT", at_once=True)
    assert run(plan, out).reason == "interrupted"
    assert records(out, "CallRecorded")[-1]["fault"] == "lost"


def test_a_run_under_nohup_goes_on(mock, plan, out):
    def hang_up():
        handlers.append(signal.getsignal(signal.SIGHUP))
        os.kill(os.getpid(), signal.SIGHUP)

    handlers = []
    at_call(mock, 8, hang_up)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert (run(plan, out).reason, handlers) == ("complete", [signal.SIG_IGN])


@pytest.mark.parametrize("opened", [os.openpty, os.pipe])
def test_a_hangup_is_clean_with_nowhere_left_to_print(mock, plan, out, opened):
    ours, theirs = opened()
    hung_up = threading.Event()

    def respond(sent):
        if len(mock.sent) >= 8:  # All later calls are slow, so the run cannot finish first.
            hung_up.wait(60)
            time.sleep(1.2)
        return 200, reply_to(sent)

    mock.respond = respond
    command = [*COMMAND, "run", saved(plan, out.parent), "--out", out, "--no-ray"]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        eventually(lambda: len(mock.sent) >= 8)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        hung_up.set()
    assert process.returncode == 130
    assert [call.get("fault") for call in records(out, "CallRecorded")] == [None] * len(mock.sent)


def test_without_ray_a_run_uses_one_process_and_says_so(plan, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(BadInput, match="cannot be used"):
        run_plan(plan, out, address="127.0.0.1:1")
    notices = []
    assert run_plan(plan, out, listener=ProgressListener(notices.append)).reason == "complete"
    assert any("uses one process" in notice for notice in notices)


def test_ray_is_required_only_where_it_has_a_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (ray,) = [each for each in map(Requirement, project["dependencies"]) if each.name == "ray"]
    wheels = {"linux x86_64", "linux aarch64", "darwin arm64", "win32 AMD64"}
    for place in (*wheels, "darwin x86_64", "win32 ARM64"):
        system, machine = place.split()
        required = ray.marker.evaluate({"sys_platform": system, "platform_machine": machine})
        assert required == (place in wheels)
    assert not ray.marker.evaluate({"python_version": "3.15"})
