"""What the commands share: results go to stdout or a file, everything else to stderr."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from peerjury.report.render.plain import as_json, harmless

if TYPE_CHECKING:
    from peerjury.events.plan.rules import Rules
    from peerjury.report.model import Part

_Command = TypeVar("_Command", bound=Callable[..., Any])

_FORMS = {".html": "html", ".json": "json", ".md": "markdown"}

PATH = click.Path(path_type=Path)
RUN = click.Path(path_type=str)
"""A run's location stays as it was typed, for `open_store` to read."""


def format_option(*further: str) -> Callable[[_Command], _Command]:
    choices = click.Choice(["text", "json", "markdown", *further])
    return click.option("--format", "form", type=choices, default="text", show_default=True)


def form_for(form: str, out: Path | None) -> str:
    """Without --format, the suffix of --out gives the format."""
    given = click.get_current_context().get_parameter_source("form") is not ParameterSource.DEFAULT
    return form if given or not out else _FORMS.get(out.suffix.lower(), form)


def given_rules(path: Path | None) -> "Rules | None":
    if path is None:
        return None
    from peerjury.plans.loading import load_rules

    return load_rules(path)


def warn(message: str, label: str = "Warning") -> None:
    say(f"{label}: {message}")


def say(message: str) -> None:
    click.echo(harmless(message), err=True)


def show(
    form: str, result: object, parts: Callable[[], Sequence["Part"]], out: Path | None = None
) -> None:
    """Print a result as JSON, or its parts as text or Markdown."""
    if form == "json":
        deliver(as_json(result), out)
    elif form == "markdown":
        from peerjury.report.render.markdown import as_markdown

        deliver(as_markdown(parts()), out)
    else:
        from peerjury.report.render.terminal import as_text

        deliver(as_text(parts(), styled=out is None), out)


def deliver(text: str | list[bytes], out: Path | None, option: str = "--out") -> None:
    if out is None:
        try:
            for piece in [text] if isinstance(text, str) else text:
                click.echo(piece, nl=False)
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough. The command goes on to its own exit
            # status, and the flush at exit is spared the same error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    from peerjury.events.outputs import write_output

    write_output(out, text.encode() if isinstance(text, str) else text, option)
