"""The stopping rule on simulated scores."""

import numpy as np

from peerjury.events.plan.tournament import Goal
from peerjury.projections.ranking.race import Race
from tests.support.planted import World

MODELS, QUESTIONS = 8, 200
NAMES = [f"m{n}" for n in range(MODELS)]


def raced(quality: np.ndarray, goal: Goal, seed: int, questions: int = QUESTIONS) -> Race:
    """Feed the stopping rule alone."""
    chance = np.random.default_rng(seed)
    names, codes = NAMES[: len(quality)], np.arange(len(quality))
    world = World.draw(quality, questions, chance)
    race = Race(names, goal)
    while race.seen < questions and not race.over:
        given = world.given(race.seen, codes[:, None], codes, chance).tolist()
        entrants = [(name, names.index(name)) for name in race.entrants(race.seen)]
        race.observe(
            (judge, author, row[column])
            for judge, row in zip(names, given, strict=True)
            for author, column in entrants
        )
    race.end()
    return race
