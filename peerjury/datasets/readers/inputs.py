"""From files to tables whose kind is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerjury.datasets.columns import EXPECTED, GUESSES, KINDS, RESULT_KINDS, SHEET_COLUMNS, TRACE
from peerjury.datasets.readers.answers import check_errors
from peerjury.datasets.readers.conversations import TOOL_COLUMNS, with_whole_questions
from peerjury.datasets.readers.hints import gold_beside_reply, hint
from peerjury.datasets.readers.mapping import read_mapped
from peerjury.datasets.readers.metadata import is_slice
from peerjury.datasets.readers.options import OPTION_COLUMNS, with_options
from peerjury.datasets.readers.prompts import prompt_table, require_columns, require_rows
from peerjury.datasets.readers.questions import Questions, can_be_numbered
from peerjury.datasets.readers.registry import Part, format_of, formats, join_files
from peerjury.datasets.readers.sampling import sampled
from peerjury.datasets.tables.cells import ATTACHMENT_COLUMNS, as_text
from peerjury.datasets.tables.files import Source, WarningHandler, open_source
from peerjury.datasets.tables.lists import listed_in
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput, suggest
from peerjury.events.layout import LOG_FILE
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.table import UNMAPPED, ColumnMap
from peerjury.events.schema import ITEM_PREFIX

_READ = (*EXPECTED, *KINDS["answers"].optional, *OPTION_COLUMNS, *TOOL_COLUMNS, *ATTACHMENT_COLUMNS)
_ONLY_IN_EXPORTS = (TRACE, "other_columns")
STANDINGS_FILE = "standings.csv"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json", ".gz")
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".gz")
_LEGACY = ("cp1252",)
"""Excel saves Western text as cp1252. Short files in other code pages are too often mistaken."""


class UnknownTable(BadInput):
    """A file's columns are those of no kind of table."""


@dataclass(frozen=True)
class Input:
    source: Source
    kind: str
    """A kind of table, an export's `events`, or the format of a `Part`."""
    content: InputTable | Part
    scale: tuple[float, float] | None = None
    """What the tool that wrote the file scores on."""
    hashed_ids: bool = False

    @property
    def order(self) -> int:
        """What describes the questions is read first; ballots keep the order they were given in."""
        if not isinstance(self.content, InputTable):
            return self.content.number
        return {"events": 0, "questions": 1, "answers": 2, "claims": 2}.get(self.kind, 3)


def sources(
    paths: Sequence[Path], encoding: str | None, warn: WarningHandler, mapping: ColumnMap = UNMAPPED
) -> Iterator[tuple[Source, bool]]:
    """Yield each file, and whether it was only found in a folder. A folder's traces come as one."""
    suffixes = (*_SUFFIXES, *(suffix for spec in formats() for suffix in spec.suffixes))
    for path in paths:
        if (path / LOG_FILE).exists() or path.name == LOG_FILE:
            raise BadInput(
                f"{path} is a run already: `peerjury report` reads it as it is. To add it to "
                "another, `peerjury export` it and import those tables."
            )
        if path.is_dir():
            # Excel keeps a `~$` file beside a workbook that is open.
            found = [
                f
                for f in sorted(path.iterdir())
                if f.is_file() and not f.name.startswith((".", "~$"))
            ]
            found += sorted(f for spec in formats() for each in spec.below for f in path.glob(each))
            if not (found := [file for file in found if file.suffix.lower() in suffixes]):
                raise BadInput(
                    f"{path} holds no table. Give files that end in {', '.join(suffixes)}."
                )
            found = [file for file in found if not _is_exported_standings(file)]
            files = [open_source(file, warn, encoding, _LEGACY) for file in found]
            by_file = any("{file}" in value for value in mapping.set.values())
            whole, files = (None, files) if by_file else join_files(path, files, mapping)
            yield from ((each, True) for each in (whole, *files) if each)
        # A pattern such as `results/*` also matches PeerRank's report, and a licence.
        elif len(paths) == 1 or not (
            (path.is_file() and (path.suffix.lower() == ".md" or path.name.startswith("LICEN")))
            or _is_exported_standings(path)
        ):
            yield open_source(path, warn, encoding, _LEGACY), False


def _is_exported_standings(path: Path) -> bool:
    """They are conclusions, which the tables beside them give again."""
    return path.name == STANDINGS_FILE and (path.parent / "run.csv").is_file()


def read_inputs(source: Source, warn: WarningHandler) -> list[Input]:
    """Read a table, or all of the tables that another tool's file holds."""

    def notice(message: str) -> None:
        warn(message, "")

    spec, first = format_of(source)
    if spec and spec.part:
        if source.mapping.sample:
            raise BadInput(f"{source.path} is a {spec.name} file, which cannot be sampled.")
        return [Input(source, spec.name, spec.part(source, first))]
    if spec:
        tables = sampled(spec.tables(source, notice), source.mapping)
        return [
            Input(source, kind, each, scale=spec.scale, hashed_ids=spec.hashed_ids)
            for kind, each in tables.items()
        ]
    table = read_mapped(source, (*_READ, *_ONLY_IN_EXPORTS, *SHEET_COLUMNS))
    if _is_sheet(table):
        return [Input(source, "labels", table)]
    kind = _kind(source, table)
    table = table.aliased(KINDS[kind].aliases if kind in KINDS else {})
    if not len(table):
        raise BadInput(f"{source.path} has a header but no rows. Add some, or leave the file out.")
    for name in (*source.mapping.map, *source.mapping.set):
        # In a table of scores, any other name is a criterion's.
        is_read = kind == "scores" or name in _READ or name.endswith("_lab")
        if not (is_read or (name in table and is_slice(table, name, kind))):
            raise BadInput(f"A table of {kind} has no column {name!r}. {suggest(name, _READ)}")
    if kind == "answers":
        gold_beside_reply(source, table)
        check_errors(table, notice)
    elif kind in ("scores", "battles"):
        table = _with_judges_names(table, warn)
        try:
            gold_beside_reply(source, table)
        except BadInput as error:
            warn(str(error), "The column 'answer' is left out.")
            table = table.without("answer")
    table = _as_asked(table, kind, notice)
    if source.mapping.sample and "question_text" not in table:
        table = Questions(warn).numbered(table, kind, notice)  # By its rows in the whole file.
    return [Input(source, kind, sampled({kind: table}, source.mapping)[kind])]


def plan_source(path: Path, mapping: ColumnMap, warn: WarningHandler) -> Source:
    """Open the file that a plan names, or its folder of traces."""
    if not path.is_dir():
        return open_source(path, warn)
    found = sorted(file for file in path.iterdir() if file.suffix.lower() in _JSON_SUFFIXES)
    files = (open_source(file, warn) for file in found if not file.name.startswith("."))
    whole, others = join_files(path, files, mapping)
    if whole is None:
        raise BadInput(
            f"{path} is not a run: it has no {LOG_FILE}. Nor does it hold traces. Name a run, a "
            "table or a folder of traces."
        )
    if others:
        warn(f"{others[0].path} holds no traces ({len(others):,} in all).", "It was skipped.")
    return whole


def read_plan_tables(
    source: Source, wanted: str, named: NamedColumns, notice: Notice
) -> dict[str, InputTable]:
    """Read a file for its `wanted` questions or answers. Another tool's file has several tables."""
    spec, _ = format_of(source)
    if spec and spec.rows:
        tables = spec.tables(source, notice)
        if wanted == "questions" and spec.when_asked:
            notice(f"{source.path}: {spec.when_asked}")
        if wanted == "answers" and wanted not in tables:
            kinds = " and ".join(tables)
            raise BadInput(f"{source.path} holds {kinds}, but no answers. Give one that does.")
        return tables
    if wanted == "questions":
        return {"prompts": prompt_table(source, named, notice)}
    table = read_mapped(source, (*_READ, *_ONLY_IN_EXPORTS, *named.names))
    table = table.aliased(KINDS[wanted].aliases)
    needed = [
        n for n in KINDS[wanted].required if n != "question" or not can_be_numbered(table, wanted)
    ]
    require_columns(source, table, *needed)
    require_rows(table)
    gold_beside_reply(source, table, plan=True)
    check_errors(table, notice)
    return {wanted: _as_asked(table, wanted, notice)}


def _is_sheet(table: InputTable) -> bool:
    """Tell a sheet that `label --out` wrote."""
    named = "model" in table or "model_a" in table
    ids = table.names("item").dictionary.to_pylist()
    return not named and any(each.lower().startswith(ITEM_PREFIX) for each in ids)


def _with_judges_names(table: InputTable, warn: WarningHandler) -> InputTable:
    """FastChat and its heirs write a judge as a list: its name, and then its prompt's."""
    lists = {
        text: items[0]
        for text in table.column("judge").drop_null().unique().to_pylist()
        if text.startswith(("[", "(")) and (items := listed_in(f"[{text[1:-1]}]"))
    }
    if not lists or EXPORT_MARK in table:
        return table
    text, name = next(iter(lists.items()))
    warn(f"{table.path} has the judge {text[:60]}.", f"Its name is taken to be {name!r:.60}.")
    names = [as_text(lists.get(text, text)) for text in table.texts("judge")]
    return table.with_columns({"judge": names})


def _as_asked(table: InputTable, kind: str, notice: Notice) -> InputTable:
    """Put conversations and options into `question_text`, as a plan's own table has them."""
    if kind in ("questions", "answers"):
        table = with_whole_questions(table, "question_text", notice)
    elif "options" in table or "choices" in table:  # Beside ballots, `a` and `b` may be criteria.
        table = with_options(table, "question_text", notice)
    if "options" in table or "choices" in table:
        notice(f"{table.path} has options, but no `question_text` to show them under. Add it.")
    return table


def _kind(source: Source, table: InputTable) -> str:
    if EXPORT_MARK in table and "event" in table:
        return "events"
    lacking = {kind: _lacking(table, kind) for kind in RESULT_KINDS}
    # Answers with scores but no judge would otherwise lose their scores without a word.
    if "score" in table:
        del lacking["answers"]
    kind = min(lacking, key=lambda kind: len(lacking[kind]) / len(KINDS[kind].required))
    if not lacking[kind]:
        return kind
    if _holds_only_questions(source, table):
        return "questions"
    has = ", ".join(name[:40] for name in table.cells.column_names[:20])
    if len(lacking[kind]) * 2 <= len(KINDS[kind].required):
        needed = ", ".join(KINDS[kind].required)
        raise UnknownTable(
            f"{table.path} looks like a table of {kind}, but has no column "
            f"{' or '.join(map(repr, lacking[kind]))}. It needs {needed}, and "
            f"has {has}. Add the column, or correct the header. {hint(source, table)}"
        )
    kinds = "; ".join(
        f"{', '.join(each.required)} for {kind}" for kind, each in RESULT_KINDS.items()
    )
    raise UnknownTable(
        f"{table.path} has the columns {has}. Its header must name {kinds}. {hint(source, table)}"
    )


def _lacking(table: InputTable, kind: str) -> list[str]:
    table = table.aliased(KINDS[kind].aliases)
    lacking = [column for column in KINDS[kind].required if column not in table]
    return [] if lacking == ["question"] and can_be_numbered(table, kind) else lacking


def _holds_only_questions(source: Source, table: InputTable) -> bool:
    """A further column may hold the answers, which must not be lost without a word."""
    if not all(column in table for column in KINDS["questions"].required):
        return False
    results = {name for key in ("model", "answer", "score") for name in GUESSES[key].split()}
    own = {*KINDS["questions"].columns, *OPTION_COLUMNS, *TOOL_COLUMNS, *ATTACHMENT_COLUMNS}
    own -= {"model"}
    mapping = source.mapping
    columns = (*mapping.map, *mapping.set) if mapping.map else table.cells.column_names
    return EXPORT_MARK in table or all(
        name in own or (name not in results and is_slice(table, name, "questions"))
        for name in columns
    )
