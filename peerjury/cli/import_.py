"""`peerjury import`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerjury.cli.output import PATH, format_option, show, warn

if TYPE_CHECKING:
    from peerjury.app.importing import Imported
    from peerjury.events.schema import Role
    from peerjury.report.model import Part


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="RUN", help="The run to make or add to.")
@click.option(
    "--plan", type=PATH, help="A plan that gives a jury's or an audit's settings, or labs."
)
@click.option("--scale", metavar="LOW:HIGH", help="[default: the run's; 1:10, or 0:100 for a jury]")
@click.option(
    "--role",
    type=click.Choice(["peer", "juror", "arbiter", "person"], case_sensitive=False),
    help="Who the judges are. Arbiters and people stay out of the standings.",
)
@click.option("--encoding", help="For files that are not Unicode, such as cp1251.")
@format_option()
def command(
    files: tuple[Path, ...],
    out: Path,
    plan: Path | None,
    scale: str | None,
    role: "Role | None",
    encoding: str | None,
    form: str,
) -> None:
    """Make a run from tables or PeerRank's files, or add them to one.

    FILES are scores, battles, answers or claims as CSV, TSV, JSONL, Parquet or .xlsx, PeerRank's
    phase files, or folders of these.
    """
    from peerjury.app.importing import import_files
    from peerjury.inputs.importing.ballots import read_scale
    from peerjury.inputs.plans.loading import load_plan

    imported = import_files(
        files,
        out,
        plan=load_plan(plan, for_import=True) if plan else None,
        scale=None if scale is None else read_scale(scale),
        role=role,
        encoding=encoding,
    )
    for warning in imported.warnings:
        warn(warning)
    show(form, imported, lambda: _parts(imported))


def _parts(imported: "Imported") -> list["Part"]:
    from peerjury.projections.ranking.findings import counted
    from peerjury.report.model import Paragraph, Table
    from peerjury.report.wording import number

    rows = [
        (file.name, file.kind or "", number(file.rows, ","), file.status.replace("_", " "))
        for file in imported.files
    ]
    counts = [
        counted(count, name.replace("_", " ").removesuffix("s"))
        for name, count in asdict(imported.added).items()
        if count
    ]
    added = f"Added {', '.join(counts)} to {imported.run}." if counts else "No rows were added."
    return [Table(("File", "Kind", "Rows", "Status"), rows), Paragraph(added)]
