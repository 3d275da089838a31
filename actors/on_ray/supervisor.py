"""The supervisor as a Ray actor, and its driver's hold on it."""

import gc
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from peerjury.actors.engine.hosting import SupervisorLost
from peerjury.actors.engine.job import Job
from peerjury.actors.engine.progress import Progress
from peerjury.actors.engine.resume import ResumeState
from peerjury.actors.engine.supervisor import Supervisor
from peerjury.actors.on_ray.runtime import RayRuntime, on_this_node, own_errors
from peerjury.events.schema import RunStopped


@ray.remote
class SupervisorActor:
    """Owns the writer and the model actors, so they end when it does."""

    def __init__(self, job: Job, private: bool, actors: int | None) -> None:
        # A long run makes millions of short-lived objects and hardly any cycles.
        gc.freeze()
        gc.set_threshold(50_000)
        runtime = RayRuntime(job.store, job.configs.values(), private=private, actors=actors)
        self._supervisor = Supervisor(job, runtime)

    async def run(self, first: ResumeState) -> RunStopped:
        return await self._supervisor.run(first)

    async def progress(self) -> Progress:
        return self._supervisor.progress()

    async def interrupt(self, at_once: bool) -> None:
        self._supervisor.interrupt(at_once=at_once)


class OnRay:
    def __init__(self, job: Job, first: ResumeState, *, private: bool, actors: int | None) -> None:
        job = replace(job, store=job.store.resolve())
        self._actor: Any = SupervisorActor.options(**on_this_node()).remote(job, private, actors)  # type: ignore[attr-defined]
        self._result = self._actor.run.remote(first)

    def wait(self, timeout_s: float) -> RunStopped | None:
        try:
            with own_errors():
                stop: RunStopped = ray.get(self._result, timeout=timeout_s)
        except GetTimeoutError:
            return None
        except RayTaskError:
            raise
        except RayError as error:
            raise SupervisorLost from error
        return stop

    def progress(self) -> Progress | None:
        try:
            progress: Progress = ray.get(self._actor.progress.remote(), timeout=2)
        except RayError:
            return None
        return progress

    def interrupt(self, *, at_once: bool) -> None:
        self._actor.interrupt.remote(at_once)

    def close(self) -> None:
        ray.kill(self._actor)
