"""A replay."""

from collections.abc import Sequence

from peerjury.projections.audit.figures import AuditReport
from peerjury.projections.comparing.replay import Move, Replay, VerdictMove
from peerjury.projections.ranking.findings import listed
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Section, Table
from peerjury.report.topics.audit import handovers
from peerjury.report.topics.audit_identity import rank_and_total
from peerjury.report.topics.standings import standings_section
from peerjury.report.wording import (
    MISSING,
    SPECS,
    TITLES,
    YES,
    number,
)

_VERDICTS_SHOWN = 30


def replay_parts(replay: Replay) -> list[Part]:
    after = replay.after
    warnings = [Paragraph(text, warning=True) for text in after.warnings]
    standings = [standings_section(after.final_standings, after.ranked_by)] if replay.moves else []
    return [*warnings, *_moves(replay), *standings, *_upsets(replay)]


def replay_section(replay: Replay) -> Section:
    """For a page, which shows the new results already."""
    lead = "The results under the plan's rules, beside those under yours."
    parts = [*_moves(replay), *_upsets(replay)]
    return Section("replay", "What your rules change", lead, parts, "Your rules")


def _moves(replay: Replay) -> list[Part]:
    before, after = replay.before, replay.after
    changed = "; ".join(replay.changed_rules)
    parts: list[Part] = [
        Paragraph(
            f"Replayed with {changed}." if changed else "These rules change no rule in force."
        ),
    ]
    if replay.findings:
        parts += [Heading("What moved"), Bullets(replay.findings)]
    if before.audit and after.audit:
        parts += _audit_parts(before.audit, after.audit)
    if replay.verdict_moves:
        parts += [Heading("Verdicts that changed"), _verdict_table(replay.verdict_moves)]
    if replay.moves:
        specs = SPECS[before.ranked_by], SPECS[after.ranked_by]
        titles = f"{TITLES[before.ranked_by]} before", f"{TITLES[after.ranked_by]} after"
        rows = [_move_cells(move, *specs) for move in replay.moves]
        columns = ["Model", "Rank before", "Rank after", "Move", *titles]
        parts += [Heading("Before and after"), Table(columns, rows)]
    return parts


def _upsets(replay: Replay) -> list[Part]:
    upsets = [
        [each.winner, f"{t.kind} {t.dropped}", number(t.rank, "d"), listed(t.winners) or MISSING]
        for each in replay.robustness
        for t in each.trials
        if not t.held
    ]
    columns = ["Winner", "Without the", "Its rank", "First instead"]
    return [Heading("What the win depends on"), Table(columns, upsets)] if upsets else []


def _audit_parts(before: AuditReport, after: AuditReport) -> list[Part]:
    was = {placing.target: placing for placing in before.ranking}
    rows = [[p.name, *rank_and_total(was.get(p.target)), *rank_and_total(p)] for p in after.ranking]
    columns = ["Target", "Rank before", "Total before", "Rank now", "Total now"]
    note = f"Flags: {len(before.flags)} before, {len(after.flags)} now."
    return [Heading("Audit ranking"), Table(columns, rows, note), *handovers(after)]


def _move_cells(move: Move, spec_before: str, spec_after: str) -> list[str]:
    return [
        move.model,
        number(move.rank_before, "d"),
        number(move.rank_after, "d"),
        number(move.places_gained, "+d") if move.places_gained else "",
        number(move.before, spec_before),
        number(move.after, spec_after),
    ]


def _verdict_table(moves: Sequence[VerdictMove]) -> Table:
    shown = sorted(moves, key=lambda move: move.review_before == move.review_after)
    rows = [
        [
            move.question,
            move.model,
            number(move.score_before),
            number(move.score_after),
            YES[move.review_before],
            YES[move.review_after],
        ]
        for move in shown[:_VERDICTS_SHOWN]
    ]
    columns = ["Item", "Model", "Score before", "After", "Review before", "After"]
    return Table(columns, rows, more=len(moves) - len(rows))
