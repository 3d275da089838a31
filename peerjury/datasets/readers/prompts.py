"""A plan's `questions`: plain lines, or a table with `text`, `messages` or `turns`."""

import re
from collections import Counter

from peerjury.datasets.columns import KINDS
from peerjury.datasets.readers.conversations import (
    CHAT_COLUMNS,
    TOOL_COLUMNS,
    with_whole_questions,
)
from peerjury.datasets.readers.headerless import is_worded, question_table
from peerjury.datasets.readers.hints import hint
from peerjury.datasets.readers.mapping import read_mapped, with_values
from peerjury.datasets.readers.options import OPTION_COLUMNS
from peerjury.datasets.tables.cells import ATTACHMENT_COLUMNS
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import is_json
from peerjury.datasets.tables.rows import InputTable, listed, read_sheet
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput
from peerjury.events.plan.named_columns import NamedColumns

_ALIASES = KINDS["prompts"].aliases
_HEADERS = (
    *KINDS["prompts"].columns,
    *(name for column in ("text", "id", "reference", "messages") for name in _ALIASES[column]),
)


def prompt_table(source: Source, named: NamedColumns, notice: Notice) -> InputTable:
    """A question without an id is named by its number, so more can be added at the end."""
    delimited = not source.is_arrow and not is_json(source)
    headless = delimited and not source.mapping.map
    asking = (*_ALIASES["text"], *CHAT_COLUMNS, *_ALIASES["messages"])
    played = ("scenario",) if named.has_user else ()
    asking += played
    bare = question_table(source, asking, (*_HEADERS, *played), notice) if headless else None
    bare = bare and with_values(bare, source)
    # A list or an object is read only in a column that is expected.
    further = (
        read_sheet(source).cells.column_names if named.every and not delimited else named.names
    )
    attached = () if named.old_run else ATTACHMENT_COLUMNS
    expected = (*_HEADERS, *played, *OPTION_COLUMNS, *TOOL_COLUMNS, *attached, *further)
    table = bare or read_mapped(source, expected)
    if any(name in table for name in CHAT_COLUMNS) and _holds_ids(table, "question"):
        table = table.aliased({"id": _ALIASES["id"]})
    if "text" in table and {"id", "question_id"}.isdisjoint(table.cells.column_names):
        _check_ids(table, notice)
    table = table.aliased(_ALIASES)
    if named.has_user and "scenario" in table:
        table = _with_scenarios(table)
    if not any(name in table for name in CHAT_COLUMNS):
        require_columns(source, table, "text")
        table.names("text", required=True)
    require_rows(table)
    table = with_whole_questions(table, "text", notice)
    table.names("text", required=True)
    if table.value("text", len(table) - 1).casefold() in ("total", "totals", "sum"):
        raise table.fault(len(table) - 1, "this is a row of totals, not a question. Remove it.")
    if "id" not in table:
        return table.with_columns({"id": [str(row + 1) for row in range(len(table))]})
    ids = listed(table.names("id", required=True))
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        row = ids.index(repeated[0], ids.index(repeated[0]) + 1)
        raise table.fault(row, f"the id {repeated[0]!r} is used twice. Give each question its own.")
    return table


def _with_scenarios(table: InputTable) -> InputTable:
    """A row with nothing else to read has its scenario as its text. The user then speaks first."""
    scenarios, texts = table.texts("scenario"), table.texts("text")
    chats = zip(scenarios, table.texts("messages"), table.texts("turns"), strict=True)
    for row, cells in enumerate(chats):
        scenario, messages, turns = ((cell or "").strip() not in ("", "[]") for cell in cells)
        if scenario and turns:
            raise table.fault(row, "the row has both turns and a scenario. Keep one.")
        if scenario and not messages and not (texts[row] or "").strip():
            texts[row] = scenarios[row]
    table = table.without("scenario")
    return table.with_columns({"text": texts, "user_scenario": scenarios})


def require_columns(source: Source, table: InputTable, *columns: str) -> None:
    try:
        table.require(*columns)
    except BadInput as error:
        if all(column in table for column in columns):
            raise
        raise BadInput(f"{error} {hint(source, table, columns, plan=True)}") from None


def require_rows(table: InputTable) -> None:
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
