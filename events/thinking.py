"""The markers that models put around their thinking, and an answer without it."""

import re

_NAMES = "think|thinking|thought|thoughts|reasoning|analysis|reflection|scratchpad|seed:think"
OPENS = (
    rf"<(?:{_NAMES})(?:\s[^<>]{{0,80}}+)?>|\[THINK\]|◁think▷|<\|begin_of_thought\|>"
    r"|<\|channel\|>analysis"
)
CLOSES = rf"</(?:{_NAMES})\s?>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final"

_OPENING = re.compile(rf"[\s\ufeff]*+(?:<\|start\|>assistant)?({OPENS})", re.I)
_UNQUOTED_OPENING = re.compile(rf"""(?<![`'"])(?:{OPENS})""", re.I)
_CLOSING = re.compile(rf"(?:{CLOSES})(?:<\|message\|>)?", re.I)
_NAME = re.compile(rf"\b(?:{_NAMES})\b", re.I)
_END_OF_TURN = re.compile(r"<\|(?:return|end)\|>\s*\Z")
_LINE_ENDS = re.compile(r"[ \t]*+(?:[\r\n]|\Z)")
_SENTENCE_STARTS = re.compile(r" ?[\w*#{$]")
_LOOK_BACK = 400
"""Enough of a line to see the quote that a marker stands in, and it keeps reading linear."""


def without_thinking(reply: str) -> str:
    """Return a reply without the thinking that opens it. Markers anywhere else are its own text.

    Thinking that never ends leaves nothing.
    """
    at = 0 if _OPENING.match(reply) else _end_of_unopened(reply)
    while opening := _OPENING.match(reply, at):
        at = _end_of_opened(reply, opening)
    return _END_OF_TURN.sub("", reply[at:]).lstrip() if at else reply


def dropped_thinking(*replies: str | None) -> str | None:
    """Return the thinking that opens these replies. It is no part of an answer, but it was sent."""
    whole = ((each, without_thinking(each)) for each in replies if each)
    opening = (each.rpartition(rest)[0] if rest else each for each, rest in whole if rest != each)
    return "\n".join(opening) or None


def _end_of_opened(reply: str, opening: re.Match[str]) -> int:
    name, quoted = _name(opening[1]), None
    for closing in _CLOSING.finditer(reply, opening.end()):
        if _name(closing[0]) == name:
            if not _is_quoted(closing) or _OPENING.match(reply, closing.end()):
                return closing.end()
            quoted = quoted or closing
    return quoted.end() if quoted else len(reply)


def _end_of_unopened(reply: str) -> int:
    """Some chat templates put the opening marker in the prompt, so only the closing one comes."""
    fences = at = 0
    for closing in _CLOSING.finditer(reply):
        fences += reply.count("```", at, closing.start())
        at = closing.end()
        if fences % 2 == 0 and not _is_quoted(closing) and _parts_sentences(closing):
            return 0 if _UNQUOTED_OPENING.search(reply, 0, closing.start()) else at
    return 0


def _name(marker: str) -> str | None:
    """Return what an opening marker shares with its closing one."""
    if marker.startswith("<|"):
        return "channel" if "channel" in marker.lower() else "of_thought"
    name = _NAME.search(marker)
    return name[0].lower() if name else None


def _line_before(marker: re.Match[str]) -> str:
    return marker.string[max(marker.start() - _LOOK_BACK, 0) : marker.start()].rpartition("\n")[2]


def _is_quoted(marker: re.Match[str]) -> bool:
    """Tell whether a quote that is open on the marker's line closes right after it."""
    quote = marker.string[marker.end() : marker.end() + 1]
    return quote in ("'", '"', "`") and quote in _line_before(marker)


def _parts_sentences(marker: re.Match[str]) -> bool:
    """Tell whether a marker stands between two texts, not inside a sentence or a line of code."""
    reply, line = marker.string, _line_before(marker)
    if line.endswith((" ", "\t")) and not line.rstrip().endswith((".", "!", "?")):
        return False
    if _LINE_ENDS.match(reply, marker.end()) or marker[0].endswith("<|message|>"):
        return True
    if line.count("`") % 2 or line.count('"') % 2 or line.endswith(("'", "*", "(")):
        return False
    if not line and reply.startswith(" ", marker.end()):
        return reply[marker.end() + 1 : marker.end() + 2].isupper()
    return _SENTENCE_STARTS.match(reply, marker.end()) is not None
