"""Arbiters' rulings as blocks."""

from collections.abc import Iterator

from peerjury.projections.arbiters.reconciliation import (
    BASES,
    CellRuling,
    Experiment,
    Reconciliation,
)
from peerjury.projections.audit.values import figure
from peerjury.report.render.blocks import (
    MISSING,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    dollars,
    number,
)

_MOST_RULINGS = 8
_REASON_CHARACTERS = 160


def arbitration_blocks(reconciliation: Reconciliation) -> list[Block]:
    blocks = [block for each in reconciliation.experiments for block in _experiment(each)]
    rows = [
        [
            each.name,
            each.pattern,
            each.blend[0].model if each.blend else MISSING,
            number(each.agreement, ".0%"),
            f"{each.changes} of {len(each.rulings)}",
            f"{each.calls}" + (f" ({each.failed} failed)" if each.failed else ""),
            dollars(each.usd),
        ]
        for each in reconciliation.experiments
    ]
    note = (
        "Agreement: the share of matters on which the arbiters lie within the tolerance. Changes: "
        "those on which their blend lies further than that from the panel."
    )
    columns = ["Experiment", "Pattern", "First", "Agreement", "Changes", "Calls", "Cost"]
    return [*blocks, Heading("Arbitration experiments"), Table(columns, rows, note)]


def _experiment(experiment: Experiment) -> Iterator[Block]:
    spec = ".2f" if all(ranked.score <= 10 for ranked in experiment.blend) else ".1f"
    members = [bench for bench in experiment.arbiters if not bench.chair]
    placed = [{r.model: f"{r.score:{spec}} ({r.rank})" for r in each.ranking} for each in members]
    differences = {each.model: each for each in experiment.differences}
    apart = any(ranked.group > 1 for ranked in experiment.blend)
    yield Heading(f"Arbiters: {experiment.name}")
    yield Table(
        ["Rank", "Model", "Blend", *(each.arbiter for each in members), "Gap", "Mostly from"],
        [
            [
                f"{ranked.rank} in group {ranked.group}" if apart else str(ranked.rank),
                ranked.model,
                f"{ranked.score:{spec}}",
                *(cells.get(ranked.model, MISSING) for cells in placed),
                number(differences[ranked.model].gap, spec),
                differences[ranked.model].factor or MISSING,
            ]
            for ranked in experiment.blend
        ],
        note=f"{BASES[experiment.basis]} A missing ruling is a gap, not a zero.",
    )
    if findings := [*_findings(experiment, len(members), spec), *_rulings(experiment)]:
        yield Bullets(findings)
    else:
        yield Paragraph("The arbiter changed nothing.")


def _findings(experiment: Experiment, members: int, spec: str) -> Iterator[str]:
    if agreed := experiment.agreed_places:
        places = "place" if len(agreed) == 1 else f"{len(agreed)} places"
        yield f"The arbiters agree on the first {places}: {', '.join(agreed)}."
    elif members > 1:
        yield "The arbiters do not agree on the first place."
    if widest := experiment.widest_gap:
        cause = f", {widest.factor_gap:{spec}} of it from {widest.factor}" if widest.factor else ""
        yield f"The widest gap is on {widest.model}: {widest.gap:{spec}}{cause}."
    if experiment.ruled_by_one:
        yield f"Ruled on by one arbiter only: {', '.join(experiment.ruled_by_one)}."
    for chair in (bench for bench in experiment.arbiters if bench.chair):
        yield f"The chair, {chair.arbiter}, settled {chair.rulings} on which the others differed."


def _rulings(experiment: Experiment) -> Iterator[str]:
    changed = [ruling for ruling in experiment.rulings if ruling.changed]
    for ruling in changed[:_MOST_RULINGS]:
        yield _ruling(ruling)
    if more := len(changed[_MOST_RULINGS:]):
        yield f"And {more} more. `--format json` lists every ruling with its reasons."


def _ruling(ruling: CellRuling) -> str:
    against = f" against {ruling.against}" if ruling.against else ""
    panel = ruling.panel or 0
    # The one who moved it says most about why.
    mover = min(
        ruling.opinions, key=lambda o: (abs(o.value - ruling.value) > 1e-9, -abs(o.value - panel))
    )
    reason = " ".join((mover.reason or "no reason given").split())
    reason = reason if len(reason) <= _REASON_CHARACTERS else f"{reason[:_REASON_CHARACTERS]}…"
    return (
        f"Changed {ruling.model}{against}, {ruling.matter}: {figure(panel)} to "
        f"{figure(ruling.value)}. {mover.arbiter} ruled {figure(mover.value)}: {reason}"
    )
