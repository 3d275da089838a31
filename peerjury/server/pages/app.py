"""The routes of the served pages. The server's guard decides who may reach them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict
from typing import Annotated

from markupsafe import Markup
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from peerjury.app.reviewing import ANYONE, AlreadyDecided, decide
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.plan.rules import Rules
from peerjury.events.store import Location, open_store
from peerjury.projections.comparing.names import short_names
from peerjury.report.charts import PageLink
from peerjury.report.model import Paragraph, Part
from peerjury.report.pages.document import document, plain_document
from peerjury.server.pages.items import Wanted, items_body
from peerjury.server.pages.rules import addressed_rules, as_file, menus, typed_rules
from peerjury.server.pages.views import RunList, ServedRun

_Page = ServedRun | RunList
FRESH = {"cache-control": "no-store"}


class _View(BaseModel, extra="forbid"):
    picked: dict[str, str] = {}
    text: str = ""
    search: dict[str, Annotated[str, Field(max_length=2_000)]] = {}
    items: Wanted | None = None


class _Decision(BaseModel, extra="forbid", strict=True):
    question: str
    model: str | None = None
    trial: int | None = None
    score: float
    reason: str | None = None
    person: str = ""
    seen: int | None = None


class _NotServed(PeerjuryError):
    """The address is that of a run which this server does not have."""


class _Site:
    def __init__(self, runs: Sequence[Location], by: Sequence[str] = ()) -> None:
        stores = list(map(open_store, runs))
        names = short_names([str(store.resolve()) for store in stores])
        self.runs = [ServedRun(*each, by) for each in zip(stores, names, strict=True)]
        self.front = self.runs[0] if len(self.runs) == 1 else RunList(self.runs)

    def run(self, request: Request) -> ServedRun:
        name = request.path_params["run"]
        for run in self.runs:
            if run.address == f"/runs/{name}":
                return run
        raise _NotServed(
            "This run is not served here any more. Serve its folder again, or open the front page."
        )

    def page(self, request: Request) -> _Page:
        name = request.path_params.get("run")
        return (
            self.front if not name or self.front.address == f"/runs/{name}" else self.run(request)
        )


def front_address(runs: Sequence[Location]) -> str:
    """Return the path that leads to these runs, and never to others."""
    return _Site(runs).front.address


def page_routes(runs: Sequence[Location], by: Sequence[str] = ()) -> list[BaseRoute]:
    """Return `/`, and for each run `/runs/ID` with the routes that keep its page live."""
    # One thread of its own: however many people read, the router keeps its loop and its pool.
    site, worker = _Site(runs, by), ThreadPoolExecutor(1, "pages")

    def route(method: str, path: str, handler: Callable[..., Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            return await answering(worker, handler, site, request)(request)

        return Route(path, endpoint, methods=[method])

    return [
        route("GET", "/", _whole),
        route("GET", "/stamp", _stamp),
        route("POST", "/view", _view),
        route("GET", "/rules.yaml", _rules),
        route("GET", "/runs/{run}", _whole),
        route("GET", "/runs/{run}/items", _whole),
        route("GET", "/runs/{run}/stamp", _stamp),
        route("POST", "/runs/{run}/view", _view),
        route("POST", "/runs/{run}/decisions", _decide),
    ]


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
        except _NotServed as error:
            message, status = str(error), 404
        except PeerjuryError as error:
            message, status = str(error), 400 if isinstance(error, ValueError) else 409
        except OSError as error:
            message, status = f"The run's folder cannot be used: {error.strerror}.", 500
        return JSONResponse({"error": {"message": message}}, status, FRESH)

    return endpoint


def _stamp(site: _Site, request: Request, sent: bytes) -> Response:
    page = site.page(request)
    return JSONResponse({"stamp": page.stamp(), "status": asdict(page.status())}, headers=FRESH)


def _body(
    page: _Page, rules: Rules | None, search: Mapping[str, str], items: Wanted | None
) -> Markup:
    if items and isinstance(page, ServedRun):
        return items_body(page, rules, items)
    return page.body(rules, search)


def _whole(site: _Site, request: Request, sent: bytes) -> Response:
    try:
        page = site.page(request)
    except _NotServed as error:
        parts: list[Part] = [Paragraph(str(error), warning=True), PageLink("The front page", "/")]
        return HTMLResponse(plain_document("Not served", parts), 404, FRESH)
    query, stamp, problem = dict(request.query_params), page.stamp(), ""
    items = Wanted.model_validate(query) if request.url.path.endswith("/items") else None
    try:
        body = _body(page, addressed_rules(query), {}, items)
    except BadInput as error:
        body = _body(page, None, {}, items)
        problem = f"The rules in the address are not applied. {error}"
    setup = {
        "address": page.address,
        "stamp": stamp,
        "status": asdict(page.status()),
        "items": items and items.model_dump(),
    }
    live = {"runs": site.runs, "setup": setup, "menus": menus(page.reports()), "problem": problem}
    return HTMLResponse(document(page.name, body, front=site.front.address, **live), headers=FRESH)


def _view(site: _Site, request: Request, sent: bytes) -> Response:
    page, view = site.page(request), _View.model_validate_json(sent)
    stamp = page.stamp()
    html = _body(page, typed_rules(view.picked, view.text), view.search, view.items)
    return JSONResponse({"stamp": stamp, "html": html}, headers=FRESH)


def _rules(site: _Site, request: Request, sent: bytes) -> Response:
    text = as_file(addressed_rules(request.query_params))
    return Response(text, headers=FRESH, media_type="application/yaml")


def _decide(site: _Site, request: Request, sent: bytes) -> Response:
    run, said = site.run(request), _Decision.model_validate_json(sent)
    item, person = (said.question, said.model), said.person.strip() or ANYONE
    try:
        decide(run.store, *item, said.score, said.reason, person, trial=said.trial, seen=said.seen)
    except AlreadyDecided as clash:
        error = {"message": f"Not saved. {clash}", "standing": clash.standing.seq}
        return JSONResponse({"error": error}, 409, FRESH)
    return JSONResponse({"stamp": run.stamp(), "person": person}, headers=FRESH)
