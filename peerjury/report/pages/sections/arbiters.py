"""What the arbiters ruled, and why."""

from peerjury.projections.arbiters.reconciliation import CellRuling, Experiment
from peerjury.projections.audit.values import figure
from peerjury.projections.report import Report
from peerjury.report.pages.parts import (
    Badge,
    Cell,
    Fold,
    Grid,
    Link,
    Part,
    Prose,
    Section,
    behind,
    clipped,
    event,
    filled,
    left_out,
)
from peerjury.report.render.arbitration import arbitration_blocks
from peerjury.report.render.blocks import MISSING

_MOST_RULINGS = 300
_LONGEST_REASON = 2_000


def arbiter_section(report: Report) -> Section | None:
    if not (report.reconciliation and report.reconciliation.experiments):
        return None
    parts: list[Part] = [*arbitration_blocks(report.reconciliation)]
    parts += [_rulings(each) for each in report.reconciliation.experiments if each.rulings]
    lead = "Arbiters rule on what the panel disputed. Their totals stand beside the panel's own."
    return Section("arbiters", "Arbiters", lead, parts)


def _rulings(experiment: Experiment) -> Fold:
    def matter(ruling: CellRuling) -> Link:
        against = f" against {ruling.against}" if ruling.against else ""
        href = behind(question=ruling.matter, model=ruling.model, opponent=ruling.against)
        if experiment.basis == "matrix":
            href = behind(question=ruling.model)
        return Link(f"{ruling.model}{against}, {ruling.matter}", href)

    ordered = sorted(experiment.rulings, key=lambda each: (not each.changed, not each.differ))
    rows: list[list[Cell]] = [
        [
            matter(ruling),
            MISSING if ruling.panel is None else figure(ruling.panel),
            opinion.arbiter,
            figure(opinion.value),
            Badge("changed", "bad") if ruling.changed else Badge("split") if ruling.differ else "",
            Prose(clipped(opinion.reason or "", _LONGEST_REASON)),
            event(opinion.seq),
        ]
        for ruling in ordered[:_MOST_RULINGS]
        for opinion in ruling.opinions
    ]
    columns = ["Matter", "Panel", "Arbiter", "Ruled", "Outcome", "Reason", "Event"]
    grid = Grid(columns, rows, left_out(len(ordered) - _MOST_RULINGS, "rulings"), shown=20)
    return Fold(f"The rulings of {experiment.name}, with their reasons", [filled(grid)])
