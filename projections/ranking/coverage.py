"""What the standings rest on, what is missing from them, and why."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.failures import cause_of, is_not_found
from peerjury.projections.common.grouping import group_by
from peerjury.projections.common.own_failures import is_own
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import NOBODY, Codes, Scores, codes
from peerjury.projections.scores.uncounted import Uncounted, uncounted
from peerjury.projections.scores.weighted import WeightedScores

_CURRENT_EVENTS = re.compile(r"current[\W_]*events?", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    """Work of one kind that failed for one cause, with the commonest message."""

    model: str
    step: str
    reason: str
    count: int
    message: str
    retry: bool
    """Running the plan again tries at least some of it again."""


@dataclass(frozen=True)
class ModelCoverage:
    model: str
    answers: int
    failed_answers: int
    truncated_answers: int
    masked_answers: int
    judged: int
    """Blind judgments of its answers that gave a score or a result."""
    sought: int
    """Those and the ones that failed."""


@dataclass(frozen=True)
class Coverage:
    questions: int
    scores: int
    matches: int
    failed_answers: int
    failed_ballots: int
    invalid_scores: int
    """Marks that gave no usable score."""
    empty_scores: int
    """Those of them where the judge gave none at all."""
    unweighed_scores: int
    """Valid scores that lack a weighted criterion, or that a scoring function left out."""
    questions_asked: int
    masked_answers: int
    truncated_answers: int
    ungrounded_questions: int
    """Questions on current events for which no search found anything."""
    models: list[ModelCoverage]
    failures: list[Failure]
    scored_lowest: int = 0
    """The failed answers that the rules count at the bottom of the scale."""
    uncounted: list[Uncounted] = field(default_factory=list)


def coverage(fits: Fits) -> Coverage:
    """Count what the standings hold. What the rules exclude is not counted as missing either."""
    counted, totals = fits.counted, fits.matches.totals
    scores = counted.scores
    failures = _failures(scores)
    models = _models(scores, failures)
    unscored = scores.unscored[scores.unscored.panel]
    given = scores.tables.read("marks", ["score", "rejected"]).take(unscored.row)
    valid, rejected = (pc.is_valid(column).to_numpy() for column in given.columns)
    blank = np.setdiff1d(unscored.ballot, unscored.ballot[valid | rejected])
    blank = blank[~np.isin(blank, scores.marks.ballot)]
    return Coverage(
        questions=int(np.count_nonzero(counted.questions < len(scores.questions))),
        scores=len(counted.fresh),
        matches=int(totals.wins.sum() + totals.ties.sum() // 2),
        failed_answers=sum(row["step"] == "answer" for row in failures),
        failed_ballots=sum(map(_is_ballot, failures)) + len(blank),
        invalid_scores=int(np.count_nonzero(~valid)),
        empty_scores=int(np.count_nonzero(~valid & ~rejected)),
        unweighed_scores=int(np.count_nonzero(valid)),
        questions_asked=len(scores.questions),
        masked_answers=sum(row.masked_answers for row in models),
        truncated_answers=sum(row.truncated_answers for row in models),
        ungrounded_questions=_ungrounded(scores),
        models=models,
        failures=_by_reason(failures),
        scored_lowest=_scored_lowest(counted, failures),
        uncounted=uncounted(counted),
    )


def _scored_lowest(counted: WeightedScores, failures: list[dict[str, Any]]) -> int:
    """An answer that no judge could score is also at the bottom, but is not one of `failures`."""
    if not failures or counted.scores.rules.failed_answers != "lowest":
        return 0
    own = is_own(pa.Table.from_pylist(failures), counted.scores.tables.plan).true_count
    return int(min(own, counted.failed_trials.count.sum()))


def _is_ballot(failure: dict[str, Any]) -> bool:
    return failure["mode"] is not None and failure["role"] in ("peer", "juror")


def _failures(scores: Scores) -> list[dict[str, Any]]:
    left_out, retired = scores.rules.exclude, scores.tables.plan.retired
    return [
        row | {"retry": False} if row["model"] in retired else row
        for row in scores.tables.read("failures").to_pylist()
        if row["question"] not in left_out.questions
        and row["model"] not in (left_out.models if row["step"] == "answer" else left_out.judges)
        and not (row["model"] in retired and is_not_found(row["message"]))
    ]


def _by_reason(failures: list[dict[str, Any]]) -> list[Failure]:
    alike = group_by(
        failures, lambda row: (row["model"], row["step"], row["reason"], cause_of(row["message"]))
    )
    return [
        Failure(
            *key[:3],
            count=len(rows),
            message=Counter(sorted(row["message"] for row in rows)).most_common(1)[0][0],
            retry=any(row["retry"] and not row["origin"] for row in rows),
        )
        for key, rows in sorted(alike.items())
    ]


def _models(scores: Scores, failures: list[dict[str, Any]]) -> list[ModelCoverage]:
    count = len(scores.models)

    def by_model(keys: Codes) -> Codes:
        return np.bincount(np.unique(keys[keys != NOBODY]) % max(count, 1), minlength=count)

    answers = scores.tables.read("answers", ["question", "model", "trial", "truncated"])
    answered, truncated = (
        by_model(scores.keys_in(table)).tolist()
        for table in (answers, answers.filter(answers["truncated"]))
    )
    marks, battles, unscored = scores.counted_marks, scores.counted_battles, scores.unscored
    hidden = marks[scores.tables.read("marks", ["masked"])["masked"].to_numpy()[marks.row]]
    masked = by_model(scores.keys_of(hidden))
    judged = np.concatenate([marks.model[~marks.anchor], battles.first, battles.second])
    empty = unscored.model[scores.counts(unscored) & ~unscored.anchor]
    judged, empty = (np.bincount(x, minlength=count) for x in (judged, empty))
    failed = Counter(row["model"] for row in failures if row["step"] == "answer")
    lost = Counter(
        subject
        for row in failures
        if _is_ballot(row) and row["mode"] == "blind"
        for subject in row["subjects"]
        if subject != row["model"] or not scores.rules.exclude_self
    )
    return [
        ModelCoverage(
            model=name,
            answers=answered[code],
            failed_answers=failed[name],
            truncated_answers=truncated[code],
            masked_answers=int(masked[code]),
            judged=int(judged[code]),
            sought=int(judged[code] + empty[code]) + lost[name],
        )
        for code, name in enumerate(scores.models)
        if scores.contestants[code]
    ]


def _ungrounded(scores: Scores) -> int:
    tables = scores.tables
    if tables.kind != "tournament":
        return 0
    topical = [code for code, name in enumerate(scores.categories) if _CURRENT_EVENTS.match(name)]
    evidence = tables.read("evidence", ["question", "sources"])
    found = evidence["question"].filter(pc.greater(pc.list_value_length(evidence["sources"]), 0))
    asked = np.flatnonzero(np.isin(scores.category, topical))
    return len(np.setdiff1d(asked, codes(found, scores.questions)))
