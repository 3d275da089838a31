"""The faults in an audit's reports, and the evaluators who made them."""

from collections.abc import Iterator, Mapping

from peerjury.projections.audit.figures import FLAG_KINDS, AuditReport, FlagKind
from peerjury.report.cells import LONGEST_FIELD, Badge, Cell, Link, Prose, behind, event
from peerjury.report.model import Detail, Heading, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.audit import target_names
from peerjury.report.wording import clipped, number

_MOST_FLAGS = 1_000
_FIRST_OF_A_KIND = 15
"""These come before the rest, so that a common kind does not crowd out a rare one."""


@topic
def flags(sources: Sources) -> Iterator[Section]:
    if audit := sources.report.audit:
        raised = _flags(audit) if audit.flags else Paragraph("No flag was raised.")
        lead = "Faults found in the evaluators' reports, each with the event that holds it."
        yield Section("flags", "Flags", lead, [raised, *_discipline(audit)])


def _flags(audit: AuditReport) -> Table:
    kinds = [[flag for flag in audit.flags if flag.kind == kind] for kind in FLAG_KINDS]
    first = [flag for kind in kinds for flag in kind[:_FIRST_OF_A_KIND]]
    ordered = first + [flag for kind in kinds for flag in kind[_FIRST_OF_A_KIND:]]
    names = target_names(audit)
    rows: list[list[Cell]] = [
        [
            Badge(flag.kind.replace("_", " "), "bad"),
            Link(flag.evaluator, behind(question=flag.target, model=flag.evaluator)),
            names[flag.target] + (f", {flag.metric}" if flag.metric else ""),
            Prose(clipped(flag.evidence, LONGEST_FIELD)),
            event(flag.seq),
        ]
        for flag in ordered[:_MOST_FLAGS]
    ]
    columns = ["Flag", "Evaluator", "On", "Evidence", Detail("Event")]
    return Table(columns, rows, more=len(ordered) - len(rows), printed=len(first))


def _kinds(flags: Mapping[FlagKind, int]) -> str:
    raised = (f"{kind.replace('_', ' ')} ({count})" for kind, count in flags.items() if count)
    return ", ".join(raised) or "none"


def _discipline(audit: AuditReport) -> Iterator[Part]:
    yield Heading("Evaluators' discipline")
    yield Table(
        ["Evaluator", "Counted", "Leniency", "Self gap", "Flags"],
        [
            [
                each.evaluator,
                f"{each.counted} of {each.cells}",
                number(each.leniency, "+z.1f"),
                number(each.self_gap, "+z.1f"),
                _kinds(each.flags),
            ]
            for each in audit.discipline
        ],
        note="Leniency: its totals for others less the consensus. Self gap: its own, net of that.",
    )
