"""The CPU and peak memory of importing battles, in turns with an earlier release.

The 1.5 million battles are simulated and have no ids, or else repeat a given CSV file's rows under
new question ids. The target is a third of the time.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.report_speed import ARENA_BATTLES, child, write_battles


def write_table(path: str, given: str) -> None:
    if not given:
        return write_battles(Path(path))
    rows = pyarrow.csv.read_csv(given)
    ids, others = rows["question"], rows.drop_columns("question")
    copies = [
        others.append_column("question", pc.binary_join_element_wise(ids, str(copy), "-"))
        for copy in range(ARENA_BATTLES // len(rows) + 1)
    ]
    return pq.write_table(pa.concat_tables(copies)[:ARENA_BATTLES], path)


def main(earlier: str, rounds: int, given: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table, run = Path(scratch, "arena.parquet"), Path(scratch, "run")
        # Written by a child, since a process inherits its parent's peak.
        call = f"write_table({str(table)!r}, {str(given or '')!r})"
        child("-c", f"from benchmarks.battle_import import write_table; {call}")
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
    parser.add_argument("--table", type=Path, help="a CSV file of battles with the column question")
    given = parser.parse_args()
    main(given.earlier, given.rounds, given.table)
