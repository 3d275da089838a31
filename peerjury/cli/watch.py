import os
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerjury.cli.engine import RESUMABLE, address_option, ray_option, watched
from peerjury.cli.output import PATH, format_option, say, show, warn
from peerjury.events.errors import BadInput, PeerjuryError

if TYPE_CHECKING:
    from peerjury.events.plan.plan import Plan
    from peerjury.events.plan.routing import MonitoringSpec

_RETRY_S = 600


@click.command("watch")
@click.argument("plan", type=PATH)
@click.option(
    "--out", type=PATH, metavar="DIR", help="Holds the rounds. [default: runs/PLAN-watch beside it]"
)
@click.option("--once", is_flag=True, help="Do what is due now and exit, as cron wants.")
@click.option("--interval", metavar="DURATION", help="Such as 12h or 7d, in place of the plan's.")
@click.option("--webhook", metavar="URL", help="Post alerts here (or to PEERJURY_WEBHOOK).")
@address_option
@ray_option
@format_option()
def command(
    plan: Path,
    out: Path | None,
    once: bool,
    interval: str | None,
    webhook: str | None,
    form: str,
    **options: object,
) -> None:
    """Repeat a plan on an interval, and when a model's version changes.

    Each round is compared with the one before, and updates the routes. A regression, a changed
    identity or rising divergence raises one alert. A finished round is never repeated.
    """
    from peerjury.actors.engine.preflight import load_keys
    from peerjury.app.running import run_plan
    from peerjury.app.watch.rounds import Watch
    from peerjury.cli.summaries.watch import look_parts
    from peerjury.events.log import has_log
    from peerjury.events.plan.routing import seconds
    from peerjury.events.store.locks import lock_folder
    from peerjury.plans.loading import load_plan

    loaded = load_plan(plan)
    load_keys(loaded)
    spec = _monitoring(loaded, interval, webhook)
    folder = out or plan.parent / "runs" / f"{plan.stem}-watch"
    if has_log(folder):
        raise BadInput(f"{folder} is a run. Give --out a folder of its own, to hold the rounds.")
    watch = Watch(loaded, spec, folder, partial(watched, run_plan, **options), say)
    lock = lock_folder(folder, "watch.lock")
    click.get_current_context().call_on_close(lock.release)
    first = True
    while True:
        pause = seconds(spec.probe_interval) if spec.probe_interval else _RETRY_S
        try:
            look = watch.look()
        except (PeerjuryError, OSError) as error:
            if first:
                raise
            warn(f"{error} The watch will try again.")
            time.sleep(min(pause, _RETRY_S))
            continue
        if first or look.ran or look.alerts:
            show(form, look, partial(look_parts, look))
        if once or look.stopped == "budget":  # Only a restart can bring a higher cap.
            raise click.exceptions.Exit(RESUMABLE if look.stopped else 0)
        first = False
        due = None if look.stopped else look.due_in_s
        time.sleep(pause if due is None else min(pause, due))


def _monitoring(plan: "Plan", interval: str | None, webhook: str | None) -> "MonitoringSpec":
    from peerjury.events.plan.routing import MonitoringSpec, seconds, webhook_address

    changes: dict[str, object] = {}
    try:
        if interval is not None:
            seconds(interval)
            changes |= {"re_eval_interval": interval, "continuous_eval": True}
        if webhook := webhook or os.environ.get("PEERJURY_WEBHOOK"):
            changes["webhook"] = webhook_address(webhook)
    except ValueError as error:
        raise BadInput(f"{str(error)[0].upper()}{str(error)[1:]}.") from None
    return (plan.monitoring or MonitoringSpec()).model_copy(update=changes)
