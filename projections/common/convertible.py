"""What every result converts to: a dict, Arrow tables and pandas frames."""

from collections.abc import Iterator
from typing import Any

import orjson
import pyarrow as pa

from peerjury.events.errors import BadInput, PeerjuryError, suggest


class Result:
    """A dataclass whose fields are the keys of a command's JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `--format json` prints, as plain values."""
        plain: dict[str, Any] = orjson.loads(orjson.dumps(self, option=orjson.OPT_SERIALIZE_NUMPY))
        return plain

    def to_arrow(self, table: str = "standings") -> pa.Table:
        """Return any list of rows by its JSON path, such as `judges` or `bias.self`.

        An estimate `elo` becomes the columns `elo`, `elo_low` and `elo_high`.
        """
        tables = dict(_lists(self.to_dict()))
        if table not in tables:
            raise BadInput(f"There is no table {table!r}. {suggest(table, tables)}")
        rows = [dict(_flattened(row)) for row in tables[table]]
        columns = dict.fromkeys(column for row in rows for column in row)
        return pa.table({column: [row.get(column) for row in rows] for column in columns})

    def to_pandas(self, table: str = "standings") -> Any:
        """Return `to_arrow(table)` as a pandas DataFrame."""
        try:
            return self.to_arrow(table).to_pandas()
        except ImportError:
            raise PeerjuryError("pandas is not installed. Install peerjury[pandas].") from None


def _lists(values: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for key, value in values.items():
        if isinstance(value, dict) and key != "rules":
            yield from _lists(value, f"{path}{key}.")
        elif isinstance(value, list) and all(isinstance(row, dict) for row in value):
            yield path + key, value


def _flattened(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}_")
        else:
            yield prefix[:-1] if prefix and key == "value" else prefix + key, value
