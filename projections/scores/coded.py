"""A log's marks and battles as integer-coded NumPy columns.

`NOBODY` stands for a judge, asker, category or lab that is unknown.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId, Mode, Role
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
            names.update(sorted_names([rows[model].filter(codes(rows["role"], panel) != NOBODY)]))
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

    def keys_of(self, marks: Marks) -> Codes:
        """Return the answer key of each score."""
        return self.answer_keys(marks.question, marks.trial, marks.model)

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
    return {*sorted_names([answers["model"].filter(plain)]), *(spec.name for spec in planned)}


def codes(column: pa.ChunkedArray, names: Sequence[str]) -> Codes:
    """Return each string's place in `names`, or `NOBODY`."""
    if column.null_count == len(column) or not names:
        return np.full(len(column), NOBODY, np.int32)
    known = pa.array(names, pa.string())
    if pa.types.is_dictionary(column.type):
        whole = column.combine_chunks()
        found = pc.index_in(whole.dictionary, known).take(whole.indices)
    else:
        found = pc.index_in(column, known)
    coded: Codes = pc.fill_null(found, NOBODY).to_numpy()
    return coded


def sorted_names(
    columns: Sequence[pa.ChunkedArray], more: Iterable[str] = (), without: Sequence[str] = ()
) -> tuple[str, ...]:
    found = [pc.unique(column).cast(pa.string()) for column in columns]
    names = pc.unique(pa.chunked_array([*found, pa.array(list(more), pa.string())])).drop_null()
    names = names.filter(pc.invert(pc.is_in(names, pa.array(without, pa.string()))))
    return tuple(names.sort().to_pylist())  # UTF-8 sorts as Python's strings do.
