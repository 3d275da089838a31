"""Whether a ballot, or any other call, failed because of what its prompt contained."""

import re
from collections.abc import Collection, Iterable

from peerjury.events.base import digest
from peerjury.events.schema import Record

COPIED = "copied"
"""The reason of a ballot whose only verdict was one that a judged text asks for."""
NO_MEDIA = "no_media"
"""The reason of a ballot that was not sent, because the bytes of its media were never given."""
GAVE = "; it gave "
"""In the message of an unreadable ballot, this leads to a score that was not valid."""
BY_AN_ANSWER = "One of the ballot's answers may be the cause."
"""Ends the message of a ballot whose answers are then scored one at a time. Earlier releases never
wrote it, so their finished runs need no further calls."""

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


def is_caused_by_an_answer(reason: str, message: str) -> bool:
    """Tell whether the same judge may well score a ballot's other answers without one of them."""
    if reason == "rejected":
        return is_prompts_fault(message)
    return reason in ("too_long", "refusal", "unreadable", COPIED, NO_MEDIA)


def alone_id(judge: str, question: str | None, repeat: int, author: str, trial: int = 0) -> str:
    """Return the id of the work that scores one answer of a failed ballot."""
    return digest("alone", judge, question, repeat, author, *([trial] if trial else []))


def is_split(failure: Record) -> bool:
    return failure.get("mode") == "blind" and bool(failure["message"].endswith(BY_AN_ANSWER))


def parts_of(failure: Record) -> set[str]:
    """Return the ids of the work that stands in for a failed ballot."""
    if not is_split(failure):
        return set()
    about = failure["model"], failure.get("question"), failure.get("repeat", 0)
    return {alone_id(*about, author, failure.get("trial", 0)) for author in failure["subjects"]}


def counted_once(failures: Iterable[Record], scored: Collection[str]) -> list[Record]:
    """Keep a split ballot if all of it was lost, and otherwise its lost parts.

    `scored` has the `alone_id` of each answer that has its mark after all.
    """
    left = [f for f in failures if not any(w in scored for w in (f["work_id"], *parts_of(f)))]
    whole = set().union(*map(parts_of, left))
    return [each for each in left if each["work_id"] not in whole or each["reason"] == COPIED]
