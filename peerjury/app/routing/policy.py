"""From runs to a policy, and from a request to its route."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from peerjury.actors.engine import preflight
from peerjury.datasets.benchmarks import read_benchmarks
from peerjury.events.base import Notice
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.routing import OutsideResult, RoutingSpec
from peerjury.events.store import Location, open_store
from peerjury.events.store.base import Head
from peerjury.plans.loading import load_plan
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.routes import Routes, models_of, routes, routing_of
from peerjury.projections.routing.tiers import Route


@dataclass(frozen=True)
class Policy:
    routes: Routes
    spec: RoutingSpec
    models: Mapping[str, ModelSpec]
    plan: Plan
    """The plan that was given, else the last run's."""

    @cached_property
    def _by_name(self) -> dict[str, Route]:
        names = ((f"{each.task}:{each.tier}", each) for each in self.routes.routes)
        short = ((each.name, each) for each in self.routes.routes)
        return {category_name(name): route for name, route in (*names, *short)}

    def route(self, name: str) -> Route | None:
        """Find the route called `TASK` or `TASK:TIER`, however the task is spelled."""
        return self._by_name.get(category_name(name))


@dataclass(frozen=True)
class RouteSources:
    """What the routes are drawn from. The runs may grow; the rest is read once."""

    runs: Sequence[Location]
    plan: Plan | None = None
    benchmarks: Sequence[OutsideResult] = ()

    @classmethod
    def from_files(
        cls, runs: Sequence[Location], plan: Path | None, benchmarks: Path | None, notice: Notice
    ) -> "RouteSources":
        return cls(
            runs,
            load_plan(plan, for_import=True) if plan else None,
            read_benchmarks(benchmarks, notice) if benchmarks else (),
        )

    def load_keys(self) -> None:
        preflight.load_keys(self.plan or Plan())

    def heads(self) -> list[Head | None]:
        return [open_store(run).head() for run in self.runs]

    def policy(self, **caps: float | None) -> Policy:
        tables = [open_tables(run) for run in self.runs]
        given = {key: cap for key, cap in caps.items() if cap is not None}
        spec = routing_of(tables, self.plan).model_copy(update=given)
        found = routes(tables, self.plan, self.benchmarks, spec)
        plan = self.plan or (tables[-1].plan if tables else Plan())
        return Policy(found, spec, models_of(tables, self.plan), plan)
