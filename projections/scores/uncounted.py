"""Why each score or battle of a log is not in the standings."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from peerjury.projections.scores.coded import (
    ARBITER,
    FIXED,
    NAMED,
    NOBODY,
    PERSON,
    Battles,
    Codes,
    Marks,
    Mask,
    codes,
)
from peerjury.projections.scores.weighted import WeightedScores

Reason = Literal[
    "person",
    "arbiter",
    "own_total",
    "excluded",
    "same_model",
    "failed_answer",
    "no_score",
    "unweighed",
    "named",
    "fixed",
    "self",
    "anchor",
    "weightless",
]
REASONS: tuple[Reason, ...] = get_args(Reason)
"""Of several that apply, the first is given. `surely_all_count` must rule out each of them."""
_KINDS = {"marks": "scores", "battles": "battles"}


@dataclass(frozen=True)
class Uncounted:
    """So many `scores` or `battles` are in the log and not in the standings, for one reason."""

    kind: str
    reason: Reason
    count: int


def uncounted(counted: WeightedScores) -> list[Uncounted]:
    """An audit's own totals are no ballots on answers, so they are not listed."""
    found = []
    for name, kind in _KINDS.items():
        tally = np.bincount(reasons(counted, name) + 1)[1:].tolist()
        found += [
            Uncounted(kind, reason, count)
            for reason, count in zip(REASONS, tally, strict=False)
            if count and reason != "own_total"
        ]
    return found


def reasons(counted: WeightedScores, name: str) -> Codes:
    """Return for each row of `marks` or `battles` a place in `REASONS`, or `NOBODY`."""
    scores = counted.scores
    found = np.zeros(len(scores.tables.read(name, ["seq"])), np.int32)
    read = np.zeros(len(found), np.bool_)
    for rows in (scores.marks, scores.unscored) if name == "marks" else (scores.battles,):
        read[rows.row] = True
        found[rows.row] = _first(_of_read(counted, rows))
    if not read.all():
        found[~read] = _first(_of_dropped(counted, name, ~read))
    return found


def _first(applying: dict[Reason, Mask]) -> Codes:
    given = [reason for reason in REASONS if reason in applying]
    return np.select([applying[each] for each in given], list(map(REASONS.index, given)), NOBODY)


def _of_read(counted: WeightedScores, rows: Marks | Battles) -> dict[Reason, Mask]:
    scores = counted.scores
    applying: dict[Reason, Mask] = {
        "person": rows.role == PERSON,
        "arbiter": rows.role == ARBITER,
        "named": rows.mode == NAMED,
        "fixed": rows.mode == FIXED,
        "self": rows.own & scores.rules.exclude_self,
        "weightless": counted.weight(rows) <= 0,
    }
    if isinstance(rows, Marks):
        applying["anchor"] = rows.anchor
        if (unscored := np.isnan(rows.score)).any():
            given = scores.tables.read("marks", ["score"])["score"].to_numpy()[rows.row]
            applying |= {"no_score": np.isnan(given), "unweighed": unscored}
    return applying


def _of_dropped(counted: WeightedScores, name: str, dropped: Mask) -> dict[Reason, Mask]:
    """Explain the rows that `read_scores` does not keep."""
    tables, left_out = counted.scores.tables, counted.scores.rules.exclude
    authors = ["model"] if name == "marks" else ["model_a", "model_b"]
    rows = tables.read(name, ["role", "judge", "question", *authors]).filter(dropped)
    barred = {"judge": left_out.judges, "question": left_out.questions}
    barred |= dict.fromkeys(authors, left_out.models)
    excluded = [codes(rows[column], names) != NOBODY for column, names in barred.items()]
    first, last = (rows[authors[at]].to_numpy() for at in (0, -1))
    return {
        "own_total": (codes(rows["role"], ["peer"]) != NOBODY) & (tables.kind == "audit"),
        "excluded": np.logical_or.reduce(excluded),
        "same_model": (first == last) & (name == "battles"),
        "failed_answer": np.ones(len(rows), np.bool_),
    }
