"""The errors that callers catch. Every message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class PeerjuryError(Exception):
    """Something failed that peerjury can explain. The command line exits with status 1."""


class BadInput(PeerjuryError, ValueError):
    """A plan, rule, table or argument is wrong. The command line exits with status 2."""


class LogDamaged(PeerjuryError):
    """A run's log is not what was written."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that points from a mistyped name to the known ones."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none; remove it."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."
