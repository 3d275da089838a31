"""A table held in memory, which readers take wherever they take a file's path."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from peerjury.events.errors import BadInput

if TYPE_CHECKING:
    _Path = Path
else:  # Python 3.11 cannot subclass Path itself.
    _Path = type(Path())


class MemoryTable(_Path):
    """It has a file's name, since the log stores one, but nothing is ever written there."""

    rows: list[dict[str, Any]] | None = None
    arrow: Any = None
    sha256 = ""

    @classmethod
    def of_rows(cls, name: str, rows: Iterable[object]) -> Self:
        """Rows become plain JSON values, so that they read and hash as JSON Lines would."""
        table, content = cls(f"{name}.jsonl"), hashlib.sha256()
        table.rows = []
        for number, row in enumerate(rows, 1):
            line = json.dumps(row, default=_plain) + "\n"
            if not line.startswith("{"):
                raise BadInput(f"{table} row {number} is {line[:40].strip()}. Give a mapping.")
            content.update(line.encode())
            table.rows.append(json.loads(line))
        table.sha256 = content.hexdigest()
        return table

    @classmethod
    def of_arrow(cls, name: str, data: object) -> Self:
        import pyarrow as pa

        table = cls(f"{name}.parquet")
        table.arrow = pa.table(data).combine_chunks()
        content = hashlib.sha256()
        for batch in table.arrow.to_batches(10_000):
            content.update(repr(batch.to_pydict()).encode())
        table.sha256 = content.hexdigest()
        return table

    @property
    def key(self) -> str:
        """What a plan calls it: a path that no real file can have."""
        return f"{os.devnull}/{self.name}"

    def exists(self, **_: bool) -> bool:
        return bool(self.sha256)  # A path that is derived from it holds no table.

    def __str__(self) -> str:
        return f"the table {self.stem!r}"


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
