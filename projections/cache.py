"""Opening a run through a disposable Parquet cache."""

import zlib
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import orjson
import pyarrow as pa

from peerjury.events.base import Fact, digest
from peerjury.events.log import START, LogReader, Position, is_unchanged
from peerjury.events.outputs import replace_file
from peerjury.events.schema import EVENT_TYPES, FORMAT
from peerjury.events.store import EventStore, Location, existing_store
from peerjury.events.store.base import Head, StoreUnavailable
from peerjury.projections.tables import Tables, tabulate
from peerjury.version import VERSION

CACHE_FOLDER = "cache"
_MANIFEST = "manifest.json"


def open_tables(run: Location) -> Tables:
    """Return a run's tables. A stale or damaged cache is rebuilt; a read-only run needs none."""
    return checked_tables(existing_store(run))[0]


def checked_tables(store: EventStore) -> tuple[Tables, Position]:
    """Return the tables and where they end. Only events that the cache lacks are parsed."""
    version, cache = _version(store), store.folder / CACHE_FOLDER
    earlier, start = None, START
    with suppress(OSError, ValueError, KeyError, TypeError):
        cached, position, cached_version = _load(cache)
        if cached_version == version:
            return replace(cached, store=store), position
        # An edited log is read from its start, which names the line that was changed.
        if is_unchanged(store, position):
            earlier, start = cached, position
    reader = LogReader(store, start, packed=True)
    tables = replace(tabulate(reader, earlier), cache=cache, store=store)
    with suppress(OSError):
        _save(cache, tables, reader.position, version, earlier)
    return tables, reader.position


def keep_tables(store: EventStore, tables: Tables, end: Position, earlier: Tables | None) -> None:
    """Cache the tables of a log that the caller has just written, and still has locked."""
    with suppress(OSError, StoreUnavailable):
        _save(store.folder / CACHE_FOLDER, tables, end, _version(store), earlier)


def _version(store: EventStore) -> str:
    return digest(store.head(), store.version())


def _seal(manifest: object) -> str:
    return digest(VERSION, FORMAT, _columns(), manifest)


def _columns() -> list[str]:
    """The tables' columns are the fields of events and of their parts, so those are in the key."""
    facts = [*EVENT_TYPES.values(), *Fact.__subclasses__()]
    return sorted({f"{fact.__name__}.{name}" for fact in facts for name in fact.model_fields})


def _part_name(table: str, number: int) -> str:
    return f"{table}.{number}.parquet" if number else f"{table}.parquet"


def _load(cache: Path) -> tuple[Tables, Position, str]:
    manifest, checksum = orjson.loads((cache / _MANIFEST).read_bytes())
    if checksum != _seal(manifest):
        raise ValueError("stale")
    parquet = {}
    for name, crcs in manifest["tables"].items():
        parts = [(cache / _part_name(name, number)).read_bytes() for number in range(len(crcs))]
        if list(map(zlib.crc32, parts)) != crcs:
            raise ValueError("damaged")
        parquet[name] = list(map(_owned_by_arrow, parts))
    end = Position(**manifest["end"] | {"head": Head(**manifest["end"]["head"])})
    return Tables(parquet, manifest["openings"], end.head, cache), end, manifest["version"]


def _owned_by_arrow(data: bytes) -> pa.Buffer:
    """An Arrow thread that frees Python's bytes while Python exits aborts the process."""
    stream = pa.BufferOutputStream()
    stream.write(data)
    return stream.getvalue()


def _save(cache: Path, tables: Tables, end: Position, version: str, earlier: Tables | None) -> None:
    """The parts that came from `earlier` are in the folder already."""
    cache.mkdir(parents=True, exist_ok=True)
    manifest = {
        "tables": {name: list(map(zlib.crc32, parts)) for name, parts in tables.parquet.items()},
        "openings": tables.openings,
        "end": asdict(end),
        "version": version,
    }
    files, kept = _files(tables), _files(earlier) if earlier else {}
    for name, data in {**files, _MANIFEST: orjson.dumps([manifest, _seal(manifest)])}.items():
        if data is not kept.get(name):
            replace_file(cache / name, data)
    for name in kept.keys() - files.keys():
        (cache / name).unlink(missing_ok=True)


def _files(tables: Tables) -> dict[str, pa.Buffer]:
    return {
        _part_name(name, number): part
        for name, parts in tables.parquet.items()
        for number, part in enumerate(parts)
    }
