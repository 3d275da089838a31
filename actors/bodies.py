"""Reading what a server sent, without trusting its encoding, its shape or its numbers."""

import json
import math
from typing import Any

import orjson

MAX_REPLY_BYTES = 8 * 2**20
MAX_DEPTH = 100
_MAX_TOKENS = 10**9


class NotAReply(Exception):
    """A body cannot be used. The message completes "The server sent ..."."""


def parse(body: bytes) -> Any:
    """Parse JSON. Invalid UTF-8, lone surrogates and NaN do not cost a reply that was paid for."""
    too_deep = NotAReply(f"JSON nested more than {MAX_DEPTH} deep")
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        try:
            document = json.loads(body.decode("utf-8-sig", "replace"), strict=False)
        except RecursionError:
            raise too_deep from None
        except ValueError:
            raise NotAReply("a body that is not JSON") from None
    if body.count(b"{") + body.count(b"[") > MAX_DEPTH and _is_too_deep(document):
        raise too_deep
    return document


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return any(isinstance(value, dict | list) for value in level)


def at(value: Any, *path: str | int) -> Any:
    """Follow keys and indices, giving None wherever the shape is not the expected one."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def amount_at(value: Any, *path: str | int) -> float | None:
    """Return a number that can be a count or a charge: finite, not negative, not absurd."""
    found = at(value, *path)
    return found if type(found) in (int, float) and 0 <= found <= _MAX_TOKENS else None


def count_at(value: Any, *path: str | int) -> int | None:
    found = amount_at(value, *path)
    return None if found is None else math.ceil(found)
