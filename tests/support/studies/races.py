"""The stopping rule on simulated scores."""

import numpy as np

from peerjury.events.plan.tournament import Goal
from peerjury.projections.ranking.race import Race
from tests.support.planted import NOISE_SD, World

MODELS, QUESTIONS, REPEATS, ERROR_REPEATS = 8, 200, 200, 1000
NAMES = [f"m{n}" for n in range(MODELS)]


def raced(quality: np.ndarray, goal: Goal, seed: int, questions: int = QUESTIONS) -> Race:
    """Feed the stopping rule alone, which looks after every question."""
    chance = np.random.default_rng(seed)
    world, names = World.draw(quality, questions, chance), NAMES[: len(quality)]
    race = Race(names, goal)
    while race.seen < questions and not race.over:
        given = world.answers[race.seen] + world.leniency[:, None]
        given = (given + chance.normal(0, NOISE_SD, given.shape)).tolist()
        entrants = [(name, names.index(name)) for name in race.entrants(race.seen)]
        race.observe(
            (judge, author, row[column])
            for judge, row in zip(names, given, strict=True)
            for author, column in entrants
        )
    return race
