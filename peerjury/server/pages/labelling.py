"""The page of `label`. This server has no other route, so no report can unblind a labeller."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from markupsafe import Markup
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from peerjury.app.labelling.session import Labelling
from peerjury.events.schema import Winner
from peerjury.report.pages.document import form_document, render
from peerjury.server.guard import Guard
from peerjury.server.pages.app import FRESH, answering

_MAX_BYTES = 2**20
_MOST_BUTTONS = 11


class _View(BaseModel, extra="forbid", strict=True):
    later: list[str] = Field([], max_length=10_000)
    """The items that the labeller has put off."""


class _Undo(_View):
    item: str


class _Label(_Undo):
    score: float | None = None
    winner: Winner | None = None


def labelling_app(session: Labelling, token: str | None) -> ASGIApp:
    in_turn = partial(answering, ThreadPoolExecutor(1, "labels"))
    posts = {"/view": _view, "/labels": _label, "/undo": _undo}
    routes = [Route(path, in_turn(each, session), methods=["POST"]) for path, each in posts.items()]
    return Guard(
        Starlette(routes=[Route("/", in_turn(_page, session)), *routes]), token, _MAX_BYTES
    )


def _body(session: Labelling, later: list[str], first: str | None = None) -> Markup:
    left, (low, high) = session.left(dict.fromkeys(later)), session.scale
    item = next((each for each in left if each.id == first), left[0] if left else None)
    whole = low.is_integer() and high.is_integer() and high - low < _MOST_BUTTONS
    points = range(int(low), int(high) + 1) if whole else ()
    return render("label.html", session=session, item=item, points=points)


def _page(session: Labelling, sent: bytes) -> Response:
    return HTMLResponse(form_document("Label answers", _body(session, []), "label"), headers=FRESH)


def _view(session: Labelling, sent: bytes) -> Response:
    later = _View.model_validate_json(sent).later
    return JSONResponse({"html": _body(session, later)}, headers=FRESH)


def _label(session: Labelling, sent: bytes) -> Response:
    said = _Label.model_validate_json(sent)
    session.give(said.item, said.score, said.winner)
    return JSONResponse({"html": _body(session, said.later)}, headers=FRESH)


def _undo(session: Labelling, sent: bytes) -> Response:
    said = _Undo.model_validate_json(sent)
    session.undo(said.item)
    return JSONResponse({"html": _body(session, said.later, said.item)}, headers=FRESH)
