"""A supervisor at work, as its driver sees it. Here, on a thread of the driver's own process."""

import asyncio
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Protocol

from peerjury.actors.engine.job import Job
from peerjury.actors.engine.progress import Progress
from peerjury.actors.engine.resume import ResumeState
from peerjury.actors.engine.runtime import LocalRuntime
from peerjury.actors.engine.supervisor import Supervisor
from peerjury.events.schema import RunStopped


class SupervisorLost(Exception):
    """The supervisor died. Its log is whole, so another can carry on."""


class Hosted(Protocol):
    def wait(self, timeout_s: float) -> RunStopped | None:
        """Return how the run stopped, or None if it is still going. Raises what it raised."""

    def progress(self) -> Progress | None: ...

    def interrupt(self, *, at_once: bool) -> None: ...

    def close(self) -> None: ...


class OnThread:
    """Has a loop of its own, so it serves a notebook or a server whose loop is already running."""

    def __init__(self, job: Job, first: ResumeState) -> None:
        self._runtime = LocalRuntime(job.store)
        self._supervisor = Supervisor(job, self._runtime)
        self._loop = asyncio.new_event_loop()
        self._thread = ThreadPoolExecutor(1, "peerjury")
        self._result = self._thread.submit(self._run, first)

    def _run(self, first: ResumeState) -> RunStopped:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            return runner.run(self._supervisor.run(first))

    def wait(self, timeout_s: float) -> RunStopped | None:
        return self._result.result() if wait([self._result], timeout_s).done else None

    def progress(self) -> Progress | None:
        return self._supervisor.progress()

    def interrupt(self, *, at_once: bool) -> None:
        with suppress(RuntimeError):  # The loop has closed: there is nothing left to interrupt.
            self._loop.call_soon_threadsafe(lambda: self._supervisor.interrupt(at_once=at_once))

    def close(self) -> None:
        self.interrupt(at_once=True)
        self._thread.shutdown()
        self._runtime.close()
