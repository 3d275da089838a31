"""The faults. The tests run each with one seed, and `benchmarks.faults` with many."""

import subprocess
import time

from tests.support.faults.namespaces import ADDRESS, HEAD
from tests.support.faults.trial import SLOTS, Trial

STORM = {
    "rate_limit": 0.15,
    "server_error": 0.15,
    "html": 0.05,
    "error_in_200": 0.02,
    "stall": 0.02,
    "trickle": 0.02,
    "enormous": 0.01,
    "garbage": 0.05,
    "bad_utf8": 0.1,
    "surrogate": 0.1,
}


def kills(folder, seed):
    """Kill a model actor, the writer, the supervisor and the driver, in any order."""
    with Trial(folder, seed, questions=40) as trial:
        trial.start()
        for victim in trial.rng.sample(["Model", "Writer", "Supervisor", "driver"], 4):
            # The run goes on while a victim is sought, so most of it is kept in hand.
            trial.wait_a_while(0.09)
            trial.kill(victim)
        trial.finish()
        return trial.findings()


def storm(folder, seed):
    with Trial(folder, seed, questions=6, faults=STORM, model={"timeout_s": 2}) as trial:
        trial.start("--no-ray")
        trial.finish()
        return trial.findings(billed_faults=True)


def full_disk(folder, seed):
    """Needs the right to mount."""
    with Trial(folder, seed) as trial:
        trial.out.mkdir()
        size = f"size={trial.rng.randint(40, 200)}k"
        subprocess.run(["mount", "-t", "tmpfs", "-o", size, "tmpfs", trial.out], check=True)
        try:
            trial.start()
            assert "No space left on device" in trial.finish(1)
            trial.disturbing(SLOTS)
            subprocess.run(["mount", "-o", "remount,size=64m", trial.out], check=True)
            trial.start("--no-ray")
            trial.finish()
            return trial.findings()
        finally:
            subprocess.run(["umount", "--lazy", trial.out], check=True)


def on_cluster(cluster, folder, seed, **options):
    return Trial(folder, seed, host=HEAD, enter=cluster.head.enter, **options)


def lost_nodes(cluster, folder, seed):
    """Partition a worker and heal it, then kill one."""
    with on_cluster(cluster, folder, seed, questions=30, model={"replicas": 2}) as trial:
        trial.start("--address", ADDRESS, env=cluster.env)
        cut, killed = trial.rng.sample(cluster.workers, 2)
        trial.wait_a_while(0.2)
        trial.disturbing(SLOTS)
        cluster.link(cut, "down")
        time.sleep(trial.rng.uniform(1, 12))
        cluster.link(cut, "up")
        trial.disturbing(SLOTS)
        killed.kill()
        trial.finish()
        return trial.findings()
