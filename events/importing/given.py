"""The tables that a plan names, as events whose work ids name their rows."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from peerjury.events.base import digest
from peerjury.events.errors import BadInput
from peerjury.events.importing.answers import ANSWER_SPELLINGS, answer_records
from peerjury.events.importing.files import Source, open_source, refuse
from peerjury.events.importing.formats import TEXT, column_name, is_json
from peerjury.events.importing.questions import Questions
from peerjury.events.rows import Sheet, listed, read_sheet
from peerjury.events.schema import AnswerGiven, QuestionAsked

_TEXT_COLUMNS = ("text", "question_text", "question", "prompt", "problem", "questions")
_REFERENCES = ("answer", "reference_answer", "ground_truth", "gold")
_QUESTION_COLUMNS = (*_TEXT_COLUMNS, *_REFERENCES, "id", "question_id", "category", "reference")
_ANSWER_COLUMNS = (
    "question",
    "model",
    "answer",
    "messages",
    "question_text",
    "category",
    "reference",
)


def question_events(path: Path) -> list[QuestionAsked]:
    """Read a table of `text` with optional `category`, `reference` and `id`, or plain lines.

    A question without an id is named by its number in the file, so more can be added at the end.
    """
    sheet = _question_sheet(open_source(Path(path)))
    sheet = sheet.aliased(
        {"text": _TEXT_COLUMNS, "id": ("question_id", "question"), "reference": _REFERENCES}
    )
    sheet.require("text")
    _require_rows(sheet)
    sheet.names("text", required=True)
    if sheet.value("text", len(sheet) - 1).casefold() in ("total", "totals", "sum"):
        raise sheet.fault(len(sheet) - 1, "this is a row of totals, not a question. Remove it.")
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


def answer_events(path: Path) -> list[QuestionAsked | AnswerGiven]:
    """Read an answers table: its questions, then its answers. Chat messages become JSON text."""
    sheet = read_sheet(path, _ANSWER_COLUMNS).aliased(ANSWER_SPELLINGS)
    answers = answer_records(sheet, {})
    _require_rows(sheet)
    questions = Questions(refuse)
    events: list[QuestionAsked | AnswerGiven] = [
        QuestionAsked(**record, work_id=digest("given question", record["question"]), index=index)
        for index, record in enumerate(questions.records(questions.gather(sheet)))
    ]
    for record in answers:
        work = digest("given answer", record["question"], record["model"])
        events.append(AnswerGiven(**record, work_id=work))
    return events


def _require_rows(sheet: Sheet) -> None:
    if not len(sheet):
        raise BadInput(f"{sheet.path} has a header but no rows. Add at least one.")


def _question_sheet(source: Source) -> Sheet:
    if source.start.startswith(b"PAR1") or is_json(source):
        return read_sheet(source, _QUESTION_COLUMNS)
    lines = source.decoded(_filled_lines, refuse)
    opening = [line.replace(";", ",").replace("\t", ",").replace("|", ",") for _, line in lines[:5]]
    cells = {column_name(cell.strip(' "')) for line in opening for cell in line.split(",")}
    if not lines or cells & set(_TEXT_COLUMNS):
        return read_sheet(source, _QUESTION_COLUMNS)
    # With no header in sight, only a .txt file or a first line that is a sentence is plain lines.
    worded = max(len(cell.split()) for cell in opening[0].split(",")) > 2 or "?" in opening[0]
    plain = source.path.suffix.lower() == ".txt"
    if not plain and not (worded and not cells & set(_QUESTION_COLUMNS)):
        return read_sheet(source, _QUESTION_COLUMNS)
    texts = [line if plain else _unquoted(line) for _, line in lines]
    numbers = np.array([number for number, _ in lines], np.int64)
    return Sheet(source.path, pa.table({"text": pa.array(texts, TEXT)}), numbers)


def _filled_lines(source: Source) -> list[tuple[int, str]]:
    with source.text() as file:
        return [(number, line.strip()) for number, line in enumerate(file, 1) if line.strip()]


def _unquoted(line: str) -> str:
    inside = line[1:-1]
    whole = len(line) > 1 and line[0] == line[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if whole else line
