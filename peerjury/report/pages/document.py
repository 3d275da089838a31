"""Pages as HTML: the templates, the joined scripts and styles, and the policy that binds them."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.report import topics
from peerjury.report.cases import items_address
from peerjury.report.cells import Bounded, Cell, Prose, Span, behind, source, text_of
from peerjury.report.model import Part, Section, on_page
from peerjury.report.overview import overview
from peerjury.report.pages.ballots import battle_items, mark_items
from peerjury.report.pages.evidence import QUESTIONS_AT_ONCE, Evidence, PageBudget
from peerjury.report.pages.grid import MOST_CELLS
from peerjury.report.pages.rows import UNASKED
from peerjury.report.pages.search import ALIKE
from peerjury.report.wording import LONGEST_TEXT, clipped, excerpt, number
from peerjury.version import VERSION

_LIBRARIES = ("d3.min.js", "plot.umd.min.js", "markdown-it.umd.min.js", "purify.min.js")
_SCRIPTS = (
    *("charts", "names", "spans", "heat", "scatter", "trend", "sliders", "tips"),
    *("search", "order", "figure", "markdown", "evidence", "reading", "page"),
)
_LIVE_SCRIPTS = ("place", "live", "rules", "review")
_STYLES = ("theme", "layout", "tables", "charts", "evidence", "forms")
_BYTES_A_CELL = 150
_IN_TRANSCRIPT = re.compile(
    r"^(?:\[[A-Z][a-z ]+\d*\]$|Tool call \d+:.*|(?:Result of|Error from) .*:$)", re.MULTILINE
)
_TO_TYPE = re.compile(r"(?<!\S)`([a-z][\w :{}\[\]-]{0,60})`")
_NUMERIC = re.compile(r"–?|unknown|\d+-\d+-\d+|[▲▼] \d+|[#$+-]?\d[\d,.]*(?:[%*kKMB]|[ –].{0,40})?")


@dataclass(frozen=True)
class Served:
    """What only a served page has."""

    before: Report | None = None
    search: Mapping[str, str] = field(default_factory=dict)
    address: str | None = None
    replay: Section | None = None
    """What the reader's rules change."""


def report_body(
    tables: Tables, report: Report, limit: PageBudget, served: Served | None = None
) -> Markup:
    """Return the contents and the sections: all that changes when a run grows."""
    return Markup(b"".join(_filled(*_report_frame(tables, report, limit, served))).decode())


def report_file(tables: Tables, report: Report, limit: PageBudget) -> list[bytes]:
    """Return the whole page in pieces."""
    frame, cards = _report_frame(tables, report, limit, None)
    return _filled(document(overview(report).title, frame), cards)


def _filled(frame: str, cards: Sequence[bytes]) -> list[bytes]:
    """Put the questions in last. They are most of a page, and each template would copy them."""
    before, _, after = frame.encode().partition(b"<!--questions-->")
    return [before, *cards, after]


def _report_frame(
    tables: Tables, report: Report, limit: PageBudget, served: Served | None
) -> tuple[Markup, list[bytes]]:
    sources = topics.Sources(report, tables)
    if served:
        sources = replace(sources, before=served.before, address=served.address)
    replayed = [served.replay] if served and served.replay else []
    sections = list(on_page([*replayed, *topics.sections(sources)]))
    figures = render("sections.html", sections=sections, live=bool(served), scale=report.scale)
    left = replace(limit, bytes=limit.bytes - len(figures.encode()))
    evidence, cards = _evidence(Evidence(tables, report), left, served)
    frame = render(
        "report.html",
        tables=tables,
        report=report,
        overview=overview(report),
        sections=sections,
        figures=figures,
        evidence=evidence,
        live=bool(served),
    )
    return frame, cards


def _evidence(
    evidence: Evidence, limit: PageBudget, served: Served | None
) -> tuple[Markup, list[bytes]]:
    """A file holds what it has room for. A server sends all, or else a page of a search."""
    if not evidence.sizes:
        return Markup(), []
    views, paged = evidence.foremost(limit), None
    if served and (not evidence.fits(limit) or evidence.clips()):
        views, paged = evidence.searched(limit, served.search)
    rendered: dict[str, bytes] = {}
    judgments = 0
    cells = min(MOST_CELLS, limit.bytes // 20 // _BYTES_A_CELL)
    left = limit.bytes - cells * _BYTES_A_CELL
    for view in views:
        card = render("question_view.html", view=view, served_at=served and served.address).encode()
        if len(card) <= left or served:
            rendered[view.question] = card
            left, judgments = left - len(card), judgments + view.judgments
    # A search has an order of its own.
    held = list(rendered) if paged else [each for each in evidence.sizes if each in rendered]
    frame = render(
        "evidence.html",
        evidence=evidence,
        held=len(held),
        questions=sum(not each.startswith(UNASKED) for each in held),
        judgments=judgments,
        grid=evidence.grid(None if served else rendered, cells),
        paged=paged,
        alike=ALIKE,
        at_once=QUESTIONS_AT_ONCE,
        longest=LONGEST_TEXT,
    )
    return frame, [rendered[each] for each in held]


def document(title: str, body: Markup, **live: object) -> str:
    """Wrap a body as a whole page. With `live`, it may talk to the server that sent it."""
    return _wrapped(title, body, _style(), _scripts(bool(live)), live, talks=bool(live))


def plain_document(title: str, parts: Sequence[Part]) -> str:
    """Return a page that holds only these parts."""
    return document(title, render("plain.html", title=title, parts=parts))


def form_document(title: str, body: Markup, name: str) -> str:
    """Wrap a served form, which has a style and a script called `name`, and none of a report's."""
    style = "\n".join(_asset(f"{each}.css") for each in ("theme", "layout", "forms", name))
    script = Markup(f'"use strict";\n{_asset(f"{name}.js")}')
    return _wrapped(title, body, Markup(style), [script], {}, talks=True)


def _wrapped(
    title: str, body: Markup, style: Markup, scripts: list[Markup], live: object, *, talks: bool
) -> str:
    theme = Markup(_asset("theme.js"))
    policy = [
        "default-src 'none'",
        f"script-src {' '.join(map(_hash, [theme, *scripts]))}",
        f"style-src {_hash(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        *(["connect-src 'self'"] if talks else []),
    ]
    context = {"style": style, "scripts": scripts, "policy": Markup("; ".join(policy))}
    return str(render("page.html", title=title, body=body, live=live, theme=theme, **context))


def render(template: str, **context: object) -> Markup:
    html = _environment().get_template(template).render(context)
    # A parser would turn a bare carriage return into a line feed, and drop a null unseen.
    return Markup(html.replace("\r", "&#13;").replace("\0", "␀"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("peerjury.report.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_function"] = partial(json.dumps, default=_drawn)
    environment.filters |= {
        "kind": _kind,
        "column_kinds": _column_kinds,
        "clipped": clipped,
        "excerpt": excerpt,
        "number": number,
        "with_code": _with_code,
        "transcript": _transcript,
        "mark_items": mark_items,
        "battle_items": battle_items,
        "source": source,
        "on_page": on_page,
    }
    environment.globals |= {"behind": behind, "items_address": items_address, "version": VERSION}
    return environment


def _drawn(part: Any) -> dict[str, Any]:
    """Return a chart's data without the last digits, in which machines differ."""
    return asdict(
        part,
        dict_factory=lambda pairs: {
            key: round(value, 7) + 0.0 if isinstance(value, float) else value
            for key, value in pairs
        },
    )


def _with_code(sentence: str) -> Markup:
    """Set as code the commands and keys that the report's own sentences put in backticks."""
    return Markup(_TO_TYPE.sub(r"<code>\1</code>", str(escape(sentence))))


def _transcript(text: str) -> Markup:
    """Set off the speakers, tool calls and results in a chat, without changing its text."""
    kinds = {"[": "speaker", "T": "call", "R": "speaker", "E": "error"}
    marked = _IN_TRANSCRIPT.sub(
        lambda line: f'<span class="{kinds[line[0][0]]}">{line[0]}</span>', str(escape(text))
    )
    return Markup(marked)


def _kind(part: object) -> str:
    return type(part).__name__.lower()


def _column_kinds(rows: Sequence[Sequence[Cell]]) -> list[str]:
    """Tell how to set each column: as a chart, as figures, as running text or as names."""

    def kind(cells: Sequence[Cell]) -> str:
        if isinstance(cells[0], Span):
            return "span"
        if any(isinstance(cell, Bounded) for cell in cells):
            return "bounded"
        texts = list(map(text_of, cells))
        if all(map(_NUMERIC.fullmatch, texts)):
            return "numeric"
        # However long, a name is one word, and a model's reason is more than a label.
        wordy = any(len(text) > 40 and " " in text for text in texts)
        return "running" if wordy or any(isinstance(cell, Prose) for cell in cells) else "name"

    return [kind(column) for column in zip(*rows, strict=True)]


def _asset(name: str) -> str:
    return (files("peerjury.report.pages") / "assets" / name).read_text(encoding="utf-8")


@cache
def _style() -> Markup:
    return Markup("\n".join(_asset(f"{name}.css") for name in _STYLES))


@cache
def _scripts(live: bool) -> list[Markup]:
    libraries = [f"/*\n{_asset('LICENSES.txt')}*/", *map(_asset, _LIBRARIES)]
    own = [_asset(f"{name}.js") for name in (_SCRIPTS + _LIVE_SCRIPTS if live else _SCRIPTS)]
    return [Markup("\n".join(sources)) for sources in (libraries, ['"use strict";', *own])]


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
