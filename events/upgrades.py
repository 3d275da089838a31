"""How a record of an earlier log format becomes one of the current format, as it is read.

An import or a review may append to a run without a new header, so each upgrade leaves alone a
record that already has the newer shape.
"""

from collections.abc import Callable

from peerjury.events.schema import OPENINGS, Record

Upgrade = Callable[[Record], Record]

CHANGED_KEYS: dict[str, tuple[bytes, ...]] = {}
"""By event, the keys that were renamed or changed their type.

The fast parser knows only the current schema, so an old line with such a key is parsed in full.
"""


def _name_format(record: Record) -> Record:
    """In format 1, only `RunStarted` named its format."""
    return {"format": 1, **record}


def upgrades() -> list[tuple[int, tuple[str, ...], Upgrade]]:
    """Return, for one reading of a log, each upgrade with its last old format and its events."""
    return [
        (1, tuple(OPENINGS), _name_format),
    ]
