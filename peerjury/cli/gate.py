"""`peerjury gate`."""

from pathlib import Path
from typing import Literal

import click

from peerjury.cli.output import PATH, RUN, deliver, format_option, show

_STATUS = {"pass": 0, "fail": 1, "inconclusive": 4}
_PROBLEMS: dict[str, Literal["failure", "error"]] = {"fail": "failure", "inconclusive": "error"}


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
    """Say whether a candidate is no worse than a baseline. Calls no model.

    Name both in one RUN, or give the baseline's RUN and then the candidate's. Exits with 0 for
    pass, 1 for fail and 4 for inconclusive.
    """
    from peerjury.report.documents.gate import gate_parts, headline
    from peerjury.report.render.junit import as_junit
    from peerjury.results import gate

    names = {"baseline": baseline, "candidate": candidate, "model": model}
    found = gate(run, candidate_run, **names, margin=margin, rules=rules)
    test = f"{found.candidate.model} is no worse than {found.baseline.model}"
    xml = as_junit(test, _PROBLEMS.get(found.verdict), headline(found), gate_parts(found))
    if junit:
        deliver(xml, junit, "--junit")
    if form == "junit":
        deliver(xml, None)
    else:
        show(form, found, lambda: gate_parts(found))
    raise click.exceptions.Exit(_STATUS[found.verdict])
