"""What the commands that make calls share: where to run, and how to end."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from peerjury.cli.output import say, show

if TYPE_CHECKING:
    from peerjury.events.schema import RunStopped

_STATUS = {"complete": 0, "settled": 0, "interrupted": 130}
RESUMABLE = 3

address_option = click.option(
    "--address", metavar="RAY", help="Use this Ray cluster (or RAY_ADDRESS), not a private Ray."
)
ray_option = click.option(
    "--no-ray",
    "use_ray",
    is_flag=True,
    callback=lambda context, option, no_ray: not no_ray,
    envvar="PEERJURY_NO_RAY",
    help="Run the same engine in this one process, which starts faster.",
)
retry_option = click.option(
    "--retry-failed", is_flag=True, help="Give work that failed for good one more try."
)
wait_option = click.option(
    "--no-wait",
    "wait",
    is_flag=True,
    callback=lambda context, option, no_wait: not no_wait,
    help="Send and collect batches, but leave those that are not ready for the next time.",
)
give_up_option = click.option(
    "--give-up-batch",
    "give_up_batches",
    multiple=True,
    metavar="NAME",
    help="Send this batch's requests again, at the risk of paying twice.",
)


def watched(
    work: Callable[..., "RunStopped"], *arguments: object, **options: object
) -> "RunStopped":
    """Do the work with its progress shown."""
    from peerjury.cli.progress import watching

    with watching() as listener:
        return work(*arguments, listener=listener, **options)


def conclude(run: str, stop: "RunStopped", form: str) -> None:
    """Print the results so far, then why the run stopped, and exit if that was early."""
    if stop.reason != "interrupted":
        from peerjury.projections.cache import open_tables
        from peerjury.projections.fitting import fitted, one_thread
        from peerjury.projections.report import report_of
        from peerjury.report.summary import summary_parts

        with one_thread():
            fits = fitted(open_tables(run))
            report = report_of(fits)
        show(form, report, lambda: summary_parts(report, fits))
        say(f"\nAll the results: peerjury report {run}")
    if stop.message:
        say(stop.message)
    if status := _STATUS.get(stop.reason, RESUMABLE):
        raise click.exceptions.Exit(status)
