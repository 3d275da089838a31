"""Intervals and the stopping rule on published judgments, resampled.

A set's questions stand for the population, and a model's figure on all of them for the
truth. Name some of `races`, `questions`, `judges` and `scales` to measure only those.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from peerjury.projections.fitting import one_thread
from peerjury.projections.scores.coded import Scores
from tests.support import DATA
from tests.support.studies import real

REPEATS, RACES, LONGEST = 300, 2000, 200
SETS = {
    "Multivac": ("multivac-sample/scores.csv", (0, 10), ("adjusted_score", "peer_score")),
    "HANNA": ("hanna/scores.csv", (1, 5), ("adjusted_score",)),
    "PRD": ("prd/battles.csv", None, ("elo", "win_rate")),
}


def races(name: str, scores: Scores) -> None:
    if not len(scores.marks):
        return
    chance, erred, needed = np.random.default_rng(0), [], []
    for gaps in real.equalised_gaps(scores).values():
        drawn = chance.choice(gaps, (RACES, LONGEST))
        erred.append(np.mean(real.first_verdicts(drawn, scores.scale) > 0))
        ends = real.first_verdicts(drawn[:REPEATS] + scores.scale.span / 10, scores.scale)
        needed.append(np.median(np.where(ends > 0, ends, LONGEST)))
    print(
        f"{name}: {len(erred)} equalised pairs, {RACES} races each of up to {LONGEST} questions. "
        f"A winner is named in {np.mean(erred):.1%}, at worst {max(erred):.1%} (target 6%). "
        f"A lead of a tenth of the scale takes {np.median(needed):.0f} questions."
    )


def questions(name: str, scores: Scores) -> None:
    for size in (5, 10, 30):
        held = real.coverage(scores, SETS[name][2], size, REPEATS)
        for figure, found in zip(SETS[name][2], held.swapaxes(0, 1), strict=True):
            worst = found.mean(axis=0).argmin()
            print(
                f"{name}, {size} questions, {figure}: {found.mean():.1%} of {found.count():,} "
                f"cover (target 93%); the worst of {found.shape[1]} models "
                f"{found[:, worst].mean():.1%} of {found[:, worst].count()}"
            )


def judges(name: str, scores: Scores) -> None:
    figure = SETS[name][2][0]
    plain, wide = real.coverage_across_judges(scores, figure, 100, REPEATS)
    print(
        f"{name}, 3 judges, 100 questions, {figure}: the pool's figure is within {plain:.1%} of "
        f"plain intervals and {wide:.1%} of those across judges (target 90%)"
    )


def scales(name: str, scores: Scores) -> None:
    # Only there do contestants give scores.
    for slope in (0, 0.25, 2.5) if name == "Multivac" else ():
        for figure in SETS[name][2]:
            gains = real.gains_by_scale(scores, figure, slope)
            print(
                f"{name}, {figure}: a contestant that spreads its scores {slope} times as far "
                f"gains {np.mean(gains):+.2f} points on the rest, at most {max(gains):+.2f}"
            )


def main() -> None:
    every = (races, questions, judges, scales)
    studies = [study for study in every if study.__name__ in sys.argv or not sys.argv[1:]]
    for name, (file, scale, _) in SETS.items():
        if not (DATA / file).exists():
            print(f"{file} is absent; set PEERJURY_TEST_DATA to the reference data's folder")
            continue
        with tempfile.TemporaryDirectory() as folder:
            scores = real.imported(DATA / file, scale, Path(folder) / "run")
            for study in studies:
                study(name, scores)


if __name__ == "__main__":
    with one_thread():
        main()
