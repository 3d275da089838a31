"""`peerjury report`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerjury.cli.output import PATH, RUN, deliver, form_for, format_option, given_rules, show
from peerjury.cli.startup import collect_often

if TYPE_CHECKING:
    from peerjury.report.model import Part


@click.command("report")
@click.argument("run", type=RUN)
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over the plan's.")
@click.option("--as-of", type=int, metavar="SEQ", help="Read only up to this event.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Add standings for each of its values.")
@click.option("--all", "full", is_flag=True, help="Print every table, not only the main ones.")
@format_option("html")
@click.option("--out", type=PATH, metavar="FILE", help="Write here instead of to stdout.")
def command(
    run: str,
    rules: Path | None,
    as_of: int | None,
    by: tuple[str, ...],
    full: bool,
    form: str,
    out: Path | None,
) -> None:
    """Show a run's results. Calls no model.

    Without --format, an --out that ends in .html, .json or .md gives the format.
    """
    form = form_for(form, out)
    if form == "html":
        # Arrow's own allocator keeps what it has freed, which Python then cannot use for the page.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from peerjury.projections.cache import open_tables
    from peerjury.projections.fitting import fitted, one_thread
    from peerjury.projections.report import report_of

    given = given_rules(rules)
    tables = open_tables(run)
    if as_of is not None:
        tables = tables.as_of(as_of)
    with one_thread():
        report = report_of(fits := fitted(tables, given), by)
    # Only text quotes from the fits, and a page needs their memory.
    quoted = fits if form == "text" else None
    del fits

    def parts() -> Sequence["Part"]:
        from peerjury.report.printed import report_parts

        return report_parts(report, full=full or form != "text", fits=quoted)

    if form == "html":
        from peerjury.report.render.html import html_pieces

        collect_often()
        deliver(html_pieces(tables, report), out)
    else:
        show(form, report, parts, out)
