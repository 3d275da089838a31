"""Each model by criterion."""

from collections.abc import Iterator, Sequence
from math import ceil

from peerjury.projections.ranking.criteria import CriterionReport
from peerjury.projections.ranking.findings import listed
from peerjury.projections.ranking.standings import Standing
from peerjury.report.cells import Bounded, Cell, answers_of
from peerjury.report.model import Bullets, Fold, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, number, sentences

_COLUMNS = 4
"""As many intervals as fit across a terminal."""


@topic
def criteria(sources: Sources) -> Iterator[Section]:
    if every := sources.report.criteria:
        across = ceil(len(every) / ceil(len(every) / _COLUMNS))
        standings = sources.report.standings
        tables = [_table(every[at : at + across], standings) for at in range(0, len(every), across)]
        meanings = [f"{each.criterion}: {each.description}" for each in every if each.description]
        lead = "Each criterion is fitted by itself. An adjusted score leads to its worst answers."
        asked = Fold("What the judges were asked", [Bullets(meanings)])
        yield Section("criteria", "Criteria", lead, [*tables, asked])


def _table(shown: list[CriterionReport], standings: Sequence[Standing]) -> Table:
    cells: dict[tuple[str, str], Cell] = {}
    for each in shown:
        real = {leader.model for leader in each.leaders if leader.real}
        for row in each.standings:
            mark = " ★" if row.model in real else ""
            href = answers_of(row.model, criterion=each.criterion)
            cells[row.model, each.criterion] = Bounded(row.score, mark=mark, href=href)
    names = [each.criterion for each in shown]
    apart = any((row.group or 0) > 1 for row in standings)
    rows = [
        [
            *([number(row.group, "d")] if apart else []),
            row.model,
            *(cells.get((row.model, name), MISSING) for name in names),
        ]
        for row in standings
    ]
    split = any(row.group > 1 for each in shown for row in each.standings)
    lower = [each.criterion for each in shown if each.lower_is_better]
    note = sentences(
        "Intervals are at 95%.",
        f"Lower is better on {listed(lower)}." if lower else "",
        "★ marks a real lead, allowing for the number of criteria."
        if any(leader.real for each in shown for leader in each.leaders)
        else "No leader here is separated from its runner-up.",
        "Some of these models never met, and cannot be compared." if split else "",
    )
    return Table([*(["Group"] if apart else []), "Model", *names], rows, note, printed=30)
