"""What a simulated model says: a function of its name, its persona and the prompt alone."""

import functools
import importlib
import importlib.util
import random
from collections.abc import Callable

from peerjury.events.plan.persona import Persona

_ASKED_AGAIN = "Your last reply could not be read"

Responder = Callable[[str, Persona, str, random.Random], str | None]


def as_first_asked(prompt: str) -> str:
    """Drop the paragraph that a second asking adds, so that both get the same good reply."""
    first, found, rest = prompt.rpartition(f"\n\n{_ASKED_AGAIN}")
    return first if found and "\n\n" not in rest.strip() else prompt


def good_reply(name: str, persona: Persona, prompt: str) -> str:
    seed = f"{name}\n{prompt.rstrip()}"
    for respond in _responders():
        if (reply := respond(name, persona, prompt, random.Random(seed))) is not None:
            return reply
    return "A simulated answer."


@functools.cache
def _responders() -> list[Responder]:
    names = [f"{__package__}.{name}" for name in ("tournament", "audit", "jury", "arbiter")]
    modules = [importlib.import_module(name) for name in names if importlib.util.find_spec(name)]
    free = [module.free_answer for module in modules if hasattr(module, "free_answer")]
    return [*(module.respond for module in modules), *free]
