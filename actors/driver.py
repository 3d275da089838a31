"""Seeing a job through from the user's process: signals, progress, and a supervisor that dies."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from peerjury.actors.engine.checkpointing import checkpointing
from peerjury.actors.engine.hosting import Hosted, OnThread, SupervisorLost
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.progress import Progress
from peerjury.actors.engine.resume import ResumeState, begin, resume_checkpoints
from peerjury.events.checkpoints import Checkpoint
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.schema import Event, RunStopped

_POLL_S = 0.5
_UNATTENDED_GRACE_S = 20
"""How long calls in flight may take to finish when nobody is there to interrupt again."""
_MOST_FRUITLESS_RESTARTS = 3
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
"""By name, since no system has them all."""
_NOT_SHARED = (
    "--actors is only for the Ray that peerjury starts on one machine. On a cluster, or on a Ray "
    "that you started, each model has an actor of its own. Remove the option."
)
_ECHO_S = 1
"""`timeout` and other wrappers pass on a signal that the process group has already had."""


@dataclass(frozen=True)
class ProgressListener:
    """Whoever wants to know how the run is going."""

    notice: Callable[[str], None] = lambda notice: None
    progress: Callable[[Progress], None] = lambda progress: None

    def also(self, other: Callable[[Progress], None]) -> "ProgressListener":
        def both(progress: Progress) -> None:
            other(progress)
            self.progress(progress)

        return ProgressListener(self.notice, both)


@dataclass(frozen=True)
class RunOptions:
    """How to make a run's calls. None of it changes what they mean."""

    use_ray: bool = True
    address: str | None = None
    actors: int | None = None
    """On a private Ray, the models share so many actors. Otherwise each has its own."""
    listener: ProgressListener = field(default_factory=ProgressListener)
    retry_failed: bool = False
    wait: bool = True
    give_up_batches: Sequence[str] = ()
    stop: threading.Event = field(default_factory=threading.Event)
    """Another thread sets it to stop the run as a signal would."""

    def __post_init__(self) -> None:
        if self.actors is None:
            return
        if type(self.actors) is not int or self.actors < 1:
            raise BadInput(f"actors is {self.actors!r}. Give a whole number, 1 or more.")
        if self.cluster not in (None, "local"):
            raise BadInput(_NOT_SHARED)

    @property
    def cluster(self) -> str | None:
        """Ray's address, as given or from the environment."""
        return (self.address or os.environ.get("RAY_ADDRESS") or None) if self.use_ray else None


class _Signals:
    """Notes the signals to stop instead of raising, so that no write is cut short."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop, self._noted = stop, False
        self._ordered_at: float | None = None
        self._repeated = False

    @property
    def received(self) -> bool:
        return self._noted or self._stop.is_set()

    @contextmanager
    def caught(self) -> Iterator[None]:
        on_main = threading.current_thread() is threading.main_thread()
        kinds = [kind for kind in signal.Signals if on_main and kind.name in _STOP_SIGNALS]
        before = {
            kind: signal.signal(kind, self._note)
            for kind in kinds
            # Under `nohup`, the run is meant to outlive its terminal.
            if kind.name != "SIGHUP" or signal.getsignal(kind) != signal.SIG_IGN
        }
        try:
            yield
        finally:
            for kind, handler in before.items():
                signal.signal(kind, handler or signal.SIG_DFL)

    def _note(self, number: int, _: object) -> None:
        self._noted = True
        name, now = signal.Signals(number).name, time.monotonic()
        if name == "SIGHUP":  # The terminal has closed, so nobody is waiting for the exit.
            return
        if self._ordered_at is None:
            self._ordered_at = now
        elif name == "SIGINT" or now - self._ordered_at > _ECHO_S:
            self._repeated = True

    def urgent(self) -> bool:
        """Say whether to give up the calls in flight."""
        if self._ordered_at is None:
            self._ordered_at = time.monotonic() if self._stop.is_set() else None
            return False
        overdue = time.monotonic() - self._ordered_at > _UNATTENDED_GRACE_S
        return self._repeated or (overdue and (self._stop.is_set() or not sys.stderr.isatty()))


def drive(
    job: Job,
    header: Sequence[Event],
    next_header: Callable[[], Sequence[Event]],
    header_checkpoint: Callable[[], Checkpoint[Any]],
    how: RunOptions,
) -> RunStopped:
    """Run the job to a stop. Each supervisor's stretch of work begins with a header."""
    signals, listener = _Signals(how.stop), how.listener
    first = begin(job, header)
    following = checkpointing(job.store, lambda: [header_checkpoint(), *resume_checkpoints(job)])
    # Caught again inside, because Ray installs handlers of its own as it starts.
    with signals.caught(), _host(job, how, signals) as host, signals.caught(), following:
        fruitless = 0
        told: set[str] = set()
        while fruitless < _MOST_FRUITLESS_RESTARTS:
            if signals.received:
                return RunStopped(reason="interrupted", message="Interrupted between calls.")
            head = job.store.head()
            try:
                with closing(host(first)) as supervisor:
                    return _watch(supervisor, listener, signals, told)
            except SupervisorLost:
                fruitless = fruitless + 1 if job.store.head() == head else 0
                listener.notice("The supervisor died. Another is carrying on from the log.")
                first = begin(job, next_header())
    raise PeerjuryError(
        "The supervisor keeps dying. Check this machine's memory, then run the same command again."
    )


@contextmanager
def _host(
    job: Job, how: RunOptions, signals: _Signals
) -> Iterator[Callable[[ResumeState], Hosted]]:
    if not how.use_ray:
        yield partial(OnThread, job)
        return
    from peerjury.actors.on_ray.session import ray_session

    with ExitStack() as session:
        try:
            private = session.enter_context(ray_session(how.cluster))
        except ImportError as error:
            lack = f"Ray is not available here ({error})"
            if how.cluster not in (None, "local"):
                raise BadInput(
                    f"{lack}, so the cluster at {how.cluster} cannot be used. Run this on one of "
                    "its nodes, or in one process with --no-ray."
                ) from None
            how.listener.notice(f"{lack}, so the run uses one process, as with --no-ray.")
        else:
            from peerjury.actors.on_ray.growth import grow
            from peerjury.actors.on_ray.nodes import check_nodes
            from peerjury.actors.on_ray.supervisor import OnRay

            if not private:
                if how.actors is not None:
                    raise BadInput(_NOT_SHARED)
                check_nodes(job.configs)
                with signals.caught():
                    if grow(job.configs, how.listener.notice, lambda: signals.received):
                        check_nodes(job.configs)
            yield partial(OnRay, job, private=private, actors=how.actors)
            return
    yield partial(OnThread, job)


def _watch(
    supervisor: Hosted, listener: ProgressListener, signals: _Signals, told: set[str]
) -> RunStopped:
    stopping = False
    while True:
        stop = supervisor.wait(_POLL_S)
        if (progress := supervisor.progress()) is not None:
            for notice in progress.notices:
                if notice not in told:
                    told.add(notice)
                    listener.notice(notice)
            listener.progress(progress)
        if stop is not None:
            return stop
        if not signals.received:
            continue
        if not stopping:
            stopping = True
            listener.notice(
                "Stopping when the calls in flight finish, since they are paid for. "
                "Interrupt again to give them up."
            )
        supervisor.interrupt(at_once=signals.urgent())
