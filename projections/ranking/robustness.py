"""Whether a winner survives the loss of any one judge, lab or category."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from peerjury.projections.ranking.standings import Fits, placed
from peerjury.projections.scores.coded import NOBODY, Codes, Rows
from peerjury.projections.statistics.fits import Fit
from peerjury.projections.statistics.grouped import counts

Part = Literal["judge", "lab", "category"]

MOST_TRIED = 100
"""Of each kind. A crowd has more judges, but the smallest of them cannot move much."""


@dataclass(frozen=True)
class Omission:
    """The first place without one judge, without one lab's judges, or without one category."""

    kind: Part
    dropped: str
    held: bool
    rank: int | None
    """The original winner's; None if nothing is left to compare it by."""
    winners: list[str]


@dataclass(frozen=True)
class Robustness:
    group: int
    winner: str
    held: int
    """In how many of the trials it stays first."""
    trials: list[Omission]


def robustness(fits: Fits) -> list[Robustness]:
    """Rank again without each part in turn. The other judges keep the weights that they had."""
    ranking, names = fits.ranking, fits.counted.scores.models
    firsts = [
        (group, model)
        for group, model in placed(ranking)
        if ranking.rank[model] == 1 and ranking.rivals[model].any()
    ]
    trials: dict[int, list[Omission]] = {model: [] for _, model in firsts}
    for kind, name, fit, touched in _refits(fits) if firsts else ():
        for model, found in trials.items():
            group = ranking.group == ranking.group[model]
            if touched[group].any():
                ranked = fit.rivals.sum(axis=1) > 0
                rank = int(fit.rank[model]) if ranked[model] else None
                winners = [names[m] for m in np.flatnonzero(group & ranked & (fit.rank == 1))]
                found.append(Omission(kind, name, rank == 1, rank, winners))
    return [
        Robustness(group, names[model], sum(trial.held for trial in trials[model]), trials[model])
        for group, model in firsts
    ]


def _refits(fits: Fits) -> Iterator[tuple[Part, str, Fit, Codes]]:
    """Yield each part, the fit without it, and how many rows each model lost."""
    counted, scores = fits.counted, fits.counted.scores
    marks, battles = counted.marks, counted.battles
    lab = np.append(scores.judge_lab, NOBODY)
    parts: list[tuple[Part, Sequence[str], Callable[[Rows], Codes]]] = [
        ("judge", scores.judges, lambda rows: rows.judge),
        ("lab", scores.labs, lambda rows: lab[rows.judge]),
        ("category", scores.categories, lambda rows: scores.category[rows.question]),
    ]
    for kind, names, part_of in parts:
        of_mark, of_battle = part_of(marks), part_of(battles)
        size = counts(np.append(of_mark, of_battle), len(names))
        largest = np.sort(np.argsort(-size, kind="stable")[:MOST_TRIED])
        for code in largest[(size[largest] > 0) & (size[largest] < len(marks) + len(battles))]:
            gone, lost = of_mark == code, of_battle == code
            sides = np.concatenate([marks.model[gone], battles.first[lost], battles.second[lost]])
            rest, failed = counted.where(~gone, ~lost), counted.failed
            if kind == "category":
                rest = replace(rest, failed=failed[scores.category[failed.question] != code])
            fit = Fits(rest).of(fits.ranked_by)
            yield kind, names[code], fit, np.bincount(sides, minlength=counted.models)
