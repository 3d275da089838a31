"""CPU per call and calls a second, on Ray with a durable log, beside a bare httpx loop.

Eight models answer and judge against a simulated server with instant replies. Both sides are
measured from the moment when every model has sent a request until the last request, so start-up
is left to `benchmarks.startup`. The two sides take turns, since a machine's speed drifts.
"""

import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks import engine_rig as rig

MODELS, QUESTIONS, ROUNDS = 8, 300, 7


def per_call(usage, journal):
    times = rig.arrival_times(journal)[rig.all_began(rig.requested_models(journal)) :]
    return usage.cpu_between(times[0], times[-1]) / len(times), len(times) / (times[-1] - times[0])


def ours(folder, in_flight, delay_s=0.0):
    journal = folder.with_suffix(".journal")
    with rig.provider(journal, delay_s) as url:
        rig.write_plan(folder, url, MODELS, QUESTIONS, in_flight // MODELS)
        usage = rig.measured(rig.run_command(folder), every_s=0.5)
    return *per_call(usage, journal), usage


def one_round(folder):
    cpu, rate, usage = ours(folder / "64", 64)
    with rig.provider(folder / "bare.journal") as url:
        bare = rig.measured(rig.bare_command(url, folder / "64.journal", 64), every_s=0.5)
    bare_cpu, bare_rate = per_call(bare, folder / "bare.journal")
    # A second's latency is what keeps a thousand calls in flight at once.
    wide_cpu, _, _ = ours(folder / "1000", 1000, delay_s=1.0)
    shares = Counter()
    for name, seconds in usage.by_process.values():
        shares[name.partition(".")[0][:15]] += seconds
    print({name: round(seconds, 1) for name, seconds in shares.most_common(4)}, flush=True)
    return {
        "CPU per call, ms": cpu * 1e3,
        "  of the bare loop, ms": bare_cpu * 1e3,
        "  ratio (at most 2)": cpu / bare_cpu,
        "  ratio with start-up and the closing report": usage.cpu[-1][1] / bare.cpu[-1][1],
        "Calls a second": rate,
        "  ratio to the bare loop (at least 0.5)": rate / bare_rate,
        "CPU per call at 1,000 in flight, to that at 64 (at most 1.3)": wide_cpu / cpu,
    }


def main():
    print("Simulated provider. CPU seconds by process, start-up included:")
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(Path(scratch)))
    for name in rounds[0]:
        values = [each[name] for each in rounds]
        print(f"{name}: {median(values):.2f} ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main()
