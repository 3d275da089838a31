"""The simulated provider on a loopback port, in a thread."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import Self

import uvicorn

from peerjury.actors.simulator.service import Receive, Received, Scope, Send, Service
from peerjury.events.plan.persona import Persona

_BACKLOG = 4096


class Listener:
    """Serves an ASGI application until closed. In a thread, uvicorn leaves signals alone."""

    def __init__(self, app: Callable[[Scope, Receive, Send], Awaitable[None]], port: int = 0):
        bound = socket.create_server(("127.0.0.1", port), backlog=_BACKLOG)
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        self._socket = socket.socket(bound.family, bound.type, socket.IPPROTO_TCP, bound.detach())
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=600,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run, name="simulated provider", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with self._socket:
            asyncio.run(self._server.serve([self._socket]))

    def close(self) -> None:
        self._server.force_exit = self._server.should_exit = True
        self._thread.join()


class SimulatedServer:
    """Simulated models for tests, by model id, in every wire format and as both search services.

    `url` serves as any provider's base_url. `personas` may be changed while it runs, and the
    ids `tavily` and `searxng` plant latency and faults in searches. A plan's own templates go in
    `templates`.
    """

    def __init__(self, personas: Mapping[str, Persona], port: int = 0) -> None:
        self.personas = dict(personas)
        self.requests: list[Received] = []
        self.templates: dict[str, str] = {}
        self._port = port

    def __enter__(self) -> Self:
        service = Service(self.personas, self.requests, self.templates)
        self.batches, self._listener = service.batches, Listener(service, self._port)
        self.url = self._listener.url
        return self

    def __exit__(self, *error: object) -> None:
        self._listener.close()
