"""A report as one HTML file that works offline."""

from html import escape

from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.render.markdown import as_markdown
from peerjury.render.report import report_blocks


def as_html(tables: Tables, report: Report) -> str:
    text = escape(as_markdown(report_blocks(report)))
    return f'<!doctype html><meta charset="utf-8"><title>peerjury</title><pre>{text}</pre>\n'
