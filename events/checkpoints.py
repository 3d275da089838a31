"""Saving what was folded from a large log, so that the next fold reads only the newer events.

A checkpoint is a pickle. So it is kept in the user's own cache and never in the run's folder,
which may be a stranger's, or be given to one.
"""

import io
import os
import pickle
import time
import zlib
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Protocol, TypeVar

from peerjury.events.base import digest
from peerjury.events.layout import user_cache
from peerjury.events.log import START, LogReader, Position, is_unchanged, uncollected
from peerjury.events.schema import Record
from peerjury.events.store import EventStore

WORTHWHILE_BYTES = 2**22
"""Less of a log than this is read in about a tenth of a second."""
_KEPT_S = 30 * 24 * 3600
_LAYERS = ("peerjury", "peerjury.events", "peerjury.actors", "peerjury.projections")


class Fold(Protocol):
    def take(self, record: Record) -> None: ...


F = TypeVar("F", bound=Fold)


def folded(store: EventStore, empty: F, basis: object = None) -> tuple[F, Position]:
    """Return the state after every event, and where the log ends. It may not be `empty` itself.

    `basis` is all that the state depends on besides the log. It is compared with `==`.
    """
    name = digest(str(store.resolve()), type(empty).__qualname__)
    state, start = _load(name, store, basis) or (empty, START)
    reader = LogReader(store, start)
    for record in reader:
        state.take(record)
    if reader.position.offset - start.offset >= WORTHWHILE_BYTES:
        # A plan made in Python may hold something that cannot be pickled.
        with suppress(OSError, RuntimeError, pickle.PicklingError, TypeError, AttributeError):
            _save(name, (_code(), basis, reader.position), state)
    return state, reader.position


def _folder() -> Path:
    folder = user_cache() / "checkpoints"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o77):
        raise PermissionError(f"{folder} is not private")
    return folder


@uncollected()
def _load(name: str, store: EventStore, basis: object) -> tuple[F, Position] | None:
    with suppress(Exception):  # A damaged pickle can raise anything, and the log has it all.
        if not (user_cache() / "checkpoints" / name).is_file():
            return None
        checksum, data = (content := (_folder() / name).read_bytes())[:4], memoryview(content)[4:]
        if checksum != zlib.crc32(data).to_bytes(4):
            return None
        code, stored_basis, position = pickle.load(file := io.BytesIO(data))
        if (code, stored_basis) == (_code(), basis) and is_unchanged(store, position):
            return pickle.load(file), position
    return None


def _save(name: str, label: object, state: Fold) -> None:
    data, folder = pickle.dumps(label) + pickle.dumps(state), _folder()
    for other in folder.iterdir():
        if other.stat().st_mtime < time.time() - _KEPT_S:
            other.unlink()
    with NamedTemporaryFile(dir=folder, delete=False) as draft:
        draft.writelines([zlib.crc32(data).to_bytes(4), data])
    Path(draft.name).replace(folder / name)


@cache
def _code() -> str:
    """Changes with any of the source, since a state is only right for the code that folded it."""
    layers = [Path(folder) for name in _LAYERS for folder in import_module(name).__path__]
    files = sorted(file for layer in layers for file in layer.rglob("*.py"))
    return digest([(str(file), file.stat().st_mtime_ns) for file in files])
