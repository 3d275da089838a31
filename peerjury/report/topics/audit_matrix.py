"""An audit's matrix, with the claims and sources behind each figure."""

from collections.abc import Iterator, Sequence

from peerjury.projections.audit.figures import AuditReport, SourcedClaim
from peerjury.projections.audit.values import figure
from peerjury.projections.ranking.findings import counted
from peerjury.report.cells import (
    LONGEST_FIELD,
    Anchor,
    Badge,
    Cell,
    Link,
    Prose,
    behind,
    event,
    source,
)
from peerjury.report.model import Fold, OnPage, Paragraph, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.audit import target_names
from peerjury.report.wording import MISSING, clipped, excerpt

_MOST_CLAIMS = 6_000


@topic
def matrix(sources: Sources) -> Iterator[Section]:
    if audit := sources.report.audit:
        metrics = list(dict.fromkeys(cell.metric for cell in audit.matrix))
        parts = _medians(audit, metrics), OnPage(_claims(audit, metrics))
        lead = "Each figure is the median of the claims that count. Follow one to its sources."
        yield Section("matrix", "Consensus matrix", lead, parts, "Matrix")


def _medians(audit: AuditReport, metrics: Sequence[str]) -> Table:
    cells = {(cell.target, cell.metric): cell for cell in audit.matrix}

    def median(target: str, metric: str, href: str) -> Cell:
        cell = cells[target, metric]
        resting = sum(claim.counted for claim in cell.claims)
        return MISSING if cell.value is None else Link(f"{figure(cell.value)} ({resting})", href)

    lines = [
        [name, *(median(target, m, f"#claims-{at}-{n}") for n, m in enumerate(metrics, 1))]
        for at, (target, name) in enumerate(target_names(audit).items(), 1)
    ]
    table: list[Sequence[Cell]] = [["Target", *metrics], *lines]
    if len(lines) < len(metrics):
        table = [*zip(["Metric", *metrics], *lines, strict=True)]
    note = "The median, and how many claims it rests on. The JSON has each claim and its source."
    return Table([str(title) for title in table[0]], table[1:], note, shown=60)


def _claims(audit: AuditReport, metrics: Sequence[str]) -> Iterator[Fold]:
    cells = {(cell.target, cell.metric): cell for cell in audit.matrix}
    share = _MOST_CLAIMS // max(len(audit.ranking), 1)
    for at, (target, name) in enumerate(target_names(audit).items(), 1):
        claims = [
            ("" if turn else Anchor(metric, f"claims-{at}-{place}"), claim)
            for place, metric in enumerate(metrics, 1)
            for turn, claim in enumerate(cells[target, metric].claims)
        ]
        rows = [_claim(target, metric, claim) for metric, claim in claims[:share]]
        columns = ["Metric", "Evaluator", "Claim", "Standing", "Source", "Kind", "As of", "Event"]
        table = Table(columns, rows, more=len(claims) - len(rows), shown=share).filled()
        summary = f"{name}: {counted(len(claims), 'claim')} and their sources"
        yield Fold(
            summary, [table if rows else Paragraph("Nobody made one.")], anchor=f"claims-{at}"
        )


def _claim(target: str, metric: Cell, claim: SourcedClaim) -> list[Cell]:
    flags = ", ".join(flag.replace("_", " ") for flag in claim.flags)
    standing = ("counted" if claim.counted else "set aside") + (f": {flags}" if flags else "")
    basis = f" ({claim.denominator})" if claim.denominator else ""
    return [
        metric,
        Link(claim.evaluator, behind(question=target, model=claim.evaluator)),
        Prose(clipped(f"{claim.typed or MISSING}{basis}", LONGEST_FIELD)),
        Badge(standing, "bad") if flags else standing,
        source(claim.source or ""),
        ", ".join(filter(None, [claim.source_type, claim.label])),
        excerpt(claim.as_of or ""),
        event(claim.seq),
    ]
