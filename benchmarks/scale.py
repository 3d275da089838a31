"""A wide, long run on Ray that is killed twice and resumed: its time, its memory and its calls.

The simulated server replies at once. The command gets SIGKILL at a tenth of the calls and again
near the end. Half of the calls are answers, and half are ballots on ten answers each.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
import psutil

from benchmarks import engine_rig as rig

CONCURRENCY = 8
DESIGN = {"modes": ["blind"], "judges_per_answer": 10, "bias_sample": 0}
KILLS = (0.1, 0.95)
LINE_BYTES = len(b"%f \n" % time.time())
"""Of a journal without bodies, so its size counts the calls."""


@dataclass
class Attempt:
    """One `peerjury run` command. Times are seconds since the epoch."""

    usage: rig.Usage
    began: float
    ended: float
    calls: range
    """The places of its calls in the provider's journal."""


def received(journal):
    return journal.stat().st_size // LINE_BYTES


def arrival(journal, call):
    with journal.open("rb") as lines:
        lines.seek(call * LINE_BYTES)
        return float(lines.read(LINE_BYTES))


def attempt(folder, journal, kill_at, every_s, actors):
    began, first = time.time(), received(journal)
    last = {"at": began, "calls": first}

    def show(usage):
        now, calls = time.time(), received(journal)
        rate = (calls - last["calls"]) / (now - last["at"])
        last.update(at=now, calls=calls)
        supervisor = usage.supervisor_memory[-1][1] if usage.supervisor_memory else 0
        print(
            f"{now - began:6.0f} s {calls:>10,} calls {rate:6.0f} a second "
            f"{usage.cpu[-1][1]:6.0f} CPU s {usage.memory[-1][1] / 2**30:5.1f} GiB, "
            f"supervisor {supervisor / 2**20:.0f} MiB",
            flush=True,
        )

    usage = rig.measured(
        rig.run_command(folder, actors),
        every_s=every_s,
        memory=True,
        until=lambda: received(journal) >= kill_at,
        show=show,
    )
    wait_for_exit(usage.by_process)
    ended = time.time()
    return Attempt(usage, began, ended, range(first, received(journal)))


def wait_for_exit(pids):
    """A killed command's actors go on for a moment. Their calls belong to that command."""
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)


def logged(log):
    """Count the calls that each command logged, and those whose work had a reply already."""
    counts, replied, repeated = [], set(), 0
    with log.open("rb") as lines:
        for line in lines:
            start = line[:100]
            if b'"type":"RunStarted"' in start or b'"type":"RunResumed"' in start:
                counts.append(0)
            elif b'"type":"CallRecorded"' in start:
                call = orjson.loads(line)
                counts[-1] += 1
                repeated += call["work_id"] in replied
                if "fault" not in call:
                    replied.add(call["work_id"])
    return counts, repeated


def peak_gib(each):
    return max(size for _, size in each.usage.memory) / 2**30


def describe(name, each, journal, in_log):
    first, last = (arrival(journal, each.calls[place]) for place in (0, -1))
    print(
        f"{name}: {each.ended - each.began:.0f} s, {each.usage.cpu[-1][1]:.0f} s of CPU, "
        f"{peak_gib(each):.1f} GiB at the peak. "
        f"First call after {first - each.began:.1f} s, "
        f"of which {first - each.usage.ray_up:.1f} s after Ray was up. "
        f"It ended {each.ended - last:.1f} s after its last call. "
        f"The provider received {len(each.calls):,} calls, and the log has {in_log:,}."
    )


def describe_steady(each, journal):
    """Take the second half of a command's calls, by when its actors have started."""
    calls = each.calls[len(each.calls) // 2 :]
    start, end = (arrival(journal, calls[place]) for place in (0, -1))
    shares = Counter()
    for name, samples in each.usage.by_process.values():
        used = each.usage.cpu_between(start, end, samples)
        shares[name.partition(".")[0][:15]] += 1e3 * used / len(calls)
    parts = ", ".join(f"{name} {ms:.2f}" for name, ms in shares.most_common(5))
    print(
        f"In the second half of the longest command: {len(calls) / (end - start):.0f} calls a "
        f"second, and {shares.total():.2f} ms of CPU for each ({parts})"
    )


def describe_report(run):
    command = [sys.executable, "-m", "peerjury", "report", run]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as report:
        _, status, used = os.wait4(report.pid, 0)
    assert status == 0, "the report failed"
    print(
        f"Another report, from the cache: {time.perf_counter() - began:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 2**20:.1f} GiB"
    )


def measure(folder, models, calls, every_s, actors):
    journal, log = folder / "journal", folder / "run" / "events.jsonl"
    questions = math.ceil(calls / (2 * models))
    print(f"Simulated provider, {models} models, {questions:,} questions", flush=True)
    with rig.provider(journal, bodies=False) as url:
        rig.write_plan(folder, url, models, questions, CONCURRENCY, **DESIGN)
        kills = [*(share * calls for share in KILLS), math.inf]
        attempts = [attempt(folder, journal, kill_at, every_s, actors) for kill_at in kills]
    counts, repeated = logged(log)
    names = ("Start", "First resume", "Second resume")
    for name, each, in_log in zip(names, attempts, counts, strict=True):
        describe(name, each, journal, in_log)
    print("The last command's closing report is in that time and memory.")
    describe_steady(attempts[1], journal)
    print(
        f"In all: {attempts[-1].ended - attempts[0].began:.0f} s, "
        f"{sum(each.usage.cpu[-1][1] for each in attempts):.0f} s of CPU without the provider's, "
        f"{max(map(peak_gib, attempts)):.1f} GiB at "
        f"the peak, and a log of {log.stat().st_size / 2**20:,.0f} MiB"
    )
    sizes = [size for _, size in attempts[1].usage.supervisor_memory]
    fifths = [f"{sizes[math.ceil(len(sizes) * n / 5) - 1] / 2**20:.0f}" for n in range(1, 6)]
    print(f"The supervisor at each fifth of the longest command: {', '.join(fifths)} MiB")
    lost = [len(each.calls) - in_log for each, in_log in zip(attempts, counts, strict=True)]
    print(
        f"Calls: {received(journal):,} received, {sum(counts):,} logged, {repeated} of them paid "
        f"twice. The kills lost {lost[0]} and {lost[1]}, of {models * CONCURRENCY} that may be "
        "in flight.",
        flush=True,
    )
    describe_report(folder / "run")
    assert not repeated, "a logged call was paid twice"
    assert lost[-1] == 0, "a command that was not killed left calls out of the log"
    assert max(lost) <= models * CONCURRENCY, "a kill lost more than the calls in flight"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100, help="at least 11")
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="a new folder, in which the run is kept")
    parser.add_argument("--every", type=float, default=5, help="seconds between samples")
    parser.add_argument("--actors", type=int, help="have the models share so many")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch) / "scale"
        folder.mkdir(parents=True)
        measure(folder, given.models, given.calls, given.every, given.actors)


if __name__ == "__main__":
    main()
