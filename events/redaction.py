"""Replacing secrets by a marker, before a text is logged or sent to a judge.

An error loses whatever may be a secret. An answer is scored, so it loses only what surely is one:
placeholders, short values and common words stay.
"""

import base64
import glob
import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import orjson
from dotenv import dotenv_values

from peerjury.events.markers import MARKER, MARKER_START
from peerjury.events.secret_patterns import (
    ASSIGNED_SECRET,
    KEY_SHAPES,
    TOKEN_SHAPE,
    URL_PASSWORD,
    is_common,
    is_placeholder,
    is_secret_name,
    is_unmistakable,
    looks_random,
)

_SHORTEST = 6
_SHORTEST_IN_BASE64 = 10
"""A shorter value could turn up by chance in other encoded data."""
_ENOUGH_OF_A_SECRET = 16
"""An error may have been cut short inside a secret, and so many characters give it away."""
_HIDDEN = ("[leaked", "[key]", "**", "${", "{", "<")
"""How a marker, a mask or a variable starts, where a password would stand."""
_TOOL_FIELDS = ("tool_call", "tool_result", "tools")
"""Every text inside these is free, names and ids too."""
_TEXT_FIELDS = {
    *("text", "earlier", "thinking", "reply", "reason", "marks", "message"),
    *("messages", "turns", "system", "context", "content", "metadata", "value"),
    *("reference", "earlier_references", "rubric", "parts", "category", "flags", *_TOOL_FIELDS),
}


class Redactor:
    """Knows the secrets in this process's environment, and in the working folder's `.env`."""

    def __init__(
        self,
        environ: Mapping[str, str] | None = None,
        *,
        folders: Iterable[Path] = (),
        keys: Mapping[str, str] | None = None,
    ) -> None:
        """Add those of another `environ`, of the `.env` in `folders`, and `keys` of any name."""
        variables = [*os.environ.items(), *(environ or {}).items()]
        for folder in (Path(), *folders):
            variables += _env_file(folder / ".env")
        names = {value: name for name, text in variables for value in _secrets_in(name, text)}
        names |= {value: name for name, value in (keys or {}).items()}
        self._values = {value for value in names if len(value) >= 4 and not is_common(value)}
        # The longest first, since one secret may hold another.
        ordered = sorted(self._values, key=lambda value: (-len(value), value))
        known = [(v, echo, _marker(names[v])) for v in ordered for echo in echoes(v)]
        self._in_answers = [(echo, marker) for v, echo, marker in known if is_unmistakable(v)]
        self._in_errors = [(echo, marker) for v, echo, marker in known if len(v) >= _SHORTEST]

    def answer(self, text: str) -> str:
        for echo, marker in self._in_answers:
            if echo in text:
                text = text.replace(echo, marker)
        if "@" in text and "://" in text:
            text = URL_PASSWORD.sub(self._url_in_answer, text)
        return _without_keys(text, placeholders_too=False)

    def error(self, text: str) -> str:
        for echo, marker in self._in_errors:
            text = _without_start_of(echo, marker, text)
        text = _without_keys(text, placeholders_too=True)
        text = TOKEN_SHAPE.sub(_marker("token"), text)
        text = URL_PASSWORD.sub(partial(_hidden, "password"), text)
        return ASSIGNED_SECRET.sub(partial(_hidden, "credential"), text)

    def record(self, record: dict[str, Any], *, whole: bool = False) -> dict[str, Any]:
        """Return an event's record with its free texts redacted, or itself if they are clean."""
        safe = record
        for key in record if whole else _TEXT_FIELDS.intersection(record):
            if (value := self._field(key, record[key])) != record[key]:
                safe = safe | {key: value}
        return safe

    def _field(self, key: str, value: Any) -> Any:
        if isinstance(value, str):
            return self.error(value) if key == "message" else self.answer(value)
        if isinstance(value, dict):
            return self.record(value, whole=key in _TOOL_FIELDS)
        if isinstance(value, (list, tuple)) and (key in _TOOL_FIELDS or _may_hold_text(value)):
            return type(value)([self._field(key, each) for each in value])
        return value

    def _url_in_answer(self, found: re.Match[str]) -> str:
        password = unquote(found["secret"])
        real = looks_random(password) and not is_placeholder(password + " " + found["host"])
        return _hidden("password", found) if real or password in self._values else found[0]


def _may_hold_text(values: Iterable[object]) -> bool:
    """An import has millions of marks, and most have no field of text to look into."""
    for each in values:  # noqa: SIM110 (a generator costs as much as the test)
        if not (isinstance(each, dict) and _TEXT_FIELDS.isdisjoint(each)):
            return True
    return False


def same_but_for_secrets(stored: object, given: object) -> bool:
    """Tell whether a logged value is the given one, with markers where that has secrets."""
    before, now = (orjson.dumps(v, option=orjson.OPT_SORT_KEYS).decode() for v in (stored, given))
    if MARKER_START not in before:
        return before == now
    return fnmatchcase(now, "*".join(map(glob.escape, MARKER.split(before)[::2])))


def echoes(value: str) -> list[str]:
    """Return the ways in which a program may write a value back, the longest first."""
    in_json = [json.dumps(value, ensure_ascii=each)[1:-1] for each in (True, False)]
    in_urls = (quote(value, safe="", errors="replace"), quote_plus(value, errors="replace"))
    written = {value, *in_json, *in_urls, html.escape(value), value.replace("/", "\\/")}
    if len(value) >= _SHORTEST_IN_BASE64:
        written.update(_in_base64(value.encode(errors="replace")))
    return sorted(written, key=lambda echo: (-len(echo), echo))


def _in_base64(value: bytes) -> Iterator[str]:
    """Yield what a value surely becomes inside a longer text, such as `user:password`.

    A character holds six bits, so it depends on the value's place, and its ends on its neighbours.
    """
    for before in range(3):
        encoded = base64.b64encode(bytes(before) + value).decode()
        yield encoded[(8 * before + 5) // 6 : 8 * (before + len(value)) // 6]


def _marker(what: str) -> str:
    return f"{MARKER_START}{what}]"


def _env_file(path: Path) -> list[tuple[str, str]]:
    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except (OSError, ValueError):
        return []  # The commands that need its keys say that it is unreadable.
    return [(name, value) for name, value in values.items() if value]


def _secrets_in(name: str, text: str) -> list[str]:
    urls = URL_PASSWORD.finditer(text) if re.match(r"[\w+:]+://", text) else ()
    passwords = [unquote(url["secret"]) for url in urls if not url["secret"].startswith(_HIDDEN)]
    value = text.strip().removeprefix("Bearer ")
    is_path = value.startswith(("/", "./", "~/")) and os.path.lexists(value)
    return [*passwords, value] if is_secret_name(name) and not is_path else passwords


def _without_keys(text: str, *, placeholders_too: bool) -> str:
    def replaced(what: str, found: re.Match[str]) -> str:
        real = looks_random(found[0]) and (what == "private key" or not is_placeholder(found[0]))
        return _marker(what) if real or placeholders_too else found[0]

    for start, what, shape in KEY_SHAPES:
        if start in text:  # Far quicker than the pattern, and seldom true.
            text = shape.sub(partial(replaced, what), text)
    return text


def _without_start_of(secret: str, marker: str, text: str) -> str:
    first, *rest = text.split(secret[:_ENOUGH_OF_A_SECRET])
    tail = secret[_ENOUGH_OF_A_SECRET:]
    ends = (part[len(os.path.commonprefix([part, tail])) :] for part in rest)  # noqa: RUF071
    return marker.join([first, *ends])


def _hidden(what: str, found: re.Match[str]) -> str:
    """Replace the group `secret`, unless it is hidden already."""
    if found["secret"].startswith(_HIDDEN):
        return found[0]
    start, end = (place - found.start() for place in found.span("secret"))
    return f"{found[0][:start]}{_marker(what)}{found[0][end:]}"
