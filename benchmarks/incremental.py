"""What a little more costs on a large run: `import SCORES`, or `resume CALLS`. All is simulated.

`import` adds 2,000 scores and reports again, against the first import and report. `resume` kills a
run of 100 models at a tenth of CALLS and at CALLS. Each time it times a resume to its first call,
in turns with and without the checkpoints that the kill left.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from benchmarks import engine_rig as rig
from benchmarks.report_speed import child, write_scores
from benchmarks.scale import DESIGN
from peerjury.events.store import open_store
from peerjury.events.store.base import Head

ADDED, ROUNDS, MODELS = 2000, 2, 100


def cpu(*arguments):
    return child("-m", "peerjury", *arguments).cpu_seconds


def imports(folder, scores):
    write_scores(folder / "all.parquet", scores + ADDED)
    table, run = pq.read_table(folder / "all.parquet"), folder / "run"
    pq.write_table(table[:scores], folder / "first.parquet")
    pq.write_table(table[scores:], folder / "more.parquet")
    for _ in range(ROUNDS):
        shutil.rmtree(run, ignore_errors=True)
        first, more = (
            (cpu("import", folder / name, "--out", run), cpu("report", run, "--format", "json"))
            for name in ("first.parquet", "more.parquet")
        )
        print(
            f"CPU of import and report: {first[0]:.2f} + {first[1]:.2f} s at first, then "
            f"{more[0]:.2f} + {more[1]:.2f} s: {sum(more) / sum(first):.2f}x (at most 0.3)"
        )


def to_first_call(command, journal, cache):
    size, begun = journal.stat().st_size, time.time()
    env = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as run:
        while journal.stat().st_size == size:
            assert run.poll() is None
            time.sleep(0.01)
        used = sum(psutil.Process(run.pid).cpu_times()[:2])
        run.kill()
    return time.time() - begun, used


def resumes(folder, calls):
    """In one process, since starting Ray adds the same few seconds to any resume."""
    (folder / "cache").mkdir()
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    command, store = [*rig.run_command(folder), "--no-ray"], open_store(folder / "run")
    with rig.provider(journal := folder / "journal", bodies=False) as url:
        rig.write_plan(folder, url, MODELS, calls // MODELS, 8, **DESIGN)
        for end in (calls // 10, calls):
            rig.measured(command, every_s=5, until=lambda end=end: calls_in(store) > end)
            print(f"A log of {(store.folder / 'events.jsonl').stat().st_size / 2**20:.0f} MiB")
            for turn in range(ROUNDS):
                shutil.copytree(folder / "cache", kept := folder / f"kept{end}-{turn}")
                for name, cache in (("with", kept), ("without", folder / f"empty{end}-{turn}")):
                    time.sleep(1)  # For the last one's requests to arrive.
                    seconds, used = to_first_call(command, journal, cache)
                    print(f"First call {name} checkpoints: {seconds:.2f} s, {used:.2f} s of CPU")


def calls_in(store):
    """Each call is followed by its outcome."""
    return (store.head() or Head()).seq // 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"import": imports, "resume": resumes}[sys.argv[1]](Path(scratch), int(sys.argv[2]))
