"""100 models and 100,000 calls: memory, time per call beside 10,000 calls, and a resume.

The simulated server replies at once. The large run is killed near its end and resumed. Time per
call is taken once every model has made a call, since starting 100 actors is a fixed cost.
"""

import tempfile
import time
from pathlib import Path

from benchmarks import engine_rig as rig
from peerjury.events.store import open_store

MODELS = 100
DESIGN = {"modes": ["blind"], "judges_per_answer": 10, "bias_sample": 0}
CALLS_PER_QUESTION = 200


def seconds_per_call(run):
    calls = rig.logged_calls(run)
    steady = rig.steady_calls(calls)
    return (steady[-1]["at"] - steady[0]["at"]) / len(steady), len(calls)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        small, large, journal = (Path(scratch) / name for name in ("small", "large", "journal"))
        with rig.provider(journal) as url:
            rig.write_plan(small, url, MODELS, 10_000 // CALLS_PER_QUESTION, 8, **DESIGN)
            rig.measured(rig.run_command(small), every_s=5)
            rig.write_plan(large, url, MODELS, 102_000 // CALLS_PER_QUESTION, 8, **DESIGN)

            def nearly_done():
                head = open_store(large / "run").head()
                return head is not None and head.seq > 201_000

            usage = rig.measured(rig.run_command(large), every_s=3, memory=True, until=nearly_done)
            (slow, calls), (quick, few) = (seconds_per_call(f / "run") for f in (large, small))
            before = len(rig.arrival_times(journal))
            begun = time.time()
            resumed = rig.measured(rig.run_command(large), every_s=1)
            first_call = rig.arrival_times(journal)[before]
        size = (large / "run" / "events.jsonl").stat().st_size
        print(f"Simulated provider, {MODELS} models, a log of {size / 2**20:.0f} MiB")
        print(f"Peak memory: {max(size for _, size in usage.memory) / 2**30:.1f} GiB (at most 10)")
        print(
            f"Time per call: {slow * 1e3:.2f} ms at {calls:,} calls, {quick * 1e3:.2f} ms at "
            f"{few:,}: {slow / quick:.2f}x (at most 1.2)"
        )
        sizes = [size for _, size in usage.supervisor_memory]
        fifths = [f"{sizes[len(sizes) * n // 5 - 1] / 2**20:.0f}" for n in range(1, 6)]
        print(f"Supervisor's memory at each fifth of the run: {', '.join(fifths)} MiB")
        print(
            f"Resume: first call {first_call - resumed.ray_up:.1f} s after Ray was up (at most 5), "
            f"{first_call - begun:.1f} s after the command began"
        )


if __name__ == "__main__":
    main()
