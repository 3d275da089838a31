"""What a simulated design costs, and how near the truth it comes."""

import numpy as np

from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.tournament.design import Design
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import JudgmentCast, Mark
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.reading import read_scores
from tests.support.panel import Stretch, opened, simulated_plan, tables_of
from tests.support.planted import QUALITY_SD, World, misses
from tests.support.studies.lifelike import Lineup


def ballots(models: int, questions: int, **tournament: object) -> Scores:
    """Return the blind ballots of a design, with scores yet to be drawn."""
    plan = simulated_plan({f"m{n:02d}": {} for n in range(models)}, **tournament)
    design = Design.of(plan)
    cast = (
        JudgmentCast(
            question=f"q{index:03d}",
            judge=slate.judge,
            role="peer",
            mode="blind",
            marks=tuple(Mark(model=author, score=5) for author in slate.authors),
        )
        for index in range(questions)
        for slate in lay_out([design], index)
    )
    return read_scores(tables_of([*opened(plan).events, *cast]), Rules())


def error_and_coverage(
    scores: Scores, repeats: int, lineup: Lineup | None = None
) -> tuple[float, float]:
    """Without a `lineup`, scores are normal and the models are drawn afresh for each repeat."""
    errors, covered = [], []
    for repeat in range(repeats):
        chance = np.random.default_rng(repeat)
        if lineup:
            world = lineup.draw(len(scores.questions), chance)
        else:
            quality = chance.normal(5.5, QUALITY_SD, len(scores.models))
            world = World.draw(quality, len(scores.questions), chance)
        error, covers, _ = misses(world.scored(scores, chance), world)
        errors.append(error)
        covered.append(covers)
    return float(np.sqrt(np.mean(np.square(errors)))), float(np.mean(covered))


def tokens(played: Stretch) -> int:
    return approximate_tokens(text for _, *texts in played.calls for text in texts)
