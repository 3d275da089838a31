"""The standings as a flat table, for a spreadsheet."""

from collections.abc import Iterator
from typing import get_args

import pyarrow as pa

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.ranking.standings import standings
from peerjury.projections.report import report_of
from peerjury.projections.scores.coded import PERSON
from peerjury.projections.tables import Tables


def standings_columns(tables: Tables, rules: Rules | None) -> Iterator[dict[str, pa.Array]]:
    """Yield the report's standings, with each figure that the run gives and its interval."""
    try:
        with one_thread():
            fits = fitted(tables, rules)
            # Only the whole report tells whether people's scores are decisions that count.
            by_people = (fits.counted.scores.marks.role == PERSON).any()
            rows = (
                report_of(fits, breakdowns=False).final_standings if by_people else standings(fits)
            )
    except BadInput:
        if rules:
            raise
        return  # A run whose own rules give no report still has its raw tables.
    columns = {
        name: [getattr(row, name) for row in rows] for name in ("model", "lab", "group", "rank")
    }
    for at, name in enumerate(("best_rank", "worst_rank")):
        columns[name] = [row.rank_interval and row.rank_interval[at] for row in rows]
    columns["ranked_by"] = [fits.ranked_by] * len(rows)
    for name in get_args(Figure):
        figures = [getattr(row, name) for row in rows]
        if any(each.value is not None for each in figures):
            for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
                columns[name + suffix] = [getattr(each, end) for each in figures]
    for name in ("elo_mark", "provisional", "wins", "losses", "ties", "scores", "questions"):
        columns[name] = [getattr(row, name) for row in rows]
    columns["simulated"] = [tables.simulated] * len(rows)
    yield {name: pa.array(values) for name, values in columns.items()}
