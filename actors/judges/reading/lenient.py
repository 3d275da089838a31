"""JSON as models write it: loose quotes and commas, comments, and ends that were cut off.

The text is parsed as it stands, never rewritten, so no repair can damage a string. Reading takes
linear time. A number or string that may be incomplete is left out.
"""

import re
from dataclasses import dataclass

from peerjury.events.base import storable

MAX_DEPTH = 64

_KEY = (
    r"""(?:"(?:[^"\\\n]|\\.){0,200}+"|'[^'\n]{0,200}+'|[“”][^“”"\n]{0,200}+[“”"]|\w[\w -]{0,40}+)"""
)
_MEMBER = rf"{_KEY}\s*+[:：]"
_COMMENT = r"//|/\*|#\s"
_CUT_KEY = r"""["'“]?[\w ]{0,40}+["'”]?\s*+\Z"""

OPENING = rf"""\{{\s*+(?:{_MEMBER}|{_COMMENT})|\[\s*+(?=["'“]|\{{\s*+{_MEMBER})"""
"""Where a value worth reading starts. Braces in prose, code and formulas mostly do not match."""

_OBJECT = re.compile(rf"\{{\s*+{_MEMBER}")
_GAP = re.compile(r"(?:[\s\ufeff\u200b]++|(?://|#\s)[^\n]*+|/\*.*?(?:\*/|\Z))*+", re.S)
_BARE_KEY = re.compile(r"[^\W\d][\w -]{0,40}+|\d{1,9}+(?=\s*+[:：])")
_BARE = re.compile(r"""(?:(?!//|/\*|</|#\s)[^,，{}\[\]"“\n])++""")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_QUOTES = {
    '"': re.compile(r'\\.|"', re.S),
    "'": re.compile(r"\\.|'", re.S),
    "“": re.compile(r'\\.|[”“"]', re.S),
    "”": re.compile(r'\\.|[”“"]', re.S),
    "‘": re.compile(r"\\.|[‘’]", re.S),
}
# A quote ends its string only if what follows could follow a string in that place.
_AFTER_KEY = re.compile("")
_AFTER_MEMBER = re.compile(
    rf"""\s*+(?:\Z|\}}(?!")|{_COMMENT}|(?=["“]){_MEMBER}"""
    rf"""|[,，][\s,]*+(?:\}}|{_MEMBER}|{_COMMENT}|{_CUT_KEY}|\.\.\.))"""
)
_AFTER_ITEM = re.compile(
    rf"""\s*+(?:\Z|\]|{_COMMENT}|[,，]\s*+(?:["'“\[\]{{0-9-]|true|false|null|{_COMMENT}|\Z))"""
)
_END = re.compile(r"\s*+\Z")
_BRACE = re.compile("[{}]")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.S)
_ESCAPED = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))
# LaTeX commands that start like one of JSON's escapes. Nobody means a tab and then "imes".
_SURE_LATEX = re.compile(
    r"[bf][a-z]{2}|t(?:imes|heta|frac|ilde|riangle|herefore|ext(?:[a-z]{0,6}\{|style))"
    r"|r(?:ight|angle|floor|ceil|ho(?![a-z]))|n(?:abla|(?:eq|otin|leq|geq|mid)(?![a-z]))"
)
# These could also be a tab or a new line before a short word.
_LATEX = re.compile(
    rf"{_SURE_LATEX.pattern}|[bf][a-z]|text"
    r"|(?:t(?:a[un]|anh|op?)|rm|n(?:e(?![).:])|eg|u|ot))(?![a-z])"
)
_FORMULA = re.compile(r"\$[^\s$\d][^$]{0,400}+\$(?!\d)|\$\d[^$]{0,400}+(?<=[\w})])\$(?!\d)")


@dataclass(frozen=True)
class Repeated:
    """What an object holds for a key that it gives more than once, with different values."""

    values: list[object]


_NOTHING = object()


class Parser:
    """Reads values from one text.

    After `read`, `at` is where it stopped. `tangled` says that the value cannot be trusted,
    because it nests too deep or one of its strings runs into other JSON.
    """

    def __init__(self, text: str, *, not_in_strings: re.Pattern[str]) -> None:
        """`not_in_strings` matches what shows that a malformed string was in fact abandoned."""
        self._text, self._abandoned = text, not_in_strings
        self.at = 0
        self._broken = self.tangled = False

    def read(self, start: int) -> object:
        """Return the object or array at `start`, as far as it can be read."""
        self.at, self._broken, self.tangled = start, False, False
        return self._value(0, _AFTER_ITEM)

    def _give_up(self, at: int) -> object:
        self.at, self._broken, self.tangled = at, True, True
        return _NOTHING

    def _next(self) -> str:
        gap = _GAP.match(self._text, self.at)
        self.at = gap.end() if gap else self.at
        return self._text[self.at : self.at + 1]

    def _value(self, depth: int, after: re.Pattern[str]) -> object:
        first = self._next()
        if first in ("{", "["):
            if depth == MAX_DEPTH:
                return self._give_up(self.at)
            self.at += 1
            return self._object(depth + 1) if first == "{" else self._array(depth + 1)
        if first in _QUOTES:
            return self._string(after)
        found = _BARE.match(self._text, self.at)
        if found:
            self.at = found.end()
        if not found or _END.match(self._text, self.at):
            self._broken = True
            return _NOTHING
        return _scalar(found[0].strip())

    def _object(self, depth: int) -> dict[str, object]:
        members: list[tuple[str, object]] = []
        parted = True
        while not self._broken and (first := self._next()):
            if first in ",，}":
                self.at += 1
                if first == "}":
                    break
                parted = True
                continue
            # A missing comma is forgiven only before a quote: a bare word may be prose again.
            key = self._key(first) if parted or first in _QUOTES else None
            parted = False
            if key is None or self._next() not in (":", "："):
                self._broken = True
                # In `"score": 7,5` the 7 is only part of the value. A cut key casts no such doubt.
                cut = key is not None and self.at == len(self._text)
                if members and not cut and not isinstance(members[-1][1], dict | list):
                    members.pop()
                break
            self.at += 1
            if (value := self._value(depth, _AFTER_MEMBER)) is not _NOTHING:
                members.append((key, value))
        return _gathered(members)

    def _key(self, first: str) -> str | None:
        if first in _QUOTES:
            key = self._string(_AFTER_KEY)
            return key if isinstance(key, str) else ""
        if found := _BARE_KEY.match(self._text, self.at):
            self.at = found.end()
            return found[0].strip()
        return None

    def _array(self, depth: int) -> list[object]:
        items: list[object] = []
        while not self._broken and (first := self._next()):
            if first in ",，]":
                self.at += 1
                if first == "]":
                    break
            elif (value := self._value(depth, _AFTER_ITEM)) is not _NOTHING:
                items.append(value)
        return items

    def _string(self, after: re.Pattern[str]) -> object:
        text, start = self._text, self.at + 1
        quotes, at, loose = _QUOTES[text[self.at]], start, False
        while found := quotes.search(text, at):
            previous, at = at, found.end()
            if len(found[0]) == 2:
                continue
            if after.match(text, at):
                if loose and (sign := self._abandoned.search(text, start, at)):
                    return self._give_up(sign.start())
                self.at = at
                return _unescaped(text[start : at - 1])
            loose = True
            if sign := self._abandoned.search(text, previous, at):
                return self._give_up(sign.start())
            brace = text.rfind("{", previous, at)
            pasted = brace >= 0 and _OBJECT.match(text, brace)
            if pasted and (at := self._past_object(brace)) == brace:
                return self._give_up(brace)
        if sign := self._abandoned.search(text, start):
            return self._give_up(sign.start())
        if _OBJECT.search(text, start):
            return self._give_up(len(text))
        self.at, self._broken = len(text), True
        return _NOTHING

    def _past_object(self, start: int) -> int:
        """Skip JSON that was pasted into a string unescaped, so that its keys are not ours."""
        text, abandoned = self._text, self._abandoned
        depth, at = 0, start
        for brace in _BRACE.finditer(text, start):
            if abandoned.search(text, at, brace.start()) or abandoned.match(text, brace.start()):
                return at
            at = brace.end()
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return at
        return len(text)


def _gathered(members: list[tuple[str, object]]) -> dict[str, object]:
    gathered: dict[str, object] = {}
    for key, value in members:
        earlier = gathered.setdefault(key, value)
        if isinstance(earlier, Repeated):
            earlier.values.append(value)
        elif earlier is not value and (type(earlier), earlier) != (type(value), value):
            gathered[key] = Repeated([earlier, value])
    return gathered


def _scalar(token: str) -> object:
    """Return a number, a constant, or else the token as text, such as `8/10` or `NaN`."""
    if len(token) <= 40 and (number := _NUMBER.fullmatch(token)):
        return float(token) if number[1] or number[2] else int(token)
    return _WORDS.get(token, storable(token))


def may_hold_latex(raw: str) -> bool:
    """Tell whether a strict reading could turn a command, such as `\\frac`, into a control code."""
    return any(_LATEX.match(raw, escape.start(1)) for escape in _ESCAPE.finditer(raw))


def _is_unescaped_latex(raw: str) -> bool:
    escapes = list(_ESCAPE.finditer(raw))
    for escape in escapes:
        unknown = len(escape[1]) == 1 and escape[1] not in _ESCAPED
        if unknown or _SURE_LATEX.match(raw, escape.start(1)):
            return True
    # A writer who doubled one backslash doubled them all.
    doubled = any(escape[1] == "\\" for escape in escapes)
    return bool(escapes) and not doubled and _FORMULA.search(raw) is not None


def _unescaped(raw: str) -> str:
    latex = _is_unescaped_latex(raw)

    def decode(escape: re.Match[str]) -> str:
        if len(code := escape[1]) == 5:
            return chr(int(code[1:], 16))
        if latex and _LATEX.match(raw, escape.start(1)):
            return escape[0]
        return _ESCAPED.get(code, escape[0])

    return storable(_ESCAPE.sub(decode, raw))
