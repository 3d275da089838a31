from pathlib import Path

import click

from peerjury.cli.engine import address_option, conclude, ray_option, retry_option
from peerjury.cli.output import PATH, format_option


@click.command("run")
@click.argument("plan", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="RUN", help="The run's folder.")
@address_option
@ray_option
@retry_option
@format_option()
def command(
    plan: Path, out: Path, address: str | None, no_ray: bool, retry_failed: bool, form: str
) -> None:
    """Start, resume or extend a run.

    Whatever is already in the run's log is never bought again. The exit status is 3 when the
    run stopped early or lost too much of its work; the message says how to carry it on.
    """
    from peerjury.app.running import run_plan
    from peerjury.cli.progress import watching

    with watching() as listener:
        stop = run_plan(
            plan,
            out,
            use_ray=not no_ray,
            address=address,
            listener=listener,
            retry_failed=retry_failed,
        )
    conclude(out, stop, form)
