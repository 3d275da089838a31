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
    type=click.Choice(["parquet", "csv", "package"]),
    default="parquet",
    show_default=True,
)
@click.option("--out", required=True, type=PATH, help="The folder to write.")
@click.option("--rules", type=PATH, help="The rules under which a package states its results.")
def command(
    run: str, form: Literal["parquet", "csv", "package"], out: Path, rules: Path | None
) -> None:
    """Write a run as tidy tables, or as a package that others can verify."""
    from peerjury.report.model import Paragraph, Table

    if form == "package":
        from peerjury.app.package import export_package
        from peerjury.plans.loading import load_rules

        names = export_package(run, out, load_rules(rules) if rules else None)
        done = f"Wrote a package of {len(names)} files. Check it with `peerjury verify {out}`."
        show("text", None, lambda: [Paragraph(done)])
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
