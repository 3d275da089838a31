"""A report as one HTML file that works offline."""

from peerjury.projections.fitting import one_thread
from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.report.pages.document import report_file
from peerjury.report.pages.evidence import PageBudget


def as_html(tables: Tables, report: Report, most_bytes: int = PageBudget.bytes) -> str:
    """Return the page. The same log and rules always give the same bytes."""
    return b"".join(html_pieces(tables, report, most_bytes)).decode()


def html_pieces(tables: Tables, report: Report, most_bytes: int = PageBudget.bytes) -> list[bytes]:
    """Return the page in pieces, so that writing it takes no second copy."""
    with one_thread():
        return report_file(tables, report, PageBudget(most_bytes))
