"""Quality against speed and cost."""

from collections.abc import Iterator, Sequence

from peerjury.projections.ranking.cost import Tradeoff
from peerjury.projections.ranking.findings import FIGURE_NAMES
from peerjury.projections.report import Report
from peerjury.report.cells import Bounded, Cell, behind
from peerjury.report.charts import ChartRow, Point, Scatter
from peerjury.report.model import Fold, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.standings import drawn_groups
from peerjury.report.wording import SPECS, TITLES, dollars, interval, number


@topic
def tradeoffs(sources: Sources) -> Iterator[Section]:
    report = sources.report
    parts: list[Part] = []
    for suffix, models in drawn_groups(report):
        rows = [row for row in report.tradeoffs if row.model in models]
        if charts := list(_charts(report, rows, suffix)):
            parts.append(ChartRow(charts))
    lead = (
        "Up and to the left is better. A filled point is on the front: no other model is as good "
        "for less. Vertical lines are 95% intervals."
    )
    if len(report.tradeoffs) > 1:
        table = _table(report)
        parts.append(Fold("As a table", [table], printed=True) if parts else table)
        title = "Quality, speed and cost"
        yield Section("tradeoffs", title, lead if len(parts) > 1 else "", parts, "Speed and cost")


def _table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            each.model,
            Bounded(each.quality, SPECS[report.ranked_by]),
            number(each.latency_s),
            dollars(None if each.usd_per_answer is None else 1000 * each.usd_per_answer),
            _fronts(each),
        ]
        for each in report.tradeoffs
    ]
    quality = f"{TITLES[report.ranked_by]} [95%]"
    columns = ["Model", quality, "Mean latency (s)", "1,000 answers", "Pareto front"]
    note = "On the front, no model of its group is as good for less money or time."
    return Table(columns, rows, note)


def _fronts(row: Tradeoff) -> str:
    fronts = [name for name, on in (("cost", row.pareto_cost), ("speed", row.pareto_latency)) if on]
    return ", ".join(fronts) or ("both together" if row.pareto else "")


def _charts(report: Report, rows: Sequence[Tradeoff], suffix: str) -> Iterator[Scatter]:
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
    if len({number(each.x) for each in speed}) == 1:
        speed = []  # The axis would magnify a difference too small for the table to show.
    charts = {"speed": ("Seconds an answer", speed), "cost": ("USD for 1,000 answers", cost)}
    for name, (axis, points) in charts.items():
        if len({each.x for each in points}) > 1:
            title = f"Quality against {name}{suffix}"
            front = [each.label for each in sorted(points, key=lambda p: p.x) if each.strong]
            note = f"On the front, from left to right: {', '.join(front)}." if front else ""
            yield Scatter(title, axis, quality.capitalize(), points, note, front=True)
