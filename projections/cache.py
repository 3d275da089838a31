"""Opening a run through a disposable Parquet cache."""

import os
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson
import pyarrow as pa

from peerjury.events.base import Fact, digest
from peerjury.events.log import LogReader
from peerjury.events.schema import EVENT_TYPES, FORMAT
from peerjury.events.store import EventStore, Location, existing_store
from peerjury.events.store.base import Head
from peerjury.projections.tables import Tables, tabulate
from peerjury.version import VERSION

CACHE_FOLDER = "cache"
_MANIFEST = "manifest.json"


def open_tables(run: Location) -> Tables:
    """Return a run's tables. A stale or damaged cache is rebuilt; a read-only run needs none."""
    store = existing_store(run)
    key, cache = _key(store), store.folder / CACHE_FOLDER
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _load(cache, key)
    tables = replace(tabulate(LogReader(store)), cache=cache)
    with suppress(OSError):
        _save(cache, key, tables)
    return tables


def keep_tables(store: EventStore, tables: Tables) -> None:
    """Cache the tables of a log that the caller has just written, and still has locked."""
    with suppress(OSError):
        _save(store.folder / CACHE_FOLDER, _key(store), tables)


def _key(store: EventStore) -> str:
    # The log's version is in the key so that an edited log is read, and refused.
    return digest(VERSION, FORMAT, _columns(), store.head(), store.version())


def _columns() -> list[str]:
    """The tables' columns are the fields of events and of their parts, so those are in the key."""
    facts = [*EVENT_TYPES.values(), *Fact.__subclasses__()]
    return sorted({f"{fact.__name__}.{name}" for fact in facts for name in fact.model_fields})


def _load(cache: Path, key: str) -> Tables:
    manifest, checksum = orjson.loads((cache / _MANIFEST).read_bytes())
    if checksum != digest(key, manifest):
        raise ValueError("stale")
    parquet = {}
    for name, crc in manifest["tables"].items():
        data = (cache / f"{name}.parquet").read_bytes()
        if zlib.crc32(data) != crc:
            raise ValueError("damaged")
        parquet[name] = pa.py_buffer(data)
    return Tables(parquet, manifest["openings"], Head(**manifest["head"]), cache)


def _save(cache: Path, key: str, tables: Tables) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    manifest = {
        "tables": {name: zlib.crc32(data) for name, data in tables.parquet.items()},
        "openings": tables.openings,
        "head": {"seq": tables.head.seq, "hash": tables.head.hash},
    }
    files = {f"{name}.parquet": data for name, data in tables.parquet.items()}
    for name, data in {**files, _MANIFEST: orjson.dumps([manifest, digest(key, manifest)])}.items():
        draft = cache / f".{os.getpid()}.draft"
        try:
            draft.write_bytes(data)
            draft.replace(cache / name)
        finally:
            draft.unlink(missing_ok=True)
