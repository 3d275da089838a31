"""Published judgments, resampled: how often intervals cover, and how often the race errs."""

import math
from dataclasses import fields, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from peerjury.app.importing import import_files
from peerjury.events.plan.rules import Figure, Rules
from peerjury.events.plan.tournament import Goal
from peerjury.projections.cache import open_tables
from peerjury.projections.ranking.across_judges import judge_margins, widened
from peerjury.projections.ranking.race import LOOK_SHARE, LOOKS, Race
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import NOBODY, Marks, Scores
from peerjury.projections.scores.failures import FailedTrials, Unanswered
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.unscored import Unscored
from peerjury.projections.scores.weighted import WeightedScores
from tests.support.planted import fits_of

FEWEST_SHARED = 10
"""Questions that a model, or a pair, needs to stand for a population."""


def imported(file: Path, scale: tuple[float, float] | None, folder: Path) -> Scores:
    import_files([file], folder, scale=scale)
    return read_scores(open_tables(folder), Rules())


def resampled(scores: Scores, questions: np.ndarray, judges: np.ndarray | None = None) -> Fits:
    """Return the fits of some questions, a repeat counting as a new one, by some judges."""

    def drawn(rows):
        if judges is not None:
            rows = rows[np.isin(rows.judge, judges)]
        first, last = (np.searchsorted(rows.question, questions + side) for side in (0, 1))
        new = np.repeat(np.arange(len(questions)), last - first)
        rows = rows[np.concatenate([np.arange(*ends) for ends in zip(first, last, strict=True)])]
        if isinstance(rows, Marks):
            changed = np.diff(rows.ballot, prepend=-1) | np.diff(new, prepend=-1)
            rows = replace(rows, ballot=np.cumsum(changed != 0))
        return replace(rows, question=new)

    marks, battles = drawn(scores.marks), drawn(scores.battles)
    unknown = np.full(len(questions), NOBODY)
    sample = replace(scores, marks=marks, battles=battles, category=unknown)
    # The log's failures name the set's own questions, so a sample has none.
    none = [
        kind(*(np.zeros(0, np.int64) for _ in fields(kind)))
        for kind in (Unanswered, Unscored, FailedTrials)
    ]
    weights = np.ones(len(scores.judges) + 1)
    return Fits(
        WeightedScores(sample, weights, sample.counted_marks, sample.counted_battles, *none)
    )


def answered(fits: Fits, model: int) -> np.ndarray:
    marks, battles = fits.counted.marks, fits.counted.battles
    fought = (battles.first == model) | (battles.second == model)
    return np.union1d(marks.question[marks.model == model], battles.question[fought])


def pool(scores: Scores) -> tuple[np.ndarray, list[int], float]:
    """Return the questions to draw from, the models with enough, and the share they answered."""
    whole = fits_of(scores)
    own = {model: answered(whole, model) for model in range(len(scores.models))}
    own = {model: each for model, each in own.items() if len(each) >= FEWEST_SHARED}
    questions = np.unique(np.concatenate(list(own.values())))
    return questions, list(own), np.mean([len(each) for each in own.values()]) / len(questions)


def coverage(scores: Scores, by: tuple[Figure, ...], size: int, repeats: int) -> np.ma.MaskedArray:
    """Return, by repeat, figure and model, whether the interval holds the pool's figure.

    A typical model has `size` of the drawn questions. One with under five is masked.
    """
    chance, (questions, models, share) = np.random.default_rng(size), pool(scores)
    truth, held = resampled(scores, questions), np.ma.masked_all((repeats, len(by), len(models)))
    for repeat in range(repeats):
        fits = resampled(scores, chance.choice(questions, math.ceil(size / share)))
        for at, model in enumerate(models):
            if fits.of(by[0]).questions[model] >= 5:
                found = [_holds(fits.estimate(n, model), truth, n, model) for n in by]
                held[repeat, :, at] = found
    return held


def coverage_across_judges(
    scores: Scores, by: Figure, size: int, repeats: int, panel: int = 3
) -> tuple[float, float]:
    """Return how often a few judges' plain and wider intervals hold the figure of all judges."""
    chance, held, (questions, models, _) = np.random.default_rng(size), [], pool(scores)
    truth = resampled(scores, questions)
    rows = truth.counted.marks if len(truth.counted.marks) else truth.counted.battles
    judges, cast = np.unique(rows.judge, return_counts=True)
    for _ in range(repeats):
        drawn = chance.choice(judges, panel, replace=False, p=cast / cast.sum())
        fits = resampled(scores, chance.choice(questions, size), drawn)
        margins = judge_margins(fits.rows, by)
        for model in models:
            plain = fits.estimate(by, model)
            wide = widened(plain, margins[model], fits.of(by).within)
            if wide and wide.low is not None:
                held.append([_holds(each, truth, by, model) for each in (plain, wide)])
    return tuple(np.mean(held, axis=0))


def _holds(found, truth: Fits, by: Figure, model: int) -> bool:
    return found.low is not None and found.low <= truth.estimate(by, model).value <= found.high


def gains_by_scale(scores: Scores, by: Figure, slope: float) -> list[float]:
    """Return what each contestant gains on the rest by spreading its scores about 8 by `slope`."""
    models, marks, gains = pool(scores)[1], scores.marks, []
    honest = fits_of(scores).of(by).value[models]
    bent = np.clip(8 + slope * (marks.score - 8), *scores.scale)
    for at, model in enumerate(models):
        given = np.where(scores.judge_model[marks.judge] == model, bent, marks.score)
        fits = fits_of(replace(scores, marks=replace(marks, score=given)))
        moved = fits.of(by).value[models] - honest
        gains.append(moved[at] - np.delete(moved, at).mean())
    return gains


def equalised_gaps(scores: Scores) -> dict[tuple[str, str], np.ndarray]:
    """Return each pair's gaps on the questions they share, as the race sees them, less the mean."""
    race, marks, seen = Race(scores.models, Goal(top=1)), scores.counted_marks, []
    for question in np.unique(marks.question):
        here = marks[marks.question == question]
        judges, models = np.array(scores.judges)[here.judge], np.array(scores.models)[here.model]
        gap, linked = race.gaps(list(zip(judges, models, here.score, strict=True)))
        seen.append(np.where(linked, gap[0], np.nan))
    pairs = {}
    for one, other in combinations(range(len(scores.models)), 2):
        gaps = np.array([each[one, other] for each in seen])
        if len(gaps := gaps[~np.isnan(gaps)]) >= FEWEST_SHARED:
            pairs[scores.models[one], scores.models[other]] = gaps - gaps.mean()
    return pairs


def first_verdicts(gaps: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    """Return after how many questions each row of gaps ends a race of two, or 0 if it does not."""
    count = np.arange(1.0, gaps.shape[1] + 1)
    mean = gaps.cumsum(axis=1) / count
    radius = Race("ab", Goal(top=1), scale=scale).radius(
        count, mean, (gaps**2).cumsum(axis=1) / count, LOOK_SHARE
    )
    over = (np.abs(mean) > radius) & np.isin(count, (*LOOKS, len(count)))
    return np.where(over.any(axis=1), over.argmax(axis=1) + 1, 0)
