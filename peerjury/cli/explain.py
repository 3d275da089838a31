"""`peerjury explain`."""

from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, format_option, show


@click.command("explain")
@click.argument("run", type=RUN)
@click.argument("model")
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over the plan's.")
@click.option("--question", metavar="ID", help="Show this question only, in full.")
@click.option("--all", "whole", is_flag=True, help="Show every question and ballot in full.")
@format_option()
def command(
    run: str, model: str, rules: Path | None, question: str | None, whole: bool, form: str
) -> None:
    """Show the questions, ballots and events behind a model's figures.

    For a judge, show where it and people disagree.
    """
    from peerjury.report.documents.explanation import explanation_parts
    from peerjury.results import open_run

    found = open_run(run).explain(model, rules)
    if question is not None:
        found = found.on(question)
    show(form, found, lambda: explanation_parts(found, whole=whole or question is not None))
