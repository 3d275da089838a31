"""What a simulated model says: a function of its name, its persona and the prompt alone."""

import json
import random
import re
from collections.abc import Callable, Mapping

from peerjury.actors.protocols.outcomes import REMINDER
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.simulator import arbiter, audit, jury, tournament
from peerjury.actors.simulator.template_parser import Values, parse_prompt
from peerjury.events.plan.persona import Persona

REPLIES: dict[str | None, Callable[[str, Persona, Values, random.Random], object]] = {
    "ask": tournament.ask,
    "answer": tournament.answer,
    "judge": tournament.judge,
    "judge_pair": tournament.judge_pair,
    "audit_matrix": audit.report,
    "audit_score": audit.score,
    "jury_judge": jury.judge,
    "arbiter_answer": arbiter.rule_on_answers,
    "arbiter_matrix": arbiter.rule_on_matrix,
}
"""By template: what a model makes of the values shown, as text or as JSON."""


def dice(seed: str) -> random.Random:
    """Prompts hold the run's date. All dates count as one, so a plan plays alike on every day."""
    return random.Random(re.sub(r"\d{4}-\d\d-\d\d", "today", seed))


def as_first_asked(prompt: str) -> str:
    """Drop the paragraph that a second asking adds, so that both get the same good reply."""
    return prompt.removesuffix(REMINDER)


def refuses(name: str, persona: Persona, prompt: str, templates: Mapping[str, str] | None) -> bool:
    """Tell whether this asks for an answer that the model gives up on."""
    if not persona.gives_up:
        return False
    template, shown = parse_prompt(prompt, {**built_in(), **(templates or {})})
    asked = template == "answer" or template not in REPLIES
    return asked and tournament.gives_up(name, persona, shown.get("question", prompt))


def good_reply(
    name: str,
    persona: Persona,
    prompt: str,
    templates: Mapping[str, str] | None = None,
    seed: str | None = None,
) -> str:
    """Reply to a prompt. `templates` are those that replace the built-in ones."""
    rng = dice(seed or f"{name}\n{prompt.rstrip()}")
    template, shown = parse_prompt(prompt, {**built_in(), **(templates or {})})
    if template not in REPLIES or (template == "answer" and "question" not in shown):
        return tournament.free_answer(name, persona, prompt, rng)
    try:
        reply = REPLIES[template](name, persona, shown, rng)
    except KeyError as missing:
        raise ValueError(f"Show {missing} in the template {template!r}, as it is.") from None
    return reply if isinstance(reply, str) else json.dumps(reply)
