"""What a simulated model says: a function of its name, its persona and the prompt alone."""

import random

from peerjury.actors.simulator import arbiter, audit, jury, tournament
from peerjury.events.plan.persona import Persona

_ASKED_AGAIN = "Your last reply could not be read"


def as_first_asked(prompt: str) -> str:
    """Drop the paragraph that a second asking adds, so that both get the same good reply."""
    first, found, rest = prompt.rpartition(f"\n\n{_ASKED_AGAIN}")
    return first if found and "\n\n" not in rest.strip() else prompt


def good_reply(name: str, persona: Persona, prompt: str) -> str:
    seed = f"{name}\n{prompt.rstrip()}"
    for protocol in (tournament, audit, jury, arbiter):
        reply: str | None = protocol.respond(name, persona, prompt, random.Random(seed))
        if reply is not None:
            return reply
    return tournament.free_answer(name, persona, prompt, random.Random(seed))
