"""A report's warnings and findings: those that open it, and those that follow the standings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from peerjury.projections.ranking.findings import Headline, counted, coverage_findings, listed
from peerjury.projections.report import Report
from peerjury.report.decision import result_sentences
from peerjury.report.model import Bullets, Section
from peerjury.report.topics import Sources, topic

if TYPE_CHECKING:
    from peerjury.projections.audit.figures import AuditReport
    from peerjury.projections.jury.verdicts import JurySummary, Verdict


@topic
def findings(sources: Sources) -> Iterator[Section]:
    _, further = opening_and_further(sources.report)
    yield Section("more-findings", "More findings", "", [Bullets(further)])


def all_warnings(report: Report) -> list[str]:
    warnings = [
        *report.warnings,
        *(_audit_warnings(report.audit) if report.audit else ()),
        *(report.jury.notes if report.jury else ()),
        *coverage_findings(report.coverage),
    ]
    return list(dict.fromkeys(warnings))


def opening_and_further(report: Report) -> tuple[list[str], list[str]]:
    """The result in plain words opens a report. Where there is none, the findings do."""
    found = [
        *(_audit_findings(report.audit) if report.audit else ()),
        *(
            _jury_findings(report.jury, report.verdicts)
            if report.jury and not report.shadow
            else ()
        ),
        *report.findings,
        *filter(None, [report.stopping.conclusion if report.stopping else None]),
    ]
    warnings, result = all_warnings(report), result_sentences(report)
    if result and report.truth and (best := report.truth.best_panel) and best.left_out:
        from peerjury.projections.truth.best_panel import advice

        result += advice(best)
    if result:
        found = _beyond_the_result(report, found)
    further = [each for each in found if each not in warnings and each not in result]
    # A jury's verdicts are long, and would bury findings that came after them.
    return ([*result, *further], []) if report.jury or not result else (result, further)


def _beyond_the_result(report: Report, found: Sequence[str]) -> list[str]:
    if report.truth:
        from peerjury.projections.truth.report import headline  # Slow to import.

        if peoples := headline(report.truth):
            return [each for each in found if each not in peoples]
    return list(filter(None, (each.rest if isinstance(each, Headline) else each for each in found)))


def _audit_warnings(audit: "AuditReport") -> Iterator[str]:
    from peerjury.report.topics.audit import target_names
    from peerjury.report.topics.audit_identity import other_reading

    if swapped := [flag for flag in audit.flags if flag.kind == "identity_substituted"]:
        names = target_names(audit)
        who = listed(list(dict.fromkeys(flag.evaluator for flag in swapped)))
        whom = listed(list(dict.fromkeys(names[flag.target] for flag in swapped)))
        fate = "leaves those figures out" if audit.identity == "strict" else "counts those figures"
        said = f"Substituted: {who} rated a look-alike in place of {whom}. The ranking {fate}."
        yield f"{said} {other_reading(audit)}"
    yield from audit.notes


def _audit_findings(audit: "AuditReport") -> Iterator[str]:
    from peerjury.report.topics.audit import nearest_tipping_point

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


def _jury_findings(jury: "JurySummary", verdicts: Sequence["Verdict"]) -> Iterator[str]:
    if judged := jury.items - jury.pending:
        waiting = f"{jury.waiting:,} {'waits' if jury.waiting == 1 else 'wait'}"
        items = counted(judged, "item")
        yield f"The jurors diverge on {jury.disputed:,} of {items}, and {waiting} for review."
    if jury.decided:
        yield f"People have decided {counted(jury.decided, 'item')}."
    if jury.pending:
        yield f"The jury has yet to judge {counted(jury.pending, 'item')}."
    if unscored := sum(each.score is None and not each.pending for each in verdicts):
        yield f"No juror scored {counted(unscored, 'item')}."
