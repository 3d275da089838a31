"""The tables that a plan names, as events whose work ids name their rows."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from peerjury.datasets.importing.answers import (
    ANSWER_SPELLINGS,
    EARLIER,
    answer_records,
    check_errors,
)
from peerjury.datasets.importing.conversations import CHAT_COLUMNS, as_json, with_whole_questions
from peerjury.datasets.importing.headerless import is_worded, question_table
from peerjury.datasets.importing.hints import gold_beside_reply, hint
from peerjury.datasets.importing.mapping import read_mapped, resolved, with_values
from peerjury.datasets.importing.options import OPTION_COLUMNS, with_columns
from peerjury.datasets.importing.questions import FURTHER_COLUMNS, QUESTION_COLUMNS, Questions
from peerjury.datasets.importing.registry import format_of
from peerjury.datasets.tables.cells import TEXT
from peerjury.datasets.tables.files import PARQUET, Source, open_source, refuse, telling
from peerjury.datasets.tables.objects import is_json
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable, listed, read_sheet
from peerjury.events.base import Notice, digest, unheard
from peerjury.events.errors import BadInput
from peerjury.events.plan.table import UNMAPPED, ColumnMap
from peerjury.events.schema import AnswerGiven, QuestionAsked, Record, WorkFailed

_TEXT_COLUMNS = ("text", "question_text", "question", "prompt", "problem", "questions")
_REFERENCES = (
    "answer",
    "reference_answer",
    "ground_truth",
    "gold",
    "correct_answer",
    "answer_key",
    "answer_index",
)
_FACTS = [
    *(name for name in QUESTION_COLUMNS.values() if name not in ("question_text", "asker")),
    *FURTHER_COLUMNS,
]
_SPELLINGS = {"text": _TEXT_COLUMNS, "id": ("question_id", "question"), "reference": _REFERENCES}
_SPELLINGS |= {"messages": ("conversation", "conversations"), "system": ("system_prompt",)}
_HEADERS = (*_TEXT_COLUMNS, *_REFERENCES, "id", "question_id", *_FACTS, *_SPELLINGS["messages"])
_ANSWER_COLUMNS = ("question", "model", "answer", EARLIER, "question_text", *_FACTS)
_MEDIA_COLUMN = re.compile(
    r"((decoded|input|question)_)?(image|img|screenshot|picture|photo|figure|audio|video)s?"
    r"[ _]?(\d+|urls?|paths?|files?|base64|b64|bytes|data)?(\.(bytes|path|src))?"
)
_MEDIA_CELL = re.compile(r"data:(image|audio|video)/|\S+\.(png|jpe?g|gif|webp|wav|mp[34])\Z", re.I)

Wanted = Collection[str] | None
"""The further columns that something reads; None for all of them."""


def question_events(
    path: Path, notice: Notice = unheard, mapping: ColumnMap = UNMAPPED, *, wanted: Wanted = ()
) -> list[QuestionAsked]:
    """Read plain lines, or a table with `text`, `messages` or `turns`.

    A question without an id is named by its number in the file, so more can be added at the end.
    """
    source, tables = _opened(path, notice, mapping)
    if (spec := format_of(source)[0]) and spec.when_asked:
        notice(f"{path}: {spec.when_asked}")
    if "questions" in tables:
        known = ("question", "question_text", "model", *_FACTS)
        tables["questions"] = _with_other_columns(tables["questions"], known, wanted, notice)
    asked = _asked(tables or {"questions": _question_table(source, notice, wanted)})
    for record in asked:
        if "text" not in record:
            raise BadInput(f"{path} has no text for {record['question']!r}. Give a file that has.")
        record.update({key: record[key].strip() for key in ("text", "reference") if key in record})
    return [QuestionAsked(**record) for record in asked]


class AnswerTable(NamedTuple):
    questions: list[QuestionAsked]
    outcomes: list[AnswerGiven | WorkFailed]
    versions: dict[tuple[str, str], str]
    """By question and model, where the table has the column."""
    sha256: str


def answer_events(
    path: Path, notice: Notice = unheard, mapping: ColumnMap = UNMAPPED, *, wanted: Wanted = ()
) -> list[QuestionAsked | AnswerGiven | WorkFailed]:
    """Read an answers table: its questions, then its answers. Chat messages become JSON text."""
    table = read_answers(path, notice, mapping, wanted=wanted)
    return [*table.questions, *table.outcomes]


def read_answers(
    path: Path, notice: Notice, mapping: ColumnMap, *, wanted: Wanted, versioned: bool = False
) -> AnswerTable:
    source, tables = _opened(path, notice, mapping)
    if not tables:
        expect = (*_ANSWER_COLUMNS, *OPTION_COLUMNS, *(wanted or ()))
        table = read_mapped(source, expect).aliased(ANSWER_SPELLINGS)
        _require(source, table, "question", "model", "answer")
        gold_beside_reply(source, table, plan=True)
        check_errors(table, notice)
        tables = {"answers": with_whole_questions(table, "question_text", notice)}
    elif "answers" not in tables:
        raise BadInput(f"{path} holds {' and '.join(tables)}, but no answers. Give one that does.")
    answers = answer_records(table := tables["answers"], {})
    _require_rows(table)
    known = (
        *_ANSWER_COLUMNS,
        "asker",
        "truncated",
        "latency_s",
        "cost_usd",
        "trial",
        "repeat",
        "error",
        "failure",
        *["version"] * versioned,
    )
    tables["answers"] = _with_other_columns(table, known, wanted or (), notice)
    questions = [QuestionAsked(**q) for q in _asked(tables)]
    outcomes: dict[str, AnswerGiven | WorkFailed] = {}
    trials = {record.get("trial", 0) for record in answers}
    # Trials numbered from 1 must line up with the first trial of the plan's own models.
    start = 1 if len(trials) > 1 and min(trials) == 1 else 0
    for record in answers:
        trial = record["trial"] = record.get("trial", 0) - start
        work = digest("given answer", record["question"], record["model"], *filter(None, [trial]))
        if record["type"] == "AnswerGiven":
            outcomes[work] = AnswerGiven(**record, work_id=work)
        elif work not in outcomes:
            outcomes[work] = WorkFailed(**record, work_id=work)
    rows = zip(*(listed(table.names(n)) for n in ("question", "model", "version")), strict=True)
    versions = {(question, model): version for question, model, version in rows if version}
    return AnswerTable(questions, [*outcomes.values()], versions, source.sha256)


def _opened(path: Path, notice: Notice, mapping: ColumnMap) -> tuple[Source, dict[str, InputTable]]:
    """Open a file. If another tool wrote it, also return its tables."""
    source = open_source(Path(path), telling(notice))
    source = replace(source, mapping=resolved(mapping, source.path))
    spec, _ = format_of(source)
    tables = spec.tables(source, notice) if spec and spec.rows else {}
    return source, tables


def _asked(tables: Mapping[str, InputTable]) -> list[Record]:
    questions = Questions(refuse)
    ids = [question for kind, table in tables.items() for question in questions.gather(table, kind)]
    return [
        {**record, "work_id": digest("given question", record["question"]), "index": index}
        for index, record in enumerate(questions.records(ids))
    ]


def _question_table(source: Source, notice: Notice, wanted: Wanted) -> InputTable:
    """Return a plan's questions under the columns that every other table has them in."""
    delimited = not source.start.startswith(PARQUET) and not is_json(source)
    headless = delimited and not source.mapping.map
    asking = (*_TEXT_COLUMNS, *CHAT_COLUMNS, *_SPELLINGS["messages"])
    bare = question_table(source, asking, _HEADERS, notice) if headless else None
    bare = bare and with_values(bare, source)
    # A list or an object is read only in a column that is expected.
    further = read_sheet(source).cells.column_names if wanted is None and not delimited else wanted
    table = bare or read_mapped(source, (*_HEADERS, *OPTION_COLUMNS, *(further or ())))
    if any(name in table for name in CHAT_COLUMNS) and _holds_ids(table, "question"):
        table = table.aliased({"id": ("question_id", "question")})
    if "text" in table and {"id", "question_id"}.isdisjoint(table.cells.column_names):
        _check_ids(table, notice)
    table = table.aliased(_SPELLINGS)
    if not any(name in table for name in CHAT_COLUMNS):
        _require(source, table, "text")
        table.names("text", required=True)
    _require_rows(table)
    table = with_whole_questions(table, "text", notice)
    table.names("text", required=True)
    if table.value("text", len(table) - 1).casefold() in ("total", "totals", "sum"):
        raise table.fault(len(table) - 1, "this is a row of totals, not a question. Remove it.")
    table = _with_other_columns(table, (*_SPELLINGS, *_FACTS), wanted, notice)
    numbers = [str(number) for number in range(1, len(table) + 1)]
    ids = listed(table.names("id", required=True)) if "id" in table else numbers
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        row = ids.index(repeated[0], ids.index(repeated[0]) + 1)
        raise table.fault(row, f"the id {repeated[0]!r} is used twice. Give each question its own.")
    cells = {"question": pa.array(ids, TEXT), "question_text": table.column("text")}
    return replace(table, cells=pa.table(cells | {name: table.column(name) for name in _FACTS}))


def _require(source: Source, table: InputTable, *columns: str) -> None:
    try:
        table.require(*columns)
    except BadInput as error:
        if all(column in table for column in columns):
            raise
        raise BadInput(f"{error} {hint(source, table, columns, plan=True)}") from None


def _require_rows(table: InputTable) -> None:
    if not len(table):
        raise BadInput(f"{table.path} has a header but no rows. Add at least one.")


def _holds_ids(table: InputTable, column: str) -> bool:
    return all(re.fullmatch(r"\s*[\w./:#-]+\s*", cell or "", re.A) for cell in table.texts(column))


def _check_ids(table: InputTable, notice: Notice) -> None:
    """Beside a column `text`, `question` is an id. But `text` may be a passage to ask about."""
    for row, cell in enumerate(table.texts("question")):
        if cell and is_worded(cell):
            return notice(
                f"{table.place(row)}: the column `text` is asked, and {cell[:60]!r} is taken only "
                "as its id. If that is the question, rename `text` to `context`."
            )
    return None


def _refuse_media(table: InputTable, unused: list[str]) -> None:
    """A question that is asked without its image is another question."""
    for name in unused:
        cells = [cell for cell in table.texts(name) if cell and cell not in ("[]", "{}")]
        # Nested and binary cells are not read, so only in a CSV is an empty column surely empty.
        filled = bool(cells) or table.path.suffix.lower() not in (".csv", ".tsv", ".xlsx")
        if (filled and _MEDIA_COLUMN.fullmatch(name)) or any(map(_MEDIA_CELL.match, cells)):
            raise BadInput(
                f"{table.path}: the column {name[:40]!r} holds images or other media, and only "
                "text can be sent. Remove the rows that need it, and then the column."
            )


def _with_other_columns(
    table: InputTable, known: Collection[str], wanted: Wanted, notice: Notice
) -> InputTable:
    """Keep the further columns that are read, and name the rest, which stay out of the log."""
    if EXPORT_MARK in table:
        return table
    others = [name for name in table.cells.column_names if name not in known]
    # A contestant that is given the whole row must not find a second reference in it.
    kept = [n for n in others if (n not in _REFERENCES if wanted is None else n in wanted)]
    _refuse_media(table, [name for name in others if name not in kept])
    if unused := [name[:40] for name in others if name not in kept]:
        notice(
            f"{table.path}: nothing uses the column{'s' if len(unused) > 1 else ''} "
            f"{', '.join(map(repr, unused[:20]))}, so no model sees what is there. Put anything "
            "that they need into the question's text or `context`, or name it in a template."
        )
    for name in kept if wanted else ():
        if empty := [row for row, cell in enumerate(table.texts(name)) if not cell]:
            notice(
                f"{table.place(empty[0])}: a template shows the column {name[:40]!r}, which is "
                f"empty here ({len(empty):,} in all). Fill it in, if the template needs it."
            )
    if not kept:
        return table
    rows = (
        [{"name": name, "value": cell or ""} for name, cell in zip(kept, cells, strict=True)]
        for cells in zip(*map(table.texts, kept), strict=True)
    )
    return with_columns(table, {"other_columns": list(map(as_json, rows))})
