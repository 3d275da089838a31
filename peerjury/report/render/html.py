"""A report as one HTML file that works offline."""

from peerjury.projections.report import Report, one_thread
from peerjury.projections.tables import Tables
from peerjury.report.pages.document import report_file
from peerjury.report.pages.evidence import PageBudget


def as_html(tables: Tables, report: Report, most_bytes: int = PageBudget.bytes) -> str:
    """Return the page. The same log and rules always give the same bytes."""
    return as_html_bytes(tables, report, most_bytes).decode()


def as_html_bytes(tables: Tables, report: Report, most_bytes: int = PageBudget.bytes) -> bytes:
    with one_thread():
        return report_file(tables, report, PageBudget(most_bytes))
