"""An audit's results as blocks."""

from collections.abc import Iterator, Sequence

from peerjury.projections.audit.results import FLAG_KINDS, AuditReport, Placing
from peerjury.projections.audit.values import figure
from peerjury.report.render.blocks import MISSING, Block, Bullets, Heading, Paragraph, Table, number

_MOST_FLAGS = 15
"""Of one kind. The JSON has them all."""
_READINGS = {"strict": "Strict", "as_substituted": "As substituted"}


def audit_blocks(audit: AuditReport) -> list[Block]:
    names = {placing.target: placing.name for placing in audit.ranking}
    return [
        *_ranking(audit),
        *(Paragraph(note, warning=True) for note in audit.notes),
        *_readings(audit),
        *_matrix(audit, names),
        *_flags(audit, names),
        *_discipline(audit),
        *_sensitivity(audit, names),
    ]


def _place(placing: Placing) -> list[str]:
    return [number(placing.rank, "d"), number(placing.score, ".1f")]


def _ranking(audit: AuditReport) -> Iterator[Block]:
    yield Heading(f"Audit ranking ({_READINGS[audit.identity].lower()})")
    yield Table(
        ["Rank", "Target", "Total", "Coverage", "Win share"],
        [
            [
                number(placing.rank, "d"),
                placing.name,
                number(placing.score, ".1f"),
                f"{placing.coverage:.0%}",
                number(placing.win_share, ".0%"),
            ]
            for placing in audit.ranking
        ],
        note=(
            f"Totals are recomputed from the median of each cell's valid claims. "
            f"{audit.gap_treatment} Win share: how often it comes first under weights drawn from "
            f"Dirichlet({audit.concentration:g} × weights)."
        ),
    )
    yield Table(
        ["Target", *(f"{name} {weight:.2f}" for name, weight in audit.weights.items())],
        [[p.name, *(number(p.factors[f], ".1f") for f in audit.weights)] for p in audit.ranking],
        note="Points by factor, each beside its weight.",
    )


def _readings(audit: AuditReport) -> Iterator[Block]:
    if not audit.readings:
        return
    strict, swapped = ({p.target: p for p in audit.readings[name]} for name in _READINGS)
    yield Heading("Both readings of identity")
    yield Table(
        [
            "Target",
            *(f"{name} {part}" for name in _READINGS.values() for part in ("rank", "total")),
        ],
        [[p.name, *_place(p), *_place(swapped[target])] for target, p in strict.items()],
        note="Strict leaves out figures that belong to a look-alike; as substituted counts them.",
    )


def _matrix(audit: AuditReport, names: dict[str, str]) -> Iterator[Block]:
    cells = {(cell.target, cell.metric): cell for cell in audit.matrix}

    def shown(target: str, metric: str) -> str:
        cell = cells[target, metric]
        counted = sum(claim.counted for claim in cell.claims)
        return MISSING if cell.value is None else f"{figure(cell.value)} ({counted})"

    yield Heading("Consensus matrix")
    metrics = dict.fromkeys(metric for _, metric in cells)
    note = "The median, and how many claims it rests on. The JSON has each claim and its source."
    if len(names) < len(metrics):
        rows = [[metric, *(shown(target, metric) for target in names)] for metric in metrics]
        yield Table(["Metric", *names.values()], rows, note)
    else:
        rows = [[name, *(shown(target, m) for m in metrics)] for target, name in names.items()]
        yield Table(["Target", *metrics], rows, note)


def _flags(audit: AuditReport, names: dict[str, str]) -> Iterator[Block]:
    yield Heading("Flags")
    items = []
    for kind in FLAG_KINDS:
        raised = [flag for flag in audit.flags if flag.kind == kind]
        items += [
            f"{kind}: {flag.evaluator} on {names[flag.target]}"
            f"{f', {flag.metric}' if flag.metric else ''}. {flag.evidence}"
            for flag in raised[:_MOST_FLAGS]
        ]
        if more := len(raised[_MOST_FLAGS:]):
            items.append(f"{kind}: {more} more, which `--format json` lists.")
    yield Bullets(items) if items else Paragraph("No flag was raised.")


def _discipline(audit: AuditReport) -> Iterator[Block]:
    yield Heading("Evaluators' discipline")
    yield Table(
        ["Evaluator", "Counted", "Leniency", "Self gap", "Flags"],
        [
            [
                each.evaluator,
                f"{each.counted} of {each.cells}",
                number(each.leniency, "+z.1f"),
                number(each.self_gap, "+z.1f"),
                ", ".join(f"{kind} {count}" for kind, count in each.flags.items() if count)
                or "none",
            ]
            for each in audit.discipline
        ],
        note="Leniency: its totals for others less the consensus. Self gap: its own, net of that.",
    )


def _sensitivity(audit: AuditReport, names: dict[str, str]) -> Iterator[Block]:
    if sum(placing.rank is not None for placing in audit.ranking) < 2:
        return
    yield Heading("Tipping points")
    tips = {(tip.factor, tip.direction): tip for tip in audit.tipping_points}
    rows = []
    for factor, weight in audit.weights.items():
        ways = (tips.get((factor, direction)) for direction in ("down", "up"))
        cells = [f"{tip.at:.3f}: {names[tip.winner]}" if tip else MISSING for tip in ways]
        rows.append([factor, f"{weight:.3f}", *cells])
    yield Table(
        ["Factor", "Weight", "Winner below", "Winner above"],
        rows,
        note="The weight at which another target wins, with the others kept in proportion.",
    )
    yield from _handovers(audit)


def _handovers(audit: AuditReport) -> Iterator[Block]:
    names = {placing.target: placing.name for placing in audit.ranking}
    for handover in audit.handovers:
        weights = ", ".join(f"{name} {weight:.3f}" for name, weight in handover.weights.items())
        yield Paragraph(
            f"The win passes from {names[handover.loser]} to {names[handover.winner]} "
            f"{handover.share:.0%} of the way from the plan's weights to these, at {weights}."
        )


def audit_replay_blocks(before: AuditReport, after: AuditReport) -> list[Block]:
    """Set an audit under new rules beside the original."""
    was = {placing.target: placing for placing in before.ranking}
    absent: Sequence[str] = (MISSING, MISSING)
    rows = [
        [p.name, *(_place(was[p.target]) if p.target in was else absent), *_place(p)]
        for p in after.ranking
    ]
    return [
        Heading("Audit ranking"),
        Table(
            ["Target", "Rank before", "Total before", "Rank now", "Total now"],
            rows,
            note=f"Flags: {len(before.flags)} before, {len(after.flags)} now.",
        ),
        *_handovers(after),
    ]
