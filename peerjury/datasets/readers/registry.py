"""Other tools' files. Each module in `datasets/formats/` registers one format."""

import hashlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from peerjury.datasets.columns import is_criterion
from peerjury.datasets.dataset import LeftOut
from peerjury.datasets.readers.conversations import with_whole_questions
from peerjury.datasets.readers.mapping import steps_of, with_paths, with_values
from peerjury.datasets.tables.cells import column_name
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import first_object, is_json, json_objects, object_chunks
from peerjury.datasets.tables.rows import InputTable, joined
from peerjury.events.base import Notice, ignore_notice
from peerjury.events.errors import BadInput
from peerjury.events.messages.reading import UnknownShape
from peerjury.events.plan.table import ColumnMap
from peerjury.events.schema import Record

_WHOLE_TABLE = {"question", "question_text", "text", "messages", "turns", "answer", "winner"}
"""A mapping that takes one of these from a file's own keys reads it as a plain table."""


class Row(NamedTuple):
    """A row of one of peerjury's own tables, with the line or entry of the file that gave it.

    A cell may be any JSON value: a trace is an answer whose `answer` is a list of messages.
    """

    table: Literal["questions", "answers", "scores", "battles", "claims"]
    place: int
    cells: dict[str, Any]


class Remark(NamedTuple):
    """Why an entry of a file gave no row, or a warning about the row that it gave."""

    entry: str
    what: LeftOut | str
    """A warning completes a sentence that starts with the entry."""
    detail: str = ""


class Part(Protocol):
    """One of several files that only make sense together. They are added in order of `number`."""

    @property
    def number(self) -> int: ...

    def add_to(self, batch: Any, heading: Record) -> None:
        """Add this file's records to an import's `Batch`."""


@dataclass(frozen=True)
class ImportFormat:
    """How to tell a tool's file, and how to read it: as `rows`, or as a `part` of a set."""

    name: str
    recognises: Callable[[Source, Record], bool]
    """Given the file and its first JSON object, which is empty for a file that is not JSON."""
    rows: Callable[[Source], Iterable[Row | Remark]] | None = None
    """They are checked as any table's are, and serve `import` and a plan's tables alike."""
    part: Callable[[Source, Record], Part] | None = None
    """For a file whose meaning depends on what the run holds, which only `import` can read."""
    records: Callable[[Source], Iterable[tuple[int, Record]]] = json_objects
    """The file's own records by `place`, for a mapping to take further columns from."""
    picks_score: bool = False
    """Its files do not say which metric is the main one, so the reader's choice is announced."""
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
    joins_files: bool = False
    """A folder of its files is one table, whose `rows` come from the source's `parts`."""
    has_metadata: bool = False
    """All further columns of its rows are kept with their questions."""

    def tables(self, source: Source, notice: Notice) -> dict[str, InputTable]:
        """Gather the rows into a table of each kind that the file has."""
        found: dict[str, list[tuple[int, Record]]] = defaultdict(list)
        remarks: dict[LeftOut | str, list[Remark]] = defaultdict(list)
        try:
            for row in self.rows(source) if self.rows else ():
                if isinstance(row, Remark):
                    remarks[row.what].append(row)
                else:
                    found[row.table].append((row.place, row.cells))
        except UnknownShape as problem:
            raise BadInput(f"{source.path}: {problem} Or name its columns with --map.") from None
        except BadInput:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            raise BadInput(
                f"{source.path} starts like a {self.name} file, but a record has another shape "
                f"({error!r:.100}). Give it as it was written, or name its columns with --map."
            ) from None
        said = [_sentence(source, alike) for alike in remarks.values()]
        if not found:
            empty = f"{source.path} is a {self.name} file with no results. Give another."
            raise BadInput(" ".join(said) or empty)
        for sentence in said:
            notice(sentence)
        left_out = {why: len(each) for why, each in remarks.items() if isinstance(why, LeftOut)}
        paths = self._paths_by_table(source, found)
        tables = {}
        for kind, rows in found.items():
            table = joined(source, object_chunks(source.path, iter(rows), ()), self.unit)
            table = with_values(with_paths(table, paths[kind]), source)
            if kind == "scores":
                _check_score(source, table, notice if self.picks_score else ignore_notice)
            if "model" in table and not table.column("model").is_valid().true_count:
                raise BadInput(f"{source.path} does not name its model. Give --set model=NAME.")
            # Beside scores, a column such as `rubric` or `turns` is a criterion.
            if kind != "scores":
                table = with_whole_questions(table, "question_text", notice)
            tables[kind] = replace(table, left_out=left_out, has_metadata=self.has_metadata)
        return tables

    def _paths_by_table(
        self, source: Source, found: Mapping[str, list[tuple[int, Record]]]
    ) -> dict[str, dict[str, str]]:
        """Give each path to the tables that have its column, or else add that from the records."""
        paths: dict[str, dict[str, str]] = defaultdict(dict)
        for name, path in source.mapping.map.items():
            kinds = [
                kind
                for kind, rows in found.items()
                if steps_of(path, {key for _, cells in rows for key in cells})
            ]
            if not kinds:
                kinds = _tables_for(name, list(found))
                values = self._values(source, path)
                for place, cells in (row for kind in kinds for row in found[kind]):
                    cells.update(values.get(place, {}))
            for kind in kinds:
                paths[kind][name] = path
        return paths

    def _values(self, source: Source, path: str) -> dict[int, Record]:
        """Return, by place, the key of the file's own records at which a path starts."""
        heads = {column_name(path), column_name(path.split(".")[0])}
        values: dict[int, Record] = {}
        for place, record in self.records(source):
            own = {key: value for key, value in record.items() if column_name(key) in heads}
            if values.setdefault(place, own) != own:
                raise BadInput(
                    f"{source.path} has several records on line {place}, so {path!r} cannot be "
                    "mapped. Save it as JSON Lines, with one record a line."
                )
        return values


def _sentence(source: Source, alike: Sequence[Remark]) -> str:
    entry, what, detail = alike[0]
    said = f"is left out. It {what.value}." if isinstance(what, LeftOut) else what
    count = f" (and {len(alike) - 1:,} more)" if len(alike) > 1 else ""
    return f"{source.path}: {entry}{count} {said} {detail}".strip()


def _tables_for(column: str, kinds: list[str]) -> list[str]:
    """Return the kinds of table in which a mapped column belongs."""
    if column in ("score", "judge", "reason") or (is_criterion(column) and "scores" in kinds):
        return [kind for kind in kinds if kind in ("scores", "battles")] or kinds
    return [kind for kind in kinds if kind != "questions" or column != "model"] or kinds


def _check_score(source: Source, table: InputTable, notice: Notice) -> None:
    """Never let one of several metrics stand for all of them without saying so."""
    others = list(filter(is_criterion, table.cells.column_names))
    if "score" in source.mapping.map or not others:
        return
    choice = f"--map score={others[0]} --set judge={others[0]}"
    if "score" not in table:
        raise BadInput(
            f"{source.path} has the metrics {', '.join(others[:20])}, and does not say which is "
            f"the main one. Choose one, as with {choice}"
        )
    notice(
        f"{source.path}: the score is {table.value('judge', 0)}, and these are criteria: "
        f"{', '.join(others[:20])}. To rank by one of them, import with {choice}"
    )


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
    if source.parts:
        return format_of(replace(source.parts[0], mapping=source.mapping))
    first = first_object(source)
    own = {name for name, path in source.mapping.map.items() if steps_of(path, first)}
    if own & _WHOLE_TABLE or ("score" in own and "model" in first):
        return None, first
    return next((spec for spec in formats() if spec.recognises(source, first)), None), first


def join_files(
    folder: Path, files: Iterable[Source], mapping: ColumnMap
) -> tuple[Source | None, list[Source]]:
    """Return one source for those of a folder's files that make one table, and the other files."""
    parts: list[Source] = []
    others: list[Source] = []
    for file in files:
        spec, _ = format_of(replace(file, mapping=mapping)) if is_json(file) else (None, {})
        (parts if spec and spec.joins_files else others).append(file)
    sha256 = hashlib.sha256("".join(part.sha256 for part in parts).encode()).hexdigest()
    return Source(folder, sha256, b"", parts=tuple(parts)) if parts else None, others
