"""A ninth simulated model joins the finished 8 × 25 example, beside a fresh run of all nine.

The error is against what all nine judges would give. An interval speaks only of new questions, so
it should cover the figure that the same ballots give on very many, without a model's own.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from peerjury.events.plan.rules import Rules
from peerjury.plans.loading import load_plan
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.statistics.fits import Fit
from tests.support.panel import play, tables_of
from tests.support.planted import fits_of
from tests.support.studies.designs import tokens
from tests.support.studies.lifelike import Lineup
from tests.support.studies.real import resampled

EXAMPLES = Path(__file__).parent.parent / "examples"
REPEATS = 300
COPIES = 150
"""Of the run's questions, for the figure that intervals should cover."""


def drawn(scores: Scores, lineup: Lineup, seed: int) -> Fit:
    chance = np.random.default_rng(seed)
    return fits_of(lineup.draw(scores.clusters, chance).scored(scores, chance)).adjusted_score


def main(repeats: int = REPEATS) -> None:
    eight, nine = (load_plan(EXAMPLES / f"tournament{n}.yaml") for n in ("", "-joined"))
    runs = {"fresh": play(nine), "joined": play(nine, play(eight).events)}
    planted = {model.name: model.simulated.quality for model in nine.models}
    print(f"Simulated: the newcomer's figures are over {repeats} draws of scores")
    print("run     calls  of fresh     tokens  of fresh    RMSE  covered  all judges'  right place")
    for name, run in runs.items():
        scores = read_scores(tables_of(run.events), Rules())
        quality = np.array([planted[model] for model in scores.models])
        newcomer = scores.models.index(nine.models[-1].name)
        lineup, draws = Lineup.of(quality, np.random.default_rng(0)), []
        scores = replace(scores, marks=scores.counted_marks)
        many = resampled(scores, np.tile(np.arange(scores.clusters), COPIES)).counted.scores
        limit = drawn(many, lineup, repeats).value[newcomer]
        for fit in (drawn(scores, lineup, repeat) for repeat in range(repeats)):
            # The level that all models share is taken off, as it would flatter any design.
            off, found = fit.value - lineup.truth, fit.estimate(newcomer)
            covers = [found.low <= aim <= found.high for aim in (limit, lineup.truth[newcomer])]
            draws.append([off[newcomer] - off.mean(), fit.rank[newcomer], *covers])
        error, rank, covered, all_judges = np.transpose(draws)
        right = rank == (lineup.truth >= lineup.truth[newcomer]).sum()
        print(
            f"{name:6}  {len(run.calls):5,}  {len(run.calls) / len(runs['fresh'].calls):8.1%}"
            f"  {tokens(run):9,}  {tokens(run) / tokens(runs['fresh']):8.1%}"
            f"  {np.sqrt(np.mean(error**2)):6.4f}  {covered.mean():7.1%}"
            f"  {all_judges.mean():11.1%}  {right.mean():.1%}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
