"""A ninth simulated model joins the finished 8 × 25 example, beside a fresh run of all nine."""

import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from peerjury.events.plan.rules import Rules
from peerjury.inputs.plans.loading import load_plan
from peerjury.projections.scores.coded import read_scores
from tests.support.panel import play, tables_of
from tests.support.planted import misses
from tests.support.studies.designs import tokens
from tests.support.studies.lifelike import Lineup

EXAMPLES = Path(__file__).parent.parent / "examples"
REPEATS = 200


def main(repeats: int = REPEATS) -> None:
    eight, nine = (load_plan(EXAMPLES / f"tournament{n}.yaml") for n in ("", "-joined"))
    runs = {"fresh": play(nine), "joined": play(nine, play(eight).events)}
    planted = {model.name: model.simulated.quality for model in nine.models}
    print(f"Simulated: the newcomer's figures are over {repeats} draws of scores")
    print("run     calls  of fresh     tokens  of fresh    RMSE  covered  right place")
    for name, run in runs.items():
        scores = read_scores(tables_of(run.events), Rules())
        quality = np.array([planted[model] for model in scores.models])
        newcomer = scores.models.index(nine.models[-1].name)
        lineup, draws = Lineup.of(quality, np.random.default_rng(0)), []
        for repeat in range(repeats):
            chance = np.random.default_rng(repeat)
            world = lineup.draw(len(scores.questions), chance)
            draws.append([each[newcomer] for each in misses(world.scored(scores, chance), world)])
        error, covered, rank = np.transpose(draws)
        right = rank == (lineup.truth >= lineup.truth[newcomer]).sum()
        print(
            f"{name:6}  {len(run.calls):5,}  {len(run.calls) / len(runs['fresh'].calls):8.1%}"
            f"  {tokens(run):9,}  {tokens(run) / tokens(runs['fresh']):8.1%}"
            f"  {np.sqrt(np.mean(error**2)):6.4f}  {covered.mean():7.1%}  {right.mean():.1%}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
