"""Where runs are kept. `open_store` is the one place that looks at a run's location."""

import os
from collections.abc import Callable
from pathlib import Path

from peerjury.events.layout import LOG_FILE
from peerjury.events.outputs import check_local
from peerjury.events.store.base import EventStore
from peerjury.events.store.bucket import BucketStore
from peerjury.events.store.files import FileStore

__all__ = ["EventStore", "Location", "existing_store", "find_run", "open_store"]

Location = str | os.PathLike[str] | EventStore
"""A run as its user named it. Never make a `Path` of one, which would mangle a URL."""

SCHEMES: dict[str, Callable[[str], EventStore]] = {"s3": BucketStore.at}
"""The store for each URL scheme. Any other URL is refused."""


def open_store(location: Location, start: Path = Path()) -> EventStore:
    """Return the store at a location, without touching it. Relative paths begin at `start`."""
    if isinstance(location, EventStore):
        return location
    scheme, is_url, _ = (name := os.fspath(location)).partition("://")
    if is_url and scheme in SCHEMES:
        return SCHEMES[scheme](name)
    check_local(Path(name))
    return FileStore(start / name)


def existing_store(location: Location) -> EventStore:
    """Return the store of a run that has a log, or explain why there is none."""
    store = open_store(location)
    if not store.exists():
        raise store.missing()
    return store


def find_run(location: str, start: Path) -> EventStore | None:
    """Return the run that a plan names by its location or by its log, or None for anything else."""
    store = open_store(location, start)
    if not isinstance(store, FileStore) or (store.folder / LOG_FILE).exists():
        return store
    return FileStore(store.folder.parent) if store.folder.name == LOG_FILE else None
