"""One server for the report's pages and the router, behind one guard."""

import os
import socket
from collections.abc import Callable, Sequence

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from peerjury.app.routing.policy import RouteSources
from peerjury.events.errors import BadInput
from peerjury.events.store import Location, existing_store, open_store
from peerjury.server.guard import TOKEN_VARIABLE, Guard, is_loopback
from peerjury.server.pages.app import page_routes
from peerjury.server.router.app import Router
from peerjury.server.router.route_table import RouteTable
from peerjury.server.router.shadow import ShadowTrial

_FAREWELL_S = 5


def token_for(host: str) -> str | None:
    """Return the token that callers must give. Beyond loopback there has to be one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not is_loopback(host):
        raise BadInput(
            f"On {host or 'every address'}, other machines could read your runs and spend your "
            f"keys. Set {TOKEN_VARIABLE} to a long random token, or leave --host at 127.0.0.1."
        )
    return token or None


def open_router(sources: RouteSources, shadow_run: Location, tell: Callable[[str], None]) -> Router:
    """Return the router. Runs with nothing to route are no error, unless a plan expects routes."""
    for run in sources.runs:
        existing_store(run)
    table = RouteTable(sources, tell)
    if table.trouble and sources.plan and sources.plan.routing:
        raise BadInput(table.trouble)
    for notice in table.notices():
        tell(notice)
    # Only a plan that is given starts a trial, which stores prompts and spends money.
    if not (sources.plan and sources.plan.routing and (spec := sources.plan.routing.shadow)):
        return Router(table, tell)
    return Router(table, tell, ShadowTrial(table, spec, open_store(shadow_run), tell))


def application(
    runs: Sequence[Location],
    router: Router,
    token: str | None,
    max_bytes: int,
    by: Sequence[str] = (),
) -> ASGIApp:
    routes = [Mount("/v1", routes=[Route("/{path:path}", router)]), *page_routes(runs, by)]
    return Guard(Starlette(routes=routes, lifespan=lambda _: router.running()), token, max_bytes)


def serve(app: ASGIApp, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address once it takes connections."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_FAREWELL_S,
    )
    with _listening(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        announce(f"http://{shown}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's delay off only for a socket that names its protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(2048)
    except OSError as error:
        listener.close()
        raise BadInput(
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --host or --port; port 0 takes any that is free."
        ) from None
    return listener
