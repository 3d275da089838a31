"""An audit's ranking, and how it depends on the weights."""

from collections.abc import Iterator

from peerjury.projections.audit.figures import AuditReport, TippingPoint
from peerjury.report.cells import Cell, Link, Span
from peerjury.report.charts import Heat, Patch, Sliders
from peerjury.report.model import Detail, Heading, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, number, percent


@topic
def ranking(sources: Sources) -> Iterator[Section]:
    if not (audit := sources.report.audit):
        return
    title = f"Audit ranking ({audit.identity.replace('_', ' ')})"
    fate = "are left out" if audit.identity == "strict" else "count too"
    lead = f"Each target's weighted total, out of 100. Figures for a look-alike model {fate}."
    if any(each.gaps for each in audit.ranking):
        lead += " A line shows where a total could lie once its gaps were filled."
    yield Section("audit", title, lead, [_ranking(audit), _factors(audit)], "Ranking")
    points = [(each.name, [each.factors[f] for f in audit.weights]) for each in audit.ranking]
    sliders = Sliders(list(audit.weights.items()), points)
    lead = "Move a weight, and the others keep their proportions. Nothing else on the page moves."
    yield Section("weights", "Weights", lead, [sliders, *_tipping_points(audit)])


def target_names(audit: AuditReport) -> dict[str, str]:
    return {placing.target: placing.name for placing in audit.ranking}


def _ranking(audit: AuditReport) -> Table:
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
        "Totals are recomputed from the median of each cell's valid claims. "
        f"{audit.gap_treatment} Win share: how often it comes first when the weights are "
        f"varied at random around these (Dirichlet, concentration {audit.concentration:g})."
    )
    columns = ["Rank", "Target", "Total", Detail("Possible range"), "Coverage", "Win share", "Gaps"]
    return Table(columns, rows, note, shown=60).filled()


def _factors(audit: AuditReport) -> Heat:
    def patch(at: int, name: str, factor: str, points: float | None) -> Patch | None:
        if points is None:
            return None
        return Patch(f"{points:.1f}", points / 50 - 1, f"{name} on {factor}", "", f"#claims-{at}")

    patches = [
        [patch(at, each.name, factor, each.factors[factor]) for factor in audit.weights]
        for at, each in enumerate(audit.ranking, 1)
    ]
    names = [each.name for each in audit.ranking]
    note = "" if all(map(all, patches)) else "A blank is a gap, not a zero."
    factors = [f"{name} {percent(weight)}" for name, weight in audit.weights.items()]
    title = "Points by factor, each beside its weight"
    return Heat(title, names, factors, patches, ("0", "100"), note, printed_as="Target")


def _tipping_points(audit: AuditReport) -> Iterator[Part]:
    if sum(placing.rank is not None for placing in audit.ranking) < 2:
        return
    yield Heading("Tipping points")
    tips = {(tip.factor, tip.direction): tip for tip in audit.tipping_points}
    names, rows = target_names(audit), []
    for factor, weight in audit.weights.items():
        ways = (tips.get((factor, direction)) for direction in ("down", "up"))
        cells = [f"{_past(tip)}: {names[tip.winner]}" if tip else MISSING for tip in ways]
        rows.append([factor, percent(weight), *cells])
    yield Table(
        ["Factor", "Weight", "Lowered to", "Raised to"],
        rows,
        note=(
            "The nearest round weight at which another target wins, with the other weights kept "
            "in proportion. A dash: no weight that way changes the winner."
        ),
    )
    yield from handovers(audit)


def _past(tip: TippingPoint) -> str:
    return percent(tip.past, decimals=6)


def nearest_tipping_point(audit: AuditReport) -> Iterator[str]:
    if audit.tipping_points:
        tip = min(audit.tipping_points, key=lambda each: abs(each.at - each.weight))
        yield (
            f"{target_names(audit)[tip.winner]} would win if the weight of {tip.factor} went "
            f"{tip.direction} from {percent(tip.weight)} to {_past(tip)}."
        )


def handovers(audit: AuditReport) -> Iterator[Part]:
    names = target_names(audit)
    for handover in audit.handovers:
        weights = ", ".join(f"{name} {percent(each)}" for name, each in handover.weights.items())
        yield Paragraph(
            f"The win passes from {names[handover.loser]} to {names[handover.winner]} "
            f"{handover.share:.0%} of the way from the plan's weights to these, at {weights}."
        )
