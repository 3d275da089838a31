"""The tables that a plan names, as events whose work ids name their rows."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from peerjury.events.base import Notice, digest, unheard
from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.inputs.importing.answers import ANSWER_SPELLINGS, answer_records
from peerjury.inputs.importing.headerless import bare_table, has_header, text_file
from peerjury.inputs.importing.options import OPTION_COLUMNS, with_options
from peerjury.inputs.importing.questions import Questions
from peerjury.inputs.tables.files import Source, open_source, refuse
from peerjury.inputs.tables.readers import is_json
from peerjury.inputs.tables.rows import EXPORT_MARK, InputTable, listed, read_sheet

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
_QUESTION_COLUMNS = (*_TEXT_COLUMNS, *_REFERENCES, "id", "question_id", "category", "reference")
_SPELLINGS = {"text": _TEXT_COLUMNS, "id": ("question_id", "question"), "reference": _REFERENCES}
_EXPECTED = (*_QUESTION_COLUMNS, *OPTION_COLUMNS)
_ANSWER_COLUMNS = (
    "question",
    "model",
    "answer",
    "messages",
    "question_text",
    "category",
    "reference",
)


def question_events(path: Path, notice: Notice = unheard) -> list[QuestionAsked]:
    """Read plain lines, or `text` with optional `options`, `category`, `reference` and `id`.

    A question without an id is named by its number in the file, so more can be added at the end.
    """
    sheet = _question_sheet(open_source(Path(path)), notice).aliased(_SPELLINGS)
    sheet.require("text")
    _require_rows(sheet)
    sheet.names("text", required=True)
    if sheet.value("text", len(sheet) - 1).casefold() in ("total", "totals", "sum"):
        raise sheet.fault(len(sheet) - 1, "this is a row of totals, not a question. Remove it.")
    sheet = with_options(sheet, "text", notice)
    _name_unused(sheet, (*_SPELLINGS, "category"), notice)
    numbers = [str(number) for number in range(1, len(sheet) + 1)]
    ids = listed(sheet.names("id", required=True)) if "id" in sheet else numbers
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        row = ids.index(repeated[0], ids.index(repeated[0]) + 1)
        raise sheet.fault(row, f"the id {repeated[0]!r} is used twice. Give each question its own.")
    columns = sheet.texts("text"), listed(sheet.names("category")), sheet.texts("reference")
    return [
        QuestionAsked(
            work_id=digest("given question", question),
            question=question,
            text=(text or "").strip(),
            category=category,
            reference=(reference or "").strip() or None,
            index=index,
        )
        for index, (question, text, category, reference) in enumerate(
            zip(ids, *columns, strict=True)
        )
    ]


def answer_events(path: Path, notice: Notice = unheard) -> list[QuestionAsked | AnswerGiven]:
    """Read an answers table: its questions, then its answers. Chat messages become JSON text."""
    sheet = read_sheet(path, (*_ANSWER_COLUMNS, *OPTION_COLUMNS)).aliased(ANSWER_SPELLINGS)
    answers = answer_records(sheet, {})
    _require_rows(sheet)
    sheet = with_options(sheet, "question_text", notice)
    _name_unused(sheet, (*_ANSWER_COLUMNS, "asker", "truncated", "latency_s", "cost_usd"), notice)
    questions = Questions(refuse)
    events: list[QuestionAsked | AnswerGiven] = [
        QuestionAsked(**record, work_id=digest("given question", record["question"]), index=index)
        for index, record in enumerate(questions.records(questions.gather(sheet)))
    ]
    for record in answers:
        work = digest("given answer", record["question"], record["model"])
        events.append(AnswerGiven(**record, work_id=work))
    return events


def _require_rows(sheet: InputTable) -> None:
    if not len(sheet):
        raise BadInput(f"{sheet.path} has a header but no rows. Add at least one.")


def _question_sheet(source: Source, notice: Notice) -> InputTable:
    if not _is_delimited(source):
        return read_sheet(source, _EXPECTED)
    if source.path.name.lower().removesuffix(".gz").endswith(".txt"):
        return source.decoded(lambda s: text_file(s, _QUESTION_COLUMNS, notice), refuse)
    if not source.decoded(lambda s: has_header(s, _TEXT_COLUMNS, _QUESTION_COLUMNS), refuse):
        return source.decoded(lambda s: bare_table(s, _QUESTION_COLUMNS, notice), refuse)
    return read_sheet(source, _EXPECTED)


def _name_unused(sheet: InputTable, used: Collection[str], notice: Notice) -> None:
    if EXPORT_MARK in sheet:
        return
    if unused := [name[:40] for name in sheet.cells.column_names if name not in used]:
        notice(
            f"{sheet.path}: nothing uses the column{'s' if len(unused) > 1 else ''} "
            f"{', '.join(map(repr, unused[:20]))}, so no model sees what is there. Put anything "
            "that they need into the question's text."
        )


def _is_delimited(source: Source) -> bool:
    return not source.start.startswith(b"PAR1") and not is_json(source)
