"""A table of results measured elsewhere."""

from pathlib import Path

import numpy as np

from peerjury.datasets.tables.files import open_source, telling
from peerjury.datasets.tables.rows import listed, read_sheet
from peerjury.events.base import Notice, ignore_notice
from peerjury.events.errors import BadInput
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.routing import OutsideResult

_COLUMNS = ("model", "task", "score", "benchmark", "cost_usd", "latency_s")
_SPELLINGS = {"task": ("task_type", "category"), "benchmark": ("source",)}


def read_benchmarks(path: Path, notice: Notice = ignore_notice) -> list[OutsideResult]:
    """Read `model, task, score`. A row without a score is a result that nobody measured."""
    table = read_sheet(open_source(path, telling(notice)), _COLUMNS).aliased(_SPELLINGS)
    table.require("model", "task", "score")
    scores, unreadable = table.numbers("score", out_of=100)
    if unreadable.any():
        row = int(unreadable.argmax())
        raise table.fault(
            row, f"the score {table.value('score', row)!r} is not a number. Write it in digits."
        )
    rows = zip(
        listed(table.names("model", required=True)),
        listed(table.names("task", required=True)),
        [name or path.stem for name in listed(table.names("benchmark"))],
        scores.tolist(),
        table.amounts("cost_usd").to_pylist(),
        table.amounts("latency_s").to_pylist(),
        strict=True,
    )
    found: dict[tuple[str, str, str], OutsideResult] = {}
    for row, cells in enumerate(rows):
        result = OutsideResult(*cells)
        if np.isnan(result.score):
            continue
        key = result.model, category_name(result.task), result.benchmark
        if found.setdefault(key, result) != result:
            raise table.fault(
                row,
                f"{result.model} has a second result for {result.task} on {result.benchmark}. "
                "Keep one, or tell them apart in a `benchmark` column.",
            )
    if not found:
        raise BadInput(f"{path} has no scores. Add a row for each model and task.")
    return list(found.values())
