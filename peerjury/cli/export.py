"""`peerjury export`"""

from pathlib import Path
from typing import Literal

import click

from peerjury.cli.output import PATH, RUN, show, warn
from peerjury.events.errors import BadInput


@click.command("export")
@click.argument("run", type=RUN)
@click.option(
    "--format",
    "form",
    type=click.Choice(["parquet", "csv", "latex", "svg", "package", "otlp"]),
    default="parquet",
    show_default=True,
)
@click.option("--out", required=True, type=PATH, help="The folder to write.")
@click.option("--rules", type=PATH, help="The rules for the standings, a package or otlp's checks.")
def command(
    run: str,
    form: Literal["parquet", "csv", "latex", "svg", "package", "otlp"],
    out: Path,
    rules: Path | None,
) -> None:
    """Write a run as tables, figures for a paper, a verifiable package or OpenTelemetry events."""
    from peerjury.plans.loading import load_rules
    from peerjury.report.model import Paragraph, Table

    if rules and form == "parquet":
        raise BadInput("Tables hold the raw scores, which rules do not change. Leave --rules out.")
    given = load_rules(rules) if rules else None
    if form == "package":
        from peerjury.app.package import export_package

        names = export_package(run, out, given)
        done = f"Wrote a package of {len(names)} files. Check it with `peerjury verify {out}`."
        show("text", None, lambda: [Paragraph(done)])
        return
    from peerjury.app.old_logs import logged_secrets
    from peerjury.projections.cache import open_tables

    tables = open_tables(run)
    if form == "latex" or form == "svg":
        from peerjury.app.figures import export_figures
        from peerjury.projections.report import build_report

        titles = export_figures(build_report(tables, given), out, form)
        files = [(str(out / name), title) for name, title in titles.items()]
        show("text", None, lambda: [Table(("File", "Shows"), files)])
        return
    if form == "otlp":
        from peerjury.app.evaluation_events import export_evaluations

        written, untied = export_evaluations(tables, out, given)
        if untied:
            warn(
                f"{untied:,} of the events are tied to no trace, since their answers have no "
                "OpenTelemetry ids. Their attributes name the question and the model."
            )
    else:
        from peerjury.app.exporting import export_tables

        written = export_tables(tables, out, form, given)
    if secrets := logged_secrets(run):
        warn(secrets)
    rows = [(str(out / name), f"{count:,}") for name, count in written.items()]
    show("text", None, lambda: [Table(("File", "Events" if form == "otlp" else "Rows"), rows)])
