"""The answers that checks read, and the failures that took an answer's place."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.checks import REFERENCE_COLUMNS, Column
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId
from peerjury.events.thinking import CLOSES, without_thinking
from peerjury.projections.common.own_failures import is_own
from peerjury.projections.tables import Tables, written_answers

KEY = list(AnswerId._fields)
QUESTION_FIELDS = ("text", "category", "reference", "system", "context", "rubric")
_FIELD_OF = dict.fromkeys(REFERENCE_COLUMNS, "reference") | {"question": "text"}


def counted_rows(table: pa.Table, rules: Rules) -> pa.Table:
    """Keep the last row about each answer, unless the rules exclude it."""
    last = table.select(KEY).append_column("row", pa.array(np.arange(len(table))))
    last = last.group_by(KEY).aggregate([("row", "max")])
    if len(last) < len(table):
        table = table.take(np.sort(last["row_max"].to_numpy()))
    for column, names in (("model", rules.exclude.models), ("question", rules.exclude.questions)):
        if names:
            table = table.filter(~pc.field(column).isin(names))
    return table


def failed_answers(tables: Tables, rules: Rules) -> pa.Table:
    """Return the failures that left no answer. `own` tells a model's own from an outage."""
    failures = tables.read("failures").filter(pc.field("step") == "answer")
    named = failures.select([*KEY, "seq"]).drop_null()
    lacking = named.join(tables.read("answers", KEY), KEY, join_type="left anti")["seq"]
    failures = counted_rows(failures.filter(pc.field("seq").isin(lacking.combine_chunks())), rules)
    return failures.append_column("own", is_own(failures, tables.plan))


def stored_columns(tables: Tables) -> dict[str, dict[str, str]]:
    """Return the filled cells of each column that the log has, by question."""
    asked = tables.read("questions", ["question", *QUESTION_FIELDS, "metadata"]).combine_chunks()
    questions = asked["question"].to_pylist()
    columns: dict[str, dict[str, str]] = defaultdict(dict, id={q: q for q in questions})
    for name in QUESTION_FIELDS:
        if (cells := asked[name]).null_count < len(cells):
            columns[name] = {q: v for q, v in zip(questions, cells.to_pylist(), strict=True) if v}
    cells = pc.list_flatten(asked["metadata"])
    names, values = (pc.struct_field(cells, key).to_pylist() for key in ("name", "value"))
    rows = pc.list_parent_indices(asked["metadata"]).to_pylist()
    for row, name, value in zip(rows, names, values, strict=True):
        if value and value.strip():
            columns[name][questions[row]] = value
    return dict(columns)


def cells_of(column: Column, stored: dict[str, dict[str, str]]) -> dict[str, str]:
    """A table's reference and text are stored under one name, whatever their headings were."""
    return stored.get(column.name) or stored.get(_FIELD_OF.get(column.name, ""), {})


class Answers:
    """A run's answers, decoded only as far as its checks need."""

    def __init__(self, tables: Tables, rules: Rules) -> None:
        columns = ["text", "earlier", "messages"]
        self.table = counted_rows(written_answers(tables, columns), rules).combine_chunks()

    @cached_property
    def texts(self) -> list[str]:
        """Each answer's final words."""
        return _without_thinking(self.table["text"])

    @cached_property
    def calls(self) -> dict[int, list[dict[str, Any]]]:
        """The tool calls of each row that has any."""
        found = defaultdict(list)
        for row, call in self._own_parts("tool_call"):
            found[row].append(call)
        return dict(found)

    @cached_property
    def also_said(self) -> dict[int, list[str]]:
        """What a row's model wrote before its final words: replies and tools' arguments."""
        found, earlier = defaultdict(list), self.table["earlier"]
        rows = pc.list_parent_indices(earlier).to_pylist()
        replies = zip(rows, _without_thinking(pc.list_flatten(earlier)), strict=True)
        for row, text in (*replies, *self._own_parts("text")):
            found[row].append(text)
        for row, calls in self.calls.items():
            found[row] += [call["arguments"] for call in calls if call["arguments"]]
        return dict(found)

    def _own_parts(self, kind: str) -> Iterator[tuple[int, Any]]:
        """Leave out what users and tools said, which the model is not to blame for."""
        messages = pc.list_flatten(self.table["messages"])
        own = pc.equal(pc.struct_field(messages, "role"), "assistant")
        rows = pc.list_parent_indices(self.table["messages"]).filter(own)
        parts = pc.struct_field(messages, "parts").filter(own)
        values = pc.struct_field(pc.list_flatten(parts), kind)
        rows = rows.take(pc.list_parent_indices(parts)).filter(values.is_valid())
        return zip(rows.to_pylist(), values.drop_null().to_pylist(), strict=True)


def _without_thinking(column: pa.ChunkedArray) -> list[str]:
    column = column.fill_null("")
    texts: list[str] = column.to_pylist()
    marked = pc.match_substring_regex(column, CLOSES, ignore_case=True)
    for row in np.flatnonzero(marked.to_numpy()).tolist():
        texts[row] = without_thinking(texts[row])
    return texts
