"""The answers that lack a score, and why.

Answers do not go missing at random: a bad one is what crashes, or overflows a judge. So a claim
must also hold with the favoured side's unscored answers at the bottom of the scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
from scipy import sparse

from peerjury.events.ballots import NO_MEDIA
from peerjury.events.failures import is_not_found
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerId
from peerjury.projections.scores.coded import Battles, Marks, Scores
from peerjury.projections.scores.failures import (
    FailedTrials,
    Unanswered,
    answered_keys,
    own_failures,
)
from peerjury.projections.scores.selective import JudgeLosses, counted_authors
from peerjury.projections.scores.unjudgeable import unjudgeable
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats, Mask
from peerjury.projections.statistics.grouped import lookup, sums
from peerjury.projections.statistics.uncertainty import compact, ratio
from peerjury.projections.stops import is_finished

Cause = Literal[
    "own_failure",
    "output_cap",
    "imported_error",
    "outage",
    "user_failure",
    "off_scale",
    "no_media",
    "bad_ballot",
    "lost_ballot",
    "empty_score",
    "missing_row",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
"""Of several that apply, the first is given."""
OWN_FAILURE = CAUSES.index("own_failure")

_AGAIN = "run the same command again"
_RETRY = f"{_AGAIN} with --retry-failed"
_ADVICE: dict[Cause, tuple[str, str]] = {
    "own_failure": ("failed by itself", f"fix the cause, then {_RETRY}"),
    "output_cap": ("ran out of output tokens", f"raise max_tokens and {_AGAIN}"),
    "imported_error": ("imported as an error", "retry those in the tool and import again"),
    "outage": ("not answered by the provider", _RETRY),
    "user_failure": ("cut short by a failure of the simulated user", _RETRY),
    "off_scale": ("scored off the scale", "correct the scale or the judge, and judge again"),
    "no_media": ("with media that judges cannot be shown", "give it by path or inline"),
    "bad_ballot": (
        "on a ballot that was too long, refused or unreadable",
        f"fix that, then {_RETRY}",
    ),
    "lost_ballot": ("on a ballot that the judge never returned", _AGAIN),
    "empty_score": ("left blank by the judge", "judge those again"),
    "missing_row": ("missing", "finish the run, or import the missing rows"),
}
_SAME_POOL = 2 / 3
"""The share of a model's questions that another must have, to show which it was meant to have."""
_FEWEST = 10
"""On fewer questions, two models of a sparse design can coincide by chance."""


@dataclass(frozen=True)
class Unscored(Unanswered):
    """A row for each question on which a model lacks a score that it was meant to have."""

    cause: Codes
    """A place in `CAUSES`."""
    count: Codes
    """How many of its trials lack one."""
    share: Floats
    """Of its trials there. One that lacks only some scores may count for their share."""
    whole: Floats
    """The part of `share` that has no valid score at all."""

    def of(self, model: int) -> "Unscored":
        return self[self.model == model]

    def advice(self, name: str) -> str:
        """Count one model's rows by cause, and say what to retry."""
        return f"{name} {self.lack()}: {self.causes()}."

    def lack(self) -> str:
        verb = "has no score" if (self.share == self.whole).all() else "lacks a judge's score"
        return f"{verb} for {self.in_answers()}"

    def in_answers(self) -> str:
        return "1 answer" if self.count.sum() == 1 else f"{self.count.sum():,} answers"

    def causes(self) -> str:
        tally = np.bincount(np.repeat(self.cause, self.count), minlength=len(CAUSES)).tolist()
        return "; ".join(
            f"{count:,} {_ADVICE[cause][0]} ({_ADVICE[cause][1]})"
            for cause, count in zip(CAUSES, tally, strict=True)
            if count
        )


def unscored_answers(scores: Scores) -> tuple[Unscored, FailedTrials]:
    """Return what lacks a score through no fault of the model, and what it failed by itself.

    Both are sorted by question. They leave out what the rules exclude, and what a sparse design
    or a goal never meant to score, and the questions that came after a model retired.
    """
    judged = judged_answers(scores, scores.counted_marks, scores.counted_battles)
    scored, place = compact(judged)
    keys, cause, share = _lacking(scores, judged, scored, np.bincount(place))
    cells, cell = np.unique(_cells(scores, keys), return_inverse=True)

    def total(values: Floats | Mask) -> Floats:
        return sums(cell, values, len(cells))

    def trials_among(answers: Codes) -> Floats:
        place = lookup(cells, _cells(scores, answers))
        return sums(place[place >= 0], None, len(cells))

    own = cause == OWN_FAILURE
    several = len(scores.trials) > 1 and len(keys)
    given = np.append(scored, answered_keys(scores)) if several else keys[:0]
    failed, answered = total(own), trials_among(np.setdiff1d(given, keys[own]))
    question, model = np.divmod(cells, max(len(scores.models), 1))
    wanted = scores.question_weight[question] > 0
    failures = FailedTrials(question, model, failed.astype(int), ratio(failed, failed + answered))

    first_cause = np.full(len(cells), len(CAUSES))
    np.minimum.at(first_cause, cell[~own], cause[~own])
    count, whole = total(~own).astype(int), total(~own & (share == 1))
    meant = whole + trials_among(scored)
    shares = ratio(total(share * ~own), meant), ratio(whole, meant)
    lacking = Unscored(question, model, first_cause, count, *shares)
    return lacking[wanted & (count > 0) & (failures.share != 1)], failures[wanted & (failed > 0)]


def _cells(scores: Scores, keys: Codes) -> Codes:
    """Return `question × models + model` for each answer, whatever its trial."""
    question, _, model = scores.split_keys(keys)
    return question * len(scores.models) + model


def _lacking(
    scores: Scores, judged: Codes, scored: Codes, counts: Codes
) -> tuple[Codes, Codes, Floats]:
    """Return the key of each answer that lacks scores, the cause, and the share that it lacks."""
    invalid = scores.unscored[scores.counts(scores.unscored)]
    rejected = scores.tables.read("marks", ["rejected"])["rejected"].take(invalid.row).to_pylist()
    invalid_keys = scores.keys_of(invalid)
    given = np.array(list(map(bool, rejected)), np.bool_)
    found = dict(_after_failures(scores))
    unreadable = unjudgeable(scores, np.append(scored, invalid_keys))
    found["own_failure"] = np.append(found["own_failure"], unreadable)
    found["off_scale"], found["empty_score"] = invalid_keys[given], invalid_keys[~given]
    known = np.concatenate([scored, *found.values()])
    known = _cells(scores, known[known != NOBODY])
    absent = np.append(_missing_rows(scores, known), _unreached_rows(scores, known))
    question, model = np.divmod(absent, max(len(scores.models), 1))
    active = ~np.isin(np.array(scores.models, np.str_), [*scores.tables.plan.retired])[model]
    lost = JudgeLosses(scores, judged).selective()
    no_row = scores.answer_keys(question, np.zeros_like(model), model)[active]
    found["missing_row"] = np.append(no_row, lost)
    keys, first = np.unique(np.concatenate([found[each] for each in CAUSES]), return_index=True)
    cause = np.repeat(np.arange(len(CAUSES)), [len(found[each]) for each in CAUSES])[first]

    # A judge who goes below the scale has said something, even where others gave valid scores.
    below = np.array([scores.scale.is_above(text) for text in rejected], np.bool_)
    under = np.bincount(np.searchsorted(keys, invalid_keys[below]), minlength=len(keys))
    under += np.bincount(np.searchsorted(keys, lost), minlength=len(keys)) * (cause != OWN_FAILURE)
    valid = np.append(counts, 0)[lookup(scored, keys)]
    share = np.where(valid, under / np.maximum(under + valid, 1), 1.0)
    kept = (keys != NOBODY) & (share > 0)
    return keys[kept], cause[kept], share[kept]


def judged_answers(scores: Scores, marks: Marks, battles: Battles) -> Codes:
    """Return the answer key of each score, and of each side of a battle."""
    keys = [scores.keys_of(marks)]
    for model, name in ((battles.first, "trial_a"), (battles.second, "trial_b")):
        trial = battles.trial
        if scores.trials[0] < 0:  # Some battles mix two trials.
            numbers = scores.tables.read("battles", [name])[name].to_numpy()
            trial = np.searchsorted(scores.trials, numbers[battles.row])
        keys.append(scores.answer_keys(battles.question, trial, model))
    return np.concatenate(keys)


def scored_keys(models: int, marks: Marks, battles: Battles | None = None) -> Codes:
    """Return `question × models + model` for each score, and for each side of a battle."""
    sides = [(marks.question, marks.model)]
    if battles is not None:
        sides += [(battles.question, battles.first), (battles.question, battles.second)]
    return np.concatenate([question * np.int64(models) + model for question, model in sides])


def _after_failures(scores: Scores) -> Iterator[tuple[Cause, Codes]]:
    """Yield the answers that a failure touched, by cause. Another judge may have scored some."""
    failed = list(_failed(scores))
    schema = pa.schema({"question": pa.string(), "model": pa.string(), "trial": pa.int64()})
    keys = scores.keys_in(pa.Table.from_pylist([row[1]._asdict() for row in failed], schema))
    causes = np.array([row[0] for row in failed], np.str_)
    answered = answered_keys(scores) if failed else keys
    unanswered: tuple[Cause, ...] = ("output_cap", "imported_error", "outage", "user_failure")
    for cause in unanswered:
        yield cause, np.setdiff1d(keys[causes == cause], answered)
    yield "own_failure", np.append(own_failures(scores), keys[causes == "own_failure"])
    yield "no_media", keys[causes == "no_media"]
    yield "bad_ballot", keys[causes == "bad_ballot"]
    yield "lost_ballot", keys[causes == "lost_ballot"]


def _failed(scores: Scores) -> Iterator[tuple[Cause, AnswerId]]:
    """Yield each answer that a failure touched, with the cause."""
    rules, retired = scores.rules, scores.tables.plan.retired
    of_answers: dict[str, Cause] = {"output_cap": "output_cap", "error": "imported_error"}
    for row in scores.tables.read("failures").to_pylist():
        if row["step"] == "answer":
            # Any other failure may depend on the question, and retiring must not hide that.
            if row["model"] in retired and is_not_found(row["message"]):
                continue
            answer = AnswerId(row["question"], row["model"], row["trial"])
            yield of_answers.get(row["reason"], "outage"), answer
        elif row["step"] == "user":
            yield "user_failure", AnswerId(row["question"], row["subjects"][0], row["trial"])
        elif row["mode"] == "blind" and row["role"] in ("peer", "juror"):
            outage = row["retry"] and not row["max_tokens"] and row["reason"] != "too_long"
            cause: Cause = "lost_ballot" if outage else "bad_ballot"
            if row["reason"] == "copied" and len(row["subjects"]) == 1:
                cause = "own_failure"  # The answer dictated its own score.
            elif row["reason"] == NO_MEDIA:
                cause = "no_media"
            for author in counted_authors(row, rules):
                yield cause, AnswerId(row["question"], author, row["trial"])


def _missing_rows(scores: Scores, known: Codes) -> Codes:
    """Return the answers that most models of the same pool have, with no trace of this one's."""
    if (models := len(scores.models)) < 2:
        return np.zeros(0, np.int64)
    known = known[known < len(scores.questions) * models]
    shape = len(scores.questions), models
    seen = sparse.csr_array((np.ones(len(known), np.bool_), np.divmod(known, models)), shape)
    if seen.nnz == shape[0] * models:
        return np.zeros(0, np.int64)
    has = sparse.csr_array(seen.astype(np.int32))
    shared = (has.T @ has).toarray()
    own = shared.diagonal()
    pool = (shared >= _SAME_POOL * own) & (own > 0) & ~np.eye(models, dtype=np.bool_)
    pool &= (own >= _FEWEST) | (pool.sum(axis=0) == np.count_nonzero(own) - 1)
    others = (has @ sparse.csr_array(pool.astype(np.int32))).tocoo()
    usual = 2 * others.data > pool.sum(axis=0)[others.col]
    # A question with its usual number of models had another in this one's place.
    size: Codes = has.sum(axis=1)
    usual &= size[others.row] < np.ceil(has.T @ size / np.maximum(own, 1) - 0.5)[others.col]
    expected: Codes = others.row[usual] * np.int64(models) + others.col[usual]
    plan = scores.tables.plan
    if plan.tournament and plan.tournament.goal:
        # A goal stops asking and judging on purpose, but it takes away no answer that was given.
        is_given = np.isin(np.array(scores.models, np.str_), given_authors(plan))
        expected = expected[is_given[expected % models]]
        known = np.append(known, _cells(scores, answered_keys(scores)))
    return np.unique(expected[lookup(np.sort(known), expected) < 0])


def _unreached_rows(scores: Scores, known: Codes) -> Codes:
    """Return the answers to the questions that an unfinished run has yet to judge.

    It takes a table in order, so those that it has judged are no sample. A goal shuffles them.
    """
    tables, models = scores.tables, np.int64(max(len(scores.models), 1))
    spec = tables.plan.tournament
    in_order = (spec and spec.has_questions and not spec.goal) or tables.kind == "jury"
    if not in_order or is_finished(tables):
        return known[:0]
    left = np.setdiff1d(np.arange(len(scores.questions)), known // models)
    asked = [m.name for m in tables.plan.with_role("answer") if spec and spec.is_asked(m)]
    due = left[:, None] * models + np.flatnonzero(np.isin(np.array(scores.models, np.str_), asked))
    given = _cells(scores, answered_keys(scores))
    return np.union1d(due.ravel(), given[np.isin(given // models, left)])


def given_authors(plan: Plan) -> list[str]:
    """Return a tournament's authors who are not asked for the answers that it was not given."""
    spec = plan.tournament
    return [m.name for m in plan.models if spec and not (spec.is_asked(m) or m.retired)]
