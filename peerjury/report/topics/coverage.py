"""What a run covered, what failed, and who really answered."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from peerjury.projections.ranking.coverage import Coverage, ModelCoverage
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.warnings.served import ServedIdentity
from peerjury.report.cells import IDENTITY_BADGES, Cell, Link, behind
from peerjury.report.model import Bullets, Fold, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.uncounted import uncounted_sentences
from peerjury.report.wording import MISSING, excerpt, first_of

if TYPE_CHECKING:
    from peerjury.projections.audit.figures import AuditReport

_SHOWN = 12


@topic
def coverage(sources: Sources) -> Iterator[Section]:
    report = sources.report
    served: list[list[Cell]] = [
        [row.model, row.requested, row.reported or MISSING, IDENTITY_BADGES[row.status]]
        for row in report.identities
        if isinstance(row, ServedIdentity)
    ]
    identities = Table(["Model", "Requested", "Served", "Status"], served, shown=60)
    parts = [
        *(_claims(report.audit) if report.audit else ()),
        *_account(report.coverage, _SHOWN if sources.full or sources.tables else 3),
        Fold("Coverage of each model", [_models(report.coverage)]),
        Fold("Which model each provider says it served", [identities]),
    ]
    fate = "An outage is a gap, and never becomes a score."
    if report.coverage.scored_lowest:
        fate = "A model's own failure counts at the bottom of the scale."
    yield Section("coverage", "Coverage", f"What the figures rest on. {fate}", parts)


def _claims(audit: "AuditReport") -> Iterator[Paragraph]:
    if kept := [claim.counted for cell in audit.matrix for claim in cell.claims]:
        why = "" if all(kept) else " Flags say why the others are set aside."
        yield Paragraph(f"The ranking counts {sum(kept):,} of {counted(len(kept), 'claim')}.{why}")


def _account(coverage: Coverage, most_gaps: int) -> Iterator[Part]:
    totals = {"question": coverage.questions, "score": coverage.scores, "match": coverage.matches}
    if parts := [counted(count, noun) for noun, count in totals.items() if count]:
        summary = f"The figures count {listed(parts)}."
        if (unjudged := coverage.questions_asked - coverage.questions) > 0:
            summary += f" {counted(unjudged, 'more question')} had no judgment that counts."
        yield Paragraph(summary)
    yield Bullets(list(uncounted_sentences(coverage.uncounted)))
    worst = sorted(coverage.models, key=lambda row: row.judged / max(row.sought, 1))
    gaps = [f"{row.model}: {gap}." for row in worst if (gap := _gaps(row))]
    yield Bullets(first_of(gaps, most_gaps, "--format json"))
    yield failures(coverage)
    if any(each.retry for each in coverage.failures):
        yield Paragraph("Run the plan again to retry what can be; nothing is paid for twice.")
    if any(not each.retry and each.step != "search" for each in coverage.failures):
        yield Paragraph("--retry-failed gives calls that failed for good one more try.")


def failures(coverage: Coverage) -> Bullets:
    said = [
        f"{each.model} failed {counted(each.count, 'time')} at the step {each.step} "
        f"({each.reason.replace('_', ' ')}): {excerpt(each.message, 300)}"
        for each in sorted(coverage.failures, key=lambda each: -each.count)
    ]
    return Bullets(first_of(said, _SHOWN, "--format json"))


def _gaps(row: ModelCoverage) -> str:
    lacking = f"only {row.judged:,} of {row.sought:,} judgments of its answers are usable"
    parts = [lacking] if row.judged < row.sought else []
    kinds = {
        "failed": row.failed_answers,
        "cut off by the output cap": row.truncated_answers,
        "masked for naming the author": row.masked_answers,
    }
    parts += [f"{counted(count, 'answer')} {kind}" for kind, count in kinds.items() if count]
    return ", ".join(parts)


def _models(coverage: Coverage) -> Table:
    def cells(row: ModelCoverage) -> list[Cell]:
        counts = row.answers, row.failed_answers, row.truncated_answers, row.masked_answers
        return [
            Link(row.model, behind(model=row.model)),
            f"{row.judged:,} of {row.sought:,}",
            *(f"{count:,}" if count else MISSING for count in counts),
        ]

    columns = ["Model", "Judged", "Answers", "Failed", "Cut off", "Masked"]
    return Table(columns, [cells(row) for row in coverage.models], shown=60).filled()
