"""Other scores for the same marks: from their criteria, or from the user's own function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import Mode, Role
from peerjury.projections.statistics.arrays import Floats, Mask
from peerjury.projections.tables import Tables


@dataclass(frozen=True, slots=True)
class Judgment:
    """What one judge said of one answer, as a scoring function sees it."""

    question: str
    category: str | None
    judge: str
    model: str
    role: Role
    mode: Mode
    position: int | None
    score: float
    """After `criterion_weights`."""
    criteria: Mapping[str, float]
    flags: tuple[str, ...]
    reason: str | None
    answer: str | None
    trial: int = 0


ScoreFunction = Callable[[Judgment], float | None]
"""Returns the score to count, or None to leave the judgment out."""


def rescored(tables: Tables, rules: Rules, given: Floats, function: ScoreFunction | None) -> Floats:
    """Return a score for each row of `marks`, or NaN. A failed judgment never gains one."""
    scores = given
    if rules.criterion_weights:
        failed = np.isnan(given)
        if len(rules.criterion_weights) == 1 and failed.any():
            failed &= ~_left_empty(tables)
        scores = np.where(failed, np.nan, _from_criteria(tables, rules.criterion_weights))
        scores = np.where(_sampled_labels(tables), given, scores)
    return scores if function is None else _from_function(tables, scores, function)


def _left_empty(tables: Tables) -> Mask:
    """Tools such as Ragas compute each metric apart, so an empty score voids no other metric."""
    marks = tables.read("marks", ["work_id", "rejected"])
    empty = pc.equal(pc.utf8_lower(marks["rejected"]), "nan").fill_null(True)
    found: Mask = pc.and_(marks["work_id"].is_null(), empty).to_numpy()
    return found


def _sampled_labels(tables: Tables) -> Mask:
    """`label` asks for one score and no criteria, so that score stands under any weights."""
    marks = tables.read("marks", ["seq", "role", "mode", "criteria", "carried_from"])
    since = pc.min(tables.read("samples", ["seq"])["seq"]).as_py() or tables.head.seq
    theirs = pc.and_(pc.equal(marks["role"], "person"), pc.equal(marks["mode"], "blind"))
    plain = pc.list_value_length(marks["criteria"]).to_numpy() == 0
    sampled = (marks["seq"].to_numpy() > since) | marks["carried_from"].is_valid().to_numpy()
    found: Mask = theirs.to_numpy() & plain & sampled
    return found


def _from_criteria(tables: Tables, weights: Mapping[str, float]) -> Floats:
    """Return weighted means. A mark that lacks a weighted criterion has none."""
    names = sorted(name for name, weight in weights.items() if weight)
    shares = np.array([*(weights[name] for name in names), 0.0])
    means = [np.empty(0)]
    for lists in tables.read("marks", ["criteria"])["criteria"].chunks:
        name, value = pc.list_flatten(lists).flatten()
        mark = pc.list_parent_indices(lists).to_numpy()
        share = shares[pc.fill_null(pc.index_in(name, pa.array(names)), -1).to_numpy()]
        total = np.bincount(mark, share * value.to_numpy(), len(lists)) / shares.sum()
        whole = np.bincount(mark, share > 0, len(lists)) == len(names)
        # Rounded so that sums which are equal on paper tie.
        means.append(np.where(whole, total.round(10), np.nan))
    return np.concatenate(means)


def _from_function(tables: Tables, scores: Floats, function: ScoreFunction) -> Floats:
    asked = tables.read("questions", ["question", "category"]).to_pydict()
    category = dict(zip(asked["question"], asked["category"], strict=True))
    answers = tables.read("answers", ["question", "model", "trial", "text"]).to_pylist()
    text = {(row["question"], row["model"], row["trial"]): row["text"] for row in answers}
    plain = ["question", "judge", "model", "role", "mode", "position", "reason", "trial"]
    batches = tables.read("marks", [*plain, "criteria", "flags"]).to_batches(10_000)
    results = np.full(len(scores), np.nan)
    for row, mark in enumerate(mark for batch in batches for mark in batch.to_pylist()):
        if math.isnan(scores[row]):
            continue
        judgment = Judgment(
            **{name: mark[name] for name in plain},
            category=category.get(mark["question"]),
            score=float(scores[row]),
            criteria={criterion["name"]: criterion["value"] for criterion in mark["criteria"]},
            flags=tuple(mark["flags"]),
            answer=text.get((mark["question"], mark["model"], mark["trial"])),
        )
        result: object = function(judgment)
        if isinstance(result, Real | np.bool_) and math.isfinite(result):
            results[row] = float(result)
        elif result is not None:
            raise BadInput(
                f"The scoring function returned {result!r} for {judgment.judge}'s score of "
                f"{judgment.model} on question {judgment.question}. Return a finite number, "
                "or None to leave the judgment out."
            )
    return results
