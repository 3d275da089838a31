"""The shape that a judge is asked to give its ballot: the answers' labels, and a JSON schema."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from peerjury.actors.calls import object_of

Scale = tuple[float, float]

PAIR_SCHEMA = object_of(
    {"reason": {"type": "string"}, "winner": {"type": "string", "enum": ["A", "B", "tie"]}}
)


def labels(count: int) -> list[str]:
    """Return A, B, ... Z, AA, AB and so on."""
    return [_letters(index) for index in range(count)]


@lru_cache(maxsize=1024)
def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def ballot_schema(
    labels: Sequence[str],
    scale: Scale = (1, 10),
    flags: Sequence[str] = (),
    *,
    flags_key: str = "flags",
    criteria: Iterable[str] = (),
) -> dict[str, Any]:
    """Return a ballot's JSON schema, fit for strict mode. The reason comes before the score."""
    return _schema(tuple(labels), (scale[0], scale[1]), tuple(flags), flags_key, tuple(criteria))


# Ballots that share a schema object send it to their actor once for the whole batch.
@lru_cache(maxsize=256)
def _schema(
    labels: tuple[str, ...],
    scale: Scale,
    flags: tuple[str, ...],
    flags_key: str,
    criteria: tuple[str, ...],
) -> dict[str, Any]:
    low, high = scale
    whole = low == int(low) and high == int(high) and high - low > 1
    score = {"type": "integer", "minimum": int(low), "maximum": int(high)}
    each_score = score if whole else {"type": "number", "minimum": low, "maximum": high}
    parts = {"criteria": object_of(dict.fromkeys(criteria, each_score))} if criteria else {}
    mark: dict[str, Any] = {"reason": {"type": "string"}, **parts, "score": each_score}
    if flags:
        # Without a bound, a small model can repeat one flag until its output cap.
        each = {"type": "string", "enum": list(flags)}
        mark[flags_key] = {"type": "array", "items": each, "maxItems": len(flags)}
    return object_of(dict.fromkeys(labels, object_of(mark)))
