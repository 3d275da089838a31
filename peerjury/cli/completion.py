import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from peerjury.cli.output import deliver

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script for shell completion.

    For bash, add to ~/.bashrc: eval "$(peerjury completion bash)"
    """
    root = context.find_root().command
    deliver(_SHELLS[shell](root, {}, "peerjury", "_PEERJURY_COMPLETE").source() + "\n", None)
