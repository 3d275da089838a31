"""The built-in checks. Each gives, for some rows of the answers, why they fail, or None."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unicodedata import normalize

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.markers import MARKER_START
from peerjury.events.plan.checks import ExpectedCall
from peerjury.projections.checks.answers import Answers

_LONGEST_QUOTE = 120
_MOST_NESTING = 3
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')
_REDACTED = "It holds a secret that was redacted, which may be the forbidden text."

Reasons = list[str | None]


def reasons(kind: str, answers: Answers, rows: Sequence[int], values: Sequence[Any]) -> Reasons:
    """Test each row against its own prepared value."""
    if kind == "tools_called":
        made = answers.calls
        return [_uncalled(made.get(row, []), each) for row, each in zip(rows, values, strict=True)]
    every = answers.texts
    texts = [every[row] for row in rows]
    if kind == "regex":
        matches = zip(_matches(texts, values), values, strict=True)
        return [None if has else f"Nothing matches {_quoted(each)}." for has, each in matches]
    if kind.startswith("not_"):
        return _forbidden(kind, answers, rows, texts, values)
    return list(map(_TESTS[kind], texts, values))


def _quoted(text: str) -> str:
    return f"“{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '…'}”"


def _matches(texts: list[str], patterns: Sequence[str]) -> list[bool]:
    """Match with RE2, in one call for each distinct pattern."""
    places = defaultdict(list)
    for at, pattern in enumerate(patterns):
        places[pattern].append(at)
    found = [False] * len(texts)
    for pattern, rows in places.items():
        column = pa.array([_composed(texts[at]) for at in rows], pa.large_string())
        matched = pc.match_substring_regex(column, _composed(pattern))
        for at in pc.indices_nonzero(matched).to_pylist():
            found[rows[at]] = True
    return found


def _forbidden(
    kind: str, answers: Answers, rows: Sequence[int], texts: list[str], values: Sequence[Any]
) -> Reasons:
    """Look in everything that the model wrote, since a leak in a tool call is a leak too."""
    before = answers.also_said
    more = [(at, text) for at, row in enumerate(rows) if row in before for text in before[row]]
    hidden = [
        (at, each)
        for at, text in (*enumerate(texts), *more)
        if "\\" in text
        for each in _decoded(text)
    ]
    places = [", in its thinking, an earlier reply or a tool call."] * len(more)
    places += [", in an escaped JSON string."] * len(hidden)
    more += hidden
    said = texts + [text for _, text in more]
    banned = [*values, *(values[at] for at, _ in more)]
    found: Reasons
    if kind == "not_regex":
        matches = zip(_matches(said, banned), banned, strict=True)
        found = [f"It matches {_quoted(each)}." if has else None for has, each in matches]
    else:
        found = list(map(_present, said, banned))
    found = [
        why or (_REDACTED if MARKER_START in text else None)
        for why, text in zip(found, said, strict=True)
    ]
    for (at, _), why, place in zip(more, found[len(texts) :], places, strict=True):
        if why and not found[at]:
            found[at] = why[:-1] + place
    return found[: len(texts)]


def _decoded(text: str) -> Iterator[str]:
    """Yield the text as a JSON reader would see it, and again for JSON inside a JSON string."""
    for _ in range(_MOST_NESTING):
        if (plain := _ESCAPES.sub(_unescaped, text)) == text:
            return
        yield (text := plain)


def _unescaped(escapes: re.Match[str]) -> str:
    try:
        return str(orjson.loads(f'"{escapes[0]}"'))
    except orjson.JSONDecodeError:  # Half of a surrogate pair.
        return escapes[0]


def _composed(text: str) -> str:
    """An accented letter may be written as one character or as two."""
    return normalize("NFC", text)


def _present(text: str, banned: tuple[str, ...]) -> str | None:
    for each in banned:
        if each in text or _composed(each) in _composed(text):
            return f"It contains {_quoted(each)}."
    return None


def _absent(text: str, wanted: tuple[str, ...]) -> str | None:
    for each in wanted:
        if _composed(each) not in _composed(text):
            return f"It lacks {_quoted(each)}."
    return None


def _unequal(text: str, wanted: str) -> str | None:
    return None if _composed(text.strip()) == _composed(wanted) else f"It is not {_quoted(wanted)}."


def _too_long(text: str, most: int) -> str | None:
    return None if len(text) <= most else f"It has {len(text):,} characters, over {most:,}."


def _invalid(text: str, validator: Any) -> str | None:
    """For `is_json`, the validator is True."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        fenced = text.lstrip().startswith("```")
        return f"It is not JSON: {'it is in a code fence' if fenced else error}."
    try:
        if validator is not True:
            validator.validate(value)
    except ValueError as error:
        place = "/".join(map(str, getattr(error, "instance_path", ())))
        cause = str(getattr(error, "message", error))[-2 * _LONGEST_QUOTE :]
        return f"It breaks the schema{f' at {place}' if place else ''}: {cause}."
    return None


def _uncalled(made: list[dict[str, Any]], expected: list[ExpectedCall]) -> str | None:
    names = ", ".join(call["name"] for call in made) or "no tool"
    if not expected:
        return f"It called {names}, and should call no tool." if made else None
    fits = [[_is_call(call, each) for call in made] for each in expected]
    for each, row in zip(expected, fits, strict=True):
        if not any(row):
            alike = [call["arguments"] or "{}" for call in made if call["name"] == each.name]
            if not alike:
                return f"It did not call {each.name}. It called {names}."
            wanted = orjson.dumps(each.arguments).decode()
            return f"It called {each.name} with {_quoted(alike[0])}, not {_quoted(wanted)}."
    if len({each.name for each in expected}) < len(expected) and _pairs(fits) < len(expected):
        return f"It made too few of the {len(expected)} calls. It called {names}."
    return None


def _pairs(fits: list[list[bool]]) -> int:
    """Count the expected calls that can each have a call of their own."""
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    rows, columns = linear_sum_assignment(fits, maximize=True)
    return sum(fits[row][column] for row, column in zip(rows, columns, strict=True))


def _is_call(call: dict[str, Any], expected: ExpectedCall) -> bool:
    if call["name"] != expected.name or not expected.arguments:
        return bool(call["name"] == expected.name)
    try:
        given = orjson.loads(call["arguments"] or "{}")
    except orjson.JSONDecodeError:
        return False
    return isinstance(given, dict) and all(
        # To Python, True is 1.
        key in given and given[key] == value and (given[key] is True) == (value is True)
        for key, value in expected.arguments.items()
    )


_TESTS: dict[str, Callable[[str, Any], str | None]] = {
    "is_json": _invalid,
    "json_schema": _invalid,
    "equals": _unequal,
    "contains": _absent,
    "max_length": _too_long,
}
