"""How a simulated model serves on a jury. It sees nothing but the prompt.

A trace plants its truth as `[Simulated trace, quality 8.4, faults: logic, sequencing]`; a
simulated answer states its quality. A juror with habits such as `sees:logic` notices only those
among several faults, and any other juror notices them all.
"""

import random
import re

from peerjury.actors.simulator.template_parser import Values
from peerjury.actors.simulator.tournament import SOUND, capped, opinion_of, quality_of, scored
from peerjury.events.plan.persona import Persona

_PLANTED = re.compile(r"\[Simulated trace, quality (\d+(?:\.\d+)?)(?:, faults: ([\w, ]+))?\]")

_PRAISE = (
    "The work is correct and complete.",
    "It does what was asked, clearly and efficiently.",
    "A sound result, well explained.",
)
_BLAME = {
    "logic": (
        "The conclusion does not follow from the figures it worked out.",
        "Its reasoning is faulty: the figures do not support the conclusion.",
        "It draws the wrong conclusion from its own figures.",
    ),
    "sequencing": (
        "It acted first and ran the check afterwards, in the wrong order.",
        "The steps are out of order: the check should come before the action.",
        "It ran the check too late, after the action was taken.",
    ),
    "documentation": (
        "It never explains to the user what it changed.",
        "The user gets no explanation of the changes.",
        "The changes are left unexplained for the user.",
    ),
    "tool_calls": (
        "It called the tool with a wrong argument.",
        "One argument of the tool call is incorrect.",
        "The tool was given a bad parameter.",
    ),
}


def judge(name: str, persona: Persona, shown: Values, rng: random.Random) -> object:
    work = shown["answer"]
    if planted := _PLANTED.search(work):
        quality, faults = float(planted[1]), re.findall(r"\w+", planted[2] or "")
    else:
        # Someone else's work has no planted quality, so every juror derives the same from it.
        stated = quality_of(work)
        quality = random.Random(work).gauss(SOUND, 1) if stated is None else stated
        faults = ["logic"] if quality < SOUND else []
    if seen := [habit[5:] for habit in persona.habits if habit.startswith("sees:")]:
        # With a single fault to find, nobody is distracted from it.
        faults = [fault for fault in faults if fault in seen or len(faults) == 1]
    wordings = [_BLAME.get(fault, (f"It falls short on {fault}.",)) for fault in faults]
    opinion = capped(opinion_of(quality, persona) + rng.gauss(0, persona.noise), persona)
    reason = " ".join(map(rng.choice, wordings or [_PRAISE]))
    scores = scored(lambda points: points / 10, opinion, work, shown, (0, 100), rng)
    return {"A": {"reason": reason, **scores, "failure_categories": faults}}
