"""A run's wall time beside its ideal: the slowest model's total latency over its concurrency.

Eight simulated models on Ray write 10 questions each, with median latencies from 0.1 to 1 s that
vary from call to call. The ideal uses the planted latencies, not the measured ones.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml

from benchmarks import engine_rig as rig
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.actors.simulator.service import planted_latency
from peerjury.events.plan.persona import Persona

LATENCIES_S = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
CONCURRENCY = 8


class Timed(list):
    def append(self, request):
        super().append((time.time(), request))


def main():
    personas = {
        f"m{n}": Persona(latency_s=s, latency_spread=0.5) for n, s in enumerate(LATENCIES_S)
    }
    server = SimulatedServer(personas)
    server.requests = Timed()
    with tempfile.TemporaryDirectory() as scratch, server:
        folder = Path(scratch)
        each = {"base_url": server.url, "concurrency": CONCURRENCY}
        models = [{"name": name, "model": f"openai/{name}", **each} for name in personas]
        plan = {"models": models, "tournament": {"questions_per_model": 10}}
        (folder / "plan.yaml").write_text(yaml.safe_dump(plan), "utf-8")
        rig.measured(rig.run_command(folder), every_s=5)
        finished = rig.logged_calls(folder / "run")[-1]["at"]
    totals = Counter()
    for _, (name, prompt) in server.requests:
        totals[name] += planted_latency(name, personas[name], prompt)
    wall, ideal = finished - server.requests[0][0], max(totals.values()) / CONCURRENCY
    print(
        f"Simulated provider, {len(server.requests):,} calls, first request to last reply on disk"
    )
    print(f"{wall:.1f} s against an ideal of {ideal:.1f} s: {wall / ideal:.3f}x (at most 1.10)")


if __name__ == "__main__":
    main()
