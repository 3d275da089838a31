from pathlib import Path

import click

from peerjury.cli.engine import (
    address_option,
    conclude,
    give_up_option,
    ray_option,
    retry_option,
    wait_option,
    watched,
)
from peerjury.cli.output import PATH, RUN, format_option

_TABLES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


@click.command("run")
@click.argument("file", type=PATH, metavar="PLAN_OR_QUESTIONS")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="ID",
    help="A contestant, such as openai/gpt-6-luna.",
)
@click.option("--judge", "judges", multiple=True, metavar="ID", help="A model that scores answers.")
@click.option("--rubric", metavar="TEXT", help="What the judges are to judge by.")
@click.option("--out", type=RUN, required=True, metavar="RUN", help="The run's folder.")
@address_option
@ray_option
@click.option(
    "--actors",
    type=click.IntRange(min=1),
    metavar="N",
    help="Have the models share N Ray actors, for a large panel on one machine.",
)
@retry_option
@wait_option
@give_up_option
@format_option()
def command(
    file: Path,
    models: tuple[str, ...],
    judges: tuple[str, ...],
    rubric: str | None,
    out: str,
    form: str,
    **options: object,
) -> None:
    """Start, resume or extend a run, from a plan or from a table of questions.

    A table needs --model, once for each contestant. With a column `reference` it is ranked by
    accuracy; otherwise add --judge. The plan that this makes is saved as RUN/plan.yaml.

    Whatever is already in the run's log is never paid for again. The exit status is 3 when the
    run stopped early or lost too much of its work; the message says how to carry it on.
    """
    from peerjury.app.one_line import OneLine, run_one_line
    from peerjury.app.running import run_plan

    if models or judges or rubric is not None or file.suffix.lower() in _TABLES:
        stop = watched(run_one_line, OneLine(file, models, judges, rubric), out, **options)
    else:
        stop = watched(run_plan, file, out, **options)
    conclude(out, stop, form)
