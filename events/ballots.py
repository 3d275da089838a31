"""Whether a ballot, or any other call, failed because of what its prompt held."""

import re

from peerjury.events.schema import WorkFailed

COPIED = "copied"
"""The reason of a ballot whose only verdict was one that a judged text asks for."""
GAVE = "; it gave "
"""In the message of an unreadable ballot, this leads to a score that was not valid."""

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|too (long|large)|input token count|HTTP 413",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management)|usage polic|moderation|flagged|safety", re.IGNORECASE
)


def is_too_long(message: str) -> bool:
    """Tell the one kind of rejection that comes many in a row from a sound account."""
    return _TOO_LONG.search(message) is not None


def is_prompts_fault(message: str) -> bool:
    return is_too_long(message) or _FILTERED.search(message) is not None


def is_caused_by_an_answer(failed: WorkFailed) -> bool:
    """Tell whether the same judge may well score the ballot's other answers without one of them."""
    if failed.reason == "rejected":
        return is_prompts_fault(failed.message)
    return failed.reason in ("too_long", "refusal", COPIED)
