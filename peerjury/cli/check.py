from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, format_option, show, warn


@click.command("check")
@click.argument("plan", type=PATH)
@click.option("--offline", is_flag=True, help="Make no call.")
@click.option("--judges", is_flag=True, help="Try each judge on plain pairs: 8 more calls each.")
@click.option("--out", type=RUN, help="Price only what this run still lacks. It is not changed.")
@click.option("--pilot", type=RUN, help="A small run, whose scores show the precision to expect.")
@click.option("--margin", type=float, help="With --pilot: size the study for ± this many points.")
@click.option("--budget", type=float, help="With --pilot: size the study for this many dollars.")
@format_option()
def command(
    plan: Path,
    offline: bool,
    judges: bool,
    out: str | None,
    pilot: str | None,
    margin: float | None,
    budget: float | None,
    form: str,
) -> None:
    """Validate a plan, try each model, and estimate the cost."""
    from peerjury.app.cheaper import SizingTarget
    from peerjury.app.checking import check_plan
    from peerjury.cli.summaries.check import check_parts

    check = check_plan(
        plan, offline=offline, out=out, target=SizingTarget(pilot, margin, budget), judges=judges
    )
    show(form, check, lambda: check_parts(check))
    for warning in check.warnings:
        warn(warning)
    if failed := [model.model for model in check.models if model.probe and not model.probe.ok]:
        raise click.ClickException(
            f"No answer from {', '.join(failed)} that a run could use. Fix that first."
        )
