"""`peerjury compare`."""

from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, deliver, form_for, format_option, show


@click.command("compare")
@click.argument("runs", type=RUN, nargs=-1, required=True, metavar="RUN RUN...")
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over every run's own.")
@format_option("html")
@click.option("--out", type=PATH, metavar="FILE", help="Write here instead of to stdout.")
def command(runs: tuple[str, ...], rules: Path | None, form: str, out: Path | None) -> None:
    """Show what held between runs, and what changed since the first.

    Without --format, an --out that ends in .html, .json or .md gives the format.
    """
    from peerjury.events.store import open_store
    from peerjury.plans.loading import load_rules
    from peerjury.projections.cache import open_tables
    from peerjury.projections.comparing.comparison import compare
    from peerjury.projections.comparing.names import in_counting_order
    from peerjury.report.documents.comparison import Logs, comparison_parts

    form, given = form_for(form, out), load_rules(rules) if rules else None
    if (ordered := in_counting_order(runs)) != list(runs):
        click.echo(f"The runs are in the order of their numbers, from {ordered[0]}.", err=True)
    logs = [(str(store), open_tables(store)) for store in map(open_store, ordered)]
    comparison = compare(logs, given)
    if form == "html":
        from peerjury.report.pages.document import plain_document

        parts = comparison_parts(comparison, Logs(dict(logs), given))
        deliver(plain_document(f"{len(runs)} runs compared", parts), out)
    else:
        show(form, comparison, lambda: comparison_parts(comparison), out)
