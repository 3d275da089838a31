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
    type=click.Choice(["parquet", "csv", "package", "otlp"]),
    default="parquet",
    show_default=True,
)
@click.option("--out", required=True, type=PATH, help="The folder to write.")
@click.option("--rules", type=PATH, help="The rules for a package's results, or for otlp's checks.")
def command(
    run: str, form: Literal["parquet", "csv", "package", "otlp"], out: Path, rules: Path | None
) -> None:
    """Write a run as tidy tables, a package that others can verify, or OpenTelemetry events."""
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
    if rules:
        raise BadInput("Tables hold the raw scores, which rules do not change. Leave --rules out.")
    from peerjury.app.exporting import export_tables
    from peerjury.app.old_logs import logged_secrets
    from peerjury.projections.cache import open_tables

    written = export_tables(open_tables(run), out, form)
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
