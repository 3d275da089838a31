"""Making calls from Python."""

import asyncio
import logging
import threading
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from peerjury.actors.driver import ProgressListener
from peerjury.app import running
from peerjury.app.cheaper import SizingTarget
from peerjury.app.checking import PlanCheck, check_plan
from peerjury.events.errors import BadInput, suggest
from peerjury.events.schema import Role, RunStopped
from peerjury.plans.loading import PlanSource, load_plan
from peerjury.plans.memory_tables import as_tables
from peerjury.results import Run, open_run

_LOGGED = ProgressListener(logging.getLogger("peerjury").warning)


def run(
    plan: PlanSource,
    out: str | PathLike[str],
    *,
    address: str | None = None,
    use_ray: bool = True,
    retry_failed: bool = False,
    actors: int | None = None,
) -> Run:
    """Start, resume or extend the run in the folder `out`. `plan` is a file or a mapping.

    Ray is the cluster at `address`, else the one this process has already started, else a private
    one. A run that stops early warns and is returned all the same; call again to carry it on.
    `retry_failed` gives work that failed for good one more try. On a private Ray, the models share
    a number of `actors` if it is given, and otherwise have one each.
    """
    stop = _run(
        plan, out, use_ray=use_ray, address=address, retry_failed=retry_failed, actors=actors
    )
    return _ended(out, stop)


async def arun(
    plan: PlanSource,
    out: str | PathLike[str],
    *,
    address: str | None = None,
    use_ray: bool = True,
    retry_failed: bool = False,
    actors: int | None = None,
) -> Run:
    """Do as `run` does, and leave the event loop free.

    When it is cancelled, it first waits up to 20 s for the calls in flight, which are paid for.
    """
    stop = threading.Event()
    options = {"use_ray": use_ray, "address": address, "retry_failed": retry_failed, "stop": stop}
    running_it = partial(_run, plan, out, actors=actors, **options)
    work = asyncio.get_running_loop().run_in_executor(None, running_it)
    try:
        stopped = await asyncio.shield(work)
    except asyncio.CancelledError:
        stop.set()
        await asyncio.wait([work])
        raise
    return await asyncio.to_thread(_ended, out, stopped)


def check(
    plan: PlanSource,
    *,
    offline: bool = False,
    judges: bool = False,
    out: str | PathLike[str] | None = None,
    pilot: str | PathLike[str] | None = None,
    margin: float | None = None,
    budget_usd: float | None = None,
) -> PlanCheck:
    """Validate a plan, try each model unless `offline`, and estimate the cost.

    With `out`, price only what that run lacks. A model that fails has a `probe` that is not `ok`.
    With a `pilot` run, recommend a size for a `margin` or for `budget_usd`.
    With `judges`, try each judge on a few pairs whose better answer is plain.
    """
    target = SizingTarget(pilot, margin, budget_usd)
    # On a thread, since trying the models needs an event loop, and a notebook's is in use.
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(
            check_plan, plan, offline=offline, out=out, target=target, judges=judges
        )
        return work.result()


def import_tables(
    tables: object,
    out: str | PathLike[str],
    *,
    plan: PlanSource | None = None,
    scale: tuple[float, float] | None = None,
    role: Role | None = None,
    encoding: str | None = None,
    map: Mapping[str, str] | None = None,
    set: Mapping[str, str] | None = None,
) -> Run:
    """Make a run in `out` of one table or a list of them, or add them to the run there.

    A table is a file, a list of rows, an Arrow table or a data frame. `map` and `set` name its
    columns as the command's options do.
    """
    from peerjury.app.importing import import_files
    from peerjury.datasets.importing.ballots import read_scale
    from peerjury.events.plan.table import ColumnMap

    if role is not None and role not in get_args(Role):
        raise BadInput(f"{role!r} is not a role. {suggest(role, get_args(Role))}")
    files = as_tables(tables, "rows")
    if not files or not all(isinstance(file, str | Path) for file in files):
        raise BadInput("Give files, lists of rows, Arrow tables or data frames to import.")
    imported = import_files(
        [Path(file) if isinstance(file, str) else file for file in files],
        out,
        plan=None if plan is None else load_plan(plan, for_import=True),
        scale=None if scale is None else read_scale(":".join(str(end) for end in scale)),
        role=role,
        encoding=encoding,
        mapping=ColumnMap(map=dict(map or {}), set=dict(set or {})),
    )
    for warning in imported.warnings:
        _LOGGED.notice(warning)
    return open_run(out)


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
    stop = running.arbitrate(run, plan, name=name, listener=_LOGGED, **options)
    return _ended(run, stop)


def _run(plan: PlanSource, out: str | PathLike[str], **options: Any) -> RunStopped:
    return running.run_plan(plan, out, listener=_LOGGED, **options)


def _ended(folder: str | PathLike[str], stop: RunStopped) -> Run:
    if stop.reason == "interrupted":
        raise KeyboardInterrupt
    if stop.reason not in ("complete", "settled"):
        how = (
            "ended, but too much of its work failed" if stop.reason == "failed" else "stopped early"
        )
        warnings.warn(f"The run {how}. {stop.message}", stacklevel=3)
    return open_run(folder)
