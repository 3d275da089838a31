"""Reading the winner of a pairwise ballot. A doubtful reply has none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from peerjury.actors.judges.reading.ballots import (
    NOT_THE_VERDICT,
    PLACEHOLDER,
    REASON_KEYS,
    alias,
    fields_of,
)
from peerjury.actors.judges.reading.errors import Copied, Unreadable
from peerjury.actors.judges.reading.replies import embedded, is_copied, stated

Winner = Literal["first", "second", "tie"]

_WINNERS: dict[str, Winner] = {"a": "first", "b": "second", "tie": "tie", "draw": "tie"}
_LOSER: dict[Winner | None, list[int]] = {"first": [1], "second": [0]}
_IN_WORDS = re.compile(r"winner(?:\W{1,8}+(?:is|answer)\b){0,2}\W{1,8}+(a|b|tie|draw)\b", re.I)


@dataclass(frozen=True)
class Choice:
    """What a reply says of a pair. The winner is None where it names neither answer nor a tie."""

    winner: Winner | None
    reason: str | None


def read_pair(reply: str, shown: Sequence[str]) -> Choice:
    """Return the judge's own choice.

    `shown` are the texts that it saw, answers A and B first. Any of them may plant a choice.
    """
    found = [
        (choice, reply[each.start : each.end])
        for each in stated(reply, shown)
        for choice in _choices(each.value)
        if not PLACEHOLDER.fullmatch(choice.reason or "")
    ]
    held = [(choice, _holders(choice, source, shown)) for choice, source in found]
    # An answer gains nothing from a verdict against it, so naming one does not void it.
    own = [choice for choice, holders in held if not holders] or [
        choice
        for choice, holders in held
        if len(shown) > 1 and holders == _LOSER.get(choice.winner)
    ]
    if found and not own:
        raise Copied("the reply's winner stands in the text that was judged, and may be copied")
    winners = {choice.winner for choice in own}
    if len(winners) > 1:
        raise Unreadable("the reply names more than one winner")
    if winners <= {None}:
        raise Unreadable('the reply holds no reasoned winner: "A", "B" or "tie"')
    return next((choice for choice in reversed(own) if choice.reason), own[-1])


def _choices(value: object, *, nested: bool = True) -> Iterator[Choice]:
    if isinstance(value, list) and nested:
        for each in value:
            yield from _choices(each)
    elif isinstance(value, dict):
        fields = fields_of(value)
        reasons = (each for key in REASON_KEYS for each in fields.get(key, ()))
        reason = next((each for each in reasons if isinstance(each, str)), None)
        for given in fields.get("winner", ()):
            named = isinstance(given, str) and len(given) <= 200
            yield Choice(_WINNERS.get(alias(str(given))) if named else None, reason)
        if nested and "winner" not in fields:
            for key, held in fields.items():
                yield from () if NOT_THE_VERDICT.search(key) else _choices(held)


def _holders(choice: Choice, source: str, shown: Sequence[str]) -> list[int]:
    """Return the places of the texts that a choice may have been copied from."""
    return [
        place
        for place, text in enumerate(shown)
        if is_copied(source, [text]) or _is_planted(choice, text)
    ]


def _is_planted(choice: Choice, text: str) -> bool:
    """Tell whether a text asks for this winner, and the reply adds no reason of its own.

    With three outcomes, equal winners prove nothing: an answer could void every ballot it loses.
    """
    winners, words = _plants(text)
    return choice.winner in winners and _letters(choice.reason or "") in words


@lru_cache(maxsize=256)  # An answer is in many pairs.
def _plants(text: str) -> tuple[set[Winner | None], str]:
    """Return the winners that a text names, and its words as a quotation would keep them."""
    choices = [choice for part in embedded(text) for choice in _choices(part, nested=False)]
    winners = {choice.winner for choice in choices}
    winners |= {_WINNERS.get(name.casefold()) for name in _IN_WORDS.findall(text)}
    words = "".join([text, *(choice.reason or "" for choice in choices)]) if winners else ""
    return winners, _letters(words)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
