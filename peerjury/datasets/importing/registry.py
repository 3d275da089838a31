"""Other tools' files. Each module of `inputs/formats/` registers one, and is found by its place."""

import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

from peerjury.datasets.importing.batch import Part
from peerjury.datasets.importing.conversations import with_whole_questions
from peerjury.datasets.importing.mapping import steps_of, with_paths, with_values
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import is_json, json_objects, object_chunks
from peerjury.datasets.tables.rows import InputTable, joined
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput
from peerjury.events.schema import Record


class Row(NamedTuple):
    """A row of one of peerjury's own tables, with the line or entry of the file that gave it.

    A cell may be any JSON value: a trace is an answer whose `answer` is a list of messages.
    """

    table: Literal["questions", "answers", "scores", "battles", "claims"]
    place: int
    cells: dict[str, Any]


@dataclass(frozen=True)
class ImportFormat:
    """How to tell a tool's file, and how to read it: as `rows`, or as a `part` of a set."""

    name: str
    recognises: Callable[[Source, Record], bool]
    """Given the file and its first JSON object, which is empty for a file that is not JSON."""
    rows: Callable[[Source], Iterable[Row]] | None = None
    """They are checked as any table's are, and serve `import` and a plan's tables alike."""
    part: Callable[[Source, Record], Part] | None = None
    """For a file whose meaning depends on what the run holds, which only `import` can read."""
    unit: str = "line"
    """What a row's `place` counts."""
    suffixes: tuple[str, ...] = ()
    """Endings to look for in a folder, besides those of tables."""
    below: tuple[str, ...] = ()
    """Patterns for the files that the tool writes in folders below the one that it is given."""
    scale: tuple[float, float] | None = None
    """That of its scores, unless `--scale` gives another."""
    hashed_ids: bool = False
    """A question's id comes from its content, though its text may be a prompt made from that."""
    when_asked: str | None = None
    """What to tell a user whose plan takes its questions from such a file."""

    def tables(self, source: Source, notice: Notice) -> dict[str, InputTable]:
        """Gather the rows into a table of each kind that the file has."""
        found: dict[str, list[tuple[int, Record]]] = defaultdict(list)
        try:
            for row in self.rows(source) if self.rows else ():
                found[row.table].append((row.place, row.cells))
        except BadInput:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            raise BadInput(
                f"{source.path} starts like a {self.name} file, but a record has another shape "
                f"({error!r:.100}). Give it as it was written, or name its columns with --map."
            ) from None
        if not found:
            raise BadInput(f"{source.path} is a {self.name} file with no results. Give another.")
        tables = {
            kind: joined(source, object_chunks(source.path, iter(rows), ()), self.unit)
            for kind, rows in found.items()
        }
        unused = dict(source.mapping.map)
        for kind, table in tables.items():
            names = table.cells.column_names
            paths = {
                name: path for name, path in source.mapping.map.items() if steps_of(path, names)
            }
            unused = {name: path for name, path in unused.items() if name not in paths}
            table = with_values(with_paths(table, paths), source)
            if "model" in table and not table.column("model").is_valid().true_count:
                raise BadInput(f"{source.path} does not name its model. Give --set model=NAME.")
            # Beside scores, a column such as `rubric` or `turns` is a criterion.
            if kind != "scores":
                table = with_whole_questions(table, "question_text", notice)
            tables[kind] = table
        with_paths(table, unused)  # Refuses them.
        return tables


FORMATS: dict[str, ImportFormat] = {}


def register(spec: ImportFormat) -> None:
    FORMATS[spec.name] = spec


def formats() -> list[ImportFormat]:
    package = import_module("peerjury.datasets.formats")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return list(FORMATS.values())


def format_of(source: Source) -> tuple[ImportFormat | None, Record]:
    """Return a file's format, or None for a plain table, and its first JSON object."""
    _, first = next(json_objects(source), (0, {})) if is_json(source) else (0, {})
    # A mapping of the file's own keys says how to read it, whoever wrote it.
    # Another score alone could not make a table of a file that has no column for its model.
    paths = [
        path for name, path in source.mapping.map.items() if name != "score" or "model" in first
    ]
    if any(steps_of(path, first) for path in paths):
        return None, first
    return next((spec for spec in formats() if spec.recognises(source, first)), None), first
