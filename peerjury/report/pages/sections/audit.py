"""An audit: its ranking, the sliders, the sourced matrix, the flags and both readings."""

import re
from collections.abc import Iterator, Sequence

from peerjury.projections.audit import results
from peerjury.projections.audit.results import AuditReport, SourcedClaim
from peerjury.projections.audit.values import figure
from peerjury.projections.ranking.findings import counted
from peerjury.report.pages.parts import (
    Anchor,
    Badge,
    Cell,
    Fold,
    Grid,
    Heat,
    Link,
    Part,
    Patch,
    Prose,
    Section,
    Sliders,
    Span,
    behind,
    chapters,
    clipped,
    event,
    filled,
    left_out,
)
from peerjury.report.pages.sections.accounts import IDENTITY_BADGES
from peerjury.report.render.audit import audit_blocks
from peerjury.report.render.blocks import MISSING, Heading, Paragraph, excerpt, number

_MOST_CLAIMS = 6_000
_MOST_FLAGS = 1_000
_LONGEST_FIELD = 500
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}", re.IGNORECASE)


def audit_sections(audit: AuditReport) -> list[Section]:
    names = {placing.target: placing.name for placing in audit.ranking}
    printed = chapters(audit_blocks(audit))
    return [
        Section(
            "audit",
            "Ranking",
            "Totals are recomputed from the median of each cell's valid claims, under the "
            f"{audit.identity.replace('_', '-')} reading of identity. {audit.gap_treatment}",
            [_ranking(audit), _factors(audit)],
        ),
        Section(
            "weights",
            "Weights",
            "Move a weight, and the others keep their proportions. Nothing else on the page moves.",
            [_sliders(audit), *printed.get("Tipping points", ())],
        ),
        Section(
            "matrix",
            "Sourced matrix",
            "Each figure is the median of the claims that count. Follow one to its sources.",
            list(_matrix(audit, names)),
        ),
        Section(
            "flags",
            "Flags",
            "Faults found in the evaluators' reports, each with the event that holds it.",
            [_flags(audit, names), *printed.get("Evaluators' discipline", ())],
        ),
        Section(
            "identity",
            "Identity",
            "Whether each evaluator rated the model that it was asked about, or a look-alike.",
            [*_identities(audit, names), *printed.get("Both readings of identity", ())],
        ),
    ]


def _ranking(audit: AuditReport) -> Grid:
    rows: list[list[Cell]] = [
        [
            number(each.rank, "d"),
            Link(each.name, f"#claims-{at}"),
            number(each.score, ".1f"),
            Span(each.score, *each.score_range),
            f"{each.coverage:.0%}",
            number(each.win_share, ".0%"),
            ", ".join(each.gaps),
        ]
        for at, each in enumerate(audit.ranking, 1)
    ]
    note = (
        "Win share is how often a target comes first under weights drawn from "
        f"Dirichlet({audit.concentration:g} × weights)."
    )
    if any(each.gaps for each in audit.ranking):
        note += " A line shows where a total could lie once its gaps were filled."
    columns = ["#", "Target", "Total", "Possible range", "Coverage", "Win share", "Gaps"]
    return filled(Grid(columns, rows, note, shown=60))


def _factors(audit: AuditReport) -> Heat:
    def patch(at: int, name: str, factor: str, points: float | None) -> Patch | None:
        if points is None:
            return None
        tip = f"{name}\n{factor}: {points:.1f} points, weighing {audit.weights[factor]:.0%}"
        return Patch(f"{points:.1f}", points / 50 - 1, tip, f"#claims-{at}")

    patches = [
        [patch(at, each.name, factor, each.factors[factor]) for factor in audit.weights]
        for at, each in enumerate(audit.ranking, 1)
    ]
    names = [each.name for each in audit.ranking]
    note = "" if all(map(all, patches)) else "A blank is a gap, not a zero."
    return Heat("Points by factor", names, list(audit.weights), patches, ("0", "100"), note)


def _sliders(audit: AuditReport) -> Sliders:
    points = [(each.name, [each.factors[f] for f in audit.weights]) for each in audit.ranking]
    return Sliders(list(audit.weights.items()), points)


def _matrix(audit: AuditReport, names: dict[str, str]) -> Iterator[Part]:
    cells = {(cell.target, cell.metric): cell for cell in audit.matrix}
    metrics = list(dict.fromkeys(metric for _, metric in cells))

    places = {metric: at for at, metric in enumerate(metrics, 1)}

    def median(at: int, cell: results.Cell) -> Cell:
        if cell.value is None:
            return MISSING
        resting = sum(claim.counted for claim in cell.claims)
        return Link(f"{figure(cell.value)} ({resting})", f"#claims-{at}-{places[cell.metric]}")

    lines = [
        [name, *(median(at, cells[target, metric]) for metric in metrics)]
        for at, (target, name) in enumerate(names.items(), 1)
    ]
    table: list[Sequence[Cell]] = [["Target", *metrics], *lines]
    if len(names) < len(metrics):
        table = [*zip(["Metric", *metrics], *lines, strict=True)]
    note = "In brackets, how many claims the figure rests on."
    yield Grid([str(title) for title in table[0]], table[1:], note, shown=60)
    share = _MOST_CLAIMS // max(len(names), 1)
    for at, (target, name) in enumerate(names.items(), 1):
        claims = [
            ("" if turn else Anchor(metric, f"claims-{at}-{places[metric]}"), claim)
            for metric in metrics
            for turn, claim in enumerate(cells[target, metric].claims)
        ]
        rows = [_claim(target, metric, claim) for metric, claim in claims[:share]]
        columns = ["Metric", "Evaluator", "Claim", "Standing", "Source", "Kind", "As of", "Event"]
        grid = Grid(columns, rows, left_out(len(claims) - share, "claims"), shown=share)
        summary = f"{name}: {counted(len(claims), 'claim')} and their sources"
        yield Fold(summary, [filled(grid)], anchor=f"claims-{at}")


def _claim(target: str, metric: Cell, claim: SourcedClaim) -> list[Cell]:
    flags = ", ".join(flag.replace("_", " ") for flag in claim.flags)
    standing = ("counted" if claim.counted else "set aside") + f": {flags}" * bool(flags)
    basis = f" ({claim.denominator})" if claim.denominator else ""
    return [
        metric,
        Link(claim.evaluator, behind(question=target, model=claim.evaluator)),
        Prose(clipped(f"{claim.typed or MISSING}{basis}", _LONGEST_FIELD)),
        Badge(standing, "bad") if flags else standing,
        source(claim.source or ""),
        ", ".join(filter(None, [claim.source_type, claim.label])),
        excerpt(claim.as_of or ""),
        event(claim.seq),
    ]


def source(address: str) -> Cell:
    """Link to a source only on the web: a model chose the address, and it may be a script."""
    shown = clipped(address, _LONGEST_FIELD)
    return Link(shown, address) if _WEB_ADDRESS.fullmatch(address) else Prose(shown)


def _flags(audit: AuditReport, names: dict[str, str]) -> Part:
    ordered = sorted(audit.flags, key=lambda flag: results.FLAG_KINDS.index(flag.kind))
    rows: list[list[Cell]] = [
        [
            Badge(flag.kind.replace("_", " "), "bad"),
            Link(flag.evaluator, behind(question=flag.target, model=flag.evaluator)),
            names[flag.target] + (f", {flag.metric}" if flag.metric else ""),
            Prose(clipped(flag.evidence, _LONGEST_FIELD)),
            event(flag.seq),
        ]
        for flag in ordered[:_MOST_FLAGS]
    ]
    if not rows:
        return Paragraph("No flag was raised.")
    note = left_out(len(ordered) - len(rows), "flags")
    return Grid(["Flag", "Evaluator", "On", "Evidence", "Event"], rows, note, shown=20)


def _identities(audit: AuditReport, names: dict[str, str]) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [
            Link(each.evaluator, behind(question=each.target, model=each.evaluator)),
            names[each.target],
            clipped(each.reported or MISSING, _LONGEST_FIELD),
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
        yield Grid(["Evaluator", "Asked about", "Cited", "Which is", "Status"], rows)
    elif audit.identities:
        yield Paragraph("Every evaluator cited the model that it was asked about.")
