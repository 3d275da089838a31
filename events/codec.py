"""The one way into and out of a log: every record is checked, and an old one is upgraded.

A reader drops a key that it does not know. It refuses an event or a value that it does not know,
naming the version that wrote it, since figures computed without them would mislead.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Required,
    TypedDict,
    Union,
    get_args,
    get_origin,
)

import msgspec
from pydantic import TypeAdapter, ValidationError
from pydantic_core import CoreSchema, SchemaValidator, core_schema

from peerjury.events.base import Fact
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.packed import PACKED_TYPES, has_uneven_columns
from peerjury.events.schema import EVENT_TYPES, FORMAT, LINE_KEYS, OPENINGS, Record
from peerjury.events.upgrades import CHANGED_KEYS, Upgrade, upgrades
from peerjury.version import VERSION

if TYPE_CHECKING:
    from peerjury.events.plan.plan import Plan


class UnusableRecord(BadInput):
    """A record is not an event that this release can use."""


_KIND = re.compile(rb'"type":"(\w+)"')
_LINE_TYPES: dict[str, type[Fact]] = {**EVENT_TYPES, **PACKED_TYPES}
_USUAL = {kind.encode(): kind for kind in _LINE_TYPES if kind not in OPENINGS}


def check_written(record: Record) -> None:
    """Raise unless this is an event exactly as the schema has it."""
    if flaw := _flaw(record, line=False):
        raise PeerjuryError(f"An event was refused and the log is unchanged: it {flaw}.")
    if record["type"] in OPENINGS:
        if record.get("format") != FORMAT:
            raise PeerjuryError(f"A {record['type']} was refused: it must name format {FORMAT}.")
        stored_plan(record)


class Decoder:
    """Takes a log's records in order, and returns each in the current format."""

    def __init__(self) -> None:
        self._version: object = None
        self._every_upgrade = upgrades()
        self._upgrades: dict[str, list[Upgrade]] = {}
        """By event, those that the format in force needs."""

    def take_header(self, record: Record) -> None:
        """Note who wrote the records from here on, and refuse a format that is too new."""
        self._version, found = record.get("version"), record.get("format", 1)
        if not isinstance(found, int):
            return  # `read` says what is wrong with it.
        if found > FORMAT:
            raise BadInput(
                f"has format {found}, which is newer than the format {FORMAT} that this peerjury "
                f"reads. {_remedy(self._version)}"
            )
        self._upgrades = {}
        for last_format, kinds, upgrade in self._every_upgrade:
            for kind in kinds if found <= last_format else ():
                self._upgrades.setdefault(kind, []).append(upgrade)

    def read_usual(self, line: bytes) -> Record | None:
        """Parse and check a line in one pass, five times as fast as `read`, with the same result.

        None leaves it to `read`: a header, a key of an old format, or a flaw to put into words.
        """
        named = _KIND.search(line)
        if not (kind := named and _USUAL.get(named[1])):
            return None
        needed = self._upgrades.get(kind, ())
        if needed and kind in CHANGED_KEYS and any(key in line for key in CHANGED_KEYS[kind]):
            return None
        try:
            record = _parser(kind)(line)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return None
        if _unevenness(record):
            return None
        for upgrade in needed:
            record = upgrade(record)
        return record

    def read(self, record: Record) -> Record:
        with suppress(LookupError, TypeError, AttributeError):  # `_flaw` says what is wrong.
            for upgrade in self._upgrades.get(record["type"], ()):
                record = upgrade(record)
        if _flaw(record, line=True) is None:
            return record
        if flaw := _flaw(record, line=True, extra="ignore"):
            raise UnusableRecord(f"{flaw}. {_remedy(self._version)}")
        known: Record = _validator(record["type"], True).validate_python(record, extra="ignore")
        return known


def stored_plan(header: Mapping[str, Any]) -> "Plan":
    """Return the plan in a header's record, without the keys that this release does not know."""
    from peerjury.events.plan.plan import Plan  # Slow to import, and Ray's writer needs none.

    if header["plan"] == {}:  # An import's. Building the validator is a twentieth of a report.
        return Plan.model_construct()
    try:
        return Plan.model_validate(header["plan"], extra="ignore")
    except ValidationError as error:
        raise UnusableRecord(
            f"The run's stored plan cannot be used: {_first_error(error)}. "
            + _remedy(header.get("version"))
        ) from None


def _remedy(version: object) -> str:
    return f"It was written by peerjury {version}, and this is {VERSION}. Upgrade peerjury."


def _flaw(
    record: Record, *, line: bool, extra: Literal["forbid", "ignore"] = "forbid"
) -> str | None:
    kind = record.get("type")
    if not isinstance(kind, str) or kind not in _LINE_TYPES:
        return f"holds the unknown event {kind!r}"
    try:
        _validator(kind, line).validate_python(record, extra=extra)
    except ValidationError as error:
        return f"is not a valid {kind}: {_first_error(error)}"
    return _unevenness(record)


def _unevenness(record: Record) -> str | None:
    if record["type"] in PACKED_TYPES and has_uneven_columns(record):
        return "has columns of unequal lengths"
    battle = record["type"] == "JudgmentCast" and record.get("winner") is not None
    uneven = battle and len(record["marks"]) != 2
    return "is a battle, but not between two answers" if uneven else None


def _first_error(error: ValidationError) -> str:
    detail = error.errors()[0]
    value = "" if isinstance(detail["input"], dict) else f", not {detail['input']!r:.80}"
    return f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}{value}"


@cache
def _validator(kind: str, line: bool) -> SchemaValidator:
    """Check an event as plain values, which is several times faster than building its object."""
    added = core_schema.typed_dict_field(core_schema.any_schema(), required=False)
    fields = _fields(_LINE_TYPES[kind]) | dict.fromkeys(sorted(LINE_KEYS) if line else (), added)
    return SchemaValidator(core_schema.typed_dict_schema(fields))


def _fields(fact: type[Fact]) -> dict[str, core_schema.TypedDictField]:
    return {
        name: core_schema.typed_dict_field(_schema(field.annotation), required=field.is_required())
        for name, field in fact.model_fields.items()
    }


def _schema(annotation: Any) -> CoreSchema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        (given,) = (argument for argument in arguments if argument is not NoneType)
        return core_schema.nullable_schema(_schema(given))
    if origin is tuple:
        size = None if arguments[-1] is ... else len(arguments)
        return core_schema.list_schema(_schema(arguments[0]), min_length=size, max_length=size)
    if origin is None and issubclass(annotation, Fact):
        return core_schema.typed_dict_schema(_fields(annotation))
    return _SCALARS.get(annotation) or TypeAdapter(annotation).core_schema


# Strict, since a record is stored as it is given. The bounds are those of an Arrow column.
_SCALARS: dict[type, CoreSchema] = {
    str: core_schema.str_schema(strict=True),
    bool: core_schema.bool_schema(strict=True),
    int: core_schema.int_schema(strict=True, ge=-(2**63), lt=2**63),
    float: core_schema.float_schema(strict=True, allow_inf_nan=False),
}


@cache
def _parser(kind: str) -> Callable[[bytes], Record]:
    """The rules of `_validator`, for msgspec. It drops unknown keys, so it checks no write."""
    fact = _LINE_TYPES[kind]
    added = dict.fromkeys(LINE_KEYS, Any) | {"type": Required[fact.model_fields["type"].annotation]}
    parse: Callable[[bytes], Record] = msgspec.json.Decoder(_typed_dict(fact, added)).decode
    return parse


def _typed_dict(fact: type[Fact], added: Mapping[str, Any]) -> Any:
    keys = {
        name: Required[_plain(field.annotation)]
        if field.is_required()
        else _plain(field.annotation)
        for name, field in fact.model_fields.items()
    }
    return TypedDict(fact.__name__, keys | dict(added), total=False)  # type: ignore[operator]


def _plain(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        (given,) = (argument for argument in arguments if argument is not NoneType)
        return _plain(given) | None
    if origin is tuple:
        size = None if arguments[-1] is ... else len(arguments)
        items = GenericAlias(list, _plain(arguments[0]))
        return Annotated[items, msgspec.Meta(min_length=size, max_length=size)]
    if origin is None and issubclass(annotation, Fact):
        return _typed_dict(annotation, {})
    whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    return {int: whole, float: whole | float}.get(annotation, annotation)
