from pathlib import Path

import click

from peerjury.cli.output import PATH, deliver, say
from peerjury.events.errors import BadInput

PLANS = Path(__file__).parent.parent / "app" / "templates"
_TABLES = {
    "jury": ("traces.jsonl", "answers for the jury to judge"),
    "compare": ("questions.jsonl", "questions to replace with yours"),
}


@click.command("init")
@click.argument(
    "kind",
    type=click.Choice(["tournament", "compare", "audit", "jury", "arbitration"]),
    default="tournament",
)
@click.option("--out", type=PATH, default="plan.yaml", show_default=True, help="Or - for stdout.")
def command(kind: str, out: Path) -> None:
    """Write a commented plan to start from."""
    text = (PLANS / f"{kind}.yaml").read_text("utf-8")
    if str(out) == "-":
        deliver(text, None)
        return
    if out.exists():
        raise BadInput(f"{out} already exists and was left alone. Name another file with --out.")
    deliver(text.replace("# items: traces", "items: traces"), out)
    if kind in _TABLES:
        name, what = _TABLES[kind]
        if not (table := out.with_name(name)).exists():
            deliver((PLANS / name).read_text("utf-8"), table)
            say(f"Wrote {table}, with two example {what}.")
    say(f"Wrote {out}. Put your models in it, then: peerjury check {out}")
