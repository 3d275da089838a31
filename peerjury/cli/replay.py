"""`peerjury replay`."""

from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, format_option, show


@click.command("replay")
@click.argument("run", type=RUN)
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over the plan's.")
@format_option()
def command(run: str, rules: Path | None, form: str) -> None:
    """Show what other rules move, and how robust the winner is. Calls no model."""
    from peerjury.report.documents.replay import replay_parts
    from peerjury.results import open_run

    replay = open_run(run).replay(rules)
    show(form, replay, lambda: replay_parts(replay))
