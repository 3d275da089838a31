"""Reading what a check compares with, from the rules or from a cell."""

import ast
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from peerjury.events.plan.checks import Check, ExpectedCall
from peerjury.projections.checks.keywords import refuse_unknown_keywords


def prepared(kind: str, value: Any) -> Any:
    """Return the value as its test takes it. Raises `ValueError` with what is wrong."""
    return _READERS[kind](value) if kind in _READERS else value


def _json(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return None


def _texts(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value


def _list_in(cell: str) -> Any:
    """Read a list as JSON, or as pandas writes one."""
    if cell.startswith("["):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return _json(cell) or ast.literal_eval(cell)
    return None


def _texts_in_cell(kind: str, cell: str) -> str | tuple[str, ...]:
    items = _list_in(cell.strip())
    if not isinstance(items, list) or not all(isinstance(i, str | int | float) for i in items):
        return cell
    # `[1]` is a citation to look for, but a list of forbidden numbers must not pass as one text.
    has_numbers = not all(isinstance(each, str) for each in items)
    if has_numbers and (kind == "contains" or len(items) == 1):
        return cell
    return tuple(filter(None, map(str, items)))


def _pattern(pattern: str) -> str:
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{error}. Patterns are RE2: no lookaround or backreference") from None
    return pattern


def _length(value: int | str) -> int:
    if not (digits := str(value).strip().removesuffix(".0")).isdecimal():
        raise ValueError(f"{value!r} is no length. Give a whole number of characters")
    return int(digits)


def _validator(schema: dict[str, Any] | str) -> Any:
    import jsonschema_rs  # Only this kind of check needs it.

    if not isinstance(read := _json(schema) if isinstance(schema, str) else schema, dict):
        raise ValueError("the schema is not a JSON object")
    refuse_unknown_keywords(read)
    try:
        # These patterns match in linear time, so that none can hang a report.
        return jsonschema_rs.validator_for(
            read, offline=True, validate_formats=True, pattern_options=jsonschema_rs.RegexOptions()
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise ValueError(
            f"the schema is invalid: {cause}. It can refer to nothing outside itself, and its "
            "patterns have no lookaround or backreference"
        ) from None


def _calls(value: str | tuple[str | ExpectedCall, ...]) -> list[ExpectedCall]:
    if isinstance(value, str):
        if value.lstrip().startswith(("[", "{")):
            items = _json(value)
        else:
            items = [name for name in value.split(",") if name.strip()]
        try:
            listed = Check(tools_called=[items] if isinstance(items, dict) else items)
        except ValidationError:
            raise ValueError("give a JSON list of names, or of {name, arguments}") from None
        value = listed.given["tools_called"]
    return [ExpectedCall(name=each) if isinstance(each, str) else each for each in value]


_READERS: dict[str, Callable[[Any], Any]] = {
    "json_schema": _validator,
    "equals": str.strip,
    "contains": _texts,
    "not_contains": _texts,
    "regex": _pattern,
    "not_regex": _pattern,
    "max_length": _length,
    "tools_called": _calls,
}


def prepared_cell(kind: str, cell: str) -> Any:
    return prepared(kind, _texts_in_cell(kind, cell) if kind.endswith("contains") else cell)
