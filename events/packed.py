"""Lines that hold many events in columns, so that a large import is not checked row by row.

Each row is an event with its own `seq`, and the line has that of its last. A reader gets the
events one by one, unless it asks for the lines as they are.
"""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any, Literal

from peerjury.events.base import Fact
from peerjury.events.schema import Mode, Record, Role, Winner


class Battles(Fact):
    """A `JudgmentCast` for each winner. Any other column may have one value for all rows."""

    type: Literal["Battles"] = "Battles"
    winner: tuple[Winner, ...]
    model_a: tuple[str, ...]
    model_b: tuple[str, ...]
    role: tuple[Role, ...]
    mode: tuple[Mode, ...]
    question: tuple[str | None, ...] = ()
    judge: tuple[str | None, ...] = ()
    reason: tuple[str | None, ...] = ()
    category: tuple[str | None, ...] = ()
    trial_a: tuple[int | None, ...] = ()
    trial_b: tuple[int | None, ...] = ()
    experiment: tuple[str | None, ...] = ()
    round: tuple[int | None, ...] = ()


class Questions(Fact):
    """A `QuestionAsked` for each id, where a table says no more than this of its questions."""

    type: Literal["Questions"] = "Questions"
    question: tuple[str, ...]
    category: tuple[str | None, ...] = ()


PACKED_TYPES: dict[str, type[Fact]] = {"Battles": Battles, "Questions": Questions}
FEWEST_PACKED = 1000
"""Fewer events than this are quick enough on lines of their own, which are easier to read."""

FULL_COLUMN = {"Battles": "winner", "Questions": "question"}
"""The column that has a value for every row, and so says how many there are."""


def event_count(record: Mapping[str, Any]) -> int:
    """Return how many events a line's record holds."""
    return len(record[FULL_COLUMN[record["type"]]]) if record["type"] in FULL_COLUMN else 1


def columns_of(record: Record) -> dict[str, list[Any]]:
    names = PACKED_TYPES[record["type"]].model_fields
    return {name: record[name] for name in names if name != "type" and name in record}


def has_uneven_columns(record: Record) -> bool:
    count = event_count(record)
    return not count or any(len(each) not in (1, count) for each in columns_of(record).values())


def column_values(record: Record, name: str) -> Iterator[Any]:
    """Yield a column's value in each row."""
    values = record.get(name, [None])
    return repeat(values[0], event_count(record)) if len(values) == 1 else iter(values)


def unpacked(record: Record) -> Iterator[Record]:
    """Yield a line's events. If it was written, each has its own `seq` and the line's hash."""
    if record["type"] not in PACKED_TYPES:
        yield record
        return
    names = list(columns_of(record))
    shared: Record = {key: record[key] for key in ("at", "hash") if key in record}
    rows = zip(*(column_values(record, name) for name in names), strict=True)
    for from_last, row in enumerate(rows, 1 - event_count(record)):
        event: Record = {"seq": record["seq"] + from_last, **shared} if shared else {}
        event["type"] = "JudgmentCast" if record["type"] == "Battles" else "QuestionAsked"
        event.update(cell for cell in zip(names, row, strict=True) if cell[1] is not None)
        if record["type"] == "Battles":
            sides = ((event.pop(f"model_{x}"), event.pop(f"trial_{x}", 0)) for x in "ab")
            event["marks"] = [_mark(*side) for side in sides]
        yield event


def _mark(model: str, trial: int) -> Record:
    return {"model": model, "trial": trial} if trial else {"model": model}
