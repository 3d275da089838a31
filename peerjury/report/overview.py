"""The top of a report: what the run was, what to beware of, and what it found."""

from collections.abc import Iterator
from dataclasses import dataclass

from peerjury.events.plan.rules import Rules, rule_changes
from peerjury.projections.ranking.findings import counted
from peerjury.projections.report import Report
from peerjury.report.topics.findings import all_warnings, opening_and_further
from peerjury.report.wording import dollars

_NOTHING = "There is no finding yet: too little that counts has been judged."


@dataclass(frozen=True)
class Overview:
    title: str
    warnings: list[str]
    findings: list[str]
    """What opens the report. The first is its headline."""
    tiles: list[tuple[str, str]]
    """Headline figures, each with what it counts."""
    changed_rules: list[str]


def overview(report: Report) -> Overview:
    return Overview(
        _title(report),
        all_warnings(report),
        opening_and_further(report)[0] or [_NOTHING],
        list(_tiles(report)),
        rule_changes(Rules().model_dump(mode="json"), report.rules),
    )


def _title(report: Report) -> str:
    if report.audit:
        return f"An audit of {counted(len(report.audit.ranking), 'model')}"
    if report.shadow:
        return f"A shadow trial against {report.shadow.incumbent}"
    if report.jury:
        return f"A jury's verdicts on {counted(report.jury.items, 'item')}"
    if not report.standings:
        return "A run without results"
    models = {row.model for row in report.standings}
    peers = report.judges and all(each.judge in models for each in report.judges)
    return f"{counted(len(models), 'model')}, {'judged by each other' if peers else 'ranked'}"


def _tiles(report: Report) -> Iterator[tuple[str, str]]:
    coverage, audit, jury = report.coverage, report.audit, report.jury
    counts = {"questions": coverage.questions, "judges": len(report.judges)}
    if audit:
        counts = {
            "evaluators": len(audit.discipline),
            "claims": sum(len(cell.claims) for cell in audit.matrix),
            "flags": len(audit.flags),
        }
    elif jury:
        counts = {
            "items": jury.items,
            "jurors": len(jury.jurors),
            "to review": jury.waiting,
            "not judged yet": jury.pending,
            "decided by people": jury.decided,
            "without a score": max(jury.unjudged - jury.pending, 0),
        }
    yield from (
        (f"{count:,}", name.removesuffix("s") if count == 1 else name)
        for name, count in counts.items()
        if count
    )
    if jury and jury.mean_score is not None:
        yield (f"{jury.mean_score:.1f}", "mean score")
    alphas = (report.agreement.alpha, report.agreement.alpha_battles)
    if known := [alpha for alpha in alphas if alpha is not None]:
        yield (f"{known[0]:z.2f} of 1", "judges' agreement")
    if report.cost.usd is not None and report.cost.calls:
        yield (dollars(report.cost.usd), f"spent on {counted(report.cost.calls, 'call')}")
    elif report.cost.calls:
        yield (f"{report.cost.calls:,}", "calls, cost unknown")
