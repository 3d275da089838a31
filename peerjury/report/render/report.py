"""A whole report as blocks: warnings, the result, findings, and then the detail."""

from collections.abc import Iterator

from peerjury.events.plan.rules import Rules, rule_changes
from peerjury.projections.report import Report
from peerjury.report.render.accounts import (
    cost_blocks,
    coverage_blocks,
    failure_blocks,
    tradeoff_blocks,
)
from peerjury.report.render.bias import bias_blocks
from peerjury.report.render.blocks import Block, Bullets, Heading, Paragraph
from peerjury.report.render.judges import judges_blocks
from peerjury.report.render.standings import (
    category_blocks,
    question_blocks,
    ranks_models,
    standings_blocks,
)
from peerjury.report.render.truth import truth_blocks


def report_blocks(report: Report) -> list[Block]:
    blocks = [
        *_opening(report),
        *_arbitration(report),
        *category_blocks(report.categories),
        *truth_blocks(report.truth),
        *bias_blocks(report.bias),
        *judges_blocks(report.judges, report.agreement, jury=bool(report.jury)),
        *question_blocks(report.questions),
        *tradeoff_blocks(report.tradeoffs, report.ranked_by),
        *coverage_blocks(report.coverage),
        *cost_blocks(report.cost),
    ]
    changed = rule_changes(Rules().model_dump(mode="json"), report.rules)
    rules = "; ".join(changed) or "the defaults"
    return [*blocks, Paragraph(f"Computed from events 1 to {report.seq}. Rules: {rules}.")]


def summary_blocks(report: Report) -> list[Block]:
    """Return what a finished run prints: the results, and what failed."""
    blocks = [*_opening(report), *_arbitration(report)]
    if failures := failure_blocks(report.coverage):
        blocks += [Heading("Failures"), *failures]
    return blocks


def _opening(report: Report) -> list[Block]:
    blocks: list[Block] = [Paragraph(text, warning=True) for text in report.warnings]
    if report.audit:
        from peerjury.report.render.audit import audit_blocks

        blocks += audit_blocks(report.audit)
    if report.shadow:
        from peerjury.report.render.routes import shadow_blocks

        blocks += shadow_blocks(report.shadow)
    if report.jury:
        from peerjury.report.render.jury import jury_blocks

        blocks += jury_blocks(report.verdicts, report.jury)
    if ranks_models(report):
        blocks += standings_blocks(report.standings, report.ranked_by)
    if report.findings:
        blocks += [Heading("Findings"), Bullets(report.findings)]
    if report.stopping:
        from peerjury.report.render.stopping import stopping_blocks

        blocks += stopping_blocks(report.stopping)
    if not (report.standings or report.audit or report.verdicts or report.reconciliation):
        blocks.append(Paragraph("There are no standings: nothing that counts has been judged."))
    return blocks


def _arbitration(report: Report) -> Iterator[Block]:
    if report.reconciliation:
        from peerjury.report.render.arbitration import arbitration_blocks

        yield from arbitration_blocks(report.reconciliation)
