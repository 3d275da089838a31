"""The standings for each value of a column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from peerjury.projections.common.grouping import group_by
from peerjury.projections.ranking.slices import BY_MATCHES, Slice, gap_spec
from peerjury.projections.report import Report
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.report.cells import Badge, Bounded, Cell, Link, Span, answers_of
from peerjury.report.model import Detail, Heading, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import SPECS, TITLES, number, sentences

_MOST_ROWS = 1000
_TOO_FEW = f"A slice with fewer than {FEWEST_QUESTIONS} questions is not tested."


@topic
def slices(sources: Sources) -> Iterator[Section]:
    parts: list[Part] = []
    for by, rows in group_by(sources.report.slices, lambda row: row.by).items():
        parts += [Heading(f"By {by}"), _table(sources.report, by, rows)]
    lead = "Each slice is ranked by itself. Choose a model to read its answers there."
    yield Section("slices", "Slices", lead, parts)


def _table(report: Report, by: str, found: Sequence[Slice]) -> Table:
    figures = list(dict.fromkeys(row.ranked_by for row in found))
    ranked, apart = len(report.standings) > 1, any((row.group or 0) > 1 for row in found)
    rows: list[list[Cell]] = [
        [
            row.value,
            number(row.group, "d") if apart else "",
            number(row.rank, "d") if ranked else "",
            Link(row.model, answers_of(row.model, by=by, value=row.value)),
            Bounded(row.score, SPECS[row.ranked_by], " ★" if row.real_lead else ""),
            "" if figures[1:] else Span.of(row.score),
            f"{row.questions:,}",
            Bounded(row.against_rest, gap_spec(report.ranked_by)),
            Badge("worse", "bad") if row.worse else "",
        ]
        for row in found[:_MOST_ROWS]
    ]
    columns = [by, "Group", "#", "Model", f"{' or '.join(TITLES[f] for f in figures)} [95%]"]
    columns += [Detail("95% interval"), "Questions", "Against the rest", "Finding"]
    what = "win rate" if report.ranked_by in BY_MATCHES else "mean"
    note = sentences(
        f"Against the rest is a model's {what} here less that on its other questions.",
        "" if any(row.worse for row in found) else "No slice is surely worse.",
        "★ marks a real lead." if any(row.real_lead for row in found) else "",
        "Findings allow for the number of slices and models.",
        _TOO_FEW if any(row.questions < FEWEST_QUESTIONS for row in found) else "",
    )
    table = Table(columns, rows, note, len(found) - len(rows), shown=40).filled()
    return replace(table, axis="percent") if "%" in SPECS[figures[0]] else table
