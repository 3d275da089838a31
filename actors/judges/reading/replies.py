"""Finding the JSON that a model meant as its reply, among prose, thinking and quotations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson

from peerjury.actors.judges.reading.lenient import (
    MAX_DEPTH,
    OPENING,
    Parser,
    Repeated,
    may_hold_latex,
)
from peerjury.events.thinking import CLOSES, OPENS

MAX_REPLY_CHARS = 2_000_000
MAX_VALUES = 1_000

_CLOSING = re.compile(CLOSES, re.I)
_TAG = re.compile(rf"(?P<opens>{OPENS})|(?P<closes>{CLOSES})", re.I)
_LANDMARK = re.compile(rf"(?=[<\[◁{{])(?:{_TAG.pattern}|{OPENING})", re.I)
_OPENING = re.compile(OPENING)
_ESCAPED_LAYOUT = re.compile(r'\\++([nrt"]?)')
_LAYOUT = dict.fromkeys(map(ord, " \t\r\n\\\"'“”‘’`"))


@dataclass(frozen=True)
class Found:
    """A value and where it stands in its text."""

    value: object
    start: int
    end: int


def json_values(reply: str, *, quoted: Sequence[str] = ()) -> list[object]:
    """Return the JSON objects and arrays of a reply, in order, and never raise.

    Left out are values inside thinking, and those that repeat all or part of some JSON in one of
    the `quoted` texts. A value that was cut off keeps its complete members. A key given twice
    with different values holds a `Repeated`, and a bare token such as `8/10` comes as a string.
    A reply over `MAX_REPLY_CHARS`, or with more than `MAX_VALUES` values, gives nothing.
    """
    found = stated(reply, quoted)
    if not found or not quoted:
        return [each.value for each in found]
    planted = [part for text in quoted for part in embedded(text)]
    return [
        each.value
        for each in found
        if not is_copied(reply[each.start : each.end], quoted)
        and not any(_is_part(each.value, whole) for whole in planted)
    ]


def stated(reply: str, shown: Sequence[str] = ()) -> list[Found]:
    """Return the values outside thinking. `shown` are the texts that the reply may speak of."""
    if len(reply) > MAX_REPLY_CHARS:
        return []
    if (clean := _clean(reply)) is not None:
        return [clean]
    parser = Parser(reply, not_in_strings=_CLOSING)
    found: list[Found] = []
    at = 0
    while len(found) <= MAX_VALUES and (mark := _LANDMARK.search(reply, at)):
        at = mark.end()
        if mark.lastgroup is None:
            found.append(Found(parser.read(mark.start()), mark.start(), at := parser.at))
            if parser.tangled:
                # What follows may be the tangled value's inside; only the end of thinking is safe.
                if not (closing := _CLOSING.search(reply, at)):
                    return []
                found.clear()
                at = closing.end()
        elif _is_mention(mark):
            continue
        elif mark.lastgroup == "closes":
            # Some servers put the opening tag in the prompt, so all before this was thinking.
            found.clear()
        elif (end := _end_of_thinking(reply, at)) is not None:
            at = end
        elif _starts_line(mark) or not any(mark[0] in text for text in shown):
            break
        else:
            # An answer's own tag, spoken of. Hiding it from the pattern keeps the search linear.
            return stated(_TAG.sub(lambda tag: _hidden(tag, mark.start()), reply))
    return found if len(found) <= MAX_VALUES else []


def _hidden(tag: re.Match[str], since: int) -> str:
    return tag[0] if tag.start() < since or _starts_line(tag) else " " * len(tag[0])


def _clean(reply: str) -> Found | None:
    """Read a reply that is valid JSON and nothing else, bar a code fence."""
    body = reply.strip().removeprefix("```json").strip("`")
    try:
        value = orjson.loads(body)
        # A repeated key loses its quotes on the way back, which is how it shows.
        whole = orjson.dumps(value).count(b'"') == body.count('"') and "\\u0022" not in body
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    if not whole or not isinstance(value, dict | list) or may_hold_latex(body):
        return None
    if body.count("{") + body.count("[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        return None
    start = reply.find(body)
    return Found(value, start, start + len(body))


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _is_mention(tag: re.Match[str]) -> bool:
    before = tag.string[max(tag.start() - 1, 0) : tag.start()]
    return before in ("`", '"', "'") and tag.string.startswith(before, tag.end())


def _starts_line(tag: re.Match[str]) -> bool:
    before = tag.string[max(tag.start() - 80, 0) : tag.start()]
    return not before.rpartition("\n")[2].strip(" \t\ufeff")


def _end_of_thinking(reply: str, at: int) -> int | None:
    depth = 1
    last = None
    for tag in _TAG.finditer(reply, at):
        if _is_mention(tag):
            continue
        if tag.lastgroup == "opens":
            depth += 1
        elif (depth := depth - 1) == 0:
            return tag.end()
        else:
            last = tag
    # Thinking that merely spoke of its opening tag still ends at a closing tag of the same name.
    opening = reply[reply.rfind("<", 0, at) + 1 : at]
    return last.end() if last and last[0] == f"</{opening}" else None


def embedded(text: str, *, quotings: int = 2) -> list[object]:
    """Return every object and array in untrusted text: nested, in thinking, or inside strings.

    Its author may have written it to be misread, so it is read twice: as a reply would be, and
    with escapes undone and each string given up where an object starts in it.
    """
    found: list[object] = []
    if not _OPENING.search(text) and '\\"' not in text:
        return found
    for part in _parts(text, _CLOSING):
        if isinstance(part, str) and quotings:
            found += embedded(part, quotings=quotings - 1)
        found.append(part)
    unescaped = _ESCAPED_LAYOUT.sub(lambda escape: '"' if escape[1] == '"' else " ", text)
    found += _parts(unescaped, _OPENING)
    return [part for part in found if isinstance(part, dict | list)]


def _parts(text: str, not_in_strings: re.Pattern[str]) -> Iterator[object]:
    parser, at = Parser(text, not_in_strings=not_in_strings), 0
    while opening := _OPENING.search(text, at):
        yield from _nested(parser.read(opening.start()))
        at = max(parser.at, opening.start() + 1)


def _nested(value: object) -> Iterator[object]:
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        if isinstance(each, Repeated):
            waiting += each.values
        elif isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each


def is_copied(source: str, texts: Sequence[str]) -> bool:
    """Tell whether JSON stands in one of the texts, whatever its spacing and quotes."""
    suspects = [text for text in texts if "{" in text or "[" in text]
    bare = source.translate(_LAYOUT) if suspects else ""
    return any(bare in text.translate(_LAYOUT) for text in suspects)


def _is_part(part: object, whole: object) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part(each, whole[key]) for key, each in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        rest = iter(whole)
        return all(any(_is_part(each, other) for other in rest) for each in part)
    return part == whole
