"""Prompt templates: Jinja files that a plan can replace, stored in the log as text."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from peerjury.events.base import digest
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.plan import Plan

_FOLDER = Path(__file__).parent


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
    return _JINJA.from_string(template)


def fill(template: str, row: Mapping[str, object] | None = None, /, **values: object) -> str:
    """Render a template. A column of the question's `row` never displaces one of the `values`."""
    return _compiled(template).render(row or {}, **values)


def parsed(template: str) -> nodes.Template:
    return _JINJA.parse(template)


@cache
def built_in() -> Mapping[str, str]:
    return {
        path.stem: path.read_text("utf-8") for path in sorted(_FOLDER.glob("*/templates/*.jinja"))
    }


def replacements(plan: Plan, read: Callable[[Path], str]) -> dict[str, str]:
    """Have `read` fetch the plan's own templates, refusing any that could not be filled."""
    defaults = built_in()
    chosen = {}
    for name, file in plan.prompts.items():
        if name not in defaults:
            raise BadInput(f"prompts: there is no template {name!r}. {suggest(name, defaults)}")
        path = plan.folder / file
        try:
            chosen[name] = read(path).replace("\r\n", "\n").replace("\r", "\n")
            used = variables(chosen[name])
        except TemplateSyntaxError as error:
            raise BadInput(f"{path}:{error.lineno}: {error.message} Mend the Jinja.") from None
        offered = variables(defaults[name])
        for variable in sorted(used - offered):
            raise BadInput(f"{path}: {variable!r} is not a variable. {suggest(variable, offered)}")
    return chosen


@lru_cache(maxsize=64)
def variables(template: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(parsed(template)))


def approximate_tokens(texts: Iterable[str]) -> int:
    """Count tokens roughly, at four bytes each, for estimates that say they are estimates."""
    return sum(len(text.encode()) for text in texts) // 4 + 1
