"""The command line. Each command is the `command` of its own module, loaded only when needed."""

import atexit
import gc
import io
import sys
from contextlib import suppress
from importlib import import_module
from typing import TextIO

import click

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


class _NoPandas:
    """Arrow imports pandas wherever it finds it, which takes 0.4 s, and no command needs it."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command line does without pandas.", name=name)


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
    sys.meta_path.insert(0, _NoPandas())
    # Imports and records make many objects and few cycles, which the default seeks every 700.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # Collecting them at exit would take a tenth of a short command.
    cli(prog_name="peerjury")
