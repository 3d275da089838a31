"""How well a pilot of 30 questions predicts the intervals of the whole study, on published scores.

The study is all of a set's questions, with all of its judges or thinned to a sparse design. Since
that holds the pilot, the prediction is also tried on the questions that the pilot left out.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.thinning import in_design
from peerjury.projections.ranking.precision import TYPICAL, Spread, measurable
from tests.support import DATA
from tests.support.studies.real import imported, resampled

PILOT, REPEATS = 30, 50
SETS = {"HANNA": ("hanna/scores.csv", (1, 5)), "Multivac": ("multivac-sample/scores.csv", (0, 10))}


def miss(spread, study, models, scale):
    """Return the predicted margin over the median of those that the study reports, less 1."""
    found = [study.estimate("adjusted_score", model) for model in models]
    marks = study.rows.fresh
    judges = np.isin(marks.model, models).sum() / study.adjusted_score.questions[models].sum()
    predicted = [spread.margin(n, judges, scale) for n in study.adjusted_score.questions[models]]
    return np.median(predicted) / np.median([(each.high - each.low) / 2 for each in found]) - 1


def thinned(scores, judges):
    marks = scores.counted_marks
    return replace(scores, marks=marks[in_design(scores, marks, 10, judges, 0)])


def main():
    for name, (file, scale) in SETS.items():
        if not (DATA / file).exists():
            print(f"{file} is absent; set PEERJURY_TEST_DATA to the reference data's folder")
            continue
        with tempfile.TemporaryDirectory() as folder:
            scores = imported(DATA / file, scale, Path(folder) / "run")
        every, chance = np.unique(scores.marks.question), np.random.default_rng(0)
        sparse = {judges: thinned(scores, judges) for judges in (3, 2)}
        whole = resampled(scores, every)
        studies = {"all judges": whole}
        studies |= {f"{k} judges": resampled(each, every) for k, each in sparse.items()}
        misses = {}
        for _ in range(REPEATS):
            drawn, rest = np.split(chance.permutation(every), [PILOT])
            pilot, cheap = resampled(scores, drawn), resampled(sparse[3], drawn)
            cases = {label: (pilot, study) for label, study in studies.items()}
            cases["all judges, from a pilot with 3"] = cheap, whole
            if len(rest) >= PILOT:
                cases["the other questions"] = pilot, resampled(scores, rest)
            for label, (small, study) in cases.items():
                models = sorted({*measurable(small)} & {*measurable(study)})
                misses.setdefault(label, []).append(
                    miss(Spread.of(small, models), study, models, scale)
                )
        spread = Spread.of(whole, measurable(whole))
        print(
            f"{name}: {len(every)} questions, {REPEATS} pilots. As a share of the scale, questions "
            f"deviate by {spread.question**0.5:.3f} and judges by {spread.judge**0.5:.3f}. With no "
            f"pilot the margin is off by {miss(TYPICAL, whole, measurable(whole), scale):+.0%}."
        )
        for label, each in misses.items():
            middle, worst = np.quantile(np.abs(each), [0.5, 0.9])
            print(
                f"  {label:32} median miss {middle:.1%} (at most 25%), 9 in 10 within {worst:.1%}, "
                f"bias {np.median(each):+.1%}"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
