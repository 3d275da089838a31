"""Prompt templates: Jinja files that a plan can replace, stored in the log as text."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

from jinja2 import TemplateSyntaxError

from peerjury.actors.calls import Prompt
from peerjury.actors.templates import variables
from peerjury.events.errors import BadInput, suggest
from peerjury.events.messages.types import Attachment
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Event, QuestionAsked

_FOLDER = Path(__file__).parent
_OF_A_QUESTION = {"answer", "judge", "judge_pair", "jury_judge", "jury_fallback"}
"""The templates that are given a question's row."""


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
            raise BadInput(f"{path}:{error.lineno}: {error.message} Fix the Jinja.") from None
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
            columns.update(asked.columns)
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


def approximate_tokens(texts: Iterable[str], attachments: Iterable[Attachment] = ()) -> int:
    """Count tokens roughly, at four bytes each, for estimates that say they are estimates."""
    attached = sum(each.tokens for each in attachments)
    return sum(len(text.encode()) for text in texts) // 4 + 1 + attached


def prompt_tokens(*prompts: Prompt) -> int:
    attachments = (each for prompt in prompts for each in prompt.attachments)
    return approximate_tokens((prompt.text for prompt in prompts), attachments)
