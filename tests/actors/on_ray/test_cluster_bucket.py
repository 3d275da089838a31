import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from peerjury.actors.simulator.server import SimulatedServer
from tests.support import COMMAND, ROOT, engine, records
from tests.support.bucket import BUCKET, settings
from tests.support.faults import namespaces
from tests.support.faults.namespaces import ADDRESS
from tests.support.faults.trial import SLOTS, Trial

pytestmark = pytest.mark.slow

OUTSIDE = "10.213.0.9"
BUCKET_SETTINGS = {**settings(f"http://{OUTSIDE}:9000"), "NO_PROXY": OUTSIDE}


@pytest.fixture
def outside():
    """A node with the bucket and the provider, which outlives any cluster."""
    if reason := namespaces.why_not():
        pytest.skip(reason)
    node = namespaces.Node(9)
    node.ip_command("link add lan type bridge")
    node.ip_command(f"addr add {OUTSIDE}/24 dev lan")
    node.ip_command("link set lan up")
    serve = [*node.enter, sys.executable, "-P", ROOT / "tests/support/bucket.py", OUTSIDE, "9000"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as bucket:
        try:
            assert bucket.stdout.readline()
            yield node
        finally:
            node.kill()


@contextmanager
def cluster_running(trial, outside, name):
    disk = {"XDG_CACHE_HOME": str(trial.folder / name)}
    with namespaces.Cluster(BUCKET_SETTINGS | disk) as cluster:
        cluster.head.ip_command(f"link add out type veth peer {name} netns {outside.first.pid}")
        cluster.head.ip_command("link set out master lan up")
        outside.ip_command(f"link set {name} master lan up")
        outside.ip_command("neigh flush all")
        trial.enter = cluster.head.enter
        trial.start("--address", ADDRESS, env=cluster.env)
        yield cluster


def test_a_new_cluster_finishes_a_run_whose_head_was_destroyed_with_its_disk(outside, tmp_path):
    with Trial(tmp_path, 1, host=OUTSIDE, enter=outside.enter) as trial:
        trial.out = f"s3://{BUCKET}/big"
        with cluster_running(trial, outside, "first") as cluster:
            trial.wait_a_while(0.3)
            trial.wait_a_while(0.3)
            cluster.head.kill()
            trial.driver.wait(60)
        shutil.rmtree(tmp_path / "first")
        assert 2 * SLOTS < len(trial.requests()) < trial.calls
        with cluster_running(trial, outside, "second") as cluster:
            trial.finish()
            export = ("export", trial.out, "--format", "package", "--out", tmp_path / "run")
            cluster.head.run(*COMMAND, *export, env={**os.environ, **cluster.env})
        asked = Counter(trial.requests())
    replies = [call for call in records(tmp_path / "run", "CallRecorded") if "fault" not in call]
    assert len(replies) == len(asked) <= asked.total() <= len(replies) + SLOTS
    with SimulatedServer(engine.personas()) as server:
        plan = engine.plan_for(server.url, tournament=trial.plan["tournament"], seed=1)
        engine.run(plan, tmp_path / "undisturbed")
    standings = [engine.report(tmp_path / name).standings for name in ("run", "undisturbed")]
    assert standings[0] == standings[1]
