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

from peerjury.projections.scores.coded import Battles, Marks, Scores, answer_keys
from peerjury.projections.scores.failures import Unanswered, own_failures
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats
from peerjury.projections.statistics.uncertainty import compact

Cause = Literal[
    "own_failure",
    "output_cap",
    "imported_error",
    "outage",
    "off_scale",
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
    "off_scale": ("scored off the scale", "correct the scale or the judge, and judge again"),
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
    """A row for each answer that was meant to have a score and has none, sorted by question."""

    cause: Codes
    """A place in `CAUSES`."""
    share: Floats
    """1, or where only some of its scores fell below the scale, their share."""

    def of(self, model: int) -> "Unscored":
        return self[self.model == model]

    def advice(self, name: str) -> str:
        """Count one model's rows by cause, and say what to retry."""
        tally = np.bincount(self.cause, minlength=len(CAUSES)).tolist()
        causes = [
            f"{count:,} {_ADVICE[cause][0]} ({_ADVICE[cause][1]})"
            for cause, count in zip(CAUSES, tally, strict=True)
            if count
        ]
        answers = "1 answer" if len(self) == 1 else f"{len(self):,} answers"
        return f"{name} has no score for {answers}: {'; '.join(causes)}."


def unscored_answers(scores: Scores) -> Unscored:
    """Leave out what the rules exclude, and what a sparse design or a goal never meant to score."""
    models = len(scores.models)
    scored, place = compact(scored_keys(models, scores.counted_marks, scores.counted_battles))
    invalid = scores.unscored[scores.counts(scores.unscored)]
    rejected = scores.tables.read("marks", ["rejected"])["rejected"].take(invalid.row).to_pylist()
    invalid_keys, given = (
        scored_keys(models, invalid),
        np.array(list(map(bool, rejected)), np.bool_),
    )
    found = dict(_after_failures(scores))
    found["off_scale"], found["empty_score"] = invalid_keys[given], invalid_keys[~given]
    found["missing_row"] = _missing_rows(scores, np.concatenate([scored, *found.values()]))
    keys, first = np.unique(np.concatenate([found[each] for each in CAUSES]), return_index=True)
    cause = np.repeat(np.arange(len(CAUSES)), [len(found[each]) for each in CAUSES])[first]

    # A judge who goes below the scale has said something, even where others gave valid scores.
    below = np.array([scores.scale.is_above(text) for text in rejected], np.bool_)
    under = np.bincount(np.searchsorted(keys, invalid_keys[below]), minlength=len(keys))
    valid = np.append(np.bincount(place), 0)[np.searchsorted(scored, keys)] * np.isin(keys, scored)
    share = np.where(valid, under / np.maximum(under + valid, 1), 1.0)
    question, model = np.divmod(keys, max(models, 1))
    lacking = Unscored(question, model, cause, share)[(keys != NOBODY) & (share > 0)]
    return lacking[scores.question_weight[lacking.question] > 0]


def scored_keys(models: int, marks: Marks, battles: Battles | None = None) -> Codes:
    """Return `question × models + model` for each score, and for each side of a battle."""
    sides = [(marks.question, marks.model)]
    if battles is not None:
        sides += [(battles.question, battles.first), (battles.question, battles.second)]
    return np.concatenate([question * np.int64(models) + model for question, model in sides])


def _after_failures(scores: Scores) -> Iterator[tuple[Cause, Codes]]:
    """Yield the answers that a failure touched, by cause. Another judge may have scored some."""
    own, names = own_failures(scores), (scores.questions, scores.models)
    failed = list(_failed(scores))
    schema = pa.schema(dict.fromkeys(("cause", "question", "model"), pa.string()))
    table = pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in failed], schema)
    keys, causes = answer_keys(table, *names), np.array([row[0] for row in failed], np.str_)
    answers = scores.tables.read("answers", ["question", "model"])
    answered = answer_keys(answers, *names) if failed else keys
    unanswered: tuple[Cause, ...] = ("output_cap", "imported_error", "outage")
    for cause in unanswered:
        yield cause, np.setdiff1d(keys[causes == cause], answered)
    failed_itself = own.question * np.int64(len(scores.models)) + own.model
    yield "own_failure", np.append(failed_itself, keys[causes == "own_failure"])
    yield "bad_ballot", keys[causes == "bad_ballot"]
    yield "lost_ballot", keys[causes == "lost_ballot"]


def _failed(scores: Scores) -> Iterator[tuple[Cause, str, str]]:
    """Yield the cause, question and author of each answer that a failure touched."""
    rules = scores.rules
    of_answers: dict[str, Cause] = {"output_cap": "output_cap", "error": "imported_error"}
    for row in scores.tables.read("failures").to_pylist():
        if row["step"] == "answer":
            yield of_answers.get(row["reason"], "outage"), row["question"], row["model"]
        elif row["mode"] == "blind" and row["role"] in ("peer", "juror"):
            judge = row["model"]
            outage = row["retry"] and not row["max_tokens"] and row["reason"] != "too_long"
            cause: Cause = "lost_ballot" if outage else "bad_ballot"
            if row["reason"] == "copied" and len(row["subjects"]) == 1:
                cause = "own_failure"  # The answer dictated its own score.
            for author in row["subjects"] if judge not in rules.exclude.judges else ():
                if author != judge or not rules.exclude_self:
                    yield cause, row["question"], author


def _missing_rows(scores: Scores, known: Codes) -> Codes:
    """Return the answers that most models of the same pool have, with no trace of this one's."""
    spec, models = scores.tables.plan.tournament, len(scores.models)
    if (spec and spec.goal) or models < 2:
        return np.zeros(0, np.int64)
    known = known[(known != NOBODY) & (known < len(scores.questions) * models)]
    shape = len(scores.questions), models
    has = sparse.csr_array((np.ones(len(known), np.bool_), np.divmod(known, models)), shape)
    if has.nnz == shape[0] * models:
        return np.zeros(0, np.int64)
    has = has.astype(np.int32)
    shared = (has.T @ has).toarray()
    own = shared.diagonal()
    pool = (shared >= _SAME_POOL * own) & (own > 0) & ~np.eye(models, dtype=np.bool_)
    pool &= (own >= _FEWEST) | (pool.sum(axis=0) == np.count_nonzero(own) - 1)
    others = (has @ sparse.csr_array(pool.astype(np.int32))).tocoo()
    usual = 2 * others.data > pool.sum(axis=0)[others.col]
    # A question with its usual number of models had another in this one's place.
    size = has.sum(axis=1)
    usual &= size[others.row] < np.ceil(has.T @ size / np.maximum(own, 1) - 0.5)[others.col]
    expected: Codes = others.row[usual] * np.int64(models) + others.col[usual]
    return np.setdiff1d(expected, known)
