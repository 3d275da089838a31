"""Warnings about what a run was given, and about what its judges were shown."""

from peerjury.events.schema import StoredWarning
from peerjury.projections.tables import Tables


def caveats(tables: Tables) -> list[StoredWarning]:
    """Return the warnings that the log holds or implies, each once."""
    lists = [opening.get("warnings", ()) for opening in tables.openings]
    lists += tables.read("imports", ["warnings"])["warnings"].to_pylist()
    stored = (
        StoredWarning(text=each["text"], blocks=bool(each.get("blocks")))
        for warnings in lists
        for each in warnings
    )
    return list(dict.fromkeys(stored))


def doubts(tables: Tables) -> list[str]:
    """Return the warnings under which no gate may pass."""
    return [each.text for each in caveats(tables) if each.blocks]
