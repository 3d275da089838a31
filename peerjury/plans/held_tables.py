"""Tables held in memory. Each is saved for a moment, so that it is read exactly as a file is."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from peerjury.events.errors import BadInput

_TABLE_KEYS = (
    ("tournament", "questions"),
    ("tournament", "answers"),
    ("jury", "items"),
    ("audit", "catalogue"),
)


class HeldTables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def plan(self, plan: Any) -> Any:
        """Return a plan that names a file wherever it held a table."""
        if not isinstance(plan, Mapping):
            return plan
        for name, key in _TABLE_KEYS:
            section = plan.get(name)
            if not isinstance(section, Mapping) or (given := section.get(key)) is None:
                continue
            if key == "catalogue" and isinstance(given, list | tuple):
                continue  # A plan holds these rows itself.
            saved = self.files(given, key) if key == "answers" else self.file(given, key)
            plan = {**plan, name: {**section, key: saved}}
        return plan

    def files(self, given: Any, name: str) -> list[Any]:
        """Save one table, or each of a list of them."""
        if isinstance(given, list | tuple) and not any(map(_is_row, given)):
            return [self.file(each, f"{name}-{number}") for number, each in enumerate(given, 1)]
        return [self.file(given, name)]

    def file(self, table: Any, name: str) -> Any:
        if isinstance(table, os.PathLike):
            return os.fspath(table)
        if isinstance(table, Mapping) and not _is_row(table):
            return {**table, "file": self.file(table["file"], name)}
        if type(table).__module__.startswith("pandas") and hasattr(table, "columns"):
            table = _frame_rows(table, name)
        elif column := getattr(table, "to_list", None):  # One column of a data frame.
            table = column()
        elif hasattr(table, "to_pylist") and hasattr(table, "type"):  # Or of an Arrow table.
            table = table.to_pylist()
        elif hasattr(table, "__arrow_c_stream__"):
            import pyarrow as pa
            import pyarrow.parquet as pq

            pq.write_table(pa.table(table), path := self._folder / f"{name}.parquet")
            return str(path)
        if isinstance(table, Mapping):
            raise BadInput(f"{name} is a mapping. Give a list of rows, or a data frame.")
        if isinstance(table, str | bytes) or not isinstance(table, Iterable):
            return table
        with (path := self._folder / f"{name}.jsonl").open("w", encoding="ascii") as file:
            for row in table:
                cells = {"text": row} if isinstance(row, str) and name == "questions" else row
                file.write(json.dumps(cells, default=_plain) + "\n")
        return str(path)

    def reworded(self, message: str) -> str:
        """Speak of the user's table and its rows, not of the file that stood in for it."""
        saved = re.escape(f"{self._folder}{os.sep}") + r"([\w-]+)\.\w+( line)?"
        return re.sub(saved, lambda m: f"the table {m[1]!r}{' row' if m[2] else ''}", message)


@contextmanager
def held_tables() -> Iterator[HeldTables]:
    with TemporaryDirectory(prefix="peerjury-") as folder:
        held = HeldTables(Path(folder))
        try:
            yield held
        except BadInput as error:
            error.args = (held.reworded(str(error)),)
            raise


def _is_row(given: object) -> bool:
    return isinstance(given, Mapping) and not {"file"} <= set(given) <= {"file", "map", "set"}


def _frame_rows(frame: Any, name: str) -> Any:
    """Not through Arrow, which refuses a column that mixes numbers with text."""
    if named := [each for each in frame.index.names if each and each not in frame.columns]:
        frame = frame.reset_index(named)
    if not frame.columns.is_unique:
        raise BadInput(f"{name} has two columns of the same name. Rename or remove one.")
    # Through their shortest spelling, or 8.1 would become 8.100000381.
    narrow = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(narrow, "string")).astype(object)
    return frame.where(frame.notna(), None).to_dict("records")


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
