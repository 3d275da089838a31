"""The answers that no judge could score, although the same judges scored their rivals.

The judge was working, so the answer is the cause. Leaving such answers out would raise a model's
rank for being unreadable.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.failures import counts_against
from peerjury.events.schema import AnswerId, Record
from peerjury.projections.scores.coded import Scores
from peerjury.projections.statistics.arrays import NOBODY, Codes


def unjudgeable(scores: Scores, judged: Codes) -> Codes:
    """Return their keys. `judged` has those of the answers that any judge gave a mark or a vote.

    An answer is singled out if it failed alone, or in pairs with different rivals. One that also
    met an outage might have been scored, and is not among them.
    """
    blind = (pc.field("mode") == "blind") & pc.field("role").isin(["peer", "juror"])
    failures = scores.tables.read("failures").filter(blind).to_pylist()
    if not (shown := [(row, author) for row in failures for author in row["subjects"] or ()]):
        return judged[:0]
    ids = [AnswerId(row["question"], author, row["trial"])._asdict() for row, author in shown]
    schema = pa.schema({"question": pa.string(), "model": pa.string(), "trial": pa.int64()})
    keys = scores.keys_in(pa.Table.from_pylist(ids, schema))
    lacking = np.flatnonzero((keys != NOBODY) & ~np.isin(keys, judged))
    question, trial, _ = scores.split_keys(keys[lacking])
    working = _working_judges(scores, question)
    ballots: defaultdict[int, list[Record]] = defaultdict(list)
    for at, asked, attempt in zip(lacking.tolist(), question.tolist(), trial.tolist(), strict=True):
        row, author = shown[at]
        counts = row["model"] != author or not scores.rules.exclude_self
        if counts and (asked, attempt, row["model"]) in working:
            ballots[int(keys[at])].append(row)
    return np.array([key for key, rows in ballots.items() if _single_it_out(rows)], np.int64)


def _working_judges(scores: Scores, questions: Codes) -> set[tuple[int, int, str]]:
    """Return each of these questions and trials with the judges who scored an answer there."""
    names, found = (*scores.judges, ""), set[tuple[int, int, str]]()
    for rows in (scores.counted_marks, scores.counted_battles):
        near = np.isin(rows.question, questions)
        columns = (each[near].tolist() for each in (rows.question, rows.trial, rows.judge))
        found |= {(asked, trial, names[by]) for asked, trial, by in zip(*columns, strict=True)}
    return found


def _single_it_out(ballots: list[Record]) -> bool:
    on_all = set.intersection(*(set(row["subjects"]) for row in ballots))
    return len(on_all) == 1 and all(map(_is_about_the_ballot, ballots))


def _is_about_the_ballot(failure: Record) -> bool:
    reason = failure["reason"]
    turned_away = reason == "too_long" or (reason == "rejected" and not failure["retry"])
    return turned_away or counts_against(reason, failure["max_tokens"], None)
