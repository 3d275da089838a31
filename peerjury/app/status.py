"""Whether a run is going on, and how far it has got, for readers in other processes.

A log cannot tell a killed run from a slow one, and holds no forecast. So the driver keeps its
progress in a file beside it, under a lock that the system frees when the driver dies.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from peerjury.actors.engine.progress import BatchProgress, Progress
from peerjury.events.log import Head, stored_head
from peerjury.events.writer import LOCK_WAIT_S, lock_run
from peerjury.projections.report import is_finished
from peerjury.projections.tables import Tables
from peerjury.report.cells import Badge
from peerjury.report.wording import dollars

RUNNING = Badge("Running", "good")

_FILE = ".progress.json"
_LOCK_FILE = ".progress.lock"
"""Not the driver's own, which a reader must never hold when a run is about to start."""
_OTHER_READERS_S = 0.1
_CUT_OFF = "It ended without a word, as when it is killed. To carry on, run the same command again."
_STOPS = {
    "complete": Badge("Finished"),
    "settled": Badge("Finished early"),
    "waiting": Badge("Waiting for batches"),
    "interrupted": Badge("Interrupted", "bad"),
    "budget": Badge("Out of budget", "bad"),
    "credit": Badge("Out of credit", "bad"),
}


@dataclass(frozen=True)
class Status:
    badge: Badge
    said: tuple[str, ...] = ()
    share: float | None = None
    """How much of the work is behind it, while it runs."""


class _Posted(BaseModel):
    seq: int
    progress: Progress


@contextmanager
def posting(folder: Path) -> Iterator[Callable[[Progress], None]]:
    """Mark the run as going on, and yield the function that posts its progress."""

    def post(progress: Progress) -> None:
        seq = (stored_head(folder) or Head()).seq
        posted = _Posted(seq=seq, progress=replace(progress, notices=()))
        draft = folder / f"{_FILE}.draft"
        # Nothing rests on it, so a full disk is left to the writer to report.
        with suppress(OSError):
            draft.write_text(posted.model_dump_json(), encoding="utf-8")
            draft.replace(folder / _FILE)

    lock = lock_run(folder, wait_s=LOCK_WAIT_S, name=_LOCK_FILE)
    try:
        post(Progress())
        yield post
    finally:
        lock.release()


def status(folder: Path, read: Callable[[], Tables]) -> Status:
    """Say what became of a run. Its log is read only once it has stopped growing."""
    try:
        posted = _Posted.model_validate_json((folder / _FILE).read_bytes())
    except (OSError, ValueError):
        posted = None
    if posted and _is_held(folder):
        return _running(posted.progress)
    tables = read()
    if stop := tables.state.last_stop:
        badge, message = _STOPS.get(stop["reason"], Badge("Stopped", "bad")), stop["message"]
        routing = tables.plan.routing
        if stop["reason"] == "complete" and tables.kind == "jury" and routing and routing.shadow:
            return Status(Badge("Idle"), ("A shadow trial goes on while its plan is served.",))
    elif is_finished(tables):
        return Status(Badge("Imported"))
    else:
        badge, message = Badge("Cut off", "bad"), _CUT_OFF
    of_this_stretch = posted and tables.openings[-1]["seq"] <= posted.seq <= tables.head.seq
    counts = _last_counts(posted) if posted and of_this_stretch else ()
    return Status(badge, (*counts, *filter(None, [message])))


def _is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK_FILE, timeout=_OTHER_READERS_S):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _running(progress: Progress) -> Status:
    if not progress.models:
        return Status(RUNNING, ("Starting",))
    troubles = (f"{model.model}: {model.trouble}" for model in progress.models if model.trouble)
    behind = sum(model.done + model.failed for model in progress.models)
    share = behind / (sum(model.expected for model in progress.models) or 1)
    return Status(
        RUNNING, (summary(progress), *map(batch_line, progress.batches), *troubles), share
    )


def _last_counts(posted: _Posted) -> Iterator[str]:
    progress = posted.progress
    if models := tuple(replace(model, seconds_left=None) for model in progress.models):
        yield summary(replace(progress, models=models))
    yield from (f"When last asked: {batch_line(batch)}" for batch in progress.batches)


def batch_line(batch: BatchProgress) -> str:
    minutes, seconds = divmod(int(batch.age_s), 60)
    age = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min"
    return (
        f"{batch.model} batch {batch.batch}: {batch.state}, "
        f"{batch.done or 0:,}/{batch.requests:,} done, {age if minutes else f'{seconds} s'} old"
    )


def summary(progress: Progress) -> str:
    done = sum(model.done for model in progress.models)
    failed = sum(model.failed for model in progress.models)
    parts = [f"{done:,} of {sum(model.expected for model in progress.models):,} done"]
    if failed:
        parts.append(f"{failed:,} failed")
    if progress.unpriced_calls and not progress.usd:
        parts.append("spend unknown")
    else:
        budget = f" of {dollars(progress.budget_usd)}" if progress.budget_usd else ""
        floor = "at least " if progress.unpriced_calls else ""
        parts.append(f"{floor}{dollars(progress.usd)}{budget} spent")
    if left := progress.seconds_left:
        parts.append(f"about {left / 60:.0f} min left" if left > 90 else f"about {left:.0f} s left")
    return ", ".join(parts)
