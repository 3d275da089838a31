"""The real command on a real, private Ray."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from tests.support import COMMAND, engine, json_of, peerjury, records
from tests.support.faults import namespaces, scenarios
from tests.support.faults.trial import KEY, SLOTS, Trial

privileged = pytest.mark.skipif(namespaces.why_not() is not None, reason=str(namespaces.why_not()))


def test_actors_and_the_driver_are_killed(tmp_path):
    assert scenarios.kills(tmp_path, seed=1).calls > 360


def test_models_share_the_actors_that_are_asked_for_and_outlive_their_death(tmp_path):
    with Trial(tmp_path, 1, questions=20) as trial:
        trial.start("--actors", "1")
        trial.wait_a_while(0.2)
        (shared,) = trial.actors("Model")
        trial.disturbing(SLOTS)
        shared.kill()
        trial.finish()
        assert trial.findings().calls > 180


def test_sharing_actors_is_refused_on_a_cluster(tmp_path):
    plan = engine.plan_for("http://127.0.0.1:9/v1")
    with pytest.raises(BadInput, match="--actors is only for"):
        run_plan(plan, tmp_path / "run", address="127.0.0.1:9", actors=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_providers_send_every_kind_of_fault(tmp_path):
    assert scenarios.storm(tmp_path, seed=1).repeated == 0
    faults = {call.get("fault") for call in records(tmp_path / "run", "CallRecorded")}
    assert faults >= {"rate_limit", "server", "timeout"}


@privileged
@pytest.mark.slow
def test_the_disk_fills(tmp_path):
    assert scenarios.full_disk(tmp_path, seed=1).calls > 200


@pytest.mark.slow
def test_a_live_run_can_be_read_not_written_and_stops_cleanly_on_a_signal(tmp_path):
    with Trial(tmp_path, seed=2, questions=60, model={"concurrency": 2}) as trial:
        trial.start()
        trial.wait_a_while(0.05)
        assert [len(trial.actors(kind)) for kind in ("Supervisor", "Writer")] == [1, 1]
        second = ("run", tmp_path / "plan.yaml", "--out", trial.out)
        assert "already writing" in peerjury(*second, status=1, env={"TRIAL_KEY": KEY}).stderr
        assert json_of("report", trial.out)["cost"]["calls"] > 0
        assert len(trial.actors("Model")) == 3

        (raylet,) = [process for process in trial.started if process.name() == "raylet"]
        session = Path(re.search(r"--session_dir=(\S+)", " ".join(raylet.cmdline()))[1])
        logs = [file for file in (session / "logs").rglob("*") if file.is_file()]
        assert logs
        assert not any(KEY.encode() in file.read_bytes() for file in logs)

        # To the whole group, as terminals and job runners do. Any one of them could kill Ray.
        for kind in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            os.killpg(trial.driver.pid, kind)
        assert "run the same command again" in trial.finish(130)
        assert not session.exists()
        assert records(trial.out)[-1]["reason"] == "interrupted"
        calls = records(trial.out, "CallRecorded")
        assert [call.get("fault") for call in calls] == [None] * len(trial.requests())


def test_a_ray_that_does_not_start_gets_a_remedy(tmp_path):
    too_small = "from peerjury.actors.on_ray import session; session._OBJECT_STORE_BYTES = 1"
    script = f"{too_small}; from peerjury.cli import main; main()"
    command = [sys.executable, "-c", script, "demo", "--out", tmp_path / "run"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 1
    assert "add --no-ray" in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.slow
def test_a_run_on_ray_stops_when_its_folder_is_deleted(tmp_path):
    temp = tmp_path / ("too-long-for-a-socket" * 4)
    temp.mkdir()
    with Trial(tmp_path, seed=2, questions=60) as trial:
        trial.start(env={"TMPDIR": str(temp)})
        trial.wait_a_while(0.05)
        shutil.rmtree(trial.out.rename(tmp_path / "bin"), ignore_errors=True)
        made = len(trial.requests())
        assert "moved or deleted" in trial.finish(1)
        assert len(trial.requests()) <= made + SLOTS
        assert not trial.out.exists()


@privileged
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_run_binds_and_connects_on_loopback_only(tmp_path):
    models = [{"name": name, "model": f"simulated/{name}"} for name in ("ash", "birch")]
    plan = engine.saved({"models": models, "tournament": {"questions_per_model": 1}}, tmp_path)
    trace = tmp_path / "trace"
    # In a namespace, so that if this ever fails, nothing has left the machine.
    done = subprocess.run(
        [
            *("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
            *("strace", "-f", "--seccomp-bpf", "-qq", "-o", trace, "-s", "0"),
            *("-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"),
            *(*COMMAND, "run", plan, "--out", tmp_path / "run"),
        ],
        text=True,
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    calls = trace.read_text("utf-8")
    addresses = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]*)"', calls)
    assert len(addresses) > 20
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
