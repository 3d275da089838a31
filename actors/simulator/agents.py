"""What a simulated model does when it is offered tools, or plays a user."""

import json
import re
from typing import Any

from peerjury.actors.bodies import at, list_at
from peerjury.actors.protocols.tournament.dialogue import END, INSTRUCTIONS
from peerjury.actors.simulator.formats import WireCall

_VALUES = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
_USER_TURNS = ("I need some help with this.", "Yes, please go ahead.")


def tool_call(call: WireCall) -> tuple[str, dict[str, Any]]:
    """Call the tool that shares the most words with the last message, with made-up arguments."""
    asked = _words(call.last)
    tool = max(call.tools, key=lambda each: len(asked & _words(f"{each.name} {each.description}")))
    schema = json.loads(tool.parameters or "{}")
    kinds = {name: at(schema, "properties", name, "type") for name in list_at(schema, "required")}
    return tool.name, {name: _VALUES.get(str(kind), "simulated") for name, kind in kinds.items()}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def is_user(call: WireCall) -> bool:
    return call.prompt.startswith(INSTRUCTIONS)


def user_turn(call: WireCall) -> str:
    """Open, agree, and then end the conversation, whatever the scenario."""
    if call.replies >= len(_USER_TURNS):
        return END
    return f"[Simulated user] {_USER_TURNS[call.replies]}"
