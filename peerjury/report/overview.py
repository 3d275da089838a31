"""The top of a report: what the run was, what to beware of, and what it found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from peerjury.events.plan.rules import Rules, rule_changes
from peerjury.projections.audit.figures import AuditReport
from peerjury.projections.jury.verdicts import JurySummary, Verdict
from peerjury.projections.ranking.findings import counted, coverage_findings, listed
from peerjury.projections.report import Report
from peerjury.report.decision import result_sentences
from peerjury.report.topics.audit import nearest_tipping_point, target_names
from peerjury.report.topics.audit_identity import other_reading
from peerjury.report.wording import dollars

_NOTHING = "There is no finding yet: too little that counts has been judged."


@dataclass(frozen=True)
class Overview:
    title: str
    warnings: list[str]
    findings: list[str]
    """What opens the report. The first is its headline."""
    further: list[str]
    """The findings that follow the standings, where the result in plain words opens instead."""
    tiles: list[tuple[str, str]]
    """Headline figures, each with what it counts."""
    changed_rules: list[str]


def overview(report: Report) -> Overview:
    findings = [
        *(_audit_findings(report.audit) if report.audit else ()),
        *(
            _jury_findings(report.jury, report.verdicts)
            if report.jury and not report.shadow
            else ()
        ),
        *report.findings,
        *filter(None, [report.stopping.conclusion if report.stopping else None]),
    ]
    warnings = [
        *report.warnings,
        *(_audit_warnings(report.audit) if report.audit else ()),
        *(report.jury.notes if report.jury else ()),
        *coverage_findings(report.coverage),
    ]
    result, further = result_sentences(report), [each for each in findings if each not in warnings]
    # A jury's verdicts are long, and would bury findings that came after them.
    if report.jury or not result:
        result, further = [*result, *further], []
    return Overview(
        _title(report),
        list(dict.fromkeys(warnings)),
        result or [_NOTHING],
        further,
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


def _audit_warnings(audit: AuditReport) -> Iterator[str]:
    if swapped := [flag for flag in audit.flags if flag.kind == "identity_substituted"]:
        names = target_names(audit)
        who = listed(list(dict.fromkeys(flag.evaluator for flag in swapped)))
        whom = listed(list(dict.fromkeys(names[flag.target] for flag in swapped)))
        fate = "leaves those figures out" if audit.identity == "strict" else "counts those figures"
        said = f"Substituted: {who} rated a look-alike in place of {whom}. The ranking {fate}."
        yield f"{said} {other_reading(audit)}"
    yield from audit.notes


def _audit_findings(audit: AuditReport) -> Iterator[str]:
    ranked = [each for each in audit.ranking if each.score is not None]
    if first := [each for each in ranked if each.rank == 1]:
        verb = "comes first" if len(first) == 1 else "share first place"
        said = f"{listed([each.name for each in first])} {verb}, with {first[0].score:.1f} points"
        behind = [f", ahead of {each.name} with {each.score:.1f}" for each in ranked[len(first) :]]
        yield f"{said}{''.join(behind[:1])}."
    yield from nearest_tipping_point(audit)
    if kinds := Counter(flag.kind.replace("_", " ") for flag in audit.flags):
        named = [f"{kind} ({count})" for kind, count in kinds.most_common()]
        most = listed([*named[:3], f"{len(named) - 3} other kinds"] if named[4:] else named)
        yield f"The reports raised {counted(len(audit.flags), 'flag')}: {most}."


def _jury_findings(jury: JurySummary, verdicts: Sequence[Verdict]) -> Iterator[str]:
    if heard := jury.items - jury.pending:
        waiting = f"{jury.waiting:,} {'waits' if jury.waiting == 1 else 'wait'}"
        items = counted(heard, "item")
        yield f"The jurors diverge on {jury.disputed:,} of {items}, and {waiting} for review."
    if jury.decided:
        yield f"People have decided {counted(jury.decided, 'item')}."
    if jury.pending:
        yield f"The jury has yet to judge {counted(jury.pending, 'item')}."
    if unscored := sum(each.score is None and not each.pending for each in verdicts):
        yield f"No juror scored {counted(unscored, 'item')}."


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
        }
    yield from ((f"{count:,}", name) for name, count in counts.items() if count)
    if jury and jury.mean_score is not None:
        yield (f"{jury.mean_score:.1f}", "mean score")
    alphas = (report.agreement.alpha, report.agreement.alpha_battles)
    if known := [alpha for alpha in alphas if alpha is not None]:
        yield (f"{known[0]:z.2f}", "judges' agreement (1 is full)")
    if report.cost.usd is not None and report.cost.calls:
        yield (dollars(report.cost.usd), f"spent on {counted(report.cost.calls, 'call')}")
    elif report.cost.calls:
        yield (f"{report.cost.calls:,}", "calls, cost unknown")
