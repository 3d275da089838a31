"""From the names on the command line to tables whose kind is known."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from peerjury.datasets.importing.answers import ANSWER_SPELLINGS, EARLIER, check_errors
from peerjury.datasets.importing.ballots import EXPORT_COLUMNS, SCORE_COLUMNS
from peerjury.datasets.importing.batch import Input
from peerjury.datasets.importing.conversations import listed_in, with_whole_questions
from peerjury.datasets.importing.exported import event_records
from peerjury.datasets.importing.hints import gold_beside_reply, hint
from peerjury.datasets.importing.mapping import read_mapped
from peerjury.datasets.importing.options import OPTION_COLUMNS, with_columns, with_options
from peerjury.datasets.importing.questions import FURTHER_COLUMNS, QUESTION_COLUMNS
from peerjury.datasets.importing.registry import format_of, formats
from peerjury.datasets.importing.sheets import SHEET_COLUMNS, is_sheet
from peerjury.datasets.tables.cells import as_text
from peerjury.datasets.tables.files import Source, WarningHandler, open_source
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput, suggest
from peerjury.events.layout import LOG_FILE

_REQUIRED = {
    "scores": ("question", "judge", "model", "score"),
    "battles": ("model_a", "model_b", "winner"),
    "claims": ("evaluator", "target", "cited", "metric", "value"),
    "answers": ("question", "model", "answer"),
}
_SHARED_SPELLINGS = {"question": ("question_id", "prompt"), "judge": ("worker",)}
_SPELLINGS: dict[str, Mapping[str, Sequence[str]]] = {
    "scores": _SHARED_SPELLINGS,
    "battles": {**_SHARED_SPELLINGS, "model_a": ("left",), "model_b": ("right",)},
    "claims": {},
    "answers": ANSWER_SPELLINGS,
}
EXPECTED = dict.fromkeys(
    (
        *(column for columns in _REQUIRED.values() for column in columns),
        *(name for kind in _SPELLINGS.values() for names in kind.values() for name in names),
        *SCORE_COLUMNS,
        *EXPORT_COLUMNS,
        *("event", "subjects", "sources"),
        *("latency_s", "cost_usd", "denominator", "source", "source_type", "label", "as_of"),
    )
)
_READ = (*EXPECTED, "error", "truncated", *FURTHER_COLUMNS, *OPTION_COLUMNS, EARLIER)
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".gz")
_LEGACY = ("cp1252",)
"""Excel saves Western text as cp1252. Short files in other code pages are too often mistaken."""


class UnknownTable(BadInput):
    """A file's columns are those of no kind of table."""


def sources(
    paths: Sequence[Path], encoding: str | None, warn: WarningHandler
) -> Iterator[tuple[Source, bool]]:
    """Yield each file, and whether it was only found in a folder."""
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
            yield from ((open_source(file, warn, encoding, _LEGACY), True) for file in found)
        # A pattern such as `results/*` also matches PeerRank's report, and a licence.
        elif len(paths) == 1 or not (
            path.is_file() and (path.suffix.lower() == ".md" or path.name.startswith("LICEN"))
        ):
            yield open_source(path, warn, encoding, _LEGACY), False


def read_inputs(source: Source, warn: WarningHandler) -> list[Input]:
    """Read a table, or all of the tables that another tool's file holds."""

    def notice(message: str) -> None:
        warn(message, "")

    spec, first = format_of(source)
    if spec and spec.part:
        return [Input(source, spec.name, spec.part(source, first))]
    if spec:
        tables = spec.tables(source, notice)
        return [
            Input(source, kind, each, scale=spec.scale, hashed_ids=spec.hashed_ids)
            for kind, each in tables.items()
        ]
    table = read_mapped(source, (*_READ, *SHEET_COLUMNS))
    if is_sheet(table):
        return [Input(source, "labels", table)]
    kind = _kind(source, table)
    table = table.aliased(_SPELLINGS.get(kind, {}))
    if not len(table):
        raise BadInput(f"{source.path} has a header but no rows. Add some, or leave the file out.")
    for name in (*source.mapping.map, *source.mapping.set):
        # In a table of scores, any other name is a criterion's.
        if kind != "scores" and name not in _READ and not name.endswith("_lab"):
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
            table = with_columns(table, {}, without=["answer"])
    table = _as_asked(table, kind, notice)
    return [Input(source, kind, table, event_records(table) if kind == "events" else ())]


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
    return with_columns(table, {"judge": names})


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
    lacking = {
        kind: [column for column in columns if column not in table.aliased(_SPELLINGS[kind])]
        for kind, columns in _REQUIRED.items()
    }
    # Answers with scores but no judge would otherwise lose their scores without a word.
    if "score" in table:
        del lacking["answers"]
    kind = min(lacking, key=lambda kind: len(lacking[kind]) / len(_REQUIRED[kind]))
    if not lacking[kind]:
        return kind
    of_questions = {"question", *QUESTION_COLUMNS.values(), *FURTHER_COLUMNS, *OPTION_COLUMNS}
    # Any other column may hold the answers, which must not be lost without a word.
    named = {*source.mapping.map, *source.mapping.set} if source.mapping.map else None
    if {"question", "question_text"} <= {*table.cells.column_names} and (
        EXPORT_MARK in table or (named or {*table.cells.column_names}) <= of_questions
    ):
        return "questions"
    has = ", ".join(name[:40] for name in table.cells.column_names[:20])
    if len(lacking[kind]) * 2 <= len(_REQUIRED[kind]):
        raise UnknownTable(
            f"{table.path} looks like a table of {kind}, but has no column "
            f"{' or '.join(map(repr, lacking[kind]))}. It needs {', '.join(_REQUIRED[kind])}, and "
            f"has {has}. Add the column, or correct the header. {hint(source, table)}"
        )
    kinds = "; ".join(f"{', '.join(columns)} for {kind}" for kind, columns in _REQUIRED.items())
    raise UnknownTable(
        f"{table.path} has the columns {has}. Its header must name {kinds}. {hint(source, table)}"
    )
