"""A report's rankings and main charts as files for a paper."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from peerjury.app.exporting import replacing
from peerjury.events.errors import BadInput
from peerjury.projections.report import Report
from peerjury.report.charts import ChartRow, Heat, Scatter
from peerjury.report.model import Heading, OptionalColumn, Part, Section, Table, in_print, on_page
from peerjury.report.render.latex import as_latex
from peerjury.report.render.svg import as_svg
from peerjury.report.topics import Sources, sections
from peerjury.report.topics.findings import all_warnings

_RANKINGS = ("audit", "people", "standings")
_CHARTS = (*_RANKINGS, "categories", "head-to-head", "tradeoffs")
_OWN_FILE = rf"({'|'.join(_CHARTS)})(-\d+)?"


def export_figures(report: Report, out: Path, form: Literal["latex", "svg"]) -> dict[str, str]:
    """Fill the folder `out`, or replace an earlier export there. Return each file's title."""
    suffix, files = "tex" if form == "latex" else "svg", dict[str, tuple[str, str]]()
    wanted = [each for each in sections(Sources(report)) if each.id in _CHARTS]
    for section in (each for each in on_page(wanted) if isinstance(each, Section)):
        drawn = _tables(section, report) if form == "latex" else _charts(section, report)
        for number, file in enumerate(drawn, 1):
            files[f"{section.id}{f'-{number}' if number > 1 else ''}.{suffix}"] = file
    if not files:
        raise BadInput(
            "This run ranks no models, so it has no standings to export. "
            "Use --format csv for its scores, or `peerjury report` for its verdicts."
        )
    earlier = [p.name for p in out.glob(f"*.{suffix}") if re.fullmatch(_OWN_FILE, p.stem)]
    with replacing(out, earlier, signs=earlier) as draft:
        for name, (_, content) in files.items():
            (draft / name).write_bytes(content.encode())
    return {name: title for name, (title, _) in files.items()}


def _tables(section: Section, report: Report) -> Iterator[tuple[str, str]]:
    for title, part in _titled(section, section.parts, report):
        for table in in_print([part]) if isinstance(part, Table) else ():
            if isinstance(table, Table):
                yield title, as_latex(title, _ranking_only(table), all_warnings(report))


def _charts(section: Section, report: Report) -> Iterator[tuple[str, str]]:
    for title, part in _titled(section, section.parts, report):
        chart = _ranking_only(part) if isinstance(part, Table) else part
        yield title, as_svg(title, chart, [section.lead, *all_warnings(report)])


def _titled(
    section: Section, parts: Iterable[Part], report: Report
) -> Iterator[tuple[str, Table | Scatter | Heat]]:
    """A file travels without its report, so its title says whether it is simulated."""
    title, label = section.title, " (simulated)" if report.simulated else ""
    for part in parts:
        match part:
            case Heading():
                title = part.text
            case Table() if section.id in _RANKINGS:
                yield title + label, part
            case Scatter() | Heat():
                yield part.title + label, part
            case ChartRow():
                yield from _titled(section, part.parts, report)


def _ranking_only(table: Table) -> Table:
    """Leave out a last column that a narrow terminal drops too, so that a page can hold it."""
    kept = [at for at, name in enumerate(table.columns) if not isinstance(name, OptionalColumn)]
    return table.only(kept)
