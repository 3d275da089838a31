"""Whether an audit's evaluators rated the models that they were asked about."""

from collections.abc import Iterator

from peerjury.projections.audit.results import AuditReport, Placing
from peerjury.projections.ranking.findings import counted
from peerjury.report.cells import IDENTITY_BADGES, LONGEST_FIELD, Cell, Link, behind
from peerjury.report.model import Heading, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.audit import target_names
from peerjury.report.wording import MISSING, clipped, number

_READINGS = {"strict": "Strict", "as_substituted": "As substituted"}


@topic
def identity(sources: Sources) -> Iterator[Section]:
    if audit := sources.report.audit:
        lead = "Whether each evaluator rated the model that it was asked about, or a look-alike."
        yield Section("identity", "Identity", lead, [OnPage(_citations(audit)), *_readings(audit)])


def rank_and_total(placing: Placing | None) -> list[str]:
    if placing is None:
        return [MISSING, MISSING]
    return [number(placing.rank, "d"), number(placing.score, ".1f")]


def _citations(audit: AuditReport) -> Iterator[Part]:
    names = target_names(audit)
    rows: list[list[Cell]] = [
        [
            Link(each.evaluator, behind(question=each.target, model=each.evaluator)),
            names[each.target],
            clipped(each.reported or MISSING, LONGEST_FIELD),
            each.resolved or MISSING,
            IDENTITY_BADGES[each.status],
        ]
        for each in audit.identities
        if each.status != "matched"
    ]
    if rows:
        yield Heading(
            f"{len(rows):,} of {counted(len(audit.identities), 'citation')} did not match"
        )
        yield Table(["Evaluator", "Asked about", "Cited", "Which is", "Status"], rows)
    elif audit.identities:
        yield Paragraph("Every evaluator cited the model that it was asked about.")


def _readings(audit: AuditReport) -> Iterator[Part]:
    if not audit.readings:
        return
    strict, swapped = ({p.target: p for p in audit.readings[name]} for name in _READINGS)
    yield Heading("Both readings of identity")
    yield Table(
        [
            "Target",
            *(f"{name} {part}" for name in _READINGS.values() for part in ("rank", "total")),
        ],
        [
            [p.name, *rank_and_total(p), *rank_and_total(swapped[target])]
            for target, p in strict.items()
        ],
        note="Strict leaves out figures that belong to a look-alike; as substituted counts them.",
    )
