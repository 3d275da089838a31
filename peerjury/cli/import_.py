"""`peerjury import`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerjury.cli.output import PATH, RUN, format_option, show, warn

if TYPE_CHECKING:
    from peerjury.app.importing import Imported
    from peerjury.events.schema import Role
    from peerjury.projections.tables import Tables
    from peerjury.report.model import Part


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    from peerjury.events.base import storable

    pairs: dict[str, str] = {}
    for text in given:
        name, _equals, value = map(str.strip, storable(text).partition("="))
        if not (name and value) or name in pairs:
            raise click.BadParameter(f"write {option.metavar}, once for each name (got {text!r}).")
        pairs[name] = value
    return pairs


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=RUN, metavar="RUN", help="The run to make or add to.")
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
@click.option(
    "--map",
    "paths",
    multiple=True,
    metavar="NAME=PATH",
    callback=_pairs,
    help="Take a column from another name or a dotted path, such as answer=choices.0.text.",
)
@click.option(
    "--set",
    "values",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_pairs,
    help="Give a column one value. {file} stands for the file's name.",
)
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take N questions at random from each file, or folder of traces.",
)
@click.option("--seed", type=int, help="Chooses the sample.  [default: 0]")
@format_option()
def command(
    files: tuple[Path, ...],
    out: str,
    plan: Path | None,
    scale: str | None,
    role: "Role | None",
    encoding: str | None,
    paths: dict[str, str],
    values: dict[str, str],
    sample: int | None,
    seed: int | None,
    form: str,
) -> None:
    """Make a run from tables or other tools' files, or add them to one.

    FILES are scores, battles, answers or claims as CSV, TSV, JSONL, Parquet or .xlsx; the files of
    Inspect, promptfoo, lm-evaluation-harness, MT-Bench, Arena-Hard, AlpacaEval, OpenAI or
    PeerRank; OpenTelemetry or Langfuse traces; or folders of these.
    """
    from peerjury.app.importing import import_files
    from peerjury.datasets.importing.ballots import read_scale
    from peerjury.events.plan.table import ColumnMap
    from peerjury.plans.loading import load_plan

    if seed is not None and sample is None:
        raise click.UsageError("--seed chooses a sample. Add --sample N.")
    imported = import_files(
        files,
        out,
        plan=load_plan(plan, for_import=True) if plan else None,
        scale=None if scale is None else read_scale(scale),
        role=role,
        encoding=encoding,
        mapping=ColumnMap(map=paths, set=values, sample=sample, seed=seed),
    )
    for warning in imported.warnings:
        warn(warning)
    show(form, imported, lambda: [*_parts(imported), *_uncounted(imported, out)])


def _parts(imported: "Imported") -> list["Part"]:
    from peerjury.datasets.dataset import LeftOut, row_notices
    from peerjury.projections.common.counting import counted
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
    notes = [
        Paragraph(line)
        for file in imported.files
        for line in row_notices(
            file.name,
            file.metadata,
            {LeftOut[name.upper()]: n for name, n in file.left_out.items()},
        )
    ]
    return [Table(("File", "Kind", "Rows", "Status"), rows), Paragraph(added), *notes]


def _uncounted(imported: "Imported", run: str) -> list["Part"]:
    """Say at once why the standings will count fewer scores or battles than the run holds."""
    from peerjury.projections.cache import open_tables
    from peerjury.projections.scores.all_counted import surely_all_count

    if not (imported.added.scores or imported.added.battles):
        return []
    tables = open_tables(run)
    return [] if surely_all_count(tables) else _reasons_not_counted(tables)


def _reasons_not_counted(tables: "Tables") -> list["Part"]:
    from peerjury.events.errors import BadInput
    from peerjury.events.plan.rules import Rules
    from peerjury.projections.scores.reading import read_scores
    from peerjury.projections.scores.uncounted import uncounted
    from peerjury.projections.scores.weighted import WeightedScores
    from peerjury.projections.truth.weights import judge_weights
    from peerjury.report.model import Bullets, Paragraph
    from peerjury.report.uncounted import uncounted_sentences

    try:
        scores = read_scores(tables, tables.plan.rules or Rules())
        left_out = uncounted(WeightedScores.of(scores, judge_weights(scores)))
    except BadInput as error:
        # The import has succeeded, and a later one may bring what the rules name.
        return [Paragraph(f"The plan's rules cannot be applied yet. {error}", warning=True)]
    said = list(uncounted_sentences(left_out))
    return [Paragraph("Of all that the run now holds:"), Bullets(said)] if said else []
