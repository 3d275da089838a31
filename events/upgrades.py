"""How a record of an earlier log format becomes one of the current format, as it is read.

An import or a review may append to a run without a new header, so each upgrade leaves alone a
record that already has the newer shape.
"""

from collections.abc import Callable

from peerjury.events.schema import OPENINGS, Record

Upgrade = Callable[[Record], Record]


def _from_format_1(record: Record) -> Record:
    """Only `RunStarted` named its format."""
    return {"format": 1, **record} if record["type"] in OPENINGS else record


_UPGRADES: dict[int, Upgrade] = {1: _from_format_1}
"""From each format to the next."""


def upgrades_from(stored_format: int) -> list[Upgrade]:
    return [upgrade for old, upgrade in _UPGRADES.items() if old >= stored_format]
