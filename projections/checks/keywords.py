"""JSON Schema ignores a keyword that it does not know, so a slip would pass every answer."""

from difflib import get_close_matches
from typing import Any

_HOLD_SCHEMAS = """allOf anyOf oneOf not if then else items prefixItems additionalItems contains
    additionalProperties propertyNames unevaluatedItems unevaluatedProperties contentSchema"""
_HOLD_NAMED_SCHEMAS = "properties patternProperties dependentSchemas dependencies definitions $defs"
_TESTS = """type enum const required dependentRequired format pattern minLength maxLength multipleOf
    minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems uniqueItems minContains
    maxContains minProperties maxProperties"""
_NOTES = """title description default examples example deprecated readOnly writeOnly contentEncoding
    contentMediaType discriminator propertyOrdering"""
_NESTED, _NAMED = _HOLD_SCHEMAS.split(), _HOLD_NAMED_SCHEMAS.split()
_KNOWN = frozenset((*_NESTED, *_NAMED, *_TESTS.split(), *_NOTES.split()))


def refuse_unknown_keywords(schema: Any) -> None:
    """Raise `ValueError` for a key that tests nothing and is no known annotation."""
    pending = [schema]
    while pending:
        if isinstance(each := pending.pop(), list):
            pending += each
        elif isinstance(each, dict):
            for key, value in each.items():
                if key in _NESTED:
                    pending.append(value)
                elif key in _NAMED and isinstance(value, dict):
                    pending += value.values()
                elif key not in _KNOWN and not key.startswith(("$", "x-")):
                    raise ValueError(f"{key!r} is no JSON Schema keyword. {_remedy(key, each)}")


def _remedy(key: str, schema: dict[str, Any]) -> str:
    for wrapper in ("schema", "json_schema", "parameters", "input_schema"):
        if isinstance(schema.get(wrapper), dict):
            return f"Give only what is under {wrapper!r}"
    if close := get_close_matches(key, sorted(_KNOWN), 1, 0.8):
        return f"Write {close[0]!r}, or begin a note's key with x-"
    return "List an object's fields under 'properties', and begin a note's key with x-"
