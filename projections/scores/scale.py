"""The range that scores are given in."""

from bisect import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from peerjury.projections.statistics.arrays import Floats
from peerjury.projections.tables import Tables

_Score = TypeVar("_Score", float, Floats)


class Scale(NamedTuple):
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    def share(self, score: float) -> float:
        """Place a score between the ends, from 0 to 1."""
        return (score - self.low) / self.span

    def convert(self, score: _Score, to: "Scale") -> _Score:
        return score if self == to else to.low + (score - self.low) * to.span / self.span

    def is_above(self, rejected: str | None) -> bool:
        """Tell whether a rejected score is a number below this scale."""
        try:
            return float(rejected or "") < self.low
        except ValueError:
            return False

    def holds(self, scores: Floats) -> bool:
        return bool(((scores >= self.low) & (scores <= self.high)).all())


PERCENT = Scale(0.0, 100.0)


def row_scales(tables: Tables) -> Callable[[Mapping[str, Any]], Scale]:
    """Return what tells a score's scale. An import or a label from another run may have its own."""
    imports = tables.read("imports", ["seq", "scale"]).to_pydict()
    run = Scale(*tables.scale)
    scales = [run, *(Scale(*ends) if ends else run for ends in imports["scale"])]

    def scale_of(row: Mapping[str, Any]) -> Scale:
        if ends := row.get("scale"):
            return Scale(*ends)
        return run if row["work_id"] else scales[bisect(imports["seq"], row["seq"])]

    return scale_of
