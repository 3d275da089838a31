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
    from peerjury.report.model import Paragraph, Table

    if form == "package":
        from peerjury.app.package import export_package
        from peerjury.plans.loading import load_rules

        names = export_package(run, out, load_rules(rules) if rules else None)
        done = f"Wrote a package of {len(names)} files. Check it with `peerjury verify {out}`."
        show("text", None, lambda: [Paragraph(done)])
        return
    if form == "otlp":
        _export_otlp(run, out, rules)
        return
    if rules and form == "parquet":
        raise BadInput("Tables hold the raw scores, which rules do not change. Leave --rules out.")
    from peerjury.app.exporting import export_tables
    from peerjury.app.old_logs import logged_secrets
    from peerjury.plans.loading import load_rules
    from peerjury.projections.cache import open_tables

    tables, given = open_tables(run), load_rules(rules) if rules else None
    if form == "latex" or form == "svg":
        from peerjury.app.figures import export_figures
        from peerjury.projections.report import build_report

        titles = export_figures(build_report(tables, given), out, form)
        files = [(str(out / name), title) for name, title in titles.items()]
        show("text", None, lambda: [Table(("File", "Shows"), files)])
        return
    written = export_tables(tables, out, form, given)
    if secrets := logged_secrets(run):
        warn(secrets)
    rows = [(str(out / name), f"{count:,}") for name, count in written.items()]
    show("text", None, lambda: [Table(("File", "Rows"), rows)])


def _export_otlp(run: str, out: Path, rules: Path | None) -> None:
    from peerjury.app.evaluation_events import export_evaluations
    from peerjury.app.old_logs import logged_secrets
    from peerjury.plans.loading import load_rules
    from peerjury.projections.cache import open_tables
    from peerjury.report.model import Table

    written = export_evaluations(open_tables(run), out, load_rules(rules) if rules else None)
    if secrets := logged_secrets(run):
        warn(secrets)
    if written.untied:
        warn(
            f"{written.untied:,} of the events are tied to no trace, since their answers have no "
            "OpenTelemetry ids. Their attributes name the question and the model."
        )
    rows = [(str(out / name), f"{count:,}") for name, count in written.files.items()]
    show("text", None, lambda: [Table(("File", "Events"), rows)])
