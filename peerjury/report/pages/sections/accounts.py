"""What a run covered and cost, who really answered, and why it stopped."""

from peerjury.projections.report import Report
from peerjury.projections.served import ServedIdentity
from peerjury.report.pages.parts import Badge, Cell, Fold, Grid, Link, Part, Section, behind, filled
from peerjury.report.render.accounts import cost_blocks, coverage_blocks
from peerjury.report.render.blocks import MISSING
from peerjury.report.render.routes import shadow_blocks
from peerjury.report.render.stopping import stopping_blocks

IDENTITY_BADGES = {
    "matched": Badge("matched", "good"),
    "substituted": Badge("substituted", "bad"),
    "unresolved": Badge("unresolved"),
}


def shadow_section(report: Report) -> Section | None:
    if report.shadow is None:
        return None
    lead = "The routed models against the incumbent, on live requests."
    return Section("shadow", "Shadow trial", lead, list(shadow_blocks(report.shadow))[1:])


def stopping_section(report: Report) -> Section | None:
    if report.stopping is None:
        return None
    lead = "This run had a goal, and may stop as soon as the data meets it."
    return Section("stopping", "Stopping", lead, stopping_blocks(report.stopping)[1:])


def coverage_section(report: Report) -> Section:
    parts: list[Part] = [*coverage_blocks(report.coverage)[1:]]
    models: list[list[Cell]] = [
        [
            Link(row.model, behind(model=row.model)),
            f"{row.judged:,} of {row.sought:,}",
            *(
                f"{count:,}" if count else MISSING
                for count in (
                    row.answers,
                    row.failed_answers,
                    row.truncated_answers,
                    row.masked_answers,
                )
            ),
        ]
        for row in report.coverage.models
    ]
    if models:
        columns = ["Model", "Judged", "Answers", "Failed", "Cut off", "Masked"]
        parts.append(Fold("Coverage of each model", [filled(Grid(columns, models, shown=60))]))
    served: list[list[Cell]] = [
        [row.model, row.requested, row.reported or MISSING, IDENTITY_BADGES[row.status]]
        for row in report.identities
        if isinstance(row, ServedIdentity)
    ]
    if served:
        grid = Grid(["Model", "Requested", "Served", "Status"], served, shown=60)
        parts.append(Fold("Which model each provider says it served", [grid]))
    lead = "What the figures rest on. A failure is a gap, and never becomes a score."
    return Section("coverage", "Coverage", lead, parts)


def cost_section(report: Report) -> Section:
    lead = "Every request is counted, retries included, at the price that the log recorded."
    return Section("cost", "Cost", lead, cost_blocks(report.cost)[1:])
