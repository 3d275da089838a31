"""JSON Lines and lists of objects, read as rows."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from peerjury.datasets.tables.cells import (
    CHUNK_ROWS,
    MAX_NESTING,
    TEXT,
    Chunk,
    as_text,
    column_names,
)
from peerjury.datasets.tables.files import (
    Source,
)
from peerjury.events.errors import BadInput

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")


def is_json(source: Source) -> bool:
    if source.memory:
        return not source.is_arrow
    named = {".json", ".jsonl", ".ndjson"} & {
        suffix.lower() for suffix in source.path.suffixes[-2:]
    }
    start = source.start.decode(source.encoding, "ignore")
    return bool(_JSON_START.match(start) or (named and start.lstrip().startswith(tuple("{[/`"))))


def object_chunks(
    path: Path, objects: Iterator[tuple[int, dict[str, Any]]], expect: Collection[str]
) -> Iterator[Chunk]:
    """Make a row of each object, which comes with its line."""
    spelled: dict[tuple[str, ...], list[str]] = {}
    while batch := list(islice(objects, CHUNK_ROWS)):
        columns: dict[str, list[str | None]] = {}
        for row, (line, found) in enumerate(batch):
            if (keys := tuple(found)) not in spelled:
                spelled[keys] = column_names(f"{path} line {line}", keys, expect)
            for name, value in zip(spelled[keys], found.values(), strict=True):
                if name not in columns:
                    column_names(path, [""] * (len(columns) + 1), ())
                    columns[name] = [None] * len(batch)
                if expect and name not in expect and isinstance(value, list | dict):
                    continue
                try:
                    columns[name][row] = as_text(value)
                except RecursionError:
                    raise _too_deep(path, line) from None
        cells = {name: pa.array(column, TEXT) for name, column in columns.items() if name}
        yield Chunk(pa.table(cells), [line for line, _ in batch])


def json_objects(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of JSON Lines, an array or a series of indented ones, with its line."""
    if source.memory:
        # Copies, since a tool's reader may take keys out of them.
        yield from ((at, dict(row)) for at, row in enumerate(source.memory.rows or (), 1) if row)
        return
    # Not orjson, which refuses NaN and half a surrogate pair, and rounds ids past 64 bits.
    decode = json.JSONDecoder().raw_decode
    with source.text() as file:
        for number, line in enumerate(file, 1):
            text = line.strip().lstrip("\ufeff")
            if not text or text.startswith(("//", "```")):
                continue
            if text == "{" or text.startswith("[") or (number == 1 and not text.endswith("}")):
                yield from _objects_in(source.path, line + file.read(), number, decode)
            else:
                yield from _objects_in(source.path, text, number, decode)


def first_object(source: Source) -> dict[str, Any]:
    """Return an empty one for a file that is not JSON."""
    return next(json_objects(source), (0, {}))[1] if is_json(source) else {}


def json_value(content: bytes, place: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{place} is not valid JSON ({error}). Copy the file again.") from None


def _objects_in(
    path: Path, text: str, first_line: int, decode: Callable[[str, int], tuple[Any, int]]
) -> Iterator[tuple[int, dict[str, Any]]]:
    text = text.strip().removesuffix("```").rstrip()
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("[") and not text.endswith("]"):
        raise BadInput(
            f"{path} line {first_line} opens a JSON list that is never closed. Copy the file "
            "again if it was cut, or write one object a line."
        )
    at, end = (1, len(text) - 1) if text.startswith("[") else (0, len(text))
    line, counted = first_line, 0
    while at < end and (at := _BETWEEN_OBJECTS.match(text, at).end()) < end:  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        counted = at
        try:
            found, at = decode(text, at)
        except RecursionError:
            raise _too_deep(path, line) from None
        except ValueError as error:
            at = getattr(error, "pos", at)
            line += text.count("\n", counted, at)
            raise BadInput(
                f"{path} line {line} is not valid JSON, near {text[max(at - 20, 0) : at + 20]!r} "
                f"({getattr(error, 'msg', 'a number is too long')}). Fix or remove it."
            ) from None
        if not isinstance(found, dict):
            raise BadInput(
                f"{path} line {line} holds {text[counted:at][:40]!r}, not a JSON object. Write "
                'each row as {"column": value, ...}.'
            )
        if found:
            yield line, found


def _too_deep(path: Path, line: int) -> BadInput:
    return BadInput(f"{path} line {line} is nested over {MAX_NESTING} levels deep. Flatten it.")
