"""A real Ray cluster whose nodes are namespaces, joined by a bridge, with no route out."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.faults.trial import KEY, eventually

HEAD = "10.213.0.1"
ADDRESS = f"{HEAD}:6379"
RAY = (sys.executable, "-m", "ray.scripts.scripts")
_UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]


def why_not():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return "needs unshare, nsenter and ip"
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        return "needs the right to make namespaces, which root has"
    return None


class Node:
    """Everything that runs on a node dies with its first process."""

    def __init__(self, index):
        self.name, self.ip = f"node{index}", f"10.213.0.{index}"
        # A shell, because the first process of a namespace must reap the orphans in it.
        self._holder = subprocess.Popen([*_UNSHARE, "sh", "-c", "while :; do sleep 3600; done"])
        (self.first,) = eventually(lambda: psutil.Process(self._holder.pid).children())
        eventually(lambda: self.first.name() == "sh")
        self.enter = ["nsenter", "-t", str(self.first.pid), "--net", "--uts", "--pid", "--mount"]
        self.run("hostname", self.name)
        self.ip_command("link set lo up")

    def run(self, *command, env=None):
        # A file, not a pipe: Ray's daemons would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            code = subprocess.call([*self.enter, *command], env=env, stdout=output, stderr=output)
            output.seek(0)
            said = output.read().decode()
        assert code == 0, said
        return said

    def ip_command(self, words):
        subprocess.run(
            ["nsenter", "-t", str(self.first.pid), "--net", "ip", *words.split()], check=True
        )

    def kill(self):
        self._holder.kill()
        self._holder.wait()


class Cluster:
    """A head and two workers. Each offers a resource of its own name."""

    def __init__(self, env=None):
        self._given = env or {}

    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix="pjc", dir="/tmp"))
        # Ray takes this file to mean that it need not look for cloud metadata.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}", "utf-8")
        self.env = {
            **self._given,
            "HOME": str(self.home),
            "PYTHONDONTWRITEBYTECODE": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            # So that a dead node is noticed in seconds.
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "3000",
            "RAY_health_check_failure_threshold": "4",
        }
        # Jobs need ray[default] on the head. It has a folder of its own, as it slows Ray's start.
        extras = os.environ.get("PEERJURY_RAY_DEFAULT")
        self.for_jobs = {"PYTHONPATH": extras} if extras else {}
        self.nodes = []
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _build(self):
        self.head = Node(1)
        self.nodes.append(self.head)
        self.head.ip_command("link add lan type bridge")
        dashboard = f"--include-dashboard={bool(self.for_jobs)}"
        self._start(self.head, ["--head", dashboard, f"--temp-dir={self.home}"], {})
        self.workers = [self.add_worker(), self.add_worker()]

    def add_worker(self, **resources):
        node = Node(len(self.nodes) + 1)
        self.nodes.append(node)
        self.head.ip_command(f"link add {node.name} type veth peer name lan netns {node.first.pid}")
        self.head.ip_command(f"link set {node.name} master lan up")
        self._start(node, [f"--address={ADDRESS}"], resources)
        return node

    def _start(self, node, joining, resources):
        node.ip_command(f"addr add {node.ip}/24 dev lan")
        node.ip_command("link set lan up")
        env = {**os.environ, **self.env, "TRIAL_KEY": KEY, f"ONLY_ON_{node.name}": KEY}
        node.run(
            *(*RAY, "start", "--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"),
            f"--node-ip-address={node.ip}",
            f"--resources={json.dumps({'TPU': 0, node.name: 1, **resources})}",
            *joining,
            env=env | self.for_jobs if node is self.head else env,
        )

    def link(self, node, state):
        self.head.ip_command(f"link set {node.name} {state}")

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.home, ignore_errors=True)
