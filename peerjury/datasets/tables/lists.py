"""Lists that are written in one cell."""

import ast
import json
import re

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PRINTED_LIST = re.compile(rf"\[(?:\s*(?:{_QUOTED}),?)*\s*\]")


def listed_in(cell: str) -> list[object] | None:
    """Read a list from JSON, or as Python prints one, which is how pandas saves it in a CSV."""
    cell = cell.strip()
    try:
        try:
            value = json.loads(cell)
        except ValueError:
            value = printed_list(cell) or ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None


def printed_list(cell: str) -> list[object] | None:
    """Read a list of texts as Python prints it, or NumPy, which puts no commas."""
    if not _PRINTED_LIST.fullmatch(cell):
        return None
    return [ast.literal_eval(item) for item in re.findall(_QUOTED, cell)]
