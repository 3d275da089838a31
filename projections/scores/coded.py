"""A log's marks and battles as integer-coded NumPy columns, with the rules' exclusions applied.

Names are sorted and ballots are put in an order of their own, so the order of events changes
nothing. `NOBODY` stands for a judge, asker, category or lab that is unknown.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId, Mode, Role
from peerjury.projections.scores.rescoring import ScoreFunction, rescored
from peerjury.projections.scores.scale import Scale
from peerjury.projections.statistics.arrays import NOBODY as NOBODY
from peerjury.projections.statistics.arrays import Codes as Codes
from peerjury.projections.statistics.arrays import Columns
from peerjury.projections.statistics.arrays import Floats as Floats
from peerjury.projections.statistics.arrays import Mask as Mask
from peerjury.projections.tables import Tables

MODES: tuple[Mode, ...] = get_args(Mode)
ROLES: tuple[Role, ...] = get_args(Role)
BLIND, NAMED, FIXED = (MODES.index(mode) for mode in ("blind", "named", "fixed"))
PEER, JUROR, ARBITER, PERSON = (
    ROLES.index(role) for role in ("peer", "juror", "arbiter", "person")
)

_BALLOT = ("question", "judge", "mode", "role", "category")
RESULTS = {"first": 1.0, "second": 0.0, "tie": 0.5, "both_bad": 0.5}


@dataclass(frozen=True)
class Rows(Columns):
    """What scores and battles share, sorted by question."""

    row: Codes
    """The place in the `marks` or `battles` table, which is in log order."""
    question: Codes
    """The cluster. From `len(Scores.questions)` up, a ballot that had no question."""
    trial: Codes
    """A place in `Scores.trials`."""
    judge: Codes
    mode: Codes
    role: Codes
    own: Mask
    """The judge wrote the answer, or one of a battle's two."""

    @property
    def panel(self) -> Mask:
        """Which rows come from peers or jurors, rather than arbiters or people."""
        panel: Mask = (self.role == PEER) | (self.role == JUROR)
        return panel

    @property
    def blind(self) -> Mask:
        """Which rows are the panel's and blind: the only ones that may feed the standings."""
        blind: Mask = self.panel & (self.mode == BLIND)
        return blind


@dataclass(frozen=True)
class Marks(Rows):
    """A row for each score. A ballot's rows are together, in the order of their models."""

    ballot: Codes
    """Rises with the rows, and has gaps."""
    model: Codes
    position: Codes
    """From 1; 0 where the order shown is unknown."""
    score: Floats
    anchor: Mask

    @cached_property
    def ballots(self) -> tuple[Codes, Codes]:
        """The first row of each ballot, and how many rows it has."""
        starts = np.flatnonzero(np.diff(self.ballot, prepend=-1))
        return starts, np.diff(starts, append=len(self))

    def block_starts(self) -> Mask:
        """Tell which rows are a judge's first on a question."""
        changes = np.diff(self.question, prepend=-2) | np.diff(self.judge, prepend=-2)
        return changes.astype(np.bool_)


@dataclass(frozen=True)
class Battles(Rows):
    """A row for each battle. `first` was shown first, and `result` is its 1, 0.5 or 0."""

    first: Codes
    second: Codes
    result: Floats

    def both_ways(self) -> Self:
        """Return each battle, and then each again from the side of the second model."""
        return replace(
            self[np.tile(np.arange(len(self)), 2)],
            first=np.append(self.first, self.second),
            second=np.append(self.second, self.first),
            result=np.append(self.result, 1 - self.result),
        )

    def oriented(self, models: int) -> tuple[Codes, Floats]:
        """Return each pair as `lower × models + higher`, and the result of the lower code."""
        lower = np.minimum(self.first, self.second)
        pair = lower * np.int64(models) + np.maximum(self.first, self.second)
        return pair, np.where(self.first == lower, self.result, 1 - self.result)


@dataclass(frozen=True)
class Scores:
    """Every valid score and battle of every role and mode, self-judgments included."""

    tables: Tables
    rules: Rules
    models: tuple[str, ...]
    """Everyone who was to be ranked, scored or not."""
    judges: tuple[str, ...]
    """Of every role. A crowd may have a hundred thousand, so never square this."""
    questions: tuple[str, ...]
    trials: tuple[int, ...]
    """The numbers in use. A battle between two different trials has a negative one of its own."""
    categories: tuple[str, ...]
    labs: tuple[str, ...]
    marks: Marks
    unscored: Marks
    """The marks without a valid score, whose `score` is NaN."""
    battles: Battles
    category: Codes
    """For each cluster."""
    asker: Codes
    """For each cluster, its asker among `models`."""
    judge_model: Codes
    """For each judge, its place among `models`."""
    model_lab: Codes
    judge_lab: Codes

    @property
    def scale(self) -> Scale:
        return Scale(*self.tables.scale)

    @property
    def clusters(self) -> int:
        return len(self.category)

    @cached_property
    def contestants(self) -> Mask:
        """Which models came before the panel, rather than only before arbiters or people."""
        names = entrants(self.tables)
        panel = ["juror"] if self.tables.kind == "audit" else ["peer", "juror"]
        for table, model in (("marks", "model"), ("battles", "model_a"), ("battles", "model_b")):
            rows = self.tables.read(table, ["role", model], coded=["role", model])
            names.update(_names([rows[model].filter(codes(rows["role"], panel) != NOBODY)]))
        return np.array([name in names for name in self.models], np.bool_)

    @cached_property
    def category_of(self) -> dict[str, str]:
        """The category of each question that has one."""
        coded = zip(self.questions, self.category.tolist(), strict=False)
        return {question: self.categories[code] for question, code in coded if code != NOBODY}

    @cached_property
    def question_weight(self) -> Floats:
        """For each cluster, the weight of its category."""
        named = [self.rules.category_weights.get(name, 1.0) for name in self.categories]
        return np.array([*named, 1.0])[self.category]

    @cached_property
    def counted_marks(self) -> Marks:
        """The marks that feed the standings, anchors among them."""
        return self.marks[self.counts(self.marks)]

    @cached_property
    def counted_battles(self) -> Battles:
        return self.battles[self.counts(self.battles)]

    def question_trials(self, question: Codes, trial: Codes) -> Codes:
        """Return `question × trials + trial`, which with one trial is the question."""
        return question * np.int64(len(self.trials)) + trial

    def answer_keys(self, question: Codes, trial: Codes, model: Codes) -> Codes:
        """Return a number for each answer. They sort by question, then trial, then model."""
        return self.question_trials(question, trial) * len(self.models) + model

    def split_keys(self, keys: Codes) -> tuple[Codes, Codes, Codes]:
        """Return the question, trial and model of each answer."""
        rest, model = np.divmod(keys, max(len(self.models), 1))
        question, trial = np.divmod(rest, len(self.trials))
        return question, trial, model

    def keys_in(self, table: pa.Table, side: str = "") -> Codes:
        """Return the answer key of each row of a table, or `NOBODY` where it is left out."""
        question = codes(table["question"], self.questions)
        model = codes(table[f"model{side}"], self.models)
        trial = np.searchsorted(self.trials, table[f"trial{side}"].to_numpy())
        known = (question != NOBODY) & (model != NOBODY)
        return np.where(known, self.answer_keys(question, trial, model), NOBODY)

    def counts(self, rows: Rows) -> Mask:
        """Tell which rows the rules let into the standings."""
        return rows.blind & ~rows.own if self.rules.exclude_self else rows.blind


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
    models = _names(authored, entrants(tables), without=left_out.models)
    judges = _names([ballots["judge"], battles["judge"]], without=left_out.judges)
    questions = _names(
        [table["question"] for table in (ballots, battles, asked)], without=left_out.questions
    )
    if like:
        models, questions = like.models, like.questions
    categories = _names([table["category"] for table in (ballots, battles, asked)])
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
        found[codes(asked["question"], questions)[known >= 0]] = known[known >= 0]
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


def answer_ids(table: pa.Table, side: str = "") -> list[AnswerId]:
    """Return the answer that each row is about. In battles, `side` is `_a` or `_b`."""
    columns = (table[name].to_pylist() for name in ("question", f"model{side}", f"trial{side}"))
    return list(map(AnswerId, *columns))


def unanswered(tables: Tables, failures: pa.Table) -> set[AnswerId]:
    """Return the answers that these failures are about, unless a later attempt gave them."""
    if not len(failures := failures.filter(pc.equal(failures["step"], "answer"))):
        return set()
    answers = tables.read("answers", AnswerId._fields)
    near = answers.filter(pc.is_in(answers["question"], failures["question"].combine_chunks()))
    return {each for each in answer_ids(failures) if each.question} - set(answer_ids(near))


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


def entrants(tables: Tables) -> set[str]:
    """Return the models that answered or were meant to. An audit's authors are not ranked."""
    if tables.kind == "audit":
        return set()
    answers = tables.read("answers", ["model", "role", "claims"], coded=["model"])
    plain = pc.and_(
        pc.equal(pc.list_value_length(answers["claims"]), 0),
        pc.not_equal(pc.fill_null(answers["role"], ""), "arbiter"),
    )
    planned = tables.plan.with_role("answer") if tables.kind == "tournament" else []
    return {*_names([answers["model"].filter(plain)]), *(spec.name for spec in planned)}


def codes(column: pa.ChunkedArray, names: Sequence[str]) -> Codes:
    """Return each string's place in `names`, or `NOBODY`."""
    if not len(column) or not names:
        return np.full(len(column), NOBODY, np.int32)
    known = pa.array(names, pa.string())
    if pa.types.is_dictionary(column.type):
        whole = column.combine_chunks()
        found = pc.index_in(whole.dictionary, known).take(whole.indices)
    else:
        found = pc.index_in(column, known)
    coded: Codes = pc.fill_null(found, NOBODY).to_numpy()
    return coded


def _names(
    columns: Sequence[pa.ChunkedArray], more: Iterable[str] = (), without: Sequence[str] = ()
) -> tuple[str, ...]:
    found = (pc.unique(column).cast(pa.string()).drop_null().to_pylist() for column in columns)
    return tuple(sorted(set(more).union(*found).difference(without)))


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
