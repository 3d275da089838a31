"""`peerjury gate`."""

from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, deliver, format_option, given_rules, show

_STATUS = {"pass": 0, "fail": 1, "inconclusive": 4}


@click.command("gate")
@click.argument("run", type=RUN)
@click.argument("candidate_run", type=RUN, required=False)
@click.option("--baseline", metavar="NAME", help="The model to be no worse than.")
@click.option("--candidate", metavar="NAME", help="The model under test.")
@click.option(
    "--model", metavar="NAME", help="With two runs, the model to test, if they have more."
)
@click.option(
    "--margin",
    type=float,
    metavar="M",
    help="How much worse still passes, in the ranking figure's units. "
    "[default: 5% of the scale, or 35 Elo]",
)
@click.option("--rules", type=PATH, metavar="FILE", help="Rules to lay over every run's own.")
@format_option("junit")
@click.option("--junit", type=PATH, metavar="FILE", help="Also write JUnit XML here.")
def command(
    run: str,
    candidate_run: str | None,
    baseline: str | None,
    candidate: str | None,
    model: str | None,
    margin: float | None,
    rules: Path | None,
    form: str,
    junit: Path | None,
) -> None:
    """Test a candidate against a baseline and requirements. Calls no model.

    Name both in one RUN, or give the baseline's RUN and then the candidate's. With no baseline,
    only the rule `require` is tested. Exits with 0 for pass, 1 for fail and 4 for inconclusive.
    """
    from peerjury.events.store import open_store
    from peerjury.projections.cache import open_tables
    from peerjury.projections.comparing.gate import gate_of
    from peerjury.projections.comparing.sides import given_sides
    from peerjury.report.documents.gate import gate_cases, gate_parts
    from peerjury.report.render.junit import as_junit

    sides = given_sides(baseline, candidate, model, two_runs=candidate_run is not None)
    stores = [open_store(each) for each in (run, candidate_run) if each is not None]
    runs = [(str(store), open_tables(store)) for store in stores]
    found = gate_of(runs, *sides, margin, given_rules(rules))
    xml = as_junit(gate_cases(found))
    if junit:
        deliver(xml, junit, "--junit")
    if form == "junit":
        deliver(xml, None)
    else:
        show(form, found, lambda: gate_parts(found))
    raise click.exceptions.Exit(_STATUS[found.verdict])
