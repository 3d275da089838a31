"""What every format is read into: chunks of text cells, under names spelled one way."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from peerjury.events.base import storable
from peerjury.events.errors import BadInput

MAX_NESTING = 200
MAX_COLUMNS = 2000
TEXT = pa.large_string()
CRITERION = "criterion_"
"""Starts the column of a criterion whose own name is taken, or has to keep its spelling."""

ATTACHMENT_COLUMNS = ("attachments", "image", "images", *(f"image_{n}" for n in range(1, 10)))

CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class Chunk:
    cells: pa.Table
    lines: Sequence[int]


def column_name(typed: str, expect: Collection[str] = ()) -> str:
    """Spell a header in lower case with underscores; `ModelA` is the expected `model_a`."""
    if typed.startswith(CRITERION):
        return storable(typed)
    plain = unicodedata.normalize("NFKC", storable(typed)).replace("\ufeff", "").strip().lower()
    name = re.sub(r"[\s\-]+", "_", plain)
    if name.startswith(("unnamed:", "__index_level_")):  # The index that pandas saves.
        return ""
    squashed = name.replace("_", "")
    return next((known for known in expect if known.replace("_", "") == squashed), name)


def as_text(value: object) -> str | None:
    """Spell a JSON or Parquet value as a CSV file would, so that 1, 1.0 and "1" are one id."""
    if isinstance(value, str):
        return storable(value) or None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bool | list | dict):
        _check_nesting(value)
        return storable(json.dumps(value, ensure_ascii=False, default=str))
    return storable(value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value))


def _check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        nested = [item for item in level if isinstance(item, list | dict)]
        if not nested:
            return
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    raise RecursionError


def column_names(place: object, typed: Sequence[str], expect: Collection[str]) -> list[str]:
    if len(typed) > MAX_COLUMNS:
        raise BadInput(f"{place} has over {MAX_COLUMNS} columns. Write one record a row.")
    names = [column_name(name, expect) for name in typed]
    for index, name in enumerate(names):
        if name and name in names[:index]:
            raise BadInput(f"{place} has two columns named {name!r}. Rename or remove one.")
    return names
