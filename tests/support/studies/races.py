"""The stopping rule on simulated scores."""

import numpy as np

from peerjury.events.plan.tournament import Goal
from peerjury.projections.ranking.race import Race
from tests.support.planted import World
from tests.support.studies.lifelike import Lineup

MODELS, QUESTIONS, REPEATS, ERROR_REPEATS = 8, 200, 200, 1000
NAMES = [f"m{n}" for n in range(MODELS)]


def raced(
    quality: np.ndarray,
    goal: Goal,
    seed: int,
    questions: int = QUESTIONS,
    *,
    lifelike: bool = False,
) -> Race:
    """Feed the stopping rule alone.

    Even `lifelike` judges have no tastes here, since those would make equal models unequal.
    """
    chance = np.random.default_rng(seed)
    names, codes = NAMES[: len(quality)], np.arange(len(quality))
    if lifelike:
        world = Lineup.of(quality, chance, taste=0).draw(questions, chance)
    else:
        world = World.draw(quality, questions, chance)
    race = Race(names, goal)
    while race.seen < questions and not race.over:
        given = world.given(race.seen, codes[:, None], codes, chance).tolist()
        entrants = [(name, names.index(name)) for name in race.entrants(race.seen)]
        entrants = [
            each for each in entrants if not (lifelike and world.failed[race.seen, each[1]])
        ]
        race.observe(
            (judge, author, row[column])
            for judge, row in zip(names, given, strict=True)
            for author, column in entrants
        )
    race.end()
    return race
