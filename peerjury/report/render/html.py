"""A report as one HTML file that works offline."""

from peerjury.projections.report import Report, one_thread
from peerjury.projections.tables import Tables
from peerjury.report.overview import overview
from peerjury.report.pages.document import document, report_body
from peerjury.report.pages.evidence import PageBudget


def as_html(tables: Tables, report: Report, most_bytes: int = PageBudget.bytes) -> str:
    """Return the page. The same log and rules always give the same bytes."""
    with one_thread():
        return document(overview(report).title, report_body(tables, report, PageBudget(most_bytes)))
