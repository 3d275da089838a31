"""The results under other rules beside the original ones, and what moved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from peerjury.events.plan.rules import Rules, rule_changes
from peerjury.projections.common.convertible import Result
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.ranking.robustness import Robustness, robustness
from peerjury.projections.report import Report, build_report, report_of
from peerjury.projections.scores.rescoring import ScoreFunction
from peerjury.projections.tables import Tables

_Places = Mapping[str, tuple[int | None, float | None]]


@dataclass(frozen=True)
class Move:
    """A model's or an audit target's place, and the figure that it was ranked by, both times."""

    model: str
    rank_before: int | None
    rank_after: int | None
    places_gained: int | None
    before: float | None
    after: float | None


@dataclass(frozen=True)
class VerdictMove:
    question: str
    model: str
    score_before: float | None
    score_after: float | None
    review_before: bool | None
    review_after: bool | None


@dataclass(frozen=True)
class Replay(Result):
    """The fields are the keys of `replay --format json`."""

    changed_rules: list[str]
    findings: list[str]
    moves: list[Move]
    audit_moves: list[Move]
    verdict_moves: list[VerdictMove]
    """Only the verdicts that changed."""
    robustness: list[Robustness]
    """Of each winner under the new rules."""
    before: Report
    after: Report


def replay(
    tables: Tables,
    rules: Rules | None,
    score: ScoreFunction | None = None,
    before: Report | None = None,
    by: Sequence[str] = (),
) -> Replay:
    """`before` is the report under the plan's rules, where the caller has it already."""
    with one_thread():
        fits = fitted(tables, rules, score)
        after, robust = report_of(fits, by), robustness(fits)
    before = before or build_report(tables)
    moves = _moves(model_places(before), model_places(after))
    audit_moves = _moves(target_places(before), target_places(after))
    verdict_moves = _verdict_moves(before, after)
    changed = rule_changes(before.rules, after.rules)
    return Replay(
        changed_rules=[*changed, "a scoring function"] if score else changed,
        findings=[
            *_place_findings(moves, "standings"),
            *_place_findings(audit_moves, "audit"),
            *(_verdict_findings(verdict_moves) if before.verdicts else ()),
            *map(_robustness_finding, (each for each in robust if each.trials)),
        ],
        moves=moves,
        audit_moves=audit_moves,
        verdict_moves=verdict_moves,
        robustness=robust,
        before=before,
        after=after,
    )


def model_places(report: Report) -> _Places:
    return {
        row.model: (row.rank, getattr(row, report.ranked_by).value)
        for row in report.final_standings
    }


def target_places(report: Report) -> _Places:
    ranking = report.audit.ranking if report.audit else []
    return {row.target: (row.rank, row.score) for row in ranking}


def _moves(before: _Places, after: _Places) -> list[Move]:
    moves = []
    for name in {**after, **before}:
        (was, old), (now, new) = (places.get(name, (None, None)) for places in (before, after))
        moves.append(Move(name, was, now, was - now if was and now else None, old, new))
    return moves


def _verdict_moves(before: Report, after: Report) -> list[VerdictMove]:
    old, new = (
        {(v.question, v.model): (v.score, v.requires_review) for v in report.verdicts}
        for report in (before, after)
    )
    moves = []
    for item in old | new:
        was, now = old.get(item, (None, None)), new.get(item, (None, None))
        if was != now:
            moves.append(VerdictMove(*item, was[0], now[0], was[1], now[1]))
    return moves


def _place_findings(moves: Sequence[Move], where: str) -> Iterator[str]:
    old = sorted(move.model for move in moves if move.rank_before == 1)
    new = sorted(move.model for move in moves if move.rank_after == 1)
    if old and new:
        change = "stays with" if old == new else f"passes from {listed(old)} to"
        yield f"First place in the {where} {change} {listed(new)}."
    moved = sorted((m for m in moves if m.places_gained), key=lambda m: -abs(m.places_gained or 0))
    if moved:
        each = [f"{move.model} ({move.rank_before} to {move.rank_after})" for move in moved]
        yield f"Changed places: {listed(each, 5)}."
    elif old and new:
        yield "No place changes."
    if gone := [move.model for move in moves if move.rank_before and not move.rank_after]:
        yield f"No longer ranked: {listed(gone)}."


def _verdict_findings(moves: Sequence[VerdictMove]) -> Iterator[str]:
    rescored = sum(move.score_before != move.score_after for move in moves)
    entered = sum(bool(move.review_after and not move.review_before) for move in moves)
    left = sum(bool(move.review_before and not move.review_after) for move in moves)
    yield (
        f"The score changes in {counted(rescored, 'verdict')}; the review queue gains {entered} "
        f"and loses {left}."
    )


def _robustness_finding(robust: Robustness) -> str:
    if lost := [f"the {trial.kind} {trial.dropped}" for trial in robust.trials if not trial.held]:
        return (
            f"{robust.winner} stays first in {robust.held} of {len(robust.trials)} trials that "
            f"drop one part; it needs {listed(lost)}."
        )
    kinds = listed(list(dict.fromkeys(trial.kind for trial in robust.trials)), last="or")
    return f"{robust.winner} stays first without any one {kinds} ({len(robust.trials)} tried)."
