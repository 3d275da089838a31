"""A sparse design beside the full one: 40 simulated models on the same 200 questions."""

import numpy as np
from threadpoolctl import threadpool_limits

from peerjury.actors.protocols.tournament.design import Design
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import JudgmentCast, Mark
from peerjury.projections.scores.coded import Scores, read_scores
from tests.support.panel import opened, simulated_plan, tables_of
from tests.support.planted import QUALITY_SD, World, misses

MODELS, QUESTIONS, REPEATS = 40, 200, 200
DESIGNS = (("all", 10), (3, 10), (3, 5), (2, 10), (1, 10))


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


def error_and_coverage(scores: Scores, repeats: int) -> tuple[float, float]:
    errors, covered = [], []
    for repeat in range(repeats):
        chance = np.random.default_rng(repeat)
        quality = chance.normal(5.5, QUALITY_SD, len(scores.models))
        world = World.draw(quality, len(scores.questions), chance)
        error, covers, _ = misses(world.scored(scores, chance), world)
        errors.append(error)
        covered.append(covers)
    return float(np.sqrt(np.mean(np.square(errors)))), float(np.mean(covered))


def main() -> None:
    print(f"Simulated: {MODELS} models, {QUESTIONS} questions, {REPEATS} repeats")
    print("judges  ballot  blind scores  of full    RMSE  of full  95% intervals cover")
    full = None
    for judges, size in DESIGNS:
        scores = ballots(MODELS, QUESTIONS, judges_per_answer=judges, ballot_size=size)
        error, coverage = error_and_coverage(scores, REPEATS)
        full = full or (len(scores.marks), error)
        print(
            f"{judges:>6}  {size:6}  {len(scores.marks):12,}  {len(scores.marks) / full[0]:7.1%}"
            f"  {error:6.4f}  {error / full[1]:6.2f}x  {coverage:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
