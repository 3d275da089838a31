"""The standings, categories and questions as blocks."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.categories import Category
from peerjury.projections.ranking.findings import FIGURE_NAMES
from peerjury.projections.ranking.questions import Question, QuestionReport
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.render.blocks import MISSING, Block, Heading, Table, excerpt, interval, number

SPECS: dict[Figure, str] = {
    "adjusted_score": ".2f",
    "peer_score": ".2f",
    "elo": ".0f",
    "win_rate": ".1%",
}
TITLES: dict[Figure, str] = {
    "adjusted_score": "Adjusted",
    "peer_score": "Peer",
    "elo": "Elo",
    "win_rate": "Win rate",
}
_ELO_MARKS = {
    "undefeated": "undefeated",
    "winless": "winless",
    "one_sided": "won or lost all its matches with some others",
}
_QUESTIONS_SHOWN = 3


def places(span: tuple[int, int] | None) -> str:
    if span is None:
        return MISSING
    return str(span[0]) if span[0] == span[1] else f"{span[0]}–{span[1]}"


def standings_blocks(table: Sequence[Standing], ranked_by: Figure) -> list[Block]:
    """Show the figure that ranks with its interval, and then the others that the data gives."""
    others = [
        name
        for name in TITLES
        if name != ranked_by and any(getattr(row, name).value is not None for row in table)
    ]
    columns = ["#", "Model", f"{TITLES[ranked_by]} [95%]", "Places", *(TITLES[n] for n in others)]
    if len(others) < 2 and any(row.wins or row.ties for row in table):
        columns.append("W-L-T")
    sizes, by = Counter(row.group for row in table), FIGURE_NAMES[ranked_by]

    def title(row: Standing) -> str:
        if len(sizes.keys() - {None}) < 2:
            return f"Standings by {by}"
        if row.group is None:
            return "Unrated"
        if sizes[row.group] == 1:
            return "Models that met no other, and so cannot be compared"
        return f"Standings by {by}, group {row.group}"

    blocks: list[Block] = []
    for heading, members in groupby(table, title):
        rows = list(members)
        cells = [
            [
                number(row.rank, "d"),
                row.model,
                _figure(row, ranked_by, ranks=True),
                places(row.rank_interval),
                *(_figure(row, name) for name in others),
                f"{row.wins}-{row.losses}-{row.ties}",
            ][: len(columns)]
            for row in rows
        ]
        note = _note(rows, first=not blocks)
        blocks += [Heading(heading), Table(columns, cells, note, spare=len(columns) - 4)]
    return blocks


def _figure(row: Standing, name: Figure, *, ranks: bool = False) -> str:
    estimate: Estimate = getattr(row, name)
    if ranks and estimate.value is None:
        return "unrated"
    shown = interval(estimate, SPECS[name]) if ranks else number(estimate.value, SPECS[name])
    return f"{shown}*" if name == "elo" and row.elo_mark else shown


def _note(rows: Sequence[Standing], *, first: bool) -> str | None:
    notes = ["Places are the ranks that the data leaves possible, at 95% for all together."] * first
    if marked := [f"{row.model} ({_ELO_MARKS[row.elo_mark]})" for row in rows if row.elo_mark]:
        notes.append(
            f"* The data sets no limit to this Elo, so one tie was added: {', '.join(marked)}."
        )
    return " ".join(notes) or None


def category_blocks(categories: Sequence[Category]) -> list[Block]:
    rows = []
    for category in categories:
        spec = SPECS[category.ranked_by]
        score = {row.model: row.score.value for row in category.standings}
        rows += [
            [
                category.category,
                leader.model,
                number(score[leader.model], spec),
                interval(leader.lead, f"+{spec}"),
                "yes" if leader.real else "no",
            ]
            for leader in category.leaders
        ]
    if len(categories) < 2 or not rows:
        return []
    note = "The lead is over the runner-up. Real allows for the number of categories."
    return [
        Heading("Categories"),
        Table(["Category", "Leader", "Score", "Lead [95%]", "Real"], rows, note),
    ]


def question_blocks(questions: QuestionReport) -> list[Block]:
    def table(title: str, listed: Sequence[Question]) -> list[Block]:
        rows = [
            [
                each.question,
                excerpt(each.text or each.category or ""),
                number(each.mean_score),
                number(each.dispute),
            ]
            for each in listed[:_QUESTIONS_SHOWN]
        ]
        if len(listed) < 2:
            return []
        return [Heading(title), Table(["Id", "Question", "Mean", "Dispute"], rows)]

    blocks = table("Hardest questions", questions.hardest)
    blocks += table("Most disputed questions", questions.most_disputed)
    if len(questions.askers) > 1:
        rows = [[a.asker, str(a.questions), interval(a.mean_score)] for a in questions.askers]
        columns = ["Asker", "Questions", "Mean score on them [95%]"]
        blocks += [Heading("Askers, hardest first"), Table(columns, rows)]
    return blocks


def ranks_models(report: Report) -> bool:
    """A jury over one model's outputs has nobody to rank it against."""
    return not (report.jury and len(report.standings) == 1)
