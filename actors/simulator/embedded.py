"""The server behind a plan's `simulated/` models: one for each process, while it has clients."""

import itertools
import re
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace

from peerjury.actors.calls import Endpoint
from peerjury.actors.simulator.server import Listener
from peerjury.actors.simulator.service import Receive, Scope, Send, Service
from peerjury.events.plan.persona import Persona

_FORMATS = (("openai", "v1"), ("anthropic", "v1"), ("gemini", "v1beta"))


class _Host:
    """Gives each client a path of its own, since two may plant different things under one id."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._services: dict[str, Service] = {}
        self._listener: Listener | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self._services.get(scope["path"].split("/")[1]) or Service({})
        await service(scope, receive, send)

    def add(self, service: Service) -> tuple[str, Callable[[], None]]:
        with self._lock:
            self._listener = self._listener or Listener(self)
            path = str(next(self._numbers))
            self._services[path] = service
            return f"{self._listener.url}/{path}", lambda: self._remove(path)

    def _remove(self, path: str) -> None:
        with self._lock:
            del self._services[path]
            if self._listener and not self._services:
                self._listener.close()
                self._listener = None


_HOST = _Host()


def simulated_endpoint(endpoint: Endpoint) -> tuple[Endpoint, Callable[[], None] | None]:
    """Return a real endpoint that reaches the simulated model, and what to call when done.

    The id picks the wire format, so a panel of simulated models exercises all three.
    """
    provider, version = _FORMATS[zlib.crc32(endpoint.model_id.encode()) % len(_FORMATS)]
    if endpoint.base_url:
        url, release = re.sub(r"/v1(beta)?$", "", endpoint.base_url), None
    else:
        persona = Persona.model_validate(endpoint.persona or {})
        url, release = _HOST.add(
            Service({endpoint.model_id: persona}, templates=endpoint.templates)
        )
    return replace(endpoint, provider=provider, base_url=f"{url}/{version}"), release
