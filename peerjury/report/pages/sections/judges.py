"""The judges: how generous they are, and how far they agree."""

from collections.abc import Iterator, Sequence

from peerjury.projections.judging.judges import Judge
from peerjury.projections.report import Report
from peerjury.report.pages.parts import (
    Cell,
    Grid,
    Heat,
    Link,
    Part,
    Patch,
    Point,
    Scatter,
    Section,
    behind,
    filled,
    left_out,
)
from peerjury.report.pages.sections.matrices import MOST_ROWS, has_blanks
from peerjury.report.pages.sections.standings import drawn_groups
from peerjury.report.render.blocks import MISSING, Bullets, dollars, number
from peerjury.report.render.judges import judges_blocks

_MOST_JUDGES = 200


def judge_section(report: Report) -> Section:
    place = {row.model: at for at, row in enumerate(report.standings)}
    busiest = sorted(report.judges, key=lambda each: -each.judgments)[:_MOST_JUDGES]
    judges = sorted(busiest, key=lambda each: place.get(each.judge, len(place)))
    printed = judges_blocks(report.judges, report.agreement)
    parts: list[Part] = [block for block in printed if isinstance(block, Bullets)]
    if judges:
        parts += [*_generosity(report, judges), _table(report, judges), *_agreement(report, judges)]
    lead = (
        "Who judged, how generously, and how far they agree. An alpha of 0 is chance, 1 is unison."
    )
    return Section("judges", "Judges", lead, parts)


def _received(report: Report) -> dict[str, float | None]:
    return {row.model: row.peer_score.value for row in report.standings}


def _generosity(report: Report, judges: Sequence[Judge]) -> Iterator[Scatter]:
    received = _received(report)
    points = [
        Point(name, given, got, f"{name}\nGives {given:.2f}, gets {got:.2f}", behind(judge=name))
        for name, given in ((each.judge, each.generosity) for each in judges)
        if given is not None and (got := received.get(name)) is not None
    ]
    axes = "Mean score given to others", "Mean score received"
    for suffix, models in drawn_groups(report):
        if len(members := [each for each in points if each.label in models]) > 1:
            yield Scatter(f"Generosity against score received{suffix}", *axes, members)


def _table(report: Report, judges: Sequence[Judge]) -> Grid:
    received = _received(report)
    rows: list[list[Cell]] = [
        [
            Link(each.judge, behind(judge=each.judge)),
            number(None if report.jury else each.weight, ".1%"),
            number(each.generosity),
            number(received.get(each.judge)),
            number(each.leniency, "+z.2f"),
            number(each.spread),
            f"{each.judgments:,}",
            number(each.completion, ".1%"),
            number(each.latency_s),
            MISSING if each.cost_usd is None else dollars(each.cost_usd),
        ]
        for each in judges
    ]
    columns = ["Judge", "Weight", "Gives", "Receives", "Leniency", "Spread", "Judgments"]
    note = left_out(len(report.judges) - len(judges), "judges")
    return filled(Grid([*columns, "Completed", "Seconds", "Cost"], rows, note))


def _agreement(report: Report, judges: Sequence[Judge]) -> Iterator[Heat]:
    pairs = {
        frozenset((pair.judge_a, pair.judge_b)): (pair.correlation, pair.shared)
        for pair in report.agreement.pairs
        if pair.correlation is not None
    }
    paired = set().union(*pairs)
    shown = [each.judge for each in judges if each.judge in paired][:MOST_ROWS]

    def patch(one: str, other: str) -> Patch | None:
        if not (pair := pairs.get(frozenset((one, other)))):
            return None
        tip = f"{one} and {other}\nCorrelation {pair[0]:z.2f}, on {pair[1]:,} in common"
        return Patch(f"{pair[0]:z.2f}", pair[0], tip, behind(judge=one, peer=other))

    if len(shown) > 1:
        patches = [[patch(one, other) for other in shown] for one in shown]
        note = "A blank pair judged too little in common." * has_blanks(patches)
        note += left_out(len(paired) - len(shown), "judges")
        yield Heat("Correlation between judges", shown, shown, patches, ("−1", "+1"), note)
