"""A run's progress on stderr: a live table on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from peerjury.actors.driver import ProgressListener
from peerjury.actors.engine.progress import ModelProgress, Progress
from peerjury.app.status import batch_line, summary
from peerjury.report.render.plain import harmless
from peerjury.report.wording import dollars

_PLAIN_EVERY_S = 5
_UNCHANGED_EVERY_S = 60
_QUIET_S = 300


@contextmanager
def watching() -> Iterator[ProgressListener]:
    console = Console(stderr=True, soft_wrap=not sys.stderr.isatty())

    def notice(message: str) -> None:
        console.print(Text(harmless(message), "yellow"))

    if sys.stderr.isatty():
        with Live(Text("Starting..."), console=console, auto_refresh=False) as live:
            live.refresh()
            yield ProgressListener(
                notice, lambda now: live.update(_table(now, console.height), refresh=True)
            )
        return
    printed_at, printed = time.monotonic(), ""
    latest: list[Progress] = []

    def line(progress: Progress) -> None:
        nonlocal printed_at, printed
        latest[:] = [progress]
        # A batch may take a day, so while only batches are under way, lines grow further apart.
        calling = any(model.in_flight for model in progress.models)
        age_s = 0 if calling else min((batch.age_s for batch in progress.batches), default=0)
        waited_s = time.monotonic() - printed_at
        if waited_s < max(_PLAIN_EVERY_S, min(age_s / 4, _QUIET_S)):
            return
        if (said := _plain(progress)) != printed or waited_s >= _UNCHANGED_EVERY_S:
            printed_at, printed = time.monotonic(), said
            print(said, file=sys.stderr, flush=True)

    yield ProgressListener(notice, line)
    if latest and (last := _plain(latest[0])) != printed:
        print(last, file=sys.stderr, flush=True)


def _plain(progress: Progress) -> str:
    behind = _furthest_behind(progress, 8)
    each = ", ".join(f"{model.model} {model.done}/{model.expected}" for model in behind)
    return harmless(" | ".join([summary(progress), each, *map(batch_line, progress.batches)]))


def _table(progress: Progress, height: int) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    shown = _furthest_behind(progress, max(height - 4 - len(progress.batches), 1))
    for model in shown:
        state = model.trouble or (f"{model.in_flight} in flight" if model.in_flight else "")
        table.add_row(
            Text(harmless(model.model)),
            ProgressBar(model.expected or 1, model.done + model.failed, width=20),
            Text(f"{model.done}/{model.expected}", justify="right"),
            Text(dollars(model.usd), justify="right"),
            Text(f"{model.failed} failed" if model.failed else "", "red"),
            Text(state, "red" if model.trouble else "dim"),
        )
    hidden = len(progress.models) - len(shown)
    total = summary(progress) + (f" ({hidden} more models)" if hidden else "")
    batches = (Text(harmless(batch_line(batch)), "dim") for batch in progress.batches)
    return Group(table, *batches, Text(total))


def _furthest_behind(progress: Progress, most: int) -> list[ModelProgress]:
    behind = sorted(progress.models, key=lambda model: model.done / (model.expected or 1))[:most]
    return [model for model in progress.models if model in behind]
