"""A sparse design beside the full one: 40 simulated models on the same 200 questions."""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from tests.support.studies.designs import ballots, error_and_coverage
from tests.support.studies.lifelike import QUALITY_SD, Lineup

MODELS, QUESTIONS, REPEATS = 40, 200, 200
DESIGNS = (("all", 10), (3, 10), (3, 5), (2, 10), (1, 10))


def main(repeats: int = REPEATS) -> None:
    print(f"Simulated: {MODELS} models, {QUESTIONS} questions, {repeats} repeats")
    print("judges  ballot  blind scores  of full    RMSE  of full  95% intervals cover")
    full, chance = None, np.random.default_rng(0)
    lineup = Lineup.of(chance.normal(0, QUALITY_SD, MODELS), chance)
    for judges, size in DESIGNS:
        scores = ballots(MODELS, QUESTIONS, judges_per_answer=judges, ballot_size=size)
        error, coverage = error_and_coverage(scores, repeats, lineup)
        full = full or (len(scores.marks), error)
        print(
            f"{judges:>6}  {size:6}  {len(scores.marks):12,}  {len(scores.marks) / full[0]:7.1%}"
            f"  {error:6.4f}  {error / full[1]:6.2f}x  {coverage:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
