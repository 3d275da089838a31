"""What every stored fact and every typed setting has in common."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, ConfigDict, StringConstraints

from peerjury.events import field_help

_SURROGATE = re.compile("[\ud800-\udfff]")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

Notice = Callable[[str], None]
"""Hears a warning for the user."""


def ignore_notice(warning: str) -> None:
    """The `Notice` of a caller that shows no warnings."""


class Fact(BaseModel):
    """A part of the log. Fields at their default are not stored, so defaults never change."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Setting(BaseModel):
    """A part of a plan or of rules. A field's docstring is its help in editors."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=field_help.wanted,
        defer_build=True,
    )


def storable(text: str) -> str:
    """Replace lone surrogates, which models do emit and UTF-8 cannot hold."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def without_nulls(value: Any) -> Any:
    """Make a record of a table's row, which has a null wherever the log left out a default."""
    if isinstance(value, Mapping):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def digest(*parts: object) -> str:
    """Hash JSON values to 24 hex digits, the same on every machine and in every release."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]
