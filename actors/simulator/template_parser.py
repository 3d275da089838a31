"""Reading a prompt back into the template that made it, and the values that it shows.

The patterns are made from the templates themselves, so any of them can be reworded. Only the
prompt's text is read: a value that a template leaves out, such as an author, stays unknown.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from peerjury.actors.templates import parsed

Values = dict[str, Any]
"""Text by variable, or by attribute as in `target.id`. A loop or a `join` gives a list."""

_FENCED = re.compile(r"<<<([^\n]+) (\w{8})>>>\n(.*?)\n<<<end \1 \2>>>", re.S)
_STAND_IN = re.compile("\0[^\0\n]+\0([0-9]+)\0")


def parse_prompt(prompt: str, templates: Mapping[str, str]) -> tuple[str | None, Values]:
    """Return the name of the template that a prompt fits, if any does, and its values."""
    blocks: list[re.Match[str]] = []

    def lift(block: re.Match[str]) -> str:
        blocks.append(block)
        return f"\0{block[1]}\0{len(blocks) - 1}\0"

    # Fenced text is set aside first, so that nothing in it can pass for the template's words.
    frame = _FENCED.sub(lift, prompt.replace("\0", "\ufffd"))
    for name, form in _forms(tuple(templates.items())):
        if found := form.pattern.fullmatch(frame):
            return name, form.values(found, blocks)
    return None, {}


@lru_cache(maxsize=16)
def _forms(templates: tuple[tuple[str, str], ...]) -> list[tuple[str, "_Form"]]:
    """Put the wordiest first, since one that is a bare `{{ question }}` fits every prompt."""
    forms = [(name, _Form(parsed(template).body)) for name, template in templates]
    return sorted(forms, key=lambda named: -len(named[1].pattern.pattern))


class _Form:
    """The pattern of a template, or of one turn of a loop, with a group for each value."""

    def __init__(self, body: Iterable[nodes.Node]) -> None:
        self._groups: list[tuple[str | None, nodes.Node]] = []
        self._loops: dict[int, _Form] = {}
        self.pattern = re.compile(self._joined(body), re.S)

    def _joined(self, parts: Iterable[nodes.Node]) -> str:
        return "".join(map(self._part, parts))

    def _part(self, node: nodes.Node) -> str:
        match node:
            case nodes.TemplateData(data=text) | nodes.Const(value=text):
                return re.escape(str(text))
            case nodes.Output() | nodes.Concat():
                return self._joined(node.nodes)
            case nodes.If():
                branches = [node.body, *(each.body for each in node.elif_), node.else_]
                return f"(?:{'|'.join(map(self._joined, branches))})"
            case nodes.Filter(name="fenced"):
                title = self._joined(node.args or [each.value for each in node.kwargs])
                self._groups.append((_variable(node), node))
                return f"\0{title}\0([0-9]+)\0"
            case nodes.For():
                self._loops[len(self._groups)] = _Form(node.body)
            case nodes.Assign():
                return ""
        self._groups.append((_variable(node), node))
        return "(.*?)"

    def values(self, found: re.Match[str], blocks: Sequence[re.Match[str]]) -> Values:
        """Where a value is shown twice the first stands, unless the other is a loop over it."""
        values: Values = {}
        for index, ((name, node), text) in enumerate(
            zip(self._groups, found.groups(), strict=True)
        ):
            if name is None or text is None:
                continue
            match node:
                case nodes.For():
                    form = self._loops[index]
                    turns = (form.values(turn, blocks) for turn in form.pattern.finditer(text))
                    values[name] = [_item(node.target, turn) for turn in turns]
                case nodes.Filter(name="fenced"):
                    values.setdefault(name, blocks[int(text)][3])
                case nodes.Filter(name="join", args=[nodes.Const(value=separator)]):
                    values.setdefault(name, text.split(separator))
                case _:
                    values.setdefault(name, _STAND_IN.sub(lambda at: blocks[int(at[1])][0], text))
        return values


def _item(target: nodes.Node, turn: Values) -> object:
    """Return what one turn of a loop shows: a tuple where the loop unpacks, whatever its names."""
    if isinstance(target, nodes.Tuple):
        return tuple(turn.get(_variable(each) or "") for each in target.items)
    return turn.get(_variable(target) or "", turn)


def _variable(node: nodes.Node | None) -> str | None:
    """Name the value that an expression shows. One that is worked out, as a length is, has none."""
    match node:
        case nodes.Name(name=name) | nodes.Getattr(attr=name):
            return name
        case nodes.Filter(node=inner) if node.name not in ("length", "count", "map"):
            return _variable(inner)
        case nodes.For(iter=shown) | nodes.Or(left=shown):
            return _variable(shown)
    return None
