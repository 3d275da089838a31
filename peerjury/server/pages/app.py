"""The routes of the served pages. The server's guard decides who may reach them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from peerjury.app.reviewing import ANYONE, decide
from peerjury.events.errors import PeerjuryError
from peerjury.report.pages.document import document
from peerjury.server.pages.views import RunList, ServedRun, typed_rules

_Page = ServedRun | RunList
FRESH = {"cache-control": "no-store"}


class _View(BaseModel, extra="forbid"):
    picked: dict[str, str] = {}
    text: str = ""
    search: dict[str, Annotated[str, Field(max_length=2_000)]] = {}


class _Decision(BaseModel, extra="forbid", strict=True):
    question: str
    model: str | None = None
    score: float
    reason: str | None = None
    person: str = ""


def page_routes(runs: Sequence[Path]) -> list[BaseRoute]:
    """Return `/`, and for each run `/runs/N` with the routes that keep its page live."""
    served = [ServedRun(folder, f"/runs/{at}") for at, folder in enumerate(runs, 1)]
    front = served[0] if len(served) == 1 else RunList(served)
    # One thread of its own: however many people read, the router keeps its loop and its pool.
    off_loop = partial(answering, ThreadPoolExecutor(1, "pages"))
    routes: list[BaseRoute] = [Route("/", off_loop(_whole, served, front))]
    for page in dict.fromkeys([front, *served]):
        routes += [
            Route(f"{page.address}/stamp", partial(_stamp, page)),
            Route(f"{page.address}/view", off_loop(_view, page), methods=["POST"]),
        ]
    for run in served:
        routes += [
            Route(run.address, off_loop(_whole, served, run)),
            Route(f"{run.address}/decisions", off_loop(_decide, run), methods=["POST"]),
        ]
    return routes


def answering(
    worker: Executor, handler: Callable[..., Response], *given: object
) -> Callable[[Request], Awaitable[Response]]:
    """Return an endpoint that has the worker call a handler, with the request's body last."""

    async def endpoint(request: Request) -> Response:
        try:
            return await asyncio.wrap_future(worker.submit(handler, *given, await request.body()))
        except ValidationError as failure:
            faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in failure.errors())
            message, status = f"The request is malformed: {'; '.join(faults)}.", 400
        except PeerjuryError as error:
            message, status = str(error), 400 if isinstance(error, ValueError) else 409
        except OSError as error:
            message, status = f"The run's folder cannot be used: {error.strerror}.", 500
        return JSONResponse({"error": {"message": message}}, status, FRESH)

    return endpoint


async def _stamp(page: _Page, request: Request) -> Response:
    return JSONResponse({"stamp": page.stamp()}, headers=FRESH)


def _whole(runs: Sequence[ServedRun], page: _Page, sent: bytes) -> Response:
    live = {"runs": runs, "address": page.address, "stamp": page.stamp()}
    return HTMLResponse(document(page.name, page.body(None, {}), **live), headers=FRESH)


def _view(page: _Page, sent: bytes) -> Response:
    view, stamp = _View.model_validate_json(sent), page.stamp()
    html = page.body(typed_rules(view.picked, view.text), view.search)
    return JSONResponse({"stamp": stamp, "html": html}, headers=FRESH)


def _decide(run: ServedRun, sent: bytes) -> Response:
    said = _Decision.model_validate_json(sent)
    decide(run.folder, said.question, said.model, said.score, said.reason, said.person or ANYONE)
    return JSONResponse({"stamp": run.stamp()}, headers=FRESH)
