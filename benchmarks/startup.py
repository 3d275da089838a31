"""Start-up of an 8-model run beside a bare Ray with ten empty actors, and two quick commands.

Ours runs from the command's start until every model has made a call. The bare Ray has the same
settings that keep it off the network. Each figure is the median of five.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import engine_rig as rig

BARE = """
import time
from peerjury.actors.on_ray.session import private_ray

with private_ray():
    import ray

    @ray.remote(num_cpus=0)
    class Empty:
        def ready(self): ...

    ray.get([actor.ready.remote() for actor in [Empty.remote() for _ in range(10)]])
    print(time.time())
"""


def bare():
    started = time.time()
    return float(subprocess.check_output([sys.executable, "-c", BARE]).split()[-1]) - started


def ours(folder):
    with rig.provider(folder.with_suffix(".journal")) as url:
        rig.write_plan(folder, url, models=8, questions=2, concurrency=8)
        started = time.time()
        subprocess.run(rig.run_command(folder), check=True, capture_output=True)
    return rig.steady_calls(rig.logged_calls(folder / "run"))[0]["at"] - started


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as scratch:
        pairs = [(ours(Path(scratch) / str(n)), bare()) for n in range(5)]
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"Start-up: {mine:.1f} s, bare Ray {theirs:.1f} s: {mine / theirs:.2f}x (at most 1.3)"
        )
        for name, arguments in {
            "--help": ("-m", "peerjury", "--help"),
            "report": ("-m", "peerjury", "report", Path(scratch) / "0" / "run"),
            "importing its libraries": ("-c", "import numpy, pyarrow.parquet, pydantic"),
        }.items():
            print(f"{name}: {statistics.median(seconds(*arguments) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
