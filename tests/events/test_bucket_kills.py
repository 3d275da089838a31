"""A real process is killed while it writes to a bucket, and a new machine finishes the run."""

import hashlib
import itertools
import signal
import subprocess
import sys
from collections import Counter

import pytest

from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.package import export_package
from peerjury.app.verifying import verify
from peerjury.events.log import LogReader, has_log
from peerjury.events.store import lease, open_store
from peerjury.events.store.s3 import Objects
from peerjury.events.store.segments import segment_key
from tests.support import engine
from tests.support.attachments import files_in, pdf, picture, respond

RENEW_S = 0.1
"""A dead machine's lease is waited for three times as long."""
MAIN = (
    f"import runpy, peerjury.events.store.lease as lease; lease.RENEW_S = {RENEW_S};"
    "runpy.run_module('peerjury', run_name='__main__')"
)
FILES = {"red.png": picture("red"), "paper.pdf": pdf()}


@pytest.fixture
def machine(new_machine, monkeypatch, tmp_path_factory):
    """Call it to go on from an empty folder, with an empty cache."""
    monkeypatch.setattr(lease, "RENEW_S", RENEW_S)

    def replace():
        new_machine()
        monkeypatch.chdir(tmp_path_factory.mktemp("empty"))

    return replace


def killed_at(segment, bucket, plan, run, *, lands):
    """Kill a run as it sends a segment. Return False if it finished without sending that one."""

    def fault(method, path):
        if method != "PUT" or not path.endswith(segment_key(segment)):
            return None
        process.kill()
        return "lose" if lands else "refuse"

    bucket.fault = fault
    command = [sys.executable, "-c", MAIN, "run", plan, "--out", run, "--no-ray"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, said = process.communicate()
    bucket.reset()
    assert process.returncode in (0, -signal.SIGKILL), said.decode()
    return process.returncode != 0


def logged_calls(run):
    records = LogReader(run) if has_log(run) else ()
    calls = (each for each in records if each["type"] == "CallRecorded")
    return Counter((call["model"], call["prompt_sha256"]) for call in calls)


def paid_calls(requests):
    return Counter((r.model, hashlib.sha256(r.prompt.encode()).hexdigest()) for r in requests)


@pytest.mark.slow
@pytest.mark.parametrize("lands", [True, False], ids=["written", "unwritten"])
def test_a_run_killed_at_every_segment_is_finished_by_a_new_machine(
    bucket, machine, tmp_path, lands
):
    with SimulatedServer(engine.personas()) as provider:
        plan = engine.plan_for(provider.url, tournament={"questions_per_model": 1})
        plan = engine.saved(plan, tmp_path)
        engine.run(plan, undisturbed := tmp_path / "undisturbed")
        standings, calls = engine.report(undisturbed).standings, logged_calls(undisturbed)
        assert paid_calls(provider.requests) == calls
        partly_done = 0
        for segment in itertools.count():
            machine()
            provider.requests.clear()
            if not killed_at(segment, bucket, plan, run := f"{bucket.run}-{segment}", lands=lands):
                break
            machine()
            logged = logged_calls(run)
            assert len(list(Objects(run).listed("log"))) == segment + lands
            machine()
            assert engine.run(plan, run).reason == "complete"
            paid = paid_calls(provider.requests)
            assert {call: paid[call] for call in logged} == logged
            assert logged_calls(run) == calls
            assert engine.report(run).standings == standings
            partly_done += 0 < logged.total() < calls.total()
    assert partly_done >= 2


def test_attachments_reach_the_bucket_first_and_a_new_machine_sends_them(
    bucket, machine, mock, tmp_path
):
    mock.respond = respond
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    rows = "".join(f"What is in {name[0]}?,{name}\n" for name in FILES)
    (tmp_path / "questions.csv").write_text(f"text,attachments\n{rows}")
    table = {"questions": "questions.csv", "modes": ["blind"]}
    plan = engine.saved(engine.plan_for(mock.url) | {"tournament": table}, tmp_path)
    hashes = {hashlib.sha256(data).hexdigest(): data for data in FILES.values()}

    assert killed_at(1, bucket, plan, bucket.run, lands=True)
    machine()
    asked = [each for each in LogReader(bucket.run) if each["type"] == "QuestionAsked"]
    assert (len(asked), mock.sent) == (2, [])
    assert {name: open_store(bucket.run).attachment(name) for name in hashes} == hashes

    machine()
    assert engine.run(plan, bucket.run).reason == "complete"
    sent = Counter(tuple(files_in(each.body)) for each in mock.sent)
    assert sent == {(data,): 6 for data in FILES.values()}  # Three answers and three ballots.

    machine()
    export_package(bucket.run, package := tmp_path / "package")
    assert {file.name: file.read_bytes() for file in package.rglob("attachments/*")} == hashes
    assert verify(bucket.run).ok
    Objects(bucket.run).put(f"attachments/{min(hashes)}", b"edited")
    machine()
    assert not verify(bucket.run).ok
