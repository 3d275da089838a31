"""CPU per call and calls a second, on Ray with a durable log, beside a bare httpx loop.

Eight models answer and judge against a simulated server with instant replies. Both sides are
measured from the moment when every model has sent a request until the last request, so start-up
is left to `benchmarks.startup`. Both run on uvloop, and take turns, since a machine's speed drifts.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import engine_rig as rig

MODELS = 8


def steady(journal):
    return rig.arrival_times(journal)[rig.all_began(rig.requested_models(journal)) :]


def per_call(usage, journal):
    times = steady(journal)
    return usage.cpu_between(times[0], times[-1]) / len(times), len(times) / (times[-1] - times[0])


def ours(folder, questions, in_flight, actors, delay_s=0.0):
    journal = folder.with_suffix(".journal")
    with rig.provider(journal, delay_s) as url:
        rig.write_plan(folder, url, MODELS, questions, in_flight // MODELS)
        usage = rig.measured(rig.run_command(folder, actors), every_s=0.5)
    return *per_call(usage, journal), usage


def one_round(folder, questions, wide, actors):
    cpu, rate, usage = ours(folder / "64", questions, 64, actors)
    with rig.provider(folder / "bare.journal") as url:
        bare = rig.measured(rig.bare_command(url, folder / "64.journal", 64), every_s=0.5)
    bare_cpu, bare_rate = per_call(bare, folder / "bare.journal")
    shares, times = Counter(), steady(folder / "64.journal")
    for name, samples in usage.by_process.values():
        used = usage.cpu_between(times[0], times[-1], samples)
        shares[name.partition(".")[0][:15]] += 1e3 * used / len(times)
    print({name: round(ms, 2) for name, ms in shares.most_common(5)}, flush=True)
    figures = {
        "CPU per call, ms": cpu * 1e3,
        "  of the bare loop, ms": bare_cpu * 1e3,
        "  ratio (at most 2)": cpu / bare_cpu,
        "  ratio with start-up and the closing report": usage.cpu[-1][1] / bare.cpu[-1][1],
        "Calls a second": rate,
        "  ratio to the bare loop (at least 0.5)": rate / bare_rate,
    }
    if wide:
        # A second's latency is what keeps a thousand calls in flight at once.
        wide_cpu, _, _ = ours(folder / "1000", questions, 1000, actors, delay_s=1.0)
        figures["CPU per call at 1,000 in flight, to that at 64 (at most 1.3)"] = wide_cpu / cpu
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--wide-rounds", type=int, default=7, help="how many also try 1,000 calls")
    parser.add_argument("--questions", type=int, default=300, help="each takes 32 calls")
    parser.add_argument("--actors", type=int, help="have the models share so many")
    given = parser.parse_args()
    print("Simulated provider. CPU per call by process, ms:")
    rounds = []
    for number in range(given.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(
                one_round(Path(scratch), given.questions, number < given.wide_rounds, given.actors)
            )
    for name in rounds[0]:
        print(f"{name}: {rig.spread([each[name] for each in rounds if name in each])}")


if __name__ == "__main__":
    main()
