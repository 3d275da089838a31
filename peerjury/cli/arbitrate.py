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


@click.command("arbitrate")
@click.argument("run", type=RUN)
@click.option("--plan", type=PATH, required=True, help="A plan whose models are the arbiters.")
@click.option("--name", help="The experiment's name, if not the one in the plan or of its file.")
@address_option
@ray_option
@retry_option
@wait_option
@give_up_option
@format_option()
def command(run: str, plan: Path, form: str, **options: object) -> None:
    """Put a past run before new arbiters.

    Only the arbiters' calls are paid for, and earlier results stay as they were.
    """
    from peerjury.app.running import arbitrate

    conclude(run, watched(arbitrate, run, plan, **options), form)
