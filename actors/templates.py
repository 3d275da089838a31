"""Rendering the Jinja templates of prompts."""

from collections.abc import Mapping
from functools import lru_cache

from jinja2 import StrictUndefined, Template, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from peerjury.events.base import digest


def fenced(text: str, label: str) -> str:
    """Wrap untrusted text in markers that it cannot forge, since they hold its own hash."""
    tag = digest(text)[:8]
    return f"<<<{label} {tag}>>>\n{text}\n<<<end {label} {tag}>>>"


# Sandboxed, because checking someone else's run renders the templates in their log.
_JINJA = ImmutableSandboxedEnvironment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_JINJA.filters["fenced"] = fenced


@lru_cache(maxsize=64)
def _compiled(template: str) -> Template:
    compiled = _JINJA.from_string(template)
    compiled.globals = dict(compiled.globals)  # Each rendering copies them, and a ChainMap is slow.
    return compiled


def fill(template: str, row: Mapping[str, object] | None = None, /, **values: object) -> str:
    """Render a template. A column of the question's `row` never displaces one of the `values`."""
    # A row that was stored before its table gained a column has nothing there.
    cells = {} if row is None else {**dict.fromkeys(variables(template), ""), **row}
    return _compiled(template).render(cells, **values)


def parsed(template: str) -> nodes.Template:
    return _JINJA.parse(template)


@lru_cache(maxsize=64)
def variables(template: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(parsed(template)))
