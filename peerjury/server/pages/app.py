"""The routes of the served pages. The server's guard decides who may reach them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from peerjury.app.reviewing import ANYONE, decide
from peerjury.events.errors import PeerjuryError
from peerjury.report.pages.document import document
from peerjury.server.pages.views import RunList, ServedRun, typed_rules

_Page = ServedRun | RunList
_Result = TypeVar("_Result")
_FRESH = {"cache-control": "no-store"}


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
    site = _Site([ServedRun(folder, f"/runs/{at}") for at, folder in enumerate(runs, 1)])
    front = site.runs[0] if len(site.runs) == 1 else RunList(site.runs)
    routes: list[BaseRoute] = [Route("/", _answering(site.page, front))]
    for page in dict.fromkeys([front, *site.runs]):
        routes += [
            Route(f"{page.address}/stamp", _answering(site.stamp, page)),
            Route(f"{page.address}/view", _answering(site.view, page), methods=["POST"]),
        ]
    for run in site.runs:
        routes += [
            Route(run.address, _answering(site.page, run)),
            Route(f"{run.address}/decisions", _answering(site.decide, run), methods=["POST"]),
        ]
    return routes


def _answering(
    handler: Callable[..., Awaitable[Response]], page: _Page
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(page, await request.body())
        except ValidationError as failure:
            faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in failure.errors())
            message, status = f"The request is malformed: {'; '.join(faults)}.", 400
        except PeerjuryError as error:
            message, status = str(error), 400 if isinstance(error, ValueError) else 409
        except OSError as error:
            message, status = f"The run's folder cannot be used: {error.strerror}.", 500
        return JSONResponse({"error": {"message": message}}, status, _FRESH)

    return endpoint


class _Site:
    def __init__(self, runs: Sequence[ServedRun]) -> None:
        self.runs = runs
        # One thread of its own: however many people read, the router keeps its loop and its pool.
        self._worker = ThreadPoolExecutor(1, "pages")

    async def _off_loop(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    async def page(self, page: _Page, sent: bytes) -> Response:
        def whole() -> Response:
            live = {"runs": self.runs, "address": page.address, "stamp": page.stamp()}
            return HTMLResponse(document(page.name, page.body(None, {}), **live), headers=_FRESH)

        return await self._off_loop(whole)

    async def stamp(self, page: _Page, sent: bytes) -> Response:
        return JSONResponse({"stamp": page.stamp()}, headers=_FRESH)

    async def view(self, page: _Page, sent: bytes) -> Response:
        def body() -> Response:
            view, stamp = _View.model_validate_json(sent), page.stamp()
            html = page.body(typed_rules(view.picked, view.text), view.search)
            return JSONResponse({"stamp": stamp, "html": html}, headers=_FRESH)

        return await self._off_loop(body)

    async def decide(self, run: ServedRun, sent: bytes) -> Response:
        said = _Decision.model_validate_json(sent)
        given = said.question, said.model, said.score, said.reason, said.person or ANYONE
        await self._off_loop(partial(decide, run.folder, *given))
        return JSONResponse({"stamp": run.stamp()}, headers=_FRESH)
