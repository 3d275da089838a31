"""A session of `label`: the sample, what is left of it, and each label on its way to the log."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from peerjury.app.labelling.items import BlindItem, blind_items
from peerjury.events.base import Notice, digest, storable
from peerjury.events.errors import BadInput
from peerjury.events.schema import (
    ITEM_PREFIX,
    LABELLER,
    JudgmentCast,
    LabelWithdrawn,
    Mark,
    Record,
    SampledItem,
    SampleDrawn,
    Winner,
)
from peerjury.events.store import Location, existing_store
from peerjury.events.writer import LogWriter
from peerjury.projections.cache import open_tables
from peerjury.projections.fitting import rules_in_force
from peerjury.projections.scores.coded import NOBODY, Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables, written_answers
from peerjury.projections.truth.predictors import judged_keys, written_keys
from peerjury.projections.truth.sampling import Subject, drawn, strata_of

USUAL_SIZE = 100
_VOTES = {"first": "A is better", "second": "B is better", "tie": "a tie", "both_bad": "both bad"}


class _Label(NamedTuple):
    seq: int
    item: str
    said: str


class Labelling:
    """Holds the run's log open. Its methods are for one thread at a time."""

    def __init__(
        self, log: LogWriter, tables: Tables, sample: list[SampledItem], person: str
    ) -> None:
        self._log, self._person = log, person
        self._sample = {item.id: item for item in sample}
        self._shown = {item.id: item for item in blind_items(tables, sample)}
        self.scale, self.simulated = tables.scale, tables.simulated
        self.pairs = len(sample[0].models) == 2
        ids = {_subject(item.question, item.trial, item.models): item.id for item in sample}
        given = [(ids[key], row) for key, row in _labels(tables) if key in ids]
        self._done = {item for item, _ in given}
        self._withdrawn: _Label | None = None
        self._own = [
            _Label(row["seq"], item, _in_words(row.get("score"), row.get("winner")))
            for item, row in given
            if row["work_id"] and row["judge"] == person
        ]

    @property
    def size(self) -> int:
        return len(self._sample)

    @property
    def done(self) -> int:
        return len(self._done)

    @property
    def last(self) -> str | None:
        """The item whose label `undo` would withdraw."""
        return self._own[-1].item if self._own else None

    @property
    def notice(self) -> str:
        """What became of this person's last label."""
        if self._withdrawn:
            return f"Withdrawn: {self._withdrawn.said}."
        return f"Last saved: {self._own[-1].said}." if self._own else ""

    def left(self, later: Collection[str] = ()) -> list[BlindItem]:
        """Return the items that nobody has labelled, with those put off until `later` last."""
        order = [*(item for item in self._shown if item not in later), *later]
        return [self._shown[at] for at in order if at in self._shown and at not in self._done]

    def give(self, item: str, score: float | None, winner: Winner | None) -> None:
        if item not in self._sample:
            raise BadInput("That item is not in this sample. Reload the page.")
        if item in self._done:
            raise BadInput("That item has a label already, so this one was not saved.")
        low, high = self.scale
        if self.pairs and (winner is None or score is not None):
            raise BadInput("Choose the better answer, or a tie.")
        if not self.pairs and (winner or score is None or not low <= score <= high):
            raise BadInput(f"Give a score from {low:g} to {high:g}.")
        sampled = self._sample[item]
        label = JudgmentCast(
            work_id=digest("label", self._log.head.hash),
            question=sampled.question,
            judge=self._person,
            role="person",
            mode="blind",
            marks=tuple(
                Mark(model=model, trial=sampled.trial, score=score) for model in sampled.models
            ),
            winner=winner,
        )
        self._own.append(_Label(self._log.append([label]).seq, item, _in_words(score, winner)))
        self._withdrawn = None
        self._done.add(item)

    def undo(self, item: str) -> None:
        """Withdraw this person's last label. The item is named so that a stale page cannot."""
        if item != self.last:
            raise BadInput("That is no longer your last label, so nothing was undone.")
        self._log.append([LabelWithdrawn(label=self._own[-1].seq)])
        self._withdrawn = self._own.pop()
        self._done.remove(item)


def _in_words(score: float | None, winner: Winner | None) -> str:
    return _VOTES[winner] if winner else f"{score:g}"


@contextmanager
def labelling(
    run: Location, size: int | None, pairs: bool | None, person: str | None, warn: Notice
) -> Iterator[Labelling]:
    """Open the run's sample, after drawing as many items as it lacks of `size`."""
    store = existing_store(run)
    if not (person := storable(LABELLER if person is None else person).strip()):
        raise BadInput("--person is empty. Give the name of whoever labels.")
    with store.hold(), LogWriter(store) as log:
        tables = open_tables(store)
        yield Labelling(log, tables, _sample(log, tables, size, pairs, warn), person)


def _sample(
    log: LogWriter, tables: Tables, size: int | None, pairs: bool | None, warn: Notice
) -> list[SampledItem]:
    earlier = [
        SampledItem(**item | {"trial": item["trial"] or 0})
        for items in tables.read("samples")["items"].to_pylist()
        for item in items
    ]
    if pairs is None:
        pairs = len(earlier[-1].models) == 2 if earlier else _judged_in_pairs(tables)
    sample = [item for item in earlier if len(item.models) == 1 + pairs]
    size = size or len(sample) or USUAL_SIZE
    labelled = {key for key, _ in _labels(tables)}
    keys = [_subject(item.question, item.trial, item.models) for item in sample]
    if size <= len(sample):
        # Labelled items stay, or the last label could not be the one that is undone.
        return [item for at, item in enumerate(sample) if at < size or keys[at] in labelled]
    taken = labelled.union(keys)
    subjects = _more(tables, taken, size - len(sample), pairs, warn)
    more = [
        SampledItem(
            id=ITEM_PREFIX + digest(tables.head.hash, each)[:12],
            question=q,
            trial=trial,
            models=models,
        )
        for each, (q, trial, models) in enumerate(subjects)
    ]
    what = "pair" if pairs else "answer"
    if not sample and not more:
        raise BadInput(f"People have labelled every {what} already. `peerjury report` shows that.")
    if len(sample := sample + more) < size:
        warn(f"The sample has {len(sample):,} items, as the run has no further {what} to label.")
    if more:
        log.append([SampleDrawn(items=tuple(more))])
    return sample


def _more(
    tables: Tables, taken: set[Subject], size: int, pairs: bool, warn: Notice
) -> list[Subject]:
    scores = read_scores(tables, rules_in_force(tables, None))
    counted = WeightedScores.of(scores, np.ones(len(scores.judges)))
    if tables.kind == "audit" and not len(counted.questions):
        counted = replace(counted, scores=(scores := _of_evaluators(scores)))
    judged = judged_keys(counted)
    if not len(shown := np.intersect1d(judged, written_keys(scores))):
        raise BadInput(
            "The run holds no text of an answer to label. Finish the run, or `peerjury import` a "
            "table with the columns question, question_text, model and answer into it."
        )
    if len(shown) < len(judged):
        warn(
            f"{len(judged) - len(shown):,} of {len(judged):,} judged answers have no text in the "
            "run, and cannot be drawn. Import them, unless the others are a fair sample."
        )
    if not (strata := strata_of(counted, shown, pairs=pairs)):
        raise BadInput("No question has two answers to compare. Use --ballot scores.")
    # Seeded by the log, so that nobody can draw again until the sample suits them.
    return drawn(scores, strata, taken, size, np.random.default_rng(int(tables.head.hash, 16)))


def _of_evaluators(scores: Scores) -> Scores:
    """In an audit, each evaluator's report on a target takes the place of an answer."""
    reports, left_out = written_answers(scores.tables).to_pydict(), scores.rules.exclude
    targets = sorted({*reports["question"]} - {*left_out.questions, *left_out.models})
    evaluators = sorted({*reports["model"]} - {*left_out.judges, *left_out.models})
    category = np.full(len(targets), NOBODY)
    return replace(scores, models=(*evaluators,), questions=(*targets,), category=category)


def _judged_in_pairs(tables: Tables) -> bool:
    marks, battles = (
        {"peer", "juror"} & {*tables.read(name, ["role"])["role"].unique().to_pylist()}
        for name in ("marks", "battles")
    )
    return bool(battles and not marks)


def _subject(question: str, trial: int, models: Collection[str]) -> Subject:
    return question, trial, tuple(sorted(models))


def _labels(tables: Tables) -> Iterator[tuple[Subject, Record]]:
    """Yield people's blind scores, and then their votes, each in the order given."""
    theirs = (pc.field("role") == "person") & (pc.field("mode") == "blind")
    head = ["seq", "work_id", "question", "judge", "role", "mode"]
    marks = tables.read("marks", [*head, "model", "trial", "score"])
    for row in marks.filter(theirs & pc.field("score").is_valid()).to_pylist():
        yield _subject(row["question"], row["trial"], [row["model"]]), row
    battles = tables.read("battles", [*head, "model_a", "model_b", "trial_a", "winner"])
    for row in battles.filter(theirs).to_pylist():
        yield _subject(row["question"], row["trial_a"], [row["model_a"], row["model_b"]]), row
