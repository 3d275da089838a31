from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, deliver, format_option, show, warn
from peerjury.events.errors import BadInput

plan_option = click.option(
    "--plan", type=PATH, metavar="PLAN", help="Take `routing:` and `models:` from this plan."
)
benchmarks_option = click.option(
    "--benchmarks", type=PATH, metavar="TABLE", help="Outside results: model, task, score."
)


@click.command("route")
@click.argument("runs", type=RUN, nargs=-1, metavar="[RUN]...")
@click.option("--task", metavar="NAME", help="Only this task, with all its candidates.")
@benchmarks_option
@plan_option
@click.option("--max-cost", type=click.FloatRange(0), metavar="USD", help="A cap for one answer.")
@click.option(
    "--max-latency", type=click.FloatRange(0), metavar="SECONDS", help="A cap for one answer."
)
@format_option("litellm")
@click.option("--out", type=PATH, metavar="FILE", help="Write there, not to standard output.")
def command(
    runs: tuple[str, ...],
    task: str | None,
    benchmarks: Path | None,
    plan: Path | None,
    max_cost: float | None,
    max_latency: float | None,
    form: str,
    out: Path | None,
) -> None:
    """Say which model to use for which task.

    Each task gets a primary and a fallback from another provider, on the tiers best, cheap (the
    cheapest that is not measurably worse) and, given a cap, capped. With --benchmarks, no run
    is needed.
    """
    if not (runs or benchmarks):
        raise BadInput("There is nothing to route by. Name a run, or give --benchmarks TABLE.")

    from peerjury.app.routing.policy import RouteSources
    from peerjury.report.documents.routes import route_parts

    policy = RouteSources.from_files(runs, plan, benchmarks, warn).policy(
        max_cost_usd=max_cost, max_latency_s=max_latency
    )
    routes = policy.routes if task is None else policy.routes.only(task)
    if form != "litellm":
        return show(form, routes, lambda: route_parts(routes), out)
    from peerjury.app.routing.litellm import as_litellm

    deliver(as_litellm(routes, policy.models), out)
    for warning in routes.warnings:
        warn(warning)
    return None
