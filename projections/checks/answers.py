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
from peerjury.events.thinking import CLOSES, dropped_thinking, without_thinking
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
        self._tables, columns = tables, ["text", "earlier", "thinking", "messages", "claims"]
        rows = written_answers(tables, columns)
        # An audit's reports have claims in place of a text.
        is_report = pc.greater(pc.list_value_length(rows["claims"]).fill_null(0), 0)
        if pc.any(is_report).as_py():
            rows = rows.filter(pc.invert(is_report))
        self.table = counted_rows(rows, rules).combine_chunks()

    @cached_property
    def texts(self) -> list[str]:
        """Each answer's final words."""
        return _without_thinking(self.table["text"])

    @cached_property
    def calls(self) -> dict[int, list[dict[str, Any]]]:
        """The tool calls of each row that has any."""
        found = defaultdict(list)
        for row, call in _own_parts(self.table["messages"], "tool_call"):
            found[row].append(call)
        return dict(found)

    @cached_property
    def also_said(self) -> dict[int, list[str]]:
        """What a model wrote before its final words: thinking, replies and tools' arguments."""
        found, earlier = defaultdict(list), self.table["earlier"]
        rows = pc.list_parent_indices(earlier).to_pylist()
        replies = zip(rows, pc.list_flatten(earlier).to_pylist(), strict=True)
        traces = (*_written(self.table["messages"]), *self._recorded_history())
        for row, text in (*replies, *traces, *self._thinking()):
            found[row].append(text)
        return dict(found)

    def _thinking(self) -> Iterator[tuple[int, str]]:
        """Thinking in a reply's text is what the application returned, so it can leak."""
        tables, rows = self._tables, self.table
        yield from _with_thinking(rows, "text", np.arange(len(rows)))
        yield from ((row, text) for row, text in enumerate(rows["thinking"].to_pylist()) if text)
        calls = tables.read("calls", ["step", "work_id", "reply", "fault"])
        calls = calls.filter((pc.field("step") == "answer") & pc.field("fault").is_null())
        if not (replies := list(_with_thinking(calls, "reply", calls["work_id"].to_numpy()))):
            return
        row_of = {tuple(each.values()): at for at, each in enumerate(rows.select(KEY).to_pylist())}
        by_work = {
            each["work_id"]: row_of.get(tuple(each[key] for key in KEY))
            for name in ("turns", "answers")
            for each in tables.read(name, ["work_id", *KEY]).to_pylist()
        }
        yield from ((row, text) for work, text in replies if (row := by_work.get(work)) is not None)

    def _recorded_history(self) -> Iterator[tuple[int, str]]:
        """A recorded chat is stored as a question up to the user's last turn, replies and all.

        Those replies are its model's own. They are a script instead if the plan gave the
        question, if a run asked the model, or if several models share them.
        """
        tables, tournament = self._tables, self._tables.plan.tournament
        asked = tables.read("questions", ["question", "messages"]).combine_chunks()
        if (tournament and tournament.questions) or not (said := list(_written(asked["messages"]))):
            return
        calls = tables.read("calls", ["model", "step"]).filter(pc.field("step") == "answer")
        called, authors = set(calls["model"].to_pylist()), defaultdict(set)
        for each in written_answers(tables, ["origin"]).to_pylist():
            if each["model"] not in called and not (each["origin"] or {}).get("contestant"):
                authors[each["question"]].add(each["model"])
        rows = defaultdict(list)
        for row, each in enumerate(self.table.select(KEY).to_pylist()):
            if authors[each["question"]] == {each["model"]}:
                rows[each["question"]].append(row)
        questions = asked["question"].to_pylist()
        yield from ((row, text) for at, text in said for row in rows[questions[at]])


def _with_thinking(table: pa.Table, column: str, keys: np.ndarray) -> Iterator[tuple[Any, str]]:
    """Yield the thinking that opens a column's texts, each with its row's key."""
    marked = pc.match_substring_regex(table[column].fill_null(""), CLOSES, ignore_case=True)
    texts = table[column].filter(marked).to_pylist()
    found = zip(keys[marked.to_numpy()].tolist(), map(dropped_thinking, texts), strict=True)
    return ((key, text) for key, text in found if text)


def _written(chats: pa.ChunkedArray) -> Iterator[tuple[int, str]]:
    """Yield the assistant's replies and its tools' arguments, each with its row."""
    yield from _own_parts(chats, "text")
    calls = _own_parts(chats, "tool_call")
    yield from ((row, call["arguments"]) for row, call in calls if call["arguments"])


def _own_parts(chats: pa.ChunkedArray, kind: str) -> Iterator[tuple[int, Any]]:
    """Leave out what users and tools said, which the model is not to blame for."""
    messages = pc.list_flatten(chats)
    own = pc.equal(pc.struct_field(messages, "role"), "assistant")
    rows = pc.list_parent_indices(chats).filter(own)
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
