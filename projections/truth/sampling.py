"""Choosing what people label: a random sample of what the panel judged, balanced over models."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations, product

import numpy as np

from peerjury.projections.scores.coded import Codes, Scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import lookup, paired
from peerjury.projections.truth.evidence import pair_keys, sides

Subject = tuple[str, int, tuple[str, ...]]
"""A question and a trial, with the author of one answer or the authors of two."""
Strata = dict[tuple[int, ...], Codes]
"""For each model or pair of models, the `Scores.question_trials` on which it could be labelled."""


def strata_of(counted: WeightedScores, answers: Codes, *, pairs: bool) -> Strata:
    """Return what could be labelled among `answers`: the sorted keys of those judged and stored."""
    models = counted.models
    if pairs and len(counted.battles):
        ends = sides(np.unique(pair_keys(counted.battles, counted.scores)[0]), models)
        both = (lookup(answers, ends[0]) >= 0) & (lookup(answers, ends[1]) >= 0)
        question, one = np.divmod(ends[0][both], models)
        by_pair = _grouped(paired(one, ends[1][both] % models, models), question)
        return {divmod(pair, models): each for pair, each in by_pair.items()}
    question, model = np.divmod(answers, models)
    own = _grouped(model, question)
    if not pairs:
        return {(model,): each for model, each in own.items()}
    met = (((a, b), np.intersect1d(own[a], own[b], True)) for a, b in combinations(own, 2))
    return {pair: each for pair, each in met if len(each)}


def _grouped(key: Codes, question: Codes) -> dict[int, Codes]:
    order = np.argsort(key, kind="stable")
    keys, starts = np.unique(key[order], return_index=True)
    groups = np.split(question[order].astype(np.int32), starts[1:])
    return dict(zip(keys.tolist(), groups, strict=False))


def drawn(
    scores: Scores, strata: Strata, taken: Iterable[Subject], size: int, chance: np.random.Generator
) -> list[Subject]:
    """Return up to `size` more subjects, shuffled, so that any first few are a sample too.

    Models get equal shares. Pairs get shares in proportion to how often they met: with equal
    ones, a model's labelled rivals would not be those that its win rate is against.
    """
    asked = list(product(scores.questions, scores.trials))
    place = {each: code for code, each in enumerate(asked)}
    models = {name: code for code, name in enumerate(scores.models)}
    gone: dict[tuple[int, ...], list[int]] = {key: [] for key in strata}
    for question, trial, authors in taken:
        if (key := tuple(sorted(models.get(name, -1) for name in authors))) in gone:
            gone[key].append(place.get((question, trial), -1))
    left = {key: np.setdiff1d(each, gone[key], True) for key, each in strata.items()}
    found = [
        (*asked[code], tuple(scores.models[m] for m in chance.permutation(key)))
        for key, count in _shares(strata, left, size, len(models), chance).items()
        for code in chance.choice(left[key], count, replace=False)
    ]
    return [found[at] for at in chance.permutation(len(found))]


def _shares(
    strata: Strata,
    left: Mapping[tuple[int, ...], Collection[int]],
    size: int,
    models: int,
    chance: np.random.Generator,
) -> Counter[tuple[int, ...]]:
    slot, shift = chance.permutation(models), chance.integers(models)

    def turns(key: tuple[int, ...]) -> Iterable[tuple[float, tuple[int, ...]]]:
        # Pairs whose slots have one sum share no model, so a part of a round is balanced too.
        phase = ((slot[list(key)].sum() + shift) % models + chance.random()) / models
        whole, pace = len(strata[key]), len(strata[key]) if len(key) == 2 else 1
        return (((turn + phase) / pace, key) for turn in range(whole - len(left[key]), whole))

    in_turn = heapq.merge(*map(turns, strata))
    return Counter(key for _, (_, key) in zip(range(size), in_turn, strict=False))
