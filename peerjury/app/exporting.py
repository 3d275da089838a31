"""Writing a run's tidy tables and attachments to a folder."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from peerjury.app.tidy_tables import (
    CHUNK_TEXTS,
    EVENT_TABLES,
    Columns,
    TidyTables,
    flattened,
)
from peerjury.datasets.readers.inputs import STANDINGS_FILE
from peerjury.datasets.tables.rows import FORMULA
from peerjury.events.attachments.staging import hashes_in
from peerjury.events.errors import BadInput
from peerjury.events.layout import ATTACHMENTS_FOLDER
from peerjury.events.outputs import check_output
from peerjury.events.plan.rules import Rules
from peerjury.events.store import EventStore
from peerjury.projections.tables import Tables

Form = Literal["parquet", "csv"]

_TABLES = ("run", "questions", "answers", "scores", "battles", "claims", *EVENT_TABLES)


def export_tables(
    tables: Tables, out: Path, form: Form, rules: Rules | None = None
) -> dict[str, int]:
    """Fill the folder `out`, or replace an earlier export there. Return each file's rows."""
    own = [f"{name}.{suffix}" for name in _TABLES for suffix in ("csv", "parquet")]
    own += [ATTACHMENTS_FOLDER, STANDINGS_FILE]
    with replacing(out, own, signs=("run.csv", "run.parquet")) as draft:
        if tables.store:
            copy_attachments(hashes_in(_rows_with_parts(tables)), tables.store, draft)
        written = write_tables(tables, draft, form)
        if form == "csv":
            from peerjury.app.standings_table import standings_columns  # It loads SciPy.

            if rows := write_table(draft / STANDINGS_FILE, standings_columns(tables, rules)):
                written[STANDINGS_FILE] = rows
        return written


def _rows_with_parts(tables: Tables) -> Iterator[Mapping[str, object]]:
    yield from tables.read("questions", ["attachments", "messages"]).to_pylist()
    traces = tables.read("answers", ["messages"])
    traces = traces.filter(pc.greater(pc.list_value_length(traces["messages"]), 0))
    for batch in traces.to_batches(CHUNK_TEXTS):
        yield from batch.to_pylist()


def copy_attachments(hashes: Iterable[str], run: EventStore, folder: Path) -> None:
    """Copy each into `attachments/` in the folder, checked against its hash."""
    for sha256 in set(hashes):
        data = run.attachment(sha256)
        (folder / ATTACHMENTS_FOLDER).mkdir(exist_ok=True)
        (folder / ATTACHMENTS_FOLDER / sha256).write_bytes(data)


@contextmanager
def replacing(out: Path, own: Collection[str], *, signs: Collection[str]) -> Iterator[Path]:
    """Yield a folder whose contents take the place of `out`'s once they are whole.

    Only an empty folder is filled, or one that has one of the `signs` and only `own` names.
    """
    check_output(out)
    if out.exists():
        present = (
            {p.name for p in out.iterdir() if p.name[0] != "."} if out.is_dir() else {out.name}
        )
        if present and not (out.is_dir() and present <= set(own) and present & set(signs)):
            raise BadInput(
                f"{out} exists, and is not an earlier export of this kind, so it was left alone. "
                "Give --out a new or empty folder."
            )
    made = not out.exists()
    draft = out / f".draft-{os.getpid()}"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise BadInput(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    try:
        yield draft
        for old in (out / name for name in own):
            shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
        for new in draft.iterdir():
            new.replace(out / new.name)
        made = False
    finally:
        shutil.rmtree(out if made else draft, ignore_errors=True)


def write_tables(tables: Tables, folder: Path, form: Form) -> dict[str, int]:
    """Write each table that has rows."""
    tidy = TidyTables(tables)
    sources = {
        "run": tidy.run(),
        "questions": tidy.questions(),
        "answers": tidy.answers(),
        "scores": tidy.scores(),
        "battles": tidy.battles(),
        "claims": tidy.claims(),
        **{name: tidy.events(name) for name in EVENT_TABLES},
    }
    written = {f"{n}.{form}": write_table(folder / f"{n}.{form}", c) for n, c in sources.items()}
    return {name: rows for name, rows in written.items() if rows}


def write_table(path: Path, chunks: Iterator[Columns]) -> int:
    """Write Parquet or CSV, by the path's suffix, unless there are no rows. Return how many."""
    writer, rows = None, 0
    try:
        for columns in chunks:
            if path.suffix == ".csv":
                columns = {name: _for_csv(column) for name, column in columns.items()}
            if len(table := pa.table(columns)):
                opener = csv.CSVWriter if path.suffix == ".csv" else pq.ParquetWriter
                writer = writer or opener(path, table.schema)
                writer.write_table(table)
                rows += len(table)
    finally:
        if writer:
            writer.close()
    return rows


def _for_csv(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run. Numbers are not text."""
    column = flattened(column)
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, f"^({FORMULA})", r"'\1")
    return column
