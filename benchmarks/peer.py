"""A whole run, Ray's start and the closing report included, beside Inspect AI on the same calls.

Eight models answer and judge against a simulated server with instant replies, eight calls at a
time each. Inspect then sends that run's prompts to the same server: see `peer_inspect.py`.
It needs an environment of its own, made with `pip install inspect-ai openai`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import engine_rig as rig

MODELS, CONCURRENCY = 8, 8


def timed(command):
    started = time.perf_counter()
    usage = rig.measured(command, every_s=0.5)
    return time.perf_counter() - started, usage.cpu[-1][1]


def one_round(folder, python, questions, forms, actors):
    our_calls, script = folder / "ours.journal", Path(__file__).with_name("peer_inspect.py")
    with rig.provider(our_calls) as url:
        rig.write_plan(folder, url, MODELS, questions, CONCURRENCY)
        ours, cpu = timed(rig.run_command(folder))
    asked = sorted(rig.requested_models(our_calls))
    print(f"{len(asked):,} calls in {ours:.1f} s", flush=True)
    figures = {"peerjury, s": ours, "  of CPU": cpu}
    if actors:
        with rig.provider(folder / "shared.journal") as url:
            rig.write_plan(folder / "shared", url, MODELS, questions, CONCURRENCY)
            shared, _ = timed(rig.run_command(folder / "shared", actors))
        figures[f"peerjury with --actors {actors}, s"] = shared
    for each in forms:
        their_calls = folder / f"{each}.journal"
        with rig.provider(their_calls) as url:
            theirs, cpu = timed([python, "-I", script, url, our_calls, str(CONCURRENCY), each])
        print(f"Inspect, {each} to a sample: {theirs:.1f} s", flush=True)
        assert asked == sorted(rig.requested_models(their_calls)), "the two made different calls"
        figures |= {
            f"Inspect, {each} to a sample, s": theirs,
            f"  of CPU, at {each}": cpu,
            f"  times ours, at {each}": theirs / ours,
        }
        if actors:
            figures[f"  times ours with --actors, at {each}"] = theirs / shared
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python that has Inspect")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--questions", type=int, default=100, help="each takes 32 calls")
    parser.add_argument(
        "--sample", nargs="+", choices=("1", "4"), default=("1", "4"), help="calls to a sample"
    )
    parser.add_argument("--actors", type=int, help="also time ours with so many shared actors")
    given = parser.parse_args()
    os.environ.pop("INSPECT_TELEMETRY", None)  # Inspect has none unless this names a package.
    # Also compiles its modules, which the first round should not pay for.
    version = "import inspect_ai, openai.resources; print(inspect_ai.__version__)"
    found = subprocess.check_output([given.python, "-c", version], text=True).strip()
    print(f"Simulated provider. Inspect AI {found}.")
    rounds = []
    for _ in range(given.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(
                one_round(Path(scratch), given.python, given.questions, given.sample, given.actors)
            )
    for name in rounds[0]:
        print(f"{name}: {rig.spread([each[name] for each in rounds])}")


if __name__ == "__main__":
    main()
