"""The policy in force and the models that it can reach, kept current as the runs change."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from peerjury.actors.calls import Fault
from peerjury.actors.providers.connections import is_loopback
from peerjury.actors.providers.keys import Secrets
from peerjury.actors.providers.presets import endpoint_of, gateway_notices
from peerjury.actors.providers.transport import Failed
from peerjury.app.routing.policy import Policy, RouteSources
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.plan.models import ModelSpec
from peerjury.events.store.base import StoreUnavailable
from peerjury.server.router.errors import Refused
from peerjury.server.router.upstream import Upstream

_POLL_S = 2
_IDLE_PER_WORK = 20
"""While a run grows, drawing its routes again takes at most one part in this of the time."""


class RouteTable:
    def __init__(self, sources: RouteSources, tell: Callable[[str], None]) -> None:
        self._sources, self._tell = sources, tell
        self._upstreams: dict[str, tuple[ModelSpec, Upstream]] = {}
        self._opened: list[Upstream] = []
        self._policy: Policy | None = None
        self.trouble: str | None = None
        """Why the latest attempt to draw the routes failed."""
        self._draw()

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            raise Refused(503, "no_routes", str(self.trouble), headers={"x-should-retry": "false"})
        return self._policy

    def _draw(self) -> None:
        self._heads: object = None
        try:
            self._heads = self._sources.heads()
            self._policy, self.trouble = self._sources.policy(), None
        except (PeerjuryError, OSError) as error:
            self.trouble = str(error)

    def _draw_if_changed(self) -> None:
        with suppress(StoreUnavailable):  # Drawing then fails too, and notes why.
            if self._sources.heads() == self._heads:
                return
        self._draw()

    async def follow(self) -> None:
        """Draw the routes again whenever a run has changed. If that fails, the last ones stand."""
        took = 0.0
        while True:
            await asyncio.sleep(max(_POLL_S, _IDLE_PER_WORK * took))
            started, before = time.monotonic(), self.trouble
            await asyncio.to_thread(self._draw_if_changed)
            if self.trouble not in (None, before):
                self._tell(f"The routes were not updated. {self.trouble}")
            took = time.monotonic() - started

    def notices(self) -> list[str]:
        """Say what will keep requests from being served, or send them through a gateway."""
        if self._policy is None:
            return [f"Only the pages are served. {self.trouble}"]
        ends = (end for r in self._policy.routes.routes for end in (r.primary, r.fallback) if end)
        problems = {end.model: self.problem(end.model) for end in ends}
        blocked: dict[str, list[str]] = {}
        for model, problem in problems.items():
            if problem:
                blocked.setdefault(problem, []).append(model)
        usable = (self._policy.models[model] for model, why in problems.items() if not why)
        refusals = (f"/v1 cannot call {', '.join(names)}. {why}" for why, names in blocked.items())
        return [*refusals, *gateway_notices(usable)]

    def problem(self, model: str) -> str | None:
        spec = self.policy.models.get(model)
        if spec is None or spec.provider == "imported":
            return "The provider is unknown. Start the server with a --plan that lists the model."
        if spec.retired:
            return "The plan marks it as retired. Ask for a route, or for another model."
        try:
            endpoint = endpoint_of(spec)
            given = self._sources.plan is not None and spec in self._sources.plan.models
            host = urlsplit(spec.base_url or "").hostname
            if host and endpoint.variables and not (given or is_loopback(host)):
                # The run may be someone else's, and its plan can name any variable and address.
                return (
                    f"The run's stored plan would send {', '.join(endpoint.variables)} to {host}. "
                    "If you mean that, start the server with a --plan that lists the model."
                )
            return Secrets(endpoint).problem
        except BadInput as error:
            return str(error)

    def is_resting(self, model: str) -> bool:
        return model in self._upstreams and self._upstreams[model][1].resting

    def upstream(self, model: str) -> Upstream:
        spec = self.policy.models.get(model)
        if (known := self._upstreams.get(model)) and known[0] == spec:
            return known[1]
        if (problem := self.problem(model)) or spec is None:
            raise Failed(Fault("denied", str(problem)))
        # One that is replaced stays open, since it may be in mid-answer.
        self._opened.append(upstream := Upstream(endpoint_of(spec), spec.system))
        self._upstreams[model] = spec, upstream
        return upstream

    async def aclose(self) -> None:
        for upstream in self._opened:
            await upstream.aclose()
