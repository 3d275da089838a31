"""Reading plans and rules as people type them, with every error traced to its line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from peerjury.datasets.text import read_text
from peerjury.events.base import storable
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.places import Keys, Places

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_DEPTH = 64
MAX_VALUES = 500_000
"""Counted with aliases expanded, which is what stops a few lines from filling the memory."""

_Model = TypeVar("_Model", bound=BaseModel)

# YAML 1.1 reads `no` as false, `1:10` as 70 and `007` as 7. Those stay text here, and a field
# that wants a boolean or a number converts them.
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30})")
_DECIMAL = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")
_TEXT_TESTS = frozenset(("equals", "contains", "not_contains", "regex", "not_regex"))
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_SHOWN_ERRORS = 8
_NO_BREAK_SPACE = "there is a no-break space, as in text from a web page. Type a plain space."


def validated(document: object, model: type[_Model], places: Places, **context: object) -> _Model:
    """Return a document as `model`. Validators find `places` and the rest in their context."""
    try:
        return model.model_validate(document, context={"places": places, **context})
    except ValidationError as failure:
        problems: dict[Keys, list[ErrorDetails]] = {}
        for error in failure.errors():
            problems.setdefault(_keys_in(document, error), []).append(error)
    # A value that fits no branch of a union fails once for each; the deepest branch says most.
    holders = {keys[:end] for keys in problems for end in range(len(keys))}
    deepest = [keys for keys in problems if keys not in holders]
    lines = []
    for keys in deepest[:_SHOWN_ERRORS]:
        messages = dict.fromkeys(_explain(error, keys, model) for error in problems[keys])
        lines.append(f"{places.where(*keys)}: {_dotted(keys)}{' Or: '.join(messages)}")
    if len(deepest) > _SHOWN_ERRORS:
        lines.append(f"And {len(deepest) - _SHOWN_ERRORS} more.")
    raise BadInput("\n".join(lines))


def read_document(path: Path) -> tuple[dict[str, Any], Places]:
    """Read a YAML or JSON file as plain values, with the line of each."""
    builder = _Builder(path)
    document = builder.build(read_text(path))
    if not isinstance(document, dict):
        raise BadInput(
            f"{path}, line 1: expected lines of `key: value`, as `peerjury init` writes."
        )
    return document, Places(str(path), builder.lines)


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """Return the line, from 0, and a message. The error's own text quotes what might be a key."""
    mark = error.problem_mark or error.context_mark
    line = mark.line if mark else 0
    lines = text.split("\n")[: line + 1]
    for number, each in enumerate(lines):
        if re.match(r"[ -]*[\w-]+:\xa0", each):
            return number, _NO_BREAK_SPACE
    remedy = "Check the indentation, and quote text that holds `:` or `#`."
    if "'\\t'" in str(error.problem):
        remedy = "Indent with spaces, not tabs."
    elif lines[-1].startswith("```"):
        remedy = "Remove the lines of the code fence, which start with ```."
    return line, f"this is not valid YAML ({error.problem}). {remedy}"


class _Builder:
    """Turns YAML into plain values, noting lines and holding the limits."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0
        self.lines: dict[Keys, int] = {}

    def build(self, text: str) -> object:
        if text.lstrip().startswith("{"):
            text = text.replace("\t", " ")  # JSON allows tabs between values; YAML does not.
        self._check_size(text)
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except RecursionError:
            raise self._error(0, f"values nest over {MAX_DEPTH} deep. Flatten them.") from None
        except yaml.MarkedYAMLError as error:
            raise self._error(*_syntax_problem(error, text)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position)
            raise self._error(line, "there is a control character. Save as UTF-8 text.") from None
        return {} if root is None else self._value(root, ())

    def _check_size(self, text: str) -> None:
        """Count with libyaml, which is many times quicker than the parser that builds values."""
        values = 0
        nodes: list[int | None] = [None]  # So far, in each open mapping. None stands for a list.
        # That other parser words the errors, and allows a little more.
        with suppress(yaml.YAMLError, UnicodeError):
            for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
                if isinstance(event, yaml.CollectionEndEvent):
                    nodes.pop()
                if not isinstance(event, yaml.NodeEvent):
                    continue
                if (seen := nodes[-1]) is not None:
                    nodes[-1] = seen + 1
                values += 1 if seen is None else seen % 2
                if values > MAX_VALUES or len(nodes) > MAX_DEPTH + 1:
                    raise self._error(
                        event.start_mark.line if event.start_mark else 0,
                        f"there are over {MAX_VALUES:,} values. Keep tables in files of their own."
                        if values > MAX_VALUES
                        else f"values nest over {MAX_DEPTH} deep. Flatten them.",
                    )
                if isinstance(event, yaml.CollectionStartEvent):
                    nodes.append(0 if isinstance(event, yaml.MappingStartEvent) else None)

    def _value(self, node: yaml.Node, keys: Keys) -> object:
        self._values += 1
        line = node.start_mark.line
        if len(keys) > MAX_DEPTH:
            raise self._error(line, f"values nest over {MAX_DEPTH} deep. Flatten them.")
        if self._values > MAX_VALUES:
            raise self._error(line, f"aliases expand to over {MAX_VALUES:,} values. Use fewer.")
        self.lines.setdefault(keys, line + 1)
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise self._error(line, "YAML tags are not supported. Write the value itself.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        text = storable(node.value)
        if not isinstance(node, yaml.ScalarNode) or node.style:
            return text
        if keys[::2] == ("models", "version") or keys[-2:-1] == ("set",):
            return _WORDS.get(text.lower(), text)  # 1.10 is another version than 1.1.
        if "checks" in keys[:2] and _TEXT_TESTS.intersection(keys[keys.index("checks") + 2 :][:1]):
            return None if text in ("", "~", "null") else text  # 19.90 is not the text 19.9.
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            line = key.start_mark.line
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(line, "a key must be plain text.")
            name = storable(key.value)
            if name.startswith("\xa0") and not key.style:
                raise self._error(line, _NO_BREAK_SPACE)
            if name in own:
                raise self._error(line, f"{name!r} is given twice. Keep one of them.")
            self.lines[(*keys, name)] = line + 1
            built = self._value(value, (*keys, name))
            if name != "<<":
                own[name] = built
                continue
            for base in built if isinstance(built, list) else [built]:
                if not isinstance(base, dict):
                    raise self._error(line, "`<<` takes an alias of a mapping.")
                inherited = base | inherited
        return inherited | own

    def _error(self, line: int, message: str) -> BadInput:
        return BadInput(f"{self._path}, line {line + 1}: {message}")


def _keys_in(document: Any, error: "ErrorDetails") -> Keys:
    """Return the error's location without the names of union branches that pydantic adds."""
    keys: list[str | int] = []
    for key in error["loc"]:
        in_list = isinstance(document, list | tuple) and isinstance(key, int)
        if (in_list and int(key) < len(document)) or (
            isinstance(document, dict) and key in document
        ):
            keys.append(key)
            document = document[key]
    return (*keys, error["loc"][-1]) if error["type"] == "missing" else tuple(keys)


def _explain(error: "ErrorDetails", keys: Keys, model: type[BaseModel]) -> str:
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        return f"unknown key. {suggest(str(keys[-1]), _fields_at(model, keys[:-1]))}"
    if kind == "missing":
        return "this key is required. Add it."
    if kind == "value_error":
        return f"{str(error.get('ctx', {}).get('error')).rstrip('.')}.".replace("?.", "?")
    if given is None:
        return "there is no value. Give one, or remove the key."
    if kind in ("tuple_type", "list_type"):
        return "should be a list, such as [first, second]."
    if kind in ("model_type", "dict_type"):
        return "should be a mapping of `key: value`."
    shown = f" (got {given!r})" if isinstance(given, str | float | int) else ""
    return f"{error['msg'].removeprefix('Input ')}{shown if len(shown) < 40 else ''}."


def _fields_at(model: type[BaseModel], keys: Sequence[str | int]) -> set[str]:
    models = [model]
    for key in keys:
        holders = [each.model_fields[key] for each in models if key in each.model_fields]
        models = [found for each in holders for found in _models_in(each.annotation)] or models
    return {name for each in models for name in each.model_fields}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _dotted(keys: Keys) -> str:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return f"{path.lstrip('.')}: " if path else ""
