"""What the engine's benchmarks share: an instant provider, a measured run, and its baseline."""

import asyncio
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import httpx
import orjson
import psutil
import uvloop
import yaml

from peerjury.events.log import LogReader

ANSWER = "A simulated answer of ordinary length. " * 25
_LABEL = re.compile(rb"<<<Answer ([A-Z]+) ")
_LENGTH = re.compile(rb"(?i)content-length: (\d+)")
_HEADER = (
    b"HTTP/1.1 200 OK\r\nx-peerjury-simulated: 1\r\n"
    b"content-type: application/json\r\ncontent-length: %d\r\n\r\n"
)


class _Instant(asyncio.Protocol):
    """The least HTTP that the OpenAI wire needs, so that the server is not what is measured."""

    def __init__(self, arrivals, delay_s, bodies):
        self.buffer, self.arrivals, self.delay_s, self.bodies = b"", arrivals, delay_s, bodies

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        if not found or len(body) < int(_LENGTH.search(head)[1]):
            return
        self.buffer = b""
        self.arrivals.write(b"%f %b\n" % (time.time(), body if self.bodies else b""))
        marks = {
            label.decode(): {
                "reason": "Sound, with one small gap.",
                "score": 1 + (len(body) + n) % 10,
            }
            for n, label in enumerate(_LABEL.findall(body))
        }
        text = json.dumps(marks) if marks else ANSWER
        message = {"role": "assistant", "content": text}
        reply = orjson.dumps(
            {
                "id": "simulated",
                "model": orjson.loads(body)["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 300, "completion_tokens": 200, "total_tokens": 500},
            }
        )
        response = _HEADER % len(reply) + reply
        if self.delay_s:
            asyncio.get_running_loop().call_later(self.delay_s, self.transport.write, response)
        else:
            self.transport.write(response)


async def _serve(journal, delay_s, bodies):
    with open(journal, "ab", buffering=0) as arrivals:  # noqa: PTH123
        server = await asyncio.get_running_loop().create_server(
            lambda: _Instant(arrivals, delay_s, bodies), "127.0.0.1", 0, backlog=4096
        )
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
        await server.serve_forever()


@contextmanager
def provider(journal, delay_s=0.0, *, bodies=True):
    """Yield the address of a server that notes each request's time and body in `journal`."""
    command = [sys.executable, "-m", "benchmarks.engine_rig", "serve", journal, str(delay_s)]
    command.append("bodies" if bodies else "times")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def write_plan(folder, url, models, questions, concurrency, **tournament):
    folder.mkdir(exist_ok=True)
    rows = "".join(f"q{n},What follows from premise {n}?,reasoning\n" for n in range(questions))
    (folder / "questions.csv").write_text("id,text,category\n" + rows, "utf-8")
    each = {"base_url": url, "concurrency": concurrency, "price": {"input": 1, "output": 2}}
    plan = {
        "models": [{"name": f"m{n}", "model": f"openai/m{n}", **each} for n in range(models)],
        "tournament": {"questions": "questions.csv", **tournament},
    }
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan), "utf-8")


@dataclass
class Usage:
    """A process and all below it, sampled as it runs. Samples are (time, value)."""

    cpu: list = field(default_factory=list)
    memory: list = field(default_factory=list)
    supervisor_memory: list = field(default_factory=list)
    by_process: dict = field(default_factory=dict)
    """By id, each process's name and its samples of CPU."""
    ray_up: float | None = None

    def cpu_between(self, start, end, samples=None):
        import numpy as np

        times, totals = np.array(samples or self.cpu).T
        return float(np.interp(end, times, totals) - np.interp(start, times, totals))


def measured(command, *, every_s=0.1, memory=False, until=lambda: False, show=lambda usage: None):
    """Run a command, and `show` each sample of it. When `until` comes true it is killed."""
    usage, done = Usage(), threading.Event()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def sample():
        due = time.monotonic()
        while not done.wait(min(every_s, 0.1)):
            if (ending := until()) or time.monotonic() >= due:
                due = time.monotonic() + every_s
                with suppress(psutil.NoSuchProcess):
                    root = psutil.Process(process.pid)
                    _sample(usage, [root, *root.children(recursive=True)], memory)
                    show(usage)
            if ending:
                process.kill()
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    _, said = process.communicate()
    done.set()
    sampler.join()
    assert process.returncode == 0 or until(), said.decode()
    return usage


def _sample(usage, processes, memory):
    now, resident = time.time(), 0
    for process in processes:
        with suppress(psutil.Error), process.oneshot():
            name, times = process.name(), process.cpu_times()
            _, samples = usage.by_process.get(process.pid, (name, []))
            samples.append((now, times.user + times.system))
            usage.by_process[process.pid] = name, samples
            # The janitor is started the moment that `ray.init` returns.
            if usage.ray_up is None and any("janitor.py" in part for part in process.cmdline()):
                usage.ray_up = process.create_time()
            if memory:
                size = process.memory_full_info().pss
                resident += size
                if name.startswith("ray::Superv"):
                    usage.supervisor_memory.append((now, size))
    usage.cpu.append((now, sum(samples[-1][1] for _, samples in usage.by_process.values())))
    usage.memory.append((now, resident))


def spread(values):
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def run_command(folder, actors=None):
    run = [sys.executable, "-m", "peerjury", "run", folder / "plan.yaml", "--out", folder / "run"]
    return [*run, "--actors", str(actors)] if actors else run


def arrival_times(journal):
    with journal.open("rb") as lines:
        return [float(line[: line.index(b" ")]) for line in lines]


def all_began(models):
    """Given each call's model in order, return the index of the last model's first call."""
    models = list(models)
    return max(map(models.index, set(models)))


def requested_models(journal):
    with journal.open("rb") as lines:
        return [orjson.loads(line.partition(b" ")[2])["model"] for line in lines]


def steady_calls(calls):
    return calls[all_began(call["model"] for call in calls) :]


def logged_calls(run):
    calls = [record for record in LogReader(run) if record["type"] == "CallRecorded"]
    return [call | {"at": datetime.fromisoformat(call["at"]).timestamp()} for call in calls]


async def _bare_loop(url, journal, in_flight):
    """Send the journal's requests again over clients of 8 connections, and parse the replies."""
    with open(journal, "rb") as lines:  # noqa: PTH123
        bodies = iter([orjson.loads(line.partition(b" ")[2]) for line in lines])
    context = httpx.create_ssl_context()
    limits = httpx.Limits(max_connections=8, max_keepalive_connections=8)
    clients = [httpx.AsyncClient(limits=limits, verify=context) for _ in range(in_flight // 8)]

    async def work(client):
        for body in bodies:
            (await client.post(f"{url}/chat/completions", json=body, timeout=60)).json()

    await asyncio.gather(*(work(client) for client in clients for _ in range(8)))


def bare_command(url, journal, in_flight):
    return [sys.executable, "-m", "benchmarks.engine_rig", "bare", url, journal, str(in_flight)]


if __name__ == "__main__":
    match sys.argv[1:]:
        case "serve", journal, delay_s, noted:
            uvloop.run(_serve(journal, float(delay_s), noted == "bodies"))
        case "bare", url, journal, in_flight:
            uvloop.run(_bare_loop(url, journal, int(in_flight)))
