"""`peerjury compare`."""

from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, format_option, show


@click.command("compare")
@click.argument("runs", type=RUN, nargs=-1, required=True, metavar="RUN RUN...")
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over every run's own.")
@format_option()
def command(runs: tuple[str, ...], rules: Path | None, form: str) -> None:
    """Show what held between runs, and what changed since the first."""
    from peerjury.report.documents.comparison import comparison_parts
    from peerjury.results import compare_runs, open_run

    comparison = compare_runs(*map(open_run, runs), rules=rules)
    show(form, comparison, lambda: comparison_parts(comparison))
