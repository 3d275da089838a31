"""Prompt templates: Jinja files that a plan can replace, stored in the log as text."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from peerjury.events.base import digest
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Event, QuestionAsked

_FOLDER = Path(__file__).parent
_OF_A_QUESTION = {"answer", "judge", "judge_pair", "jury_judge", "jury_fallback"}
"""The templates that are given a question's row."""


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
    # A row that was stored before its table gained a column has nothing there.
    cells = {} if row is None else {**dict.fromkeys(variables(template), ""), **row}
    return _compiled(template).render(cells, **values)


def parsed(template: str) -> nodes.Template:
    return _JINJA.parse(template)


@cache
def built_in() -> Mapping[str, str]:
    return {
        path.stem: path.read_text("utf-8") for path in sorted(_FOLDER.glob("*/templates/*.jinja"))
    }


def replacements(plan: Plan, read: Callable[[Path], str]) -> dict[str, str]:
    """Have `read` fetch the plan's own templates. `check_variables` says if they can be filled."""
    defaults = built_in()
    chosen = {}
    for name, file in plan.prompts.items():
        if name not in defaults:
            raise BadInput(f"prompts: there is no template {name!r}. {suggest(name, defaults)}")
        path = plan.folder / file
        try:
            chosen[name] = read(path).replace("\r\n", "\n").replace("\r", "\n")
            variables(chosen[name])
        except TemplateSyntaxError as error:
            raise BadInput(f"{path}:{error.lineno}: {error.message} Mend the Jinja.") from None
    return chosen


def columns_shown(own: Mapping[str, str]) -> set[str]:
    """Name what the plan's own templates can only find in a question's row."""
    return {
        variable
        for name in own.keys() & _OF_A_QUESTION
        for variable in variables(own[name]) - variables(built_in()[name])
    }


def check_variables(plan: Plan, own: Mapping[str, str], inputs: Iterable[Event] | None) -> None:
    """Refuse a template that names neither a variable of its own nor a column of the questions.

    Arbiters have no `inputs`, and fill none of the templates that show a row.
    """
    columns = {"id", "category", *(columns_shown(own) if inputs is None else ())}
    for asked in (inputs or ()) if own else ():
        if isinstance(asked, QuestionAsked):
            columns.update(cell.name for cell in asked.other_columns)
            columns.update(name for name in ("system", "context") if getattr(asked, name))
    for name, template in own.items():
        offered, nor = variables(built_in()[name]), ""
        if name in _OF_A_QUESTION:
            offered, nor = offered | columns, ", nor a column of the questions (in lower case)"
        for variable in sorted(variables(template) - offered):
            raise BadInput(
                f"{plan.folder / plan.prompts[name]}: {variable!r} is not a variable{nor}. "
                + suggest(variable, offered)
            )


@lru_cache(maxsize=64)
def variables(template: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(parsed(template)))


def approximate_tokens(texts: Iterable[str]) -> int:
    """Count tokens roughly, at four bytes each, for estimates that say they are estimates."""
    return sum(len(text.encode()) for text in texts) // 4 + 1
