"""The command line. Each command is the `command` of its own module, loaded only when needed."""

import io
import sys
from contextlib import suppress
from importlib import import_module
from typing import TextIO

import click

from peerjury.cli.startup import leave, prepare
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.version import VERSION

_COMMANDS = (
    *("demo", "init", "check", "run", "import", "report", "replay", "compare", "gate", "explain"),
    *("arbitrate", "review", "label", "route", "serve", "watch", "export", "verify"),
    *("schema", "completion"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        found: click.Command = import_module(f"{__name__}.{module}").command
        return found

    def invoke(self, ctx: click.Context) -> object:
        from peerjury.cli.output import warn

        try:
            return super().invoke(ctx)
        except PeerjuryError as error:
            warn(str(error), "Error")
            ctx.exit(2 if isinstance(error, BadInput) else 1)
        except KeyboardInterrupt:
            ctx.exit(130)
        except OSError as error:
            warn(str(error), "Error")
            ctx.exit(1)


@click.group("peerjury", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="peerjury", message="%(prog)s %(version)s")
def cli() -> None:
    """Rank language models by having them judge each other.

    Start with `peerjury demo`, which needs no keys.
    """


class _Expendable:
    """Messages for a terminal or pipe that may close. That must not cost the calls in flight."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A pipe gets UTF-8 whatever the locale; a terminal gets what it can show.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    sys.stderr = _Expendable(sys.stderr)
    command = next((word for word in sys.argv[1:] if word in _COMMANDS), "")
    prepare(command)
    try:
        cli(prog_name="peerjury")
    except SystemExit as end:
        leave(command, end.code)
        raise
