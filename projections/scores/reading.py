"""Building `Scores` from a log's tables, with the rules' exclusions applied.

Names are sorted and ballots are put in an order of their own, so the order of events changes
nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId
from peerjury.projections.scores.coded import (
    MODES,
    RESULTS,
    ROLES,
    Battles,
    Marks,
    Scores,
    answer_ids,
    codes,
    entrants,
    sorted_names,
    unanswered,
)
from peerjury.projections.scores.rescoring import ScoreFunction, rescored
from peerjury.projections.scores.scale import Scale
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats, Mask
from peerjury.projections.tables import Tables

_BALLOT = ("question", "judge", "mode", "role", "category")


def read_scores(
    tables: Tables, rules: Rules, score: ScoreFunction | None = None, like: Scores | None = None
) -> Scores:
    """Code a log's ballots. Scores follow `criterion_weights`, and then the function `score`.

    With `like`, models and questions keep the codes that they have there.
    """
    marks = tables.read(
        "marks",
        ["seq", *_BALLOT, "model", "trial", "position", "score", "anchor"],
        coded=[*_BALLOT, "model"],
    )
    sides = ["model_a", "model_b", "winner"]
    battles = tables.read(
        "battles", [*_BALLOT, *sides, "trial_a", "trial_b"], coded=[*_BALLOT, *sides]
    )
    asked = tables.read("questions", ["question", "category", "asker"])
    seq = marks["seq"].to_numpy()
    starts = np.flatnonzero(np.diff(seq, prepend=0))  # Events count from 1.
    ballots = marks.select(_BALLOT).take(starts)

    left_out = rules.exclude
    authored = [marks["model"], battles["model_a"], battles["model_b"]]
    models = sorted_names(authored, entrants(tables), without=left_out.models)
    judges = sorted_names([ballots["judge"], battles["judge"]], without=left_out.judges)
    questions = sorted_names(
        [table["question"] for table in (ballots, battles, asked)], without=left_out.questions
    )
    if like:
        models, questions = like.models, like.questions
    categories = sorted_names([table["category"] for table in (ballots, battles, asked)])
    place = {name: code for code, name in enumerate(models)}
    judge_model = np.array([*(place.get(name, NOBODY) for name in judges), NOBODY], np.int32)

    def heads(table: pa.Table) -> dict[str, Codes]:
        lists = (questions, judges, MODES, ROLES, categories)
        return {key: codes(table[key], names) for key, names in zip(_BALLOT, lists, strict=True)}

    def wanted(table: pa.Table) -> Mask:
        judge = codes(table["judge"], left_out.judges)
        kept: Mask = (judge == NOBODY) & (codes(table["question"], left_out.questions) == NOBODY)
        if tables.kind == "audit":
            # Its evaluators' marks are their own totals, which are recomputed, never trusted.
            kept &= codes(table["role"], ["peer"]) == NOBODY
        return kept

    clusters = _Clusters(len(questions))
    values = rescored(tables, rules, _given_scores(tables, marks), score)
    failed = unanswered(tables, tables.read("failures", [*AnswerId._fields, "step"]))

    def authors(table: pa.Table, side: str) -> Codes:
        """A table made elsewhere may score an answer that failed. That is left out."""
        found = codes(table[f"model{side}"], models)
        if not failed:
            return found
        near = np.flatnonzero(codes(table["question"], [each[0] for each in failed]) != NOBODY)
        gone = near[[each in failed for each in answer_ids(table.take(near), side)]]
        return np.where(np.isin(np.arange(len(found)), gone), NOBODY, found)

    model = authors(marks, "")
    every = _marks(marks, starts, heads(ballots), wanted(ballots), model, values, clusters)
    first, second = authors(battles, "_a"), authors(battles, "_b")
    fought = _battles(battles, heads(battles), wanted(battles), first, second, clusters)
    author = judge_model[fought.judge]
    numbers = marks["trial"].to_numpy()[every.row], _shared_trials(battles, fought)
    trials = _trial_numbers(tables, numbers)
    scored, voted = (np.searchsorted(trials, each).astype(np.int32) for each in numbers)
    every = replace(every, trial=scored, own=judge_model[every.judge] == every.model)
    fought = replace(fought, trial=voted, own=(author == fought.first) | (author == fought.second))

    def by_question(column: str, names: Sequence[str]) -> Codes:
        found = np.full(len(questions) + 1, NOBODY, np.int32)
        known = codes(asked[column], names)
        found[codes(asked["question"].filter(known >= 0), questions)] = known[known >= 0]
        return found[:-1]

    lab_of = {spec.name: spec.lab for spec in tables.plan.models if spec.lab}
    labs = tuple(sorted(set(lab_of.values())))
    valid = ~np.isnan(every.score)
    return Scores(
        tables=tables,
        rules=rules,
        models=models,
        judges=judges,
        questions=questions,
        trials=trials,
        categories=categories,
        labs=labs,
        marks=every[valid],
        unscored=every[~valid],
        battles=fought,
        category=np.concatenate([by_question("category", categories), *clusters.categories]),
        asker=np.pad(
            by_question("asker", models),
            (0, clusters.count - len(questions)),
            constant_values=NOBODY,
        ),
        judge_model=judge_model[:-1],
        model_lab=_labs(models, lab_of, labs),
        judge_lab=_labs(judges, lab_of, labs),
    )


def _given_scores(tables: Tables, marks: pa.Table) -> Floats:
    """Read a live judge's score below the scale as its bottom, since it can only mean "worst".

    In an imported table such a number may stand for "no score".
    """
    given: Floats = marks["score"].to_numpy()
    if not len(invalid := np.flatnonzero(np.isnan(given))):
        return given
    scale, given = Scale(*tables.scale), given.copy()
    rows = tables.read("marks", ["work_id", "rejected"]).take(invalid).to_pylist()
    below = [bool(row["work_id"]) and scale.is_above(row["rejected"]) for row in rows]
    given[invalid[below]] = scale.low
    return given


def _shared_trials(table: pa.Table, battles: Battles) -> Codes:
    """Return each battle's trial, or a negative number for each mix of two different trials."""
    one, other = (table[name].to_numpy()[battles.row] for name in ("trial_a", "trial_b"))
    if not (mixed := one != other).any():
        return np.asarray(one, np.int64)
    by_model = np.where(battles.first < battles.second, [one, other], [other, one])
    return np.where(mixed, -1 - np.unique(by_model, axis=1, return_inverse=True)[1], one)


def _trial_numbers(tables: Tables, of_ballots: Iterable[Codes]) -> tuple[int, ...]:
    columns = [tables.read(name, ["trial"])["trial"] for name in ("answers", "failures")]
    columns += tables.read("battles", ["trial_a", "trial_b"]).columns
    found = (pc.unique(column).to_pylist() for column in (*columns, *map(pa.array, of_ballots)))
    return tuple(sorted({0}.union(*found)))


def _labs(names: Sequence[str], lab_of: Mapping[str, str], labs: Sequence[str]) -> Codes:
    return np.array([labs.index(lab_of[n]) if n in lab_of else NOBODY for n in names], np.int32)


class _Clusters:
    """Gives each ballot without a question a cluster of its own."""

    def __init__(self, questions: int) -> None:
        self.count = questions
        self.categories: list[Codes] = []

    def assign(self, question: Codes, category: Codes) -> Codes:
        alone = np.flatnonzero(question == NOBODY)
        assigned = question.copy()
        assigned[alone] = self.count + np.arange(len(alone))
        self.count += len(alone)
        self.categories.append(category[alone])
        return assigned


def _order(head: Mapping[str, Codes], keep: Mask, *further: NDArray[Any]) -> Codes:
    """Sort ballots by what they say. As unsigned, a missing question comes last."""
    keys = [head["question"].view(np.uint32), *(head[key] for key in _BALLOT[1:]), *further]
    table = pa.table({str(index): key for index, key in enumerate(keys)})
    by = [(name, "ascending") for name in table.column_names]
    order: Codes = pc.sort_indices(table, by).to_numpy().astype(np.int32)
    return order[keep[order]]


def _contents(model: Codes, score: Floats, starts: Codes) -> pa.Array:
    """Return each ballot's models and scores as bytes, to order one judge's ballots by."""
    marks = np.rec.fromarrays([model, score])
    offsets = np.append(starts, len(marks)).astype(np.int64) * marks.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(marks.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)


def _marks(
    table: pa.Table,
    starts: Codes,
    head: Mapping[str, Codes],
    wanted: Mask,
    model: Codes,
    score: Floats,
    clusters: _Clusters,
) -> Marks:
    sizes = np.diff(starts, append=len(model))
    ballot = np.repeat(np.arange(len(starts), dtype=np.int64), sizes)
    # Sort each ballot's marks by model. Models count from -1, hence the 2.
    row = np.argsort(ballot * (int(model.max(initial=0)) + 2) + model, kind="stable")
    order = _order(head, wanted, _contents(model[row], score[row], starts))
    sizes = sizes[order]
    ballot = np.repeat(np.arange(len(order), dtype=np.int32), sizes)
    row = row[np.repeat(starts[order] - np.cumsum(sizes) + sizes, sizes) + np.arange(len(ballot))]
    marks = Marks(
        row=row.astype(np.int32),
        question=clusters.assign(head["question"][order], head["category"][order])[ballot],
        judge=head["judge"][order][ballot],
        mode=head["mode"][order].astype(np.int8)[ballot],
        role=head["role"][order].astype(np.int8)[ballot],
        trial=np.zeros(len(row), np.int32),
        own=np.zeros(len(row), np.bool_),
        ballot=ballot,
        model=model[row],
        position=pc.fill_null(table["position"], 0).to_numpy().astype(np.int32)[row],
        score=score[row],
        anchor=table["anchor"].to_numpy()[row].astype(np.bool_),
    )
    return marks[marks.model != NOBODY]


def _battles(
    table: pa.Table,
    head: Mapping[str, Codes],
    wanted: Mask,
    first: Codes,
    second: Codes,
    clusters: _Clusters,
) -> Battles:
    winner = codes(table["winner"], list(RESULTS))
    keep = wanted & (first != NOBODY) & (second != NOBODY) & (first != second)
    row = _order(head, keep, first, second, winner)
    return Battles(
        row=row,
        question=clusters.assign(head["question"][row], head["category"][row]),
        judge=head["judge"][row],
        mode=head["mode"][row].astype(np.int8),
        role=head["role"][row].astype(np.int8),
        trial=np.zeros(len(row), np.int32),
        own=np.zeros(len(row), np.bool_),
        first=first[row],
        second=second[row],
        result=np.array(list(RESULTS.values()))[winner[row]],
    )
