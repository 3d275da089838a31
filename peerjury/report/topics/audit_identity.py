"""Whether an audit's evaluators rated the models that they were asked about."""

from collections.abc import Iterator

from peerjury.projections.audit.figures import AuditReport, Placing
from peerjury.projections.ranking.findings import counted, listed
from peerjury.report.cells import IDENTITY_BADGES, LONGEST_FIELD, Cell, Link, Prose, behind
from peerjury.report.model import Heading, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.audit import target_names
from peerjury.report.wording import MISSING, clipped, number

_READINGS = {"strict": "Strict", "as_substituted": "As substituted"}
_IN_FORCE = {
    "strict": "The ranking is the strict one, which leaves out a look-alike's figures.",
    "as_substituted": "The ranking is the one as substituted, which counts a look-alike's figures.",
}


@topic
def identity(sources: Sources) -> Iterator[Section]:
    if audit := sources.report.audit:
        lead = "Whether each evaluator rated the model that it was asked about, or a look-alike."
        yield Section("identity", "Identity", lead, [OnPage(_flagged(audit)), *_readings(audit)])


def rank_and_total(placing: Placing | None) -> list[str]:
    if placing is None:
        return [MISSING, MISSING]
    return [number(placing.rank, "d"), number(placing.score, ".1f")]


def other_reading(audit: AuditReport) -> str:
    """Say what the reading of identity that is not in force would change."""
    strict = audit.identity == "strict"
    other = audit.readings["as_substituted" if strict else "strict"]
    doing = "Counting them" if strict else "Leaving them out"
    now, then = ([p.name for p in each if p.rank == 1] for each in (audit.ranking, other))
    if then and then != now:
        return f"{doing} would put {listed(then)} first."
    reported = {each.target: rank_and_total(each) for each in audit.ranking}
    if moved := [each.name for each in other if rank_and_total(each) != reported[each.target]]:
        return f"{doing} would change the rank or total of {listed(moved)}."
    return f"{doing} would change no rank or total."


def _flagged(audit: AuditReport) -> Iterator[Part]:
    """List the flags, as the warning does: a look-alike's figures may bear the right name."""
    names = target_names(audit)
    flags = [flag for flag in audit.flags if flag.kind.startswith("identity_")]
    rows: list[list[Cell]] = [
        [
            Link(flag.evaluator, behind(question=flag.target, model=flag.evaluator)),
            names[flag.target] + (f", {flag.metric}" if flag.metric else ""),
            IDENTITY_BADGES[flag.kind.removeprefix("identity_")],
            Prose(clipped(flag.evidence, LONGEST_FIELD)),
        ]
        for flag in flags
    ]
    if rows:
        flagged = len({(flag.evaluator, flag.target) for flag in flags})
        reports = len({(each.evaluator, each.target) for each in audit.identities})
        yield Heading(f"{flagged:,} of {counted(reports, 'report')} may be about another model")
        yield Table(["Evaluator", "Asked about", "Status", "Why"], rows)
    elif audit.identities:
        yield Paragraph("Every evaluator cited the model that it was asked about.")


def _readings(audit: AuditReport) -> Iterator[Part]:
    if not audit.readings:
        return
    strict, swapped = ({p.target: p for p in audit.readings[name]} for name in _READINGS)
    yield Heading("Both readings of identity")
    yield Paragraph(f"{_IN_FORCE[audit.identity]} {other_reading(audit)}")
    yield Table(
        [
            "Target",
            *(f"{name} {part}" for name in _READINGS.values() for part in ("rank", "total")),
        ],
        [
            [p.name, *rank_and_total(p), *rank_and_total(swapped[target])]
            for target, p in strict.items()
        ],
        note="Each figure is a median, so a look-alike that few rated may move nothing.",
    )
