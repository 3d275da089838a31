"""The standings within each category, and whether its leader's lead is real."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.standings import Fits, placed
from peerjury.projections.scores.coded import Codes
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import ALPHA, holm


@dataclass(frozen=True)
class CategoryStanding:
    """A model within one category. `score` is the figure that the category is ranked by."""

    model: str
    group: int
    rank: int
    score: Estimate
    peer_score: Estimate
    questions: int


@dataclass(frozen=True)
class Leader:
    """The first of a group. `real` allows for the number of categories looked at."""

    model: str
    group: int
    runner_up: str
    lead: Estimate
    real: bool


@dataclass(frozen=True)
class Category:
    category: str
    questions: int
    ranked_by: Figure
    leaders: list[Leader]
    """One for each group of two or more models."""
    standings: list[CategoryStanding]


def categories(counted: WeightedScores) -> list[Category]:
    """Fit each category by itself. Models that it does not rate are absent from it."""
    return fitted_apart(by_category(counted))


def fitted_apart(parts: Iterable[tuple[str, WeightedScores]]) -> list[Category]:
    """Fit named parts of the scores, testing their leaders as one family."""
    found = [_category(name, Fits(part)) for name, part in parts]
    real = iter(holm([p for _, tests in found for p in tests]) < ALPHA)
    return [
        replace(each, leaders=[replace(one, real=bool(next(real))) for one in each.leaders])
        for each, _ in found
    ]


def by_category(counted: WeightedScores) -> Iterator[tuple[str, WeightedScores]]:
    return split_by(counted, counted.scores.categories, counted.scores.category)


def split_by(
    counted: WeightedScores, names: Sequence[str], category: Codes
) -> Iterator[tuple[str, WeightedScores]]:
    """Split the rows by question. `category` has each cluster's place among `names`."""

    def split(question: Codes) -> list[Codes]:
        order = np.argsort(category[question], kind="stable")
        return np.split(order, np.searchsorted(category[question][order], range(len(names))))[1:]

    every = counted.marks, counted.battles, counted.failed, counted.unscored
    parts = (split(rows.question) for rows in every)
    for name, marks, battles, failed, lost in zip(names, *parts, strict=True):
        if len(marks) or len(battles):
            part = counted.where(marks, battles)
            yield name, replace(part, failed=part.failed[failed], unscored=part.unscored[lost])


def _category(name: str, fits: Fits) -> tuple[Category, list[float]]:
    counted, fit, models = fits.counted, fits.ranking, fits.counted.scores.models
    order = placed(fit)
    rows = [
        CategoryStanding(
            model=models[model],
            group=group,
            rank=int(fit.rank[model]),
            score=fits.estimate(fits.ranked_by, model),
            peer_score=fits.estimate("peer_score", model),
            questions=int(fit.questions[model]),
        )
        for group, model in order
    ]
    leaders, tests = [], []
    for at, (group, first) in enumerate(order[:-1]):
        if (at == 0 or order[at - 1][0] != group) and order[at + 1][0] == group:
            second = order[at + 1][1]
            leaders.append(
                Leader(models[first], group, models[second], fit.lead(first, second), False)
            )
            tests.append(fits.p_first(first))
    return Category(name, len(counted.questions), fits.ranked_by, leaders, rows), tests
