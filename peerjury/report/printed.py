"""A report in the order of text and Markdown: warnings, the result, findings, and the detail."""

from collections.abc import Sequence

from peerjury.projections.report import Report
from peerjury.report.model import Bullets, Paragraph, Part, Section
from peerjury.report.overview import Overview, overview
from peerjury.report.topics import OUTCOMES, RESULTS, Sources, sections
from peerjury.report.topics.coverage import failures


def report_parts(report: Report) -> list[Part]:
    top = overview(report)
    rules = "; ".join(top.changed_rules) or "the defaults"
    basis = Paragraph(f"Computed from events 1 to {report.seq}. Rules: {rules}.")
    return [*_arranged(top, sections(Sources(report))), basis]


def summary_parts(report: Report) -> list[Part]:
    """Return what a finished run prints: the results, and what failed."""
    brief = [each for each in sections(Sources(report)) if each.id in RESULTS + OUTCOMES]
    failed = Section("failures", "Failures", "", [failures(report.coverage)])
    return _arranged(overview(report), [*brief, failed])


def _arranged(top: Overview, topics: Sequence[Section]) -> list[Part]:
    return [
        *(Paragraph(text, warning=True) for text in top.warnings),
        *(each for each in topics if each.id in RESULTS),
        Section("findings", "Findings", "", [Bullets(top.findings)]),
        *(each for each in topics if each.id not in RESULTS),
    ]
