"""Text that is safe to print, and the one JSON encoding of every result."""

import re

import orjson

# Control codes other than tab and newline, and the marks that reorder what a terminal shows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    shown = text.replace("\r\n", "\n")
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), shown)


def as_json(result: object) -> str:
    """Encode dataclasses, mappings and NumPy numbers. NaN and infinities become null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(result, option=options).decode()
