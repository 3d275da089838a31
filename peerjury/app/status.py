"""What a run is doing or what became of it, in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from peerjury.actors.engine.progress import BatchProgress, Progress
from peerjury.app.progress_file import SavedProgress, is_running, saved_progress
from peerjury.events.store import EventStore
from peerjury.projections.stops import is_finished
from peerjury.projections.tables import Tables
from peerjury.report.cells import Badge
from peerjury.report.wording import dollars

RUNNING = Badge("Running", "good")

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


def status(store: EventStore, read: Callable[[], Tables]) -> Status:
    """Say what became of a run. Its log is read only once it has stopped growing."""
    saved = saved_progress(store)
    if saved and is_running(store):
        return _running(saved.progress)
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
    of_this_stretch = saved and tables.openings[-1]["seq"] <= saved.seq <= tables.head.seq
    counts = _last_counts(saved) if saved and of_this_stretch else ()
    return Status(badge, (*counts, *filter(None, [message])))


def _running(progress: Progress) -> Status:
    if not progress.models:
        return Status(RUNNING, ("Starting",))
    troubles = (f"{model.model}: {model.trouble}" for model in progress.models if model.trouble)
    behind = sum(model.done + model.failed for model in progress.models)
    share = behind / (sum(model.expected for model in progress.models) or 1)
    return Status(
        RUNNING, (summary(progress), *map(batch_line, progress.batches), *troubles), share
    )


def _last_counts(saved: SavedProgress) -> Iterator[str]:
    progress = saved.progress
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
