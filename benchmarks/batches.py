"""Batches: the CPU of 100,000 requests beside 10,000, and memory as their text grows tenfold.

Five models answer and judge through OpenAI's batch API, on a simulated server in a process of its
own. The measured process holds the supervisor, the models' clients and the writer.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import yaml

from benchmarks import engine_rig as rig
from peerjury.events.log import LogReader

MODELS = 5
SELF = [sys.executable, "-m", "benchmarks.batches"]


def serve(sentences):
    from peerjury.actors.simulator.batches import BatchService
    from peerjury.actors.simulator.formats import reply_body
    from peerjury.actors.simulator.server import Listener
    from peerjury.actors.simulator.service import Service

    def answer(call):
        labels = re.findall(r"<<<Answer ([A-Z]+) ", call.prompt)
        marks = {label: {"reason": "Sound.", "score": 1 + n} for n, label in enumerate(labels)}
        text = json.dumps(marks) if marks else "A simulated answer of ordinary length. " * sentences
        return 200, reply_body(call, call.model, text)

    service = Service({})
    service.batches = BatchService(answer, lambda model: 0)
    print(Listener(service).url, flush=True)
    threading.Event().wait()


def run(folder):
    from peerjury.app.running import run_plan

    started = time.process_time()
    stop = run_plan(folder / "plan.yaml", folder / "run", use_ray=False)
    assert stop.reason == "complete", stop
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time() - started, peak / (2**20 if sys.platform == "darwin" else 2**10))


def measured(requests, sentences):
    """Return the CPU seconds, the peak memory and the size of the prompts, in MiB."""
    command = [*SELF, "serve", str(sentences)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            folder, url = Path(scratch), server.stdout.readline().strip()
            rig.write_plan(folder, url, MODELS, requests // (2 * MODELS), 8, modes=["blind"])
            plan = yaml.safe_load((folder / "plan.yaml").read_text("utf-8"))
            plan["models"] = [model | {"batch": True} for model in plan["models"]]
            (folder / "plan.yaml").write_text(yaml.safe_dump(plan), "utf-8")
            cpu, peak = map(float, subprocess.check_output([*SELF, "run", scratch]).split())
        finally:
            server.kill()
        calls = [
            (record["batch"], record["input_tokens"])
            for record in LogReader(folder / "run")
            if record["type"] == "CallRecorded"
        ]
    assert len(calls) == requests, len(calls)
    batches, text = len({batch for batch, _ in calls}), 4 * sum(n for _, n in calls) / 2**20
    print(
        f"{requests:,} requests, {text:,.0f} MiB of prompts, {batches} batches: "
        f"{cpu:.1f} CPU s, {peak:.0f} MiB at the peak"
    )
    return cpu, peak, text


def main():
    print("Simulated provider")
    (cpu, peak, text), (_, wordy_peak, wordy_text) = measured(10_000, 25), measured(10_000, 250)
    print(f"{wordy_text - text:,.0f} MiB more text took {wordy_peak - peak:.0f} MiB more memory")
    print(f"Ten times the requests took {measured(100_000, 25)[0] / cpu:.1f}x the CPU (at most 12)")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", sentences]:
            serve(int(sentences))
        case ["run", folder]:
            run(Path(folder))
        case _:
            main()
