"""Tables in which pass or fail stands in for the ballots. `projections/grades.py` makes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from peerjury.events.plan.rules import Figure
from peerjury.projections.tables import Tables

JUDGED_FIGURES: tuple[Figure, ...] = ("adjusted_score", "peer_score", "elo", "win_rate")


@dataclass(frozen=True, kw_only=True)
class GradedTables(Tables):
    """A log's tables, with grades as their only ballots."""

    figure: Figure
    replaced: dict[str, pa.Table]

    def read(
        self, name: str, columns: Sequence[str] | None = None, *, coded: Sequence[str] = ()
    ) -> pa.Table:
        if (table := self.replaced.get(name)) is None:
            return super().read(name, columns, coded=coded)
        return table if columns is None else table.select(columns)

    @property
    def scale(self) -> tuple[float, float]:
        return 0.0, 1.0


def graded_figure(tables: Tables) -> Figure | None:
    """Return the figure that these tables' grades give, or None if they hold judges' ballots."""
    return tables.figure if isinstance(tables, GradedTables) else None
