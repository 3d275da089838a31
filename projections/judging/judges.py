"""Each judge's habits: how it scores, how often it delivers, and what that costs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.judging.orders import consistency
from peerjury.projections.judging.panel import Panel
from peerjury.projections.judging.weights import shares
from peerjury.projections.scores.coded import NOBODY, Floats, Scores, codes
from peerjury.projections.statistics.grouped import counts, means, sums
from peerjury.projections.statistics.uncertainty import ratio

_STEP = "judge"


@dataclass(frozen=True)
class Judge:
    """A peer or juror. People and arbiters are reported elsewhere."""

    judge: str
    weight: float | None
    """Its share of the say in the standings."""
    generosity: float | None
    """The mean blind score that it gave to others."""
    spread: float | None
    """The standard deviation of those scores."""
    leniency: float | None
    """How far above the other judges it scored the same answers."""
    scale: float | None
    """Its points for one point of the panel's, between answers to one question."""
    completion: float | None
    """Valid scores and verdicts, as a share of those it was asked for, in every mode."""
    latency_s: float | None
    """The mean of its judging calls that had a reply."""
    cost_usd: float | None
    """Of its judging calls; None unless each one's is known."""
    judgments: int
    consistency: float | None = None
    """Of the pairs that it saw in both orders, the share on which its verdict was the same."""
    pairs_in_both_orders: int = 0


def judges_report(panel: Panel, weights: Floats) -> list[Judge]:
    """List the judges by name, even one whose every ballot failed."""
    scores = panel.scores
    failures = _failed_ballots(scores)
    silent = set(pc.unique(failures["model"]).to_pylist()).difference(scores.judges)
    names = [*scores.judges, *sorted(silent)]

    every = scores.marks, scores.battles, scores.unscored
    scored, fought, lost = (counts(rows.judge[rows.panel], len(names)) for rows in every)
    given = scored + fought
    shown = pc.list_value_length(failures["subjects"]).to_numpy()
    expected = np.maximum(shown, 1) if len(scores.marks) else None
    lost += sums(codes(failures["model"], names), expected, len(names))

    marks, peers = panel.marks[~panel.marks.own], panel.peer_ratings
    generosity = means(marks.judge, marks.score, len(names))
    squares = sums(marks.judge, (marks.score - generosity[marks.judge]) ** 2, len(names))
    compared = counts(peers.judge[sums(peers.item)[peers.item] > 1], len(names)) > 0
    weight, leniency, scale = (
        np.append(column, np.full(len(silent), absent))
        for column, absent in (
            (shares(scores, weights), 0),
            (panel.leniency, np.nan),
            (panel.calibration.scale, np.nan),
        )
    )
    steady, swapped = consistency(panel, len(names))
    columns = (
        weight,
        generosity,
        np.sqrt(ratio(squares, np.maximum(counts(marks.judge, len(names)) - 1, 0))),
        np.where(compared, leniency, np.nan),
        scale,
        ratio(given, given + lost),
        *_calls(scores, names),
        steady,
    )
    listed = np.flatnonzero(given + lost)
    # A crowd has too many judges to make each figure on its own.
    table = [pa.array(np.round(c[listed], 12) + 0.0, from_pandas=True).to_pylist() for c in columns]
    judged, pairs = (count[listed].astype(int).tolist() for count in (given, swapped))
    rows = map(Judge, (names[i] for i in listed.tolist()), *table[:-1], judged, table[-1], pairs)
    return sorted(rows, key=lambda row: row.judge) if silent else list(rows)


def _failed_ballots(scores: Scores) -> pa.Table:
    left_out = scores.rules.exclude
    failures = scores.tables.read("failures", ["model", "step", "role", "question", "subjects"])
    return failures.filter(
        (codes(failures["step"], [_STEP]) != NOBODY)
        & (codes(failures["role"], ["arbiter", "person"]) == NOBODY)
        & (codes(failures["model"], ["", *left_out.judges]) == NOBODY)
        & (codes(failures["question"], left_out.questions) == NOBODY)
    )


def _calls(scores: Scores, names: list[str]) -> tuple[Floats, Floats]:
    """Return each judge's mean latency and total cost."""
    calls = scores.tables.read("calls", ["model", "step", "fault", "latency_s", "usd"])
    judge = codes(calls["model"], names)
    judging = (judge != NOBODY) & (codes(calls["step"], [_STEP]) != NOBODY)
    latency, usd = (calls[column].to_numpy() for column in ("latency_s", "usd"))
    replied = judging & pc.is_null(calls["fault"]).to_numpy()
    timed, billed = replied & ~np.isnan(latency), replied | (judging & ~np.isnan(usd))
    cost = sums(judge[billed], usd[billed], len(names))
    called = sums(judge[billed], None, len(names)) > 0
    return means(judge[timed], latency[timed], len(names)), np.where(called, cost, np.nan)
