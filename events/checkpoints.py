"""Saving what was folded from a large log, so that the next fold reads only the newer events.

A checkpoint is a pickle. So it is kept in the user's own cache and never in the run's folder,
which may be a stranger's, or be given to one.
"""

import io
import os
import pickle
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import pydantic

from peerjury.events.base import digest
from peerjury.events.errors import LogDamaged
from peerjury.events.layout import user_cache
from peerjury.events.log import START, LogReader, Position, is_unchanged, uncollected
from peerjury.events.schema import FORMAT, Record
from peerjury.events.store import EventStore

WORTHWHILE_BYTES = 2**22
"""Less of a log than this is read in about a tenth of a second."""
_KEPT_S = 30 * 24 * 3600
_LOADED_NS = time.time_ns()
_LAYERS = ("peerjury", "peerjury.events", "peerjury.actors", "peerjury.projections")


class Fold(Protocol):
    def take(self, record: Record) -> None: ...


F = TypeVar("F", bound=Fold)


class Checkpoint(Generic[F]):
    """A fold's state, and the position in the log that it has reached."""

    def __init__(self, store: EventStore, empty: F, basis: object = None, name: str = "") -> None:
        """`basis` is all that the state depends on besides the log. It is compared with `==`.

        `name` keeps apart the states of one class.
        """
        self.state, self.position = empty, START
        self._store, self._basis, self._saved_at = store, basis, 0
        self._name = digest(str(store.resolve()), type(empty).__qualname__, name)

    @uncollected()
    def load(self, *, checked: bool = False) -> None:
        """Start from the saved state, if it is for this code, this basis and this log.

        With `checked`, this command has already found the log sound. The hash of one event then
        vouches for all before it, so they are not read again.
        """
        with suppress(Exception):  # A damaged pickle can raise anything, and the log has it all.
            if not (user_cache() / "checkpoints" / self._name).is_file():
                return
            content = (_folder() / self._name).read_bytes()
            if content[:4] != zlib.crc32(memoryview(content)[4:]).to_bytes(4):
                return
            (file := io.BytesIO(content)).seek(4)
            if pickle.load(file) != _code():
                return
            basis, position = pickle.load(file)
            if basis == self._basis and (_is_in if checked else is_unchanged)(
                self._store, position
            ):
                self.state, self.position = pickle.load(file), position
                self._saved_at = position.offset

    def save(self) -> None:
        """Save the state, if it has taken enough since it was last saved."""
        if self.position.offset - self._saved_at < WORTHWHILE_BYTES:
            return
        self._saved_at = self.position.offset
        # A plan made in Python may hold something that cannot be pickled.
        with suppress(OSError, RuntimeError, pickle.PicklingError, TypeError, AttributeError):
            parts = _code(), (self._basis, self.position), self.state
            _write(self._name, b"".join(map(pickle.dumps, parts)))

    def renewed(self, *, checked: bool = False) -> F:
        """Load, take the newer events, and save. Return the state, which may not be `empty`."""
        self.load(checked=checked)
        catch_up(self._store, self)
        self.save()
        return self.state


def catch_up(store: EventStore, *checkpoints: Checkpoint[Any]) -> None:
    """Give each state the events that it lacks, in one reading. After an error, none is usable."""
    earliest = min((each.position for each in checkpoints), key=lambda position: position.offset)
    takers = [(each.state.take, each.position.head.seq) for each in checkpoints]
    reader = LogReader(store, earliest)
    for record in reader:
        for take, taken in takers:
            if record["seq"] > taken:
                take(record)
    for each in checkpoints:
        each.position = reader.position


def folded(
    store: EventStore, empty: F, basis: object = None, *, checked: bool = False
) -> tuple[F, Position]:
    """Return the state after every event, and where the log ends."""
    checkpoint = Checkpoint(store, empty, basis)
    return checkpoint.renewed(checked=checked), checkpoint.position


def _is_in(store: EventStore, position: Position) -> bool:
    with suppress(LogDamaged):
        iter(LogReader(store, position))  # It checks the hash at once, and reads on only if asked.
        return position.format == FORMAT
    return False


def _folder() -> Path:
    folder = user_cache() / "checkpoints"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o77):
        raise PermissionError(f"{folder} is not private")
    return folder


def _write(name: str, data: bytes) -> None:
    folder = _folder()
    for other in folder.iterdir():
        if other.stat().st_mtime < time.time() - _KEPT_S:
            other.unlink()
    # One name, so that kills leave no pile of drafts. If two writers meet, the checksum tells.
    with (draft := folder / f"{name}.draft").open("wb") as file:
        file.writelines([zlib.crc32(data).to_bytes(4), data])
    draft.replace(folder / name)


@cache
def _code() -> str:
    """Changes with any of the source, since a state is only right for the code that folded it."""
    layers = [Path(folder) for name in _LAYERS for folder in import_module(name).__path__]
    stats = {str(file): file.stat() for layer in layers for file in layer.rglob("*.py")}
    files = sorted((name, stat.st_mtime_ns, stat.st_size) for name, stat in stats.items())
    # After an upgrade under a running process, the files are no longer the code that it runs.
    now = time.time_ns()
    outdated = any(_LOADED_NS < stat.st_ctime_ns <= now for stat in stats.values())
    return digest(files, sys.version, pydantic.VERSION, outdated and _LOADED_NS)
