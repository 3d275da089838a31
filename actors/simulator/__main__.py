"""Serve simulated models from a process of their own."""

import contextlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import click
from pydantic import TypeAdapter, ValidationError

from peerjury.actors.simulator.server import Listener
from peerjury.actors.simulator.service import Service
from peerjury.events.plan.persona import Persona


@click.command()
@click.argument("personas", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
@click.option(
    "--template",
    type=(str, click.File(encoding="utf-8-sig")),
    multiple=True,
    help="The name and file of a template that the plan replaces.",
)
def main(personas: Path, port: int, template: Sequence[tuple[str, TextIO]]) -> None:
    """Serve PERSONAS, a JSON object from model id to persona, on loopback, and print the URL."""
    try:
        models = TypeAdapter(dict[str, Persona]).validate_json(personas.read_bytes())
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"])) or str(personas)
        raise click.BadParameter(f"{place}: {first['msg']}", param_hint="PERSONAS") from None
    templates = {name: file.read() for name, file in template}
    try:
        listener = Listener(Service(models, templates=templates), port)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise click.BadParameter(f"{cause}; choose another.", param_hint="--port") from None
    with contextlib.closing(listener), contextlib.suppress(KeyboardInterrupt):
        click.echo(listener.url)
        threading.Event().wait()


if __name__ == "__main__":
    main()
