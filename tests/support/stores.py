"""A second kind of store, which shows that nothing depends on the file store's layout."""

import io
import json
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from peerjury.events.store import EventStore
from peerjury.events.store.base import Head
from peerjury.events.store.locks import WRITER_LOCK, lock_folder


@dataclass(frozen=True)
class SegmentStore(EventStore):
    """Keeps each append in a numbered file under `segments://FOLDER`, apart from local files."""

    url: str

    def __str__(self):
        return self.url

    @property
    def root(self):
        return Path(self.url.removeprefix("segments://"))

    @property
    def folder(self):
        return self.root / "local"

    def segments(self):
        return sorted(self.root.glob("*.segment"))

    def add(self, data, head):
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / f"{len(self.segments()):06}.segment").write_bytes(data)
        (self.root / "head").write_text(json.dumps(asdict(head)))

    def exists(self):
        return bool(self.segments())

    def read(self, offset=0):
        return io.BytesIO(b"".join(each.read_bytes() for each in self.segments())[offset:])

    def head(self):
        head = Head(**json.loads((self.root / "head").read_text())) if self.exists() else Head()
        return head if head.seq else None

    def version(self):
        return str([(each.name, each.stat().st_size) for each in self.segments()])

    def lock(self, wait_s=0.0):
        return _Appender(self, wait_s)

    @contextmanager
    def transaction(self):
        with TemporaryDirectory() as folder:
            draft, before = SegmentStore(f"segments://{folder}"), self.read().read()
            draft.add(before, self.head() or Head())
            yield draft
            for each in draft.root.glob("*.attachment"):
                self.add_attachment(each.read_bytes())
            self.add(draft.read(len(before)).read(), draft.head())

    def _read_attachment(self, name):
        path = self.root / f"{name}.attachment"
        return path.read_bytes() if path.exists() else None

    def _write_attachment(self, name, data):
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / f"{name}.attachment").write_bytes(data)


class _Appender:
    def __init__(self, store, wait_s):
        self._store, self.append = store, store.add
        self._lock = lock_folder(store.folder, WRITER_LOCK, wait_s)
        if not store.exists():
            store.add(b"", Head())

    def start(self, size, head):
        if self._store.read(size).read():
            whole = self._store.read().read(size)
            for each in self._store.segments():
                each.unlink()
            self._store.add(whole, head)

    def close(self):
        self._lock.release()
