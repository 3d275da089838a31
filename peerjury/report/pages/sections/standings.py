"""The standings, and quality against speed and cost."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from peerjury.projections.cost import Tradeoff
from peerjury.projections.ranking.findings import FIGURE_NAMES, listed
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.pages.parts import (
    Abreast,
    Cell,
    Figure,
    Fold,
    Grid,
    Link,
    Part,
    Point,
    Scatter,
    Section,
    Span,
    behind,
    bounded,
    filled,
)
from peerjury.report.render.accounts import tradeoff_blocks
from peerjury.report.render.blocks import MISSING, Heading, Paragraph, dollars, interval, number
from peerjury.report.render.standings import SPECS, TITLES, places

_MOST_GROUPS_DRAWN = 4
_MEANINGS = {
    "adjusted_score": "The mean blind score, net of judges' leniency and questions' difficulty.",
    "peer_score": "The plain mean of the blind scores.",
    "elo": "A rating from the wins, losses and ties between pairs of answers.",
    "win_rate": "The share of matches won, with a tie as half.",
}


def drawn_groups(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Yield the groups that get charts of their own: a suffix for titles, and the models."""
    rated = (row for row in report.standings if row.group)
    groups = [[row.model for row in rows] for _, rows in groupby(rated, lambda row: row.group)]
    for group, models in enumerate(groups[:_MOST_GROUPS_DRAWN], 1):
        suffix = f", group {group}" if len(groups) > 1 else ""
        yield suffix + f" of {len(groups)}" * (len(groups) > _MOST_GROUPS_DRAWN), models


def standings_section(report: Report, before: Report | None) -> Section:
    was = {row.model: row.rank for row in before.standings} if before else {}
    several = any((row.group or 0) > 1 for row in report.standings)
    parts: list[Part] = []
    for group, members in groupby(report.standings, lambda row: row.group):
        rows = list(members)
        if group is None:
            parts.append(Paragraph(f"Unrated: {listed([row.model for row in rows], 50)}."))
            continue
        parts += [Heading(f"Group {group}")] * several
        parts += [_ranking(report, rows, was), _every_figure(rows)]
    lead = (
        f"{_MEANINGS[report.ranked_by]} Lines are 95% intervals. Places are the ranks that the "
        "data leaves possible, at 95% for all together."
    )
    lead += " Groups never met, so their figures cannot be compared." * several
    return Section("standings", "Standings", lead, parts)


def _ranking(report: Report, rows: Sequence[Standing], was: dict[str, int | None]) -> Grid:
    by = report.ranked_by
    others = [name for name in TITLES if name != by]

    def cells(row: Standing) -> list[Cell]:
        estimate: Estimate = getattr(row, by)
        figures = {name: number(getattr(row, name).value, SPECS[name]) for name in TITLES}
        figures["elo"] += "*" * (row.elo_mark is not None)
        old = was.get(row.model)
        return [
            number(row.rank, "d"),
            Link(row.model, behind(model=row.model)),
            _move(old - row.rank) if old and row.rank else "",
            Figure(figures[by], bounded(estimate, SPECS[by]).aside),
            Span.of(estimate),
            places(row.rank_interval),
            *(figures[name] for name in others),
        ]

    marked = any(row.elo_mark for row in rows)
    note = "* The data sets no limit to this Elo, so one tie was added." if marked else None
    columns = ["#", "Model", "Move", TITLES[by], "95% interval", "Places"]
    columns += [TITLES[name] for name in others]
    table = [cells(row) for row in rows]
    return filled(Grid(columns, table, note, 60, "percent" if by == "win_rate" else "plain"))


def _move(gained: int) -> str:
    return f"{'▲' if gained > 0 else '▼'} {abs(gained)}" if gained else ""


def _every_figure(rows: Sequence[Standing]) -> Fold:
    cells: list[list[Cell]] = [
        [
            row.model,
            row.lab or "",
            *(bounded(getattr(row, name), SPECS[name]) for name in TITLES),
            f"{row.wins:,}–{row.losses:,}–{row.ties:,}",
            f"{row.scores:,}" if row.scores else MISSING,
            f"{row.questions:,}",
        ]
        for row in rows
    ]
    columns = ["Model", "Lab", *TITLES.values(), "Won–lost–tied", "Scores", "Questions"]
    return Fold("Every figure with its interval", [filled(Grid(columns, cells, shown=60))])


def tradeoff_section(report: Report) -> Section:
    parts: list[Part] = []
    for suffix, models in drawn_groups(report):
        rows = [row for row in report.tradeoffs if row.model in models]
        if charts := list(_tradeoffs(report, rows, suffix)):
            parts.append(Abreast(charts))
    if parts:
        parts.append(Fold("As a table", tradeoff_blocks(report.tradeoffs, report.ranked_by)[1:]))
    lead = (
        "Up and to the left is better. Filled points lie on the Pareto front: no model is as good "
        "for less. Vertical lines are 95% intervals."
    )
    return Section("tradeoffs", "Speed and cost", lead, parts)


def _tradeoffs(report: Report, rows: Sequence[Tradeoff], suffix: str) -> Iterator[Scatter]:
    quality = FIGURE_NAMES[report.ranked_by]

    def point(row: Tradeoff, x: float, said: str, front: bool | None) -> Point:
        value = row.quality
        tip = f"{row.model}\n{quality} {interval(value, SPECS[report.ranked_by])}\n{said}"
        href = behind(model=row.model)
        return Point(row.model, x, value.value or 0, tip, href, value.low, value.high, bool(front))

    rated = [row for row in rows if row.quality.value is not None]
    speed = [
        point(row, row.latency_s, f"{row.latency_s:.2f} s an answer", row.pareto_latency)
        for row in rated
        if row.latency_s is not None
    ]
    cost = [
        point(row, usd, f"{dollars(usd)} for 1,000 answers", row.pareto_cost)
        for row in rated
        if row.usd_per_answer is not None
        for usd in [1000 * row.usd_per_answer]
    ]
    charts = {"speed": ("Seconds an answer", speed), "cost": ("USD for 1,000 answers", cost)}
    for name, (axis, points) in charts.items():
        if len({each.x for each in points}) > 1:
            title = f"Quality against {name}{suffix}"
            yield Scatter(title, axis, quality.capitalize(), points, front=True)
