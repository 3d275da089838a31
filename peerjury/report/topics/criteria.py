"""Each model by criterion."""

from collections.abc import Iterator
from math import ceil

from peerjury.projections.ranking.criteria import CriterionReport
from peerjury.report.cells import Bounded, Cell
from peerjury.report.model import Bullets, Fold, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, sentences

_COLUMNS = 4
"""As many intervals as fit across a terminal."""


@topic
def criteria(sources: Sources) -> Iterator[Section]:
    if every := sources.report.criteria:
        models = [row.model for row in sources.report.standings]
        across = ceil(len(every) / ceil(len(every) / _COLUMNS))
        tables = [_table(every[at : at + across], models) for at in range(0, len(every), across)]
        meanings = [f"{each.criterion}: {each.description}" for each in every if each.description]
        lead = "Each model's adjusted score on each criterion, fitted by itself."
        asked = Fold("What the judges were asked", [Bullets(meanings)])
        yield Section("criteria", "Criteria", lead, [*tables, asked])


def _table(shown: list[CriterionReport], models: list[str]) -> Table:
    cells: dict[tuple[str, str], Cell] = {}
    for each in shown:
        real = {leader.model for leader in each.leaders if leader.real}
        for row in each.standings:
            cells[row.model, each.criterion] = Bounded(row.score, mark=" ★" * (row.model in real))
    names = [each.criterion for each in shown]
    rows = [[model, *(cells.get((model, name), MISSING) for name in names)] for model in models]
    split = any(row.group > 1 for each in shown for row in each.standings)
    note = sentences(
        "Intervals are at 95%. ★ marks a real lead, allowing for the number of criteria.",
        "Some of these models never met, and cannot be compared." if split else "",
    )
    return Table(["Model", *names], rows, note, printed=30)
