"""A reply's JSON schema, cut down to what a provider's structured output accepts."""

import functools
from typing import Any

import orjson

Schema = dict[str, Any]

_BOUNDS = {
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
}
_UNSUPPORTED = {"$schema", "default", "uniqueItems"}
_LONGEST_ENUM = 21
_IN_OPENAPI = ("description", "enum", "maxItems", "maximum", "minItems", "minimum", "required")


class _OpenObject(Exception):
    """An object's keys are the model's to choose, which no closed schema can say."""


def closed(schema: Schema, *, bounds: bool = True) -> Schema | None:
    """Return the schema with every object closed and every property required, if it can be.

    An optional property becomes nullable, so that a model need not invent it. Without `bounds`,
    a short range of integers becomes an enum and other limits are left to the reply's reader.
    """
    return _closed(orjson.dumps(schema), bounds)


@functools.lru_cache(maxsize=64)
def _closed(schema: bytes, bounds: bool) -> Schema | None:
    try:
        return _close(orjson.loads(schema), bounds)
    except _OpenObject:
        return None


def _close(schema: Schema, bounds: bool) -> Schema:
    result: Schema = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            result[keyword] = {name: _close(part, bounds) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            result["anyOf"] = [_close(part, bounds) for part in value]
        elif keyword == "items":
            result[keyword] = _close(value, bounds)
        elif keyword not in _UNSUPPORTED and (bounds or keyword not in _BOUNDS):
            result[keyword] = value
    if not bounds and schema.get("type") == "integer" and {"minimum", "maximum"} <= schema.keys():
        values = range(-int(-schema["minimum"] // 1), int(schema["maximum"] // 1) + 1)
        if len(values) <= _LONGEST_ENUM:
            result.setdefault("enum", list(values))
    if "properties" in schema or schema.get("type") == "object":
        if "properties" not in schema or isinstance(schema.get("additionalProperties"), dict):
            raise _OpenObject
        for name, part in result["properties"].items():
            if name not in schema.get("required", ()):
                result["properties"][name] = {"anyOf": [part, {"type": "null"}]}
        result |= {"required": list(result["properties"]), "additionalProperties": False}
    return result


def as_openapi(schema: Schema) -> Schema:
    """Return the schema in the subset of OpenAPI that Gemini's `responseSchema` takes."""
    result = {keyword: schema[keyword] for keyword in _IN_OPENAPI if keyword in schema}
    if choices := schema.get("anyOf"):
        rest = [as_openapi(each) for each in choices if each.get("type") != "null"]
        result |= rest[0] if len(rest) == 1 else {"anyOf": rest}
        return result | ({"nullable": True} if len(rest) < len(choices) else {})
    result["type"] = schema["type"].upper()
    if "items" in schema:
        result["items"] = as_openapi(schema["items"])
    if properties := schema.get("properties"):
        result["properties"] = {name: as_openapi(part) for name, part in properties.items()}
        # Without it the keys are sorted, and a score could come before its reason.
        result["propertyOrdering"] = list(properties)
    return result
