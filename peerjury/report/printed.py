"""A report in the order of text and Markdown: warnings, the result, and then the topics."""

from collections.abc import Sequence

from peerjury.projections.ranking.standings import Fits
from peerjury.projections.report import Report
from peerjury.report.model import Bullets, Paragraph, Part, Section, in_print
from peerjury.report.overview import Overview, overview
from peerjury.report.topics import DETAIL, RESULTS, Sources, sections
from peerjury.report.worst import worst_section

_FEW_MODELS = 10
"""With more, the tables of criteria would outgrow the rest of a short report."""
_MOST_SEARCHED = 10_000
"""Answers. To quote a few, all their texts are read, which would slow a larger run's report."""


def report_parts(report: Report, *, full: bool = True, fits: Fits | None = None) -> list[Part]:
    """With `fits`, the worst answers are quoted too."""
    top, every = overview(report), sections(Sources(report, full=full))
    if fits and 0 < len(fits.counted.scores.tables.read("answers", ["seq"])) <= _MOST_SEARCHED:
        after = max(at for at, each in enumerate(every) if each.id in (*RESULTS, "weaknesses"))
        every.insert(after + 1, worst_section(report, fits))
    rules = "; ".join(top.changed_rules) or "the defaults"
    basis = f"Computed from events 1 to {report.seq}. Rules: {rules}."
    if full:
        return [*arranged(top, every), Paragraph(basis)]
    detail = (*DETAIL, "criteria") if len(report.standings) > _FEW_MODELS else DETAIL
    hidden = [each.label or each.title for each in every if each.id in detail and _prints(each)]
    more = f"Add --all for: {', '.join(['every figure', *hidden]).lower()}."
    shown = [each for each in every if each.id not in detail]
    return [*arranged(top, shown), Paragraph(f"{basis} {more} --format html adds the answers.")]


def _prints(section: Section) -> bool:
    return next(in_print([section]), None) is not None


def arranged(top: Overview, topics: Sequence[Section]) -> list[Part]:
    return [
        *(Paragraph(text, warning=True) for text in top.warnings),
        Section("findings", "Result", "", [Paragraph(top.findings[0]), Bullets(top.findings[1:])]),
        *topics,
    ]
