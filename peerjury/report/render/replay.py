"""A replay and a comparison as blocks."""

from collections.abc import Sequence

from peerjury.projections.comparison import Comparison
from peerjury.projections.ranking.findings import FIGURE_NAMES, listed
from peerjury.projections.replay import Move, Replay, VerdictMove
from peerjury.report.render.blocks import (
    MISSING,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    interval,
    number,
)
from peerjury.report.render.standings import SPECS, TITLES, standings_blocks

_VERDICTS_SHOWN = 30
_YES = {True: "yes", False: "no", None: MISSING}


def replay_blocks(replay: Replay) -> list[Block]:
    before, after = replay.before, replay.after
    changed = "; ".join(replay.changed_rules)
    blocks: list[Block] = [
        *(Paragraph(text, warning=True) for text in after.warnings),
        Paragraph(
            f"Replayed with {changed}." if changed else "These rules change no rule in force."
        ),
    ]
    if replay.findings:
        blocks += [Heading("What moved"), Bullets(replay.findings)]
    if before.audit and after.audit:
        from peerjury.report.render.audit import audit_replay_blocks

        blocks += audit_replay_blocks(before.audit, after.audit)
    if replay.verdict_moves:
        blocks += [Heading("Verdicts that changed"), _verdict_table(replay.verdict_moves)]
    if replay.moves:
        specs = SPECS[before.ranked_by], SPECS[after.ranked_by]
        titles = f"{TITLES[before.ranked_by]} before", f"{TITLES[after.ranked_by]} after"
        rows = [_move_cells(move, *specs) for move in replay.moves]
        columns = ["Model", "Rank before", "Rank after", "Move", *titles]
        blocks += [Heading("Before and after"), Table(columns, rows)]
        blocks += standings_blocks(after.standings, after.ranked_by)
    upsets = [
        [each.winner, f"{t.kind} {t.dropped}", number(t.rank, "d"), listed(t.winners) or MISSING]
        for each in replay.robustness
        for t in each.trials
        if not t.held
    ]
    if upsets:
        columns = ["Winner", "Without the", "Its rank", "First instead"]
        blocks += [Heading("What the win depends on"), Table(columns, upsets)]
    return blocks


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
            _YES[move.review_before],
            _YES[move.review_after],
        ]
        for move in shown[:_VERDICTS_SHOWN]
    ]
    rest = len(moves) - len(rows)
    columns = ["Item", "Model", "Score before", "After", "Review before", "After"]
    return Table(columns, rows, f"And {rest:,} more, which --format json lists." if rest else None)


def comparison_blocks(comparison: Comparison) -> list[Block]:
    runs, by = comparison.runs, comparison.compared_by
    spec = SPECS[by] if by else ".2f"
    # Folders' names are long, so the tables call the runs by number.
    labels = [f"Run {at}" for at, _ in enumerate(runs, 1)]
    label = {run.run: name for run, name in zip(runs, labels, strict=True)}
    places = [
        [
            row.model,
            *(
                f"{rank}: {number(value.value, spec)}" if rank else MISSING
                for rank, value in zip(row.ranks, row.values, strict=True)
            ),
        ]
        for row in comparison.models
    ]
    blocks: list[Block] = [
        *(Paragraph(f"{r.run}: {text}", warning=True) for r in runs for text in r.warnings),
        Bullets([f"{name} is {run.run}." for run, name in zip(runs, labels, strict=True)]),
        Heading(f"Rank and {FIGURE_NAMES[by] if by else 'score'}"),
        Table(["Model", *labels], places),
        Heading("Findings"),
        Bullets(comparison.findings),
    ]
    changes = [
        [
            each.model,
            label[each.run],
            f"{each.places_gained:+d}" if each.places_gained else "",
            number(each.change.value, f"+{spec}"),
            interval(each.relative, f"+{spec}"),
            _YES[each.exceeds_noise],
        ]
        for each in comparison.changes
    ]
    if changes:
        columns = ["Model", "In", "Places", "Change", "Relative [95%]", "Beyond noise"]
        note = "Relative is the change less the median change of the models in both runs."
        blocks += [Heading("Changes since run 1"), Table(columns, changes, note)]
    biases = [
        [
            bias.kind.replace("_", " "),
            bias.subject,
            *(
                number(value.value, "+.2f") + "*" * bool(significant)
                for value, significant in zip(bias.values, bias.significant, strict=True)
            ),
            bias.fate.replace("_", " "),
        ]
        for bias in comparison.biases
    ]
    if biases:
        note = "* Significant in that run. A bias that faded or appeared may be no different."
        blocks += [Heading("Biases"), Table(["Bias", "Of", *labels, "Fate"], biases, note)]
    return blocks
