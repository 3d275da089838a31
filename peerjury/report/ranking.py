"""The ranking that a report's result speaks of: the judges', or else people's."""

from dataclasses import dataclass
from itertools import groupby

from peerjury.events.plan.rules import Figure
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.wording import SPECS, number


@dataclass(frozen=True)
class Entry:
    model: str
    group: int
    rank: int | None
    places: tuple[int, int] | None
    estimate: Estimate
    questions: int
    """In people's ranking, those that have a label."""

    @property
    def could_be_first(self) -> bool:
        return self.places is not None and self.places[0] == 1


@dataclass(frozen=True)
class Ranking:
    groups: list[list[Entry]]
    """The rated models, best first."""
    figure: Figure
    scale: tuple[float, float]
    by_people: bool

    def shown(self, row: Entry) -> str:
        return number(row.estimate.value, SPECS[self.figure])


def leading_ranking(report: Report) -> Ranking:
    truth, figure, scale = report.truth, report.ranked_by, report.scale
    if truth and truth.correction and truth.leads:
        figure = "win_rate" if truth.correction.measure == "win_rate" else "peer_score"
        scale = truth.correction.scale
        entries = [
            Entry(r.model, r.group, r.rank, r.rank_interval, r.score, r.labelled_questions)
            for r in truth.standings
        ]
    else:
        entries = [
            Entry(r.model, r.group, r.rank, r.rank_interval, getattr(r, figure), r.questions)
            for r in report.final_standings
            if r.group
        ]
    groups = [list(rows) for _, rows in groupby(entries, lambda row: row.group)]
    return Ranking(groups, figure, scale, bool(truth and truth.leads))
