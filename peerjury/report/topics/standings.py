"""The standings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.cost import Tradeoff
from peerjury.projections.ranking.findings import FIGURE_NAMES
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.report import Report
from peerjury.projections.scores.graded import JUDGED_FIGURES
from peerjury.report.cells import Bounded, Cell, Link, Span, behind
from peerjury.report.model import (
    Detail,
    Fold,
    Heading,
    OptionalColumn,
    Paragraph,
    Part,
    Section,
    Table,
)
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, SPECS, TITLES, dollars, number, places, sentences

_MOST_GROUPS_DRAWN = 4
_PLACES = "Places are the ranks that each model could have, at 95% for all models together."
_PROVISIONAL = "† Too few questions to compare with the others, so it is listed after them."
_REVIEWED = "Where people decided an item, their score replaces the jurors'."
_ACROSS = "Intervals cover other questions. The one across judges also covers another panel."
_MEANINGS = {
    "adjusted_score": "The judges' mean score, corrected for harsh judges and hard questions.",
    "peer_score": "The plain mean of the blind scores.",
    "elo": "A rating from the wins, losses and ties between pairs of answers.",
    "win_rate": "The share of matches won, with a tie as half.",
    "accuracy": "The share of answers that match the reference. An unclear one is not right.",
    "pass_rate": "The share of answers that pass the check in rank_by, or else every check.",
}
_ELO_MARKS = {
    "undefeated": "undefeated",
    "winless": "winless",
    "one_sided": "won or lost all its matches with some others",
}


@topic
def standings(sources: Sources) -> Iterator[Section]:
    report, before = sources.report, sources.before
    # A jury over one model's outputs has nobody to rank it against.
    if not (report.jury and len(report.standings) == 1):
        was = {row.model: row.rank for row in before.final_standings} if before else {}
        by, costs = report.ranked_by, {each.model: each for each in report.tradeoffs}
        section = standings_section(report.final_standings, by, was, costs, full=sources.full)
        notes = [Paragraph(_REVIEWED)] if report.reviewed_standings else []
        yield replace(section, parts=[*section.parts, *notes])


def standings_section(
    table: Sequence[Standing],
    by: Figure,
    was: Mapping[str, int | None] | None = None,
    costs: Mapping[str, Tradeoff] | None = None,
    *,
    full: bool = True,
) -> Section:
    """With `full`, a second table has the figures that do not rank."""
    title = f"Standings by {FIGURE_NAMES[by]}"
    sizes = Counter(row.group for row in table)
    several = len(sizes.keys() - {None}) > 1

    def heading(row: Standing) -> str | None:
        if not several:
            return None
        if row.group is None:
            return "Unrated"
        if sizes[row.group] == 1:
            return "Models that met no other, and so cannot be compared"
        return f"{title}, group {row.group}"

    parts: list[Part] = []
    for name, members in groupby(table, heading):
        rows, note = list(members), "" if parts or len(table) < 2 else _PLACES
        parts += [Heading(name)] if name else []
        parts.append(_ranking(rows, by, was or {}, costs or {}, note))
        parts += [*(_other_figures(rows, by) if full else ()), _every_figure(rows, by)]
    lead = f"{_MEANINGS[by]} Lines show the margin of error, at 95%."
    if several:
        lead += " Groups never met, so their figures cannot be compared."
    return Section("standings", title, lead, parts, "Standings")


def drawn_groups(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Yield the groups that get charts of their own: a suffix for titles, and the models."""
    rated = (row for row in report.final_standings if row.group)
    groups = [[row.model for row in rows] for _, rows in groupby(rated, lambda row: row.group)]
    among = f" of {len(groups)}" if len(groups) > _MOST_GROUPS_DRAWN else ""
    for group, models in enumerate(groups[:_MOST_GROUPS_DRAWN], 1):
        yield f", group {group}{among}" if len(groups) > 1 else "", models


def _ranking(
    rows: Sequence[Standing],
    by: Figure,
    was: Mapping[str, int | None],
    costs: Mapping[str, Tradeoff],
    note: str,
) -> Table:
    """Show the figure that ranks with its interval, and what an answer costs."""
    # A place won on a few questions must not look like one won on many.
    uneven = max(row.questions for row in rows) > 2 * min(row.questions for row in rows)
    priced = any(each.usd_per_answer is not None for each in costs.values())

    def cells(row: Standing) -> list[Cell]:
        estimate, old, cost = getattr(row, by), was.get(row.model), costs.get(row.model)
        mark = ("*" if by == "elo" and row.elo_mark else "") + (" †" if row.provisional else "")
        usd = cost.usd_per_answer if cost else None
        return [
            number(row.rank, "d"),
            Link(row.model, behind(model=row.model)),
            _move(old - row.rank) if old and row.rank else "",
            "unrated" if estimate.value is None else Bounded(estimate, SPECS[by], mark),
            places(row.rank_interval) if row.rank_interval != (1, 1) or rows[1:] else "",
            Span.of(estimate),
            f"{row.questions:,}" if uneven else "",
            dollars(None if usd is None else 1000 * usd) if priced else "",
            number(cost.latency_s if cost else None),
        ]

    few = _PROVISIONAL if any(row.provisional for row in rows) else ""
    note = sentences(note, _elo_note(rows) if by == "elo" else "", few)
    columns = ["#", "Model", "Move", f"{TITLES[by]} [95%]", "Places", Detail("95% interval")]
    columns += ["Questions", "Cost of 1,000 answers", OptionalColumn("Mean latency (s)")]
    table = [cells(row) for row in rows]
    return Table(
        columns, table, note, shown=60, axis="percent" if "%" in SPECS[by] else "plain"
    ).filled()


def _elo_note(rows: Sequence[Standing]) -> str:
    marked = [f"{row.model} ({_ELO_MARKS[row.elo_mark]})" for row in rows if row.elo_mark]
    why = "* The data sets no limit to this Elo, so one tie was added"
    return f"{why}: {', '.join(marked)}." if marked else ""


def _other_figures(rows: Sequence[Standing], by: Figure) -> Iterator[Table]:
    given = [name for name in TITLES if any(getattr(r, name).value is not None for r in rows)]
    others = [name for name in given if name != by]
    played = any(row.wins or row.losses or row.ties for row in rows)

    def shown(row: Standing, name: Figure) -> str:
        mark = "*" if name == "elo" and row.elo_mark else ""
        return number(getattr(row, name).value, SPECS[name]) + mark

    cells = [
        [row.model, *(shown(row, name) for name in others), _record(row) if played else ""]
        for row in rows
    ]
    columns = ["Model", *(TITLES[name] for name in others), OptionalColumn("W-L-T")]
    if others:
        yield Table(columns, cells, _elo_note(rows) if "elo" in others else "", shown=60).filled()


def _move(gained: int) -> str:
    return f"{'▲' if gained > 0 else '▼'} {abs(gained)}" if gained else ""


def _record(row: Standing) -> str:
    return f"{row.wins}-{row.losses}-{row.ties}"


def _every_figure(rows: Sequence[Standing], by: Figure) -> Fold:
    names = [name for name in TITLES if name in (*JUDGED_FIGURES, by)]
    cells: list[list[Cell]] = [
        [
            row.model,
            row.lab or "",
            *(Bounded(getattr(row, name), SPECS[name]) for name in names),
            Bounded(row.across_judges, SPECS[by]) if row.across_judges else "",
            _record(row),
            f"{row.scores:,}" if row.scores else MISSING,
            f"{row.questions:,}",
        ]
        for row in rows
    ]
    wider = f"{TITLES[by]} across judges"
    titles = [TITLES[name] for name in names]
    columns = ["Model", "Lab", *titles, wider, "Won–lost–tied", "Scores", "Questions"]
    note = _ACROSS if any(row.across_judges for row in rows) else ""
    table = Table(columns, cells, note, shown=60)
    return Fold("Every figure with its interval", [table.filled()])
