"""`import` of an Inspect log, and of one ten times as long. The samples are simulated.

A usual log is taken to hold 1,000 samples of 20 kB, most of it the transcript of events. Time is
CPU, and memory the peak. Both leave out start-up, which would hide the growth. The usual log
takes a quarter of a second, so the two take turns, and each figure is a median.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.inspect_logs import header, sample, write_log

USUAL, MOST, ROUNDS = 1000, 12, 5
CHILD = """
import resource, sys
from peerjury.cli import cli

for log in sys.argv[1:]:
    cli(["import", log, "--out", f"run{len(log)}"], standalone_mode=False)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print("used", usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def samples(count):
    chance = random.Random(0)
    for number in range(count):
        reply = chance.randbytes(750).hex(" ", 3)
        yield sample(number, reply, events=[{"event": "model", "output": reply}] * 8)


def cost(first, log):
    """Import a log of one sample, and return what the next import adds."""
    with tempfile.TemporaryDirectory() as runs:
        said = subprocess.check_output(
            [sys.executable, "-c", CHILD, first, log], cwd=runs, text=True
        )
    before, after = (line.split()[1:] for line in said.splitlines() if line.startswith("used"))
    return [float(b) - float(a) for a, b in zip(before, after, strict=True)]


def write_json(path, rows):
    # In pieces, since a child's peak memory starts from its parent's.
    with path.open("w") as file:
        file.write(json.dumps(header())[:-1] + ', "samples": [')
        file.writelines("," * bool(at) + json.dumps(row, indent=2) for at, row in enumerate(rows))
        file.write("]}")
    return path


def main():
    worst = 0
    with tempfile.TemporaryDirectory() as scratch:
        for ending, write in (("eval", write_log), ("json", write_json)):
            sizes = (1, USUAL, 10 * USUAL)
            first, *logs = (write(Path(scratch, f"{n}.{ending}"), samples(n)) for n in sizes)
            rounds = [[cost(first, log) for log in logs] for _ in range(ROUNDS)]
            measured = np.median(rounds, axis=0).T
            for unit, (usual, tenfold) in zip(("s", "MiB"), measured, strict=True):
                ratio = tenfold / usual
                worst = max(worst, ratio)
                print(
                    f".{ending}: {usual:.2f}, {tenfold:.2f} {unit}: {ratio:.1f}x (at most {MOST})"
                )
    return bool(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
