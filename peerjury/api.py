"""Making calls from Python."""

import logging
import warnings
from os import PathLike

from peerjury.actors.driver import ProgressListener
from peerjury.app import running
from peerjury.events.schema import RunStopped
from peerjury.inputs.plans.loading import PlanSource
from peerjury.results import Run, open_run

_LOGGED = ProgressListener(logging.getLogger("peerjury").warning)


def run(
    plan: PlanSource,
    out: str | PathLike[str],
    *,
    address: str | None = None,
    use_ray: bool = True,
    retry_failed: bool = False,
) -> Run:
    """Start, resume or extend the run in the folder `out`. `plan` is a file or a mapping.

    Ray is the cluster at `address`, else the one this process has already started, else a private
    one. A run that stops early warns and is returned all the same; call again to carry it on.
    `retry_failed` gives work that failed for good one more try.
    """
    stop = running.run_plan(
        plan, out, use_ray=use_ray, address=address, listener=_LOGGED, retry_failed=retry_failed
    )
    return _ended(out, stop)


def arbitrate(
    run: str | PathLike[str],
    plan: PlanSource,
    *,
    name: str | None = None,
    address: str | None = None,
    use_ray: bool = True,
    retry_failed: bool = False,
) -> Run:
    """Put the run in the folder `run` before the plan's arbiters, as the experiment `name`."""
    options = {"use_ray": use_ray, "address": address, "retry_failed": retry_failed}
    return _ended(run, running.arbitrate(run, plan, name=name, listener=_LOGGED, **options))


def _ended(folder: str | PathLike[str], stop: RunStopped) -> Run:
    if stop.reason == "interrupted":
        raise KeyboardInterrupt
    if stop.reason not in ("complete", "settled"):
        warnings.warn(f"The run stopped early. {stop.message}", stacklevel=3)
    return open_run(folder)
