"""A quick test that spares a large import from coding every score only to find none left out."""

from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.rules import Rules
from peerjury.projections.tables import Tables


def surely_all_count(tables: Tables) -> bool:
    """Tell whether none of the reasons in `uncounted.py` can apply. False says nothing."""
    if tables.kind == "audit" or (tables.plan.rules or Rules()) != Rules():
        return False
    if "answer" in tables.read("failures", ["step"])["step"].to_pylist():
        return False
    marks = tables.read("marks", ["score", "anchor"])
    if marks["score"].null_count or pc.any(marks["anchor"]).as_py():
        return False
    return _blind_and_by_others(tables, "marks", "model") and _blind_and_by_others(
        tables, "battles", "model_a", "model_b"
    )


def _blind_and_by_others(tables: Tables, name: str, *authors: str) -> bool:
    kinds = tables.read(name, ["role", "mode"], coded=["role", "mode"])
    if not _values(kinds["role"]) <= {"peer", "juror"} or not _values(kinds["mode"]) <= {"blind"}:
        return False
    names = tables.read(name, ["judge", *authors]).columns
    return not any(pc.any(pc.equal(*pair)).as_py() for pair in combinations(names, 2))


def _values(column: pa.ChunkedArray) -> set[str]:
    return set(pc.unique(column).to_pylist())
