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


@click.command("run")
@click.argument("plan", type=PATH)
@click.option("--out", type=RUN, required=True, metavar="RUN", help="The run's folder.")
@address_option
@ray_option
@retry_option
@wait_option
@give_up_option
@format_option()
def command(plan: Path, out: str, form: str, **options: object) -> None:
    """Start, resume or extend a run.

    Whatever is already in the run's log is never paid for again. The exit status is 3 when the
    run stopped early or lost too much of its work; the message says how to carry it on.
    """
    from peerjury.app.running import run_plan

    conclude(out, watched(run_plan, plan, out, **options), form)
