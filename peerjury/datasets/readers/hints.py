"""Suggest a mapping for a table that was refused. It is only shown, never applied."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from peerjury.datasets.columns import GUESSES, REPLIES
from peerjury.datasets.tables.cells import column_name
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import is_json, json_objects
from peerjury.datasets.tables.rows import InputTable, read_number
from peerjury.events.errors import BadInput
from peerjury.events.messages.reading import holds_answer, is_chat, is_content

_DEPTH = 6


def hint(
    source: Source, table: InputTable, columns: Sequence[str] = (), *, plan: bool = False
) -> str:
    """Return a sentence that maps these columns, or those of the likeliest kind of table."""
    cells = dict(_cells(source, table))
    mapping = source.mapping
    guessed = {name: _likeliest(names, cells) for name, names in GUESSES.items()}
    reply = next((path for path, value in cells.items() if _is_reply(value)), None)
    guessed |= {"answer": guessed["answer"] or reply} | mapping.map
    if not columns:
        columns = [
            "question",
            "model",
            *(["answer"] if guessed["answer"] or not guessed["score"] else []),
        ]
        if guessed["winner"] or (guessed["model_a"] and guessed["model_b"]):
            columns = ["model_a", "model_b", "winner"]
        elif guessed["score"]:
            columns += ["judge", "score"]
    if "question" in columns and guessed["question_text"] not in (None, guessed["question"]):
        columns = [*columns, "question_text"]
    wanted = [name for name in columns if name not in mapping.set]
    values = {n: "NAME" for n in wanted if n in ("model", "judge") and not guessed[n]} | mapping.set
    paths = {n: guessed[n] or "COLUMN" for n in wanted if n not in values and guessed[n] != n}
    if "answer" in paths and "answer" in cells:
        paths["reference"] = "answer"
    paths |= mapping.map
    if plan:
        keys = {"file": source.path.name, "map": paths, "set": values}
        return f"In the plan, try {json.dumps({k: v for k, v in keys.items() if v})}"
    options = [
        f"--{option} {shlex.quote(f'{name}={value}')}"
        for option, pairs in (("map", paths), ("set", values))
        for name, value in pairs.items()
    ]
    first = read_number(str(cells.get(guessed["score"] or ""))) if "score" in columns else None
    if first is not None and 0 <= first < 1:
        options.append("--scale 0:1")
    return f"Try {' '.join(options)}"


def gold_beside_reply(source: Source, table: InputTable, *, plan: bool = False) -> None:
    """Refuse a table in which `answer` may be the right one, and another column the model's."""
    if "answer" in table and "answer" not in source.mapping.map:
        for reply in filter(table.__contains__, REPLIES.split()):
            raise BadInput(
                f"{source.path} has both 'answer' and {reply!r}, so which is the model's is not "
                "clear. If 'answer' is, map answer to answer. If it is the right answer: "
                + hint(source, table, ("question", "model", "answer") if plan else (), plan=plan)
            )


def _likeliest(names: str, cells: dict[str, Any]) -> str | None:
    """Prefer the path that is nearest the top, and then the likelier name."""
    order = names.split()
    found = [
        (len(keys) - at, at, order.index(key), path)
        for path in cells
        if (
            keys := [
                column_name(key) for key in path.split(".") if not re.fullmatch(r"\d+|\*", key)
            ]
        )
        for at, key in enumerate(keys)
        if key in order and set(keys[at + 1 :]) <= {"text", "content", "message", "name", "value"}
    ]
    return min(found, key=lambda each: (each[1], each[2], each[0]))[-1] if found else None


def _cells(source: Source, table: InputTable) -> Iterator[tuple[str, Any]]:
    """Yield the first row's values by their paths."""
    if is_json(source):
        objects = json_objects(source)
        _, first = next(objects)
        yield from _leaves(first, (), "0" if next(objects, None) else "*")
    else:
        yield from ((n, table.value(n, 0) if len(table) else "") for n in table.cells.column_names)


def _leaves(value: Any, path: tuple[str, ...], item: str) -> Iterator[tuple[str, Any]]:
    """A file of one object has its rows in a list, so there the first list's `item` is a star."""
    if path and _is_reply(value):  # Its first text may be thinking, and it may call tools.
        yield ".".join(path), value
    elif isinstance(value, dict) and len(path) < _DEPTH:
        for key, child in value.items():
            yield from _leaves(child, (*path, key), item)
    elif isinstance(value, list) and value and len(path) < _DEPTH and not _is_chat(value):
        yield from _leaves(value[0], (*path, item if isinstance(value[0], dict) else "0"), "0")
    else:
        yield ".".join(path), value


def _is_reply(value: Any) -> bool:
    """Tell one message of the assistant's, or its blocks."""
    is_message = isinstance(value, dict) and "role" in value and holds_answer(value)
    return is_message or is_content(value) or (is_chat(value) and _is_responses_output(value))


def _is_responses_output(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(b, dict) and "type" in b for b in value)


def _is_chat(items: list[Any]) -> bool:
    return isinstance(items[0], dict) and "role" in items[0]
