import click

from peerjury.cli.output import deliver
from peerjury.report.render.plain import as_json


@click.command("schema")
@click.argument("of", type=click.Choice(["plan", "rules"]), default="plan")
def command(of: str) -> None:
    """Print the JSON Schema of plans or of rules, for editors."""
    from peerjury.events.plan.plan import Plan
    from peerjury.events.plan.rules import Rules

    schema = (Plan if of == "plan" else Rules).model_json_schema()
    deliver(as_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}), None)
