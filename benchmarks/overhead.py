"""CPU per call and calls a second, on Ray with a durable log, beside a bare httpx loop.

Eight models answer and judge against a simulated server with instant replies. Both sides are
measured from the first request's arrival to the last, so start-up is left to `benchmarks.startup`.
"""

import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import engine_rig as rig

MODELS, QUESTIONS = 8, 600


def per_call(usage, journal):
    times = rig.arrival_times(journal)
    return usage.cpu_between(times[0], times[-1]) / len(times), len(times) / (times[-1] - times[0])


def ours(folder, in_flight, delay_s=0.0):
    journal = folder.with_suffix(".journal")
    with rig.provider(journal, delay_s) as url:
        rig.write_plan(folder, url, MODELS, QUESTIONS, in_flight // MODELS)
        usage = rig.measured(rig.run_command(folder), every_s=0.25)
    return *per_call(usage, journal), usage


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cpu, rate, usage = ours(folder / "64", 64)
        with rig.provider(folder / "bare.journal") as url:
            bare = rig.measured(rig.bare_command(url, folder / "64.journal", 64), every_s=0.25)
        bare_cpu, bare_rate = per_call(bare, folder / "bare.journal")
        print(f"Simulated provider, {len(rig.arrival_times(folder / '64.journal')):,} calls")
        print(
            f"CPU per call: {cpu * 1e3:.2f} ms, bare {bare_cpu * 1e3:.2f} ms: "
            f"{cpu / bare_cpu:.2f}x (at most 2)"
        )
        print(
            f"Calls a second: {rate:.0f}, bare {bare_rate:.0f}: "
            f"{rate / bare_rate:.2f}x (at least 0.5)"
        )
        shares = Counter()
        for name, seconds in usage.by_process.values():
            shares[name] += seconds
        print("CPU s, start-up included:", {name: round(s, 1) for name, s in shares.most_common(7)})
        # A second's latency is what keeps a thousand calls in flight at once.
        wide_cpu, wide_rate, _ = ours(folder / "1000", 1000, delay_s=1.0)
        print(
            f"1,000 in flight: {wide_cpu * 1e3:.2f} ms a call at {wide_rate:.0f} a second: "
            f"{wide_cpu / cpu:.2f}x the CPU of 64 (at most 1.3)"
        )


if __name__ == "__main__":
    main()
