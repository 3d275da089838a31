"""Several runs as one body of evidence, for the same fits that give a run's standings."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from peerjury.events.plan.jury import category_name
from peerjury.events.plan.rules import EloRule
from peerjury.projections.fitting import fitted
from peerjury.projections.scores.coded import NOBODY, Battles, Codes, Marks, Scores
from peerjury.projections.scores.failures import FailedTrials, Unanswered
from peerjury.projections.scores.unscored import Unscored, scored_keys
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables

_Rows = TypeVar("_Rows", Marks, Battles, Unanswered, Unscored, FailedTrials)


@dataclass(frozen=True)
class PooledRun:
    """A run, and the models in it whose results no longer describe what the name stands for."""

    tables: Tables
    outdated: frozenset[str]


def sources(runs: Sequence[Tables]) -> list[PooledRun]:
    """Order runs by their start, dropping copies. The latest says which model each name means."""
    distinct = {tables.head: tables for tables in runs}.values()
    found, known = [], dict[tuple[str, str], str]()
    for tables in sorted(distinct, key=lambda each: each.openings[0].get("at", ""))[::-1]:
        own = dict(_identities(tables))
        outdated = {key[0] for key, id_ in own.items() if known.get(key, id_) != id_}
        known |= {key: id_ for key, id_ in own.items() if key[0] not in outdated}
        found.append(PooledRun(tables, frozenset(outdated)))
    return found[::-1]


def _identities(tables: Tables) -> Iterator[tuple[tuple[str, str], str]]:
    for spec in tables.plan.models:
        if spec.provider != "imported":
            yield (spec.name, "requested"), spec.model_id
    for row in tables.read("identities", ["model", "reported"]).to_pylist():
        if row["reported"]:
            yield (row["model"], "served"), row["reported"]


def pooled(runs: Sequence[PooledRun]) -> WeightedScores:
    """Join the rows that each run's own rules count, on the scale of the latest.

    A judge has a separate leniency in each run, so models are compared only through judges who
    scored both, or through a chain of such comparisons. A question that runs share is still one
    question, so repeating it adds less certainty than a new one.
    """
    results = [fitted(run.tables) for run in runs]
    if len({fits.graded_by for fits in results}) > 1:  # A mean of grades and scores is neither.
        results = [fits.judged for fits in results]
    parts = [_without(fits.counted, run.outdated) for fits, run in zip(results, runs, strict=True)]
    latest = parts[-1].scores
    models = sorted({model for part in parts for model in part.scores.models})
    spelled = {category_name(c): c for part in parts for c in part.scores.categories}
    tasks = sorted(spelled)
    clusters: dict[Hashable, int] = {}
    category: dict[int, int] = {}
    weights: list[float] = []
    marks, battles, failed, unscored, trials, authors = [], [], [], [], [], []
    for number, part in enumerate(parts):
        scores = part.scores
        task = _places([category_name(name) for name in scores.categories], tasks)[scores.category]
        keys = zip(_question_keys(scores, number, len(parts) > 1), task.tolist(), strict=True)
        cluster = np.array([clusters.setdefault(key, len(clusters)) for key in keys], np.int32)
        category |= dict(zip(cluster.tolist(), task.tolist(), strict=True))
        model = _places(scores.models, models)
        # The last of a run's weights is its unknown judge's, who here becomes one of its own.
        judge = len(weights) + np.arange(len(part.judge_weight), dtype=np.int32)
        weights += part.judge_weight.tolist()
        authors += model[np.append(scores.judge_model, NOBODY)].tolist()
        scored, fought = part.marks, part.battles
        failed.append(Unanswered(cluster[part.failed.question], model[part.failed.model]))
        lost = part.unscored
        unscored.append(replace(lost, question=cluster[lost.question], model=model[lost.model]))
        some = part.failed_trials
        trials.append(replace(some, question=cluster[some.question], model=model[some.model]))
        marks.append(
            replace(
                scored,
                question=cluster[scored.question],
                judge=judge[scored.judge],
                model=model[scored.model],
                ballot=scored.ballot.astype(np.int64) * len(parts) + number,
                score=scores.scale.convert(scored.score, latest.scale),
            )
        )
        battles.append(
            replace(
                fought,
                question=cluster[fought.question],
                judge=judge[fought.judge],
                first=model[fought.first],
                second=model[fought.second],
            )
        )
    every, fights = _joined(marks), _joined(battles)
    every = replace(every, ballot=np.cumsum(np.diff(every.ballot, prepend=-1) != 0))
    # Sequential Elo has no intervals, and runs have no common order.
    weighed = {spelled[category_name(c)]: w for c, w in _category_weights(latest) if w}
    rules = latest.rules.model_copy(update={"elo": EloRule(), "category_weights": weighed})
    scores = replace(
        latest,
        rules=rules,
        models=tuple(models),
        judges=tuple(map(str, range(len(weights)))),
        questions=tuple(map(str, range(len(clusters)))),
        categories=tuple(spelled[task] for task in tasks),
        labs=(),
        marks=every,
        unscored=every[np.zeros(0, np.int32)],
        battles=fights,
        category=np.array([category[code] for code in range(len(clusters))], np.int32),
        asker=np.full(len(clusters), NOBODY, np.int32),
        judge_model=np.array(authors, np.int32),
        model_lab=np.full(len(models), NOBODY, np.int32),
        judge_lab=np.full(len(weights), NOBODY, np.int32),
    )
    lacking = _joined(failed), _still_unscored(_joined(unscored), every, fights, len(models))
    return WeightedScores(
        scores, np.array([*weights, 1.0]), every, fights, *lacking, _joined(trials)
    )


def _still_unscored(lost: Unscored, marks: Marks, battles: Battles, models: int) -> Unscored:
    """Keep each answer once, unless another run scored it."""
    keys, first = np.unique(lost.question * np.int64(models) + lost.model, return_index=True)
    lost = lost[first]
    return lost[(lost.share < 1) | ~np.isin(keys, scored_keys(models, marks, battles))]


def _category_weights(scores: Scores) -> list[tuple[str, float]]:
    return [pair for pair in scores.rules.category_weights.items() if pair[0] in scores.categories]


def _without(counted: WeightedScores, models: Collection[str]) -> WeightedScores:
    kept = np.array([model not in models for model in counted.scores.models], np.bool_)
    fought = counted.battles
    failed, lost = counted.failed, counted.unscored
    counted = replace(counted, failed=failed[kept[failed.model]], unscored=lost[kept[lost.model]])
    counted = replace(
        counted, failed_trials=counted.failed_trials[kept[counted.failed_trials.model]]
    )
    return counted.where(kept[counted.marks.model], kept[fought.first] & kept[fought.second])


def _places(names: Sequence[str], among: Sequence[str]) -> Codes:
    """Return each name's new code, and last `NOBODY`, so that it maps to itself."""
    place = {name: code for code, name in enumerate(among)}
    return np.array([*(place[name] for name in names), NOBODY], np.int32)


def _question_keys(scores: Scores, run: int, by_text: bool) -> list[Hashable]:
    """Know a question by its text, else by its id; a ballot without one is its run's alone."""
    asked = scores.tables.read("questions", ["question", "text"]).to_pylist() if by_text else []
    text = {row["question"]: row["text"] for row in asked}
    named: list[Hashable] = [text.get(name) or (name,) for name in scores.questions]
    return named + [(run, code) for code in range(len(named), scores.clusters)]


def _joined(parts: Sequence[_Rows]) -> _Rows:
    names = [field.name for field in fields(parts[0])]
    columns: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
    return replace(parts[0], **columns)[np.argsort(columns["question"], kind="stable")]
