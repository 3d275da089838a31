"""The answers that a model failed by itself, and the rows that count them against it."""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from peerjury.events.schema import AnswerId
from peerjury.projections.common.own_failures import is_own
from peerjury.projections.scores.coded import Battles, Marks, Scores
from peerjury.projections.statistics.arrays import NOBODY, Codes, Columns, Floats
from peerjury.projections.statistics.uncertainty import compact
from peerjury.projections.tables import Tables

_Rows = TypeVar("_Rows", Marks, Battles)
_Added = tuple[int, int, int, int, float]
"""A mark to add: its place, the row that it copies, and its question, model and score."""


@dataclass(frozen=True)
class Unanswered(Columns):
    """A row for each question on which a model failed every trial by itself."""

    question: Codes
    model: Codes


@dataclass(frozen=True)
class FailedTrials(Unanswered):
    """A row for each question on which a model failed any trial by itself."""

    count: Codes
    share: Floats
    """Of the trials that it failed or answered."""


def failed_tries(tables: Tables) -> pa.Table:
    """Return the rows of `failures` in which a model failed to answer by itself."""
    failures = tables.read("failures")
    return failures.filter(is_own(failures, tables.plan))


def own_failures(scores: Scores) -> Codes:
    """Return the sorted keys of the answers that a model failed by itself and never gave."""
    keys = scores.keys_in(failed_tries(scores.tables))
    return np.setdiff1d(keys[keys != NOBODY], answered_keys(scores)) if len(keys) else keys


def answered_keys(scores: Scores) -> Codes:
    """Return the sorted keys of the answers whose text the log has."""
    keys = scores.keys_in(scores.tables.read("answers", AnswerId._fields))
    return compact(keys[keys != NOBODY])[0]


def with_failed_trials(scores: Scores, marks: Marks, failed: FailedTrials) -> Marks:
    """Lower each score, so that a question's mean has the failed trials at the scale's bottom."""
    if not len(failed):
        return marks
    models = np.int64(len(scores.models))
    keys, own = failed.question * models + failed.model, marks.question * models + marks.model
    order = np.argsort(keys)
    at = order[np.minimum(np.searchsorted(keys[order], own), len(keys) - 1)]
    share = np.where(keys[at] == own, failed.share[at], 0)
    return replace(marks, score=marks.score - share * (marks.score - scores.scale.low))


def with_failure_marks(scores: Scores, marks: Marks, failed: FailedTrials, each: int) -> Marks:
    """Give each failed trial as many marks as an answer has, so that it weighs as much as one.

    Where every trial failed, each gets `each` marks at the bottom of the scale. Otherwise they
    have the question's mean, which `with_failed_trials` has lowered. They join the question's
    ballots that lack the model. Where those run out, the model's judges get further ballots.
    """
    starts, sizes = marks.ballots
    asked, judge = marks.question[starts], marks.judge[starts]
    author = np.append(scores.judge_model, NOBODY)
    barred = np.where(scores.rules.exclude_self, author[judge], NOBODY)
    # If only failures shared a ballot with another answer, the fit would rest on them alone.
    compares = np.isin(judge, judge[sizes > 1])
    given = cache(lambda model: np.flatnonzero(marks.model == model))
    lowest = min(scores.scale.low, marks.score.min())
    alone: list[_Added] = []
    joining: list[_Added] = []
    cells = failed.question.tolist(), failed.model.tolist(), failed.count, failed.share
    for question, model, count, share in zip(*cells, strict=True):
        at, end = np.searchsorted(marks.question, [question, question + 1])
        own = at + np.flatnonzero(marks.model[at:end] == model)
        near = np.arange(*np.searchsorted(asked, [question, question + 1]))
        holds = np.isin(marks.ballot[starts[near]], marks.ballot[own])
        free = near[(barred[near] != model) & ~holds]
        if share == 1:
            like = next(rows for rows in (starts[free], given(model), starts) if len(rows))
            needed, score = count * min(each, len(like)), lowest
        elif len(like := own[~marks.anchor[own]]):
            needed, score = round(len(like) * share / (1 - share)), marks.score[like].mean()
        else:
            continue
        for ballot in (taken := _spread(free, needed, question)):
            row = starts[ballot]
            (joining if compares[ballot] else alone).append((row, row, question, model, score))
        rest = np.resize(_spread(like, needed - len(taken), question), needed - len(taken))
        alone += [(at, row, question, model, score) for row in rest]
    if not alone and not joining:
        return marks
    place, like, asked, author, values = map(np.array, zip(*alone, *joining, strict=True))
    ballots = marks.ballot[like]
    ballots[: len(alone)] = -2 - np.arange(len(alone))
    changes = {"question": asked, "model": author, "score": values, "ballot": ballots}
    return _inserted(marks, place, like, anchor=np.zeros(len(like), np.bool_), **changes)


def with_lost_battles(battles: Battles, failed: Unanswered, partly: FailedTrials) -> Battles:
    """Give each failure as many losses as its model has battles on a question that it answers.

    They copy its other battles, against opponents who did not fail that question too. Where
    only some trials failed, they copy its battles on the same question.
    """
    added = []
    for question, model, share in zip(partly.question, partly.model, partly.share, strict=True):
        near = np.arange(*np.searchsorted(battles.question, [question, question + 1]))
        near = near[(battles.first[near] == model) | (battles.second[near] == model)]
        rows = np.resize(np.roll(near, question), round(len(near) * share / (1 - share)))
        added += [(row, question, model) for row in rows]
    for model in np.unique(failed.model).tolist():
        fought = np.flatnonzero((battles.first == model) | (battles.second == model))
        opponent = battles.first[fought] + battles.second[fought] - model
        each = round(len(fought) / max(len(np.unique(battles.question[fought])), 1))
        for question in failed.question[failed.model == model].tolist():
            present = ~np.isin(opponent, failed.model[failed.question == question])
            added += [(row, question, model) for row in _spread(fought[present], each, question)]
    if not added:
        return battles
    like, question, model = np.array(sorted(added, key=lambda row: row[1])).T
    result = (battles.first[like] != model).astype(np.float64)
    place = np.searchsorted(battles.question, question)
    return _inserted(battles, place, like, question=question, result=result)


def _spread(rows: Codes, count: int, turn: int) -> list[int]:
    """Pick at most `count` neighbouring rows, starting further on at each turn."""
    places = turn * count + np.arange(min(count, len(rows)))
    picked: list[int] = rows[places % max(len(rows), 1)].tolist()
    return picked


def _inserted(rows: _Rows, place: Codes, like: Codes, **changes: Any) -> _Rows:
    """Put changed copies of the rows `like` before the rows at `place`."""
    new = replace(rows[like], row=np.full(len(like), NOBODY), **changes)
    names = [field.name for field in fields(rows)]
    columns: dict[str, Any] = {
        n: np.insert(getattr(rows, n), place, getattr(new, n)) for n in names
    }
    return replace(rows, **columns)
