"""Why a ballot failed."""

import re

from peerjury.events.schema import WorkFailed

COPIED = "copied"
"""The reason of a ballot whose only verdict was one that a judged text asks for."""

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|too (long|large)|input token count|HTTP 413",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _](filter|(management )?policy)|flagged|safety", re.IGNORECASE)


def is_too_long(message: str) -> bool:
    """Tell the one kind of rejection that comes many in a row from a sound account."""
    return _TOO_LONG.search(message) is not None


def is_caused_by_an_answer(failed: WorkFailed) -> bool:
    """Tell whether the same judge may well score the ballot's other answers without one of them."""
    if failed.reason == "rejected":
        return is_too_long(failed.message) or _FILTERED.search(failed.message) is not None
    return failed.reason in ("too_long", "refusal", COPIED)
