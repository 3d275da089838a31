"""The CPU and peak memory of importing battles, in turns with an earlier release.

The table is a simulated arena without ids, unless one is given. The target is a third of the time.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.report_speed import child


def main(earlier: str, rounds: int, given: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table, run = given or Path(scratch, "arena.parquet"), Path(scratch, "run")
        if not given:  # By a child, since a process inherits its parent's peak.
            call = f"write_battles({str(table)!r})"
            child("-c", f"from benchmarks.report_speed import write_battles; {call}")
        for _ in range(rounds):
            used = []
            for python in (earlier, sys.executable):
                # -P, or the earlier release would import this checkout from the working folder.
                command = ("-P", "-m", "peerjury", "import", table, "--out", run)
                used.append(child(*command, python=python))
                shutil.rmtree(run)
            before, now = used
            print(
                f"{before} to {now}: {now.cpu_seconds / before.cpu_seconds:.2f}x in CPU", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the Python of the earlier release")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--table", type=Path, help="a table of battles to import")
    given = parser.parse_args()
    main(given.earlier, given.rounds, given.table)
