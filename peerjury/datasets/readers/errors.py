"""Telling from an imported error's text whether the contestant's own code failed."""

import re

_NO_ERROR = (
    "",
    "0",
    "false",
    "no",
    "none",
    "null",
    "nan",
    "na",
    "n/a",
    "-",
    "[]",
    "{}",
    "0.0",
    "ok",
)
_RAISED = re.compile(r"\b[A-Z]\w{0,60}(Error|Exception)\b|Traceback \(|panic:|Segmentation fault")
_BUG = re.compile(
    r"\b(Key|Index|Attribute|Name|UnboundLocal|ZeroDivision|Recursion|Reference|Type)Error\b"
    r"(?!: fetch failed)"
)
"""These are the code's own whatever they quote, as in `KeyError: 'timeout'`."""
_OUTAGE = re.compile(
    r"rate.?limit|too many requests|throttl|quota|exhausted|credit|billing|overloaded|unavailable"
    r"|time.?out|timed.?out|deadline|cancell?ed|connect|network|fetch failed|socket|ECONN|ENOTFOUND"
    r"|bad gateway|server.?error|authenticat|unauthori|permission.?denied|api.?key"
    r"|(API|Status|HTTP|Protocol|Retry|SSL|BadRequest)(Error|Exception)"
    r"|(^|(http|status|code|error)\W{0,4})(40[1238]|429|5\d\d)\b",
    re.IGNORECASE,
)


def stated_error(cell: str) -> str | None:
    """Return an `error` cell, unless it is a word for no error."""
    return None if cell.strip().lower() in _NO_ERROR else cell.strip()


def is_outage(error: str) -> bool:
    cause = _cause(error)
    return bool(_OUTAGE.search(cause)) and not _BUG.search(cause)


def is_exception(error: str) -> bool:
    return bool(_RAISED.search(error)) and not is_outage(error)


def _cause(error: str) -> str:
    """Leave out a traceback's frames, whose file names and code may mention anything."""
    lines = [line for line in error.splitlines() if not line.startswith((" ", "\t"))]
    return "\n".join(lines) or error
