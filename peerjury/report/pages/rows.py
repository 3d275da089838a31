"""The rows of a log that the evidence shows, each ballot with what became of it."""

from collections.abc import Mapping
from itertools import compress, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.conversation import ANSWER_FIELDS
from peerjury.events.schema import AnswerId
from peerjury.projections.bias.ballots import measured_on
from peerjury.projections.report import Report
from peerjury.projections.scores.coded import NOBODY, Battles, Marks, Scores
from peerjury.projections.scores.uncounted import REASONS, reasons
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.report.uncounted import WHY

Rows = Mapping[str, pa.Table]

UNASKED = "\x1f"
"""Starts the key of a group of ballots without a question, which takes a question's place."""
AUTHORS = {"marks": ["model"], "battles": ["model_a", "model_b"]}
_MOST_IN_A_GROUP = 100
_BALLOT = ["judge", "role", "mode", "reason", "category", "repeat", "experiment", "round"]
_REPLY = ["model", "trial", *ANSWER_FIELDS, "truncated"]
_COLUMNS = {
    "questions": [
        *("text", "asker", "category", "reference", "turns", "earlier_references"),
        *("system", "context", "tools", "rubric", "metadata", "attachments", "messages"),
    ],
    "evidence": ["query", "date", "sources"],
    "failures": ["model", "trial", "step", "reason", "message", "origin"],
    "answers": [*_REPLY, "context", "role", "round", "cited", "claims", "origin"],
    "marks": [
        *(*_BALLOT, "model", "trial", "score", "rejected"),
        *("position", "flags", "criteria", "masked"),
    ],
    "battles": [*_BALLOT, "model_a", "model_b", "trial_a", "trial_b", "winner"],
}
_STANDINGS = {
    "person": "a person's label, which checks the panel",
    "arbiter": "an arbiter's ruling",
    **{reason: f"not counted: {why}" for reason, why in WHY.items()},
}


def evidence_rows(counted: WeightedScores, report: Report) -> Rows:
    """Ballots gain `counted`, `weight`, `standing`, and in `bias` the kinds that they bear on."""
    scores, tables = counted.scores, counted.scores.tables
    rows = {name: tables.read(name, ["seq", "question", *kept]) for name, kept in _COLUMNS.items()}
    for name, every, used, values in (
        ("marks", scores.marks, counted.fresh, counted.fresh.score),
        ("battles", scores.battles, counted.battles, counted.battles.result),
    ):
        table = rows[name]
        figures = np.full((2, len(table)), np.nan)
        figures[:, used.row] = values, counted.weight(used)
        why = reasons(counted, name)
        words = pa.array([_STANDINGS[reason] for reason in REASONS])
        standing = words.take(pa.array(why, mask=why == NOBODY))
        added = {
            "counted": pa.array(figures[0], from_pandas=True),
            "weight": pa.array(figures[1], from_pandas=True),
            "standing": _decided(table, standing, report) if name == "marks" else standing,
            "bias": _biases(scores, every, len(table)),
        }
        for title, column in added.items():
            table = table.append_column(title, column)
        rows[name] = table
    return {name: _keyed(table, AUTHORS.get(name, [])) for name, table in rows.items()}


def _decided(marks: pa.Table, standing: pa.Array, report: Report) -> pa.Array:
    """Tell, of each person's score on a jury's item, whether it is the one that stands."""
    decisions = {v.id: v.decision for v in report.verdicts if v.decision}
    personal = pc.equal(standing, _STANDINGS["person"]).fill_null(False)
    words = []
    for row in marks.select(["seq", "judge", *AnswerId._fields]).filter(personal).to_pylist():
        decision = decisions.get(AnswerId(row["question"], row["model"], row["trial"]))
        if decision is None:
            words.append(_STANDINGS["person"])
        elif decision.by != row["judge"] and row["judge"] in decision.by.split(", "):
            words.append("part of the people's decision that stands")
        elif decision.seq == row["seq"]:
            words.append("a person's decision, which stands")
        else:
            words.append(f"replaced by the decision of {decision.by}")
    return pc.replace_with_mask(standing, personal, pa.array(words, pa.string()))


def _biases(scores: Scores, rows: Marks | Battles, count: int) -> pa.Array:
    kinds = measured_on(scores, rows)
    bits = np.zeros(count, np.int64)
    for of_kind in kinds.values():
        bits[rows.row] = 2 * bits[rows.row] + of_kind
    words = [" ".join(compress(kinds, each)) for each in product((0, 1), repeat=len(kinds))]
    return pa.array(words).take(bits)


def _keyed(table: pa.Table, authors: list[str]) -> pa.Table:
    """Group the ballots without a question by whom they are about, so that all can be reached."""
    question = table["question"].combine_chunks()
    if question.null_count and authors:
        unasked = table.select(["category", *authors]).filter(question.is_null())
        sides = [unasked[name] for name in authors]
        about = pc.min_element_wise(*sides), pc.max_element_wise(*sides)
        group = pc.binary_join_element_wise(unasked["category"].fill_null(""), *about, UNASKED)
        code = group.combine_chunks().dictionary_encode().indices.to_numpy()
        order = np.argsort(code, kind="stable")
        turn = np.empty(len(code), np.int64)
        turn[order] = np.arange(len(code)) - np.searchsorted(code[order], code[order])
        part = pa.array(turn // _MOST_IN_A_GROUP).cast(pa.string())
        keys = pc.binary_join_element_wise("", group.combine_chunks(), part, UNASKED)
        question = pc.replace_with_mask(question, question.is_null(), keys)
    return table.set_column(1, "question", question.fill_null(UNASKED))
