from pathlib import Path

import click

from peerjury.cli.output import PATH, deliver, say
from peerjury.events.errors import BadInput

PLANS = Path(__file__).parent.parent / "app" / "templates"
_ITEMS = "traces.jsonl"


@click.command("init")
@click.argument(
    "kind", type=click.Choice(["tournament", "audit", "jury", "arbitration"]), default="tournament"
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
    if kind == "jury":
        text = text.replace(f"# items: {_ITEMS}", f"items: {_ITEMS}")
    deliver(text, out)
    if kind == "jury" and not (items := out.with_name(_ITEMS)).exists():
        deliver((PLANS / _ITEMS).read_text("utf-8"), items)
        say(f"Wrote {items}, with two example answers for the jury to judge.")
    say(f"Wrote {out}. Put your models in it, then: peerjury check {out}")
