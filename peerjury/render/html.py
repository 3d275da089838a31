"""A report as one HTML file that works offline."""

from peerjury.pages.document import document, report_body
from peerjury.pages.evidence import Room
from peerjury.pages.overview import overview
from peerjury.projections.report import Report, one_thread
from peerjury.projections.tables import Tables


def as_html(tables: Tables, report: Report) -> str:
    """Return the page. The same log and rules always give the same bytes."""
    with one_thread():
        return document(overview(report).title, report_body(tables, report, Room()))
