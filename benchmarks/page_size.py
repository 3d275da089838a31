"""The size of the HTML report of a million simulated scores by 50 models. The target is 20 MB.

The baseline for time, in the same run, is computing the report that the page shows.
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.report_speed import write_scores
from peerjury.app.importing import import_files
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.render.html import as_html

SCORES = 1_000_000
TARGET_MB = 20
# Quotes and brackets grow fourfold or more when they are escaped.
REASON = 'It says "x < y" and is right about that, but leaves out the second case. ' * 5


def measure(name: str, table: Path, run: Path) -> float:
    import_files([table], run)
    tables = open_tables(run)
    began = time.process_time()
    report = build_report(tables)
    computed = time.process_time()
    page = as_html(tables, report)
    ratio = (time.process_time() - computed) / (computed - began)
    megabytes = len(page.encode()) / 1e6
    held = re.search(r"this page holds (.*?), and has left out the rest", page)
    print(
        f"{name}: {megabytes:.1f} MB, holding {held[1] if held else 'everything'}. "
        f"Drawn in {ratio:.1f} times the {computed - began:.1f} s of CPU that the report took."
    )
    return megabytes


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bare, reasoned = folder / "bare.parquet", folder / "reasoned.parquet"
        write_scores(bare, SCORES)
        scores = pq.read_table(bare)
        reasons = pa.DictionaryArray.from_arrays(np.zeros(len(scores), np.int32), [REASON])
        pq.write_table(scores.append_column("reason", reasons), reasoned)
        largest = max(
            measure("Scores alone", bare, folder / "bare"),
            measure(f"With {len(REASON)} characters of reason each", reasoned, folder / "reasoned"),
        )
    if largest >= TARGET_MB:
        raise SystemExit(f"Missed the target of {TARGET_MB} MB.")


if __name__ == "__main__":
    main()
