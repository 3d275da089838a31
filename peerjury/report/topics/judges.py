"""The judges: how generous they are, and how far they agree."""

from collections.abc import Iterator, Sequence

from peerjury.projections.judging.agreement import Agreement
from peerjury.projections.judging.judges import Judge
from peerjury.projections.report import Report
from peerjury.report.cells import Cell, Link, behind
from peerjury.report.charts import MOST_HEAT_ROWS, Heat, Patch, Point, Scatter, has_blanks
from peerjury.report.model import Bullets, Detail, OnPage, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.standings import drawn_groups
from peerjury.report.wording import MISSING, dollars, left_out, number, sentences

_MOST_JUDGES = 200
_MOST_NOTES = 3
_SCORES = "Gives is the mean of a judge's blind scores, and Spread their standard deviation."


@topic
def judges(sources: Sources) -> Iterator[Section]:
    report = sources.report
    place = {row.model: at for at, row in enumerate(report.standings)}
    heaviest = sorted(report.judges, key=lambda j: (-(j.weight or 0), -j.judgments))[:_MOST_JUDGES]
    ranked = sorted(heaviest, key=lambda each: place.get(each.judge, len(place)))
    parts = (
        OnPage(_generosity(report, ranked)),
        _table(report, heaviest),
        Bullets(_notes(report.agreement)),
        OnPage(_agreement(report, ranked)),
    )
    lead = (
        "Who judged, how generously, and how far they agree. An alpha of 0 is chance, 1 is unison."
    )
    if any(each.leniency is not None for each in heaviest):
        lead += " Leniency is how far above the others a judge scored the same answers."
    if report.judges:
        yield Section("judges", "Judges", lead, parts)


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


def _table(report: Report, judges: Sequence[Judge]) -> Table:
    received = _received(report)
    rows: list[list[Cell]] = [
        [
            Link(each.judge, behind(judge=each.judge)),
            # A jury's weights differ from verdict to verdict, so they stand with each opinion.
            number(None if report.jury else each.weight, ".1%"),
            number(each.generosity),
            number(received.get(each.judge)),
            number(each.leniency, "+z.2f"),
            number(each.spread),
            f"{each.judgments:,}",
            number(each.completion, ".1%"),
            number(each.consistency, ".1%"),
            number(each.latency_s),
            MISSING if each.cost_usd is None else dollars(each.cost_usd),
        ]
        for each in judges
    ]
    columns = ["Judge", "Weight", "Gives", Detail("Receives"), Detail("Leniency"), "Spread"]
    columns += ["Judgments", "Completed", "Consistent", "Mean latency (s)", "Cost"]
    swapped = sum(each.pairs_in_both_orders for each in judges)
    consistent = f"Consistent: the same verdict in both orders, on {swapped:,} pairs in all."
    scored = any(each.generosity is not None for each in judges)
    note = sentences(_SCORES if scored else "", consistent if swapped else "")
    more = len(report.judges) - len(rows)
    return Table(columns, rows, note, more, printed=12, shown=12).filled()


def _agreement(report: Report, judges: Sequence[Judge]) -> Iterator[Heat]:
    pairs = {
        frozenset((pair.judge_a, pair.judge_b)): (pair.correlation, pair.shared)
        for pair in report.agreement.pairs
        if pair.correlation is not None
    }
    paired = set().union(*pairs)
    shown = [each.judge for each in judges if each.judge in paired][:MOST_HEAT_ROWS]

    def patch(one: str, other: str) -> Patch | None:
        if not (pair := pairs.get(frozenset((one, other)))):
            return None
        shared, href = f"{pair[1]:,} in common", behind(judge=one, peer=other)
        return Patch(f"{pair[0]:z.2f}", pair[0], f"{one} and {other}", shared, href)

    if len(shown) > 1:
        patches = [[patch(one, other) for other in shown] for one in shown]
        blanks = "A blank pair judged too little in common." if has_blanks(patches) else ""
        note = sentences(blanks, left_out(len(paired) - len(shown), "judges"))
        yield Heat("Correlation between judges", shown, shown, patches, ("Opposed", "Alike"), note)


def _notes(agreement: Agreement) -> list[str]:
    alphas = {
        "on raw scores": agreement.alpha,
        "net of leniency and difficulty": agreement.alpha_within_questions,
        "on verdicts": agreement.alpha_battles,
        "on failure categories": agreement.alpha_flags,
    }
    known = [f"{alpha:.2f} {basis}" for basis, alpha in alphas.items() if alpha is not None]
    notes = [f"Agreement (Krippendorff's alpha): {', '.join(known)}."] if known else []
    notes += [
        f"Judges {', '.join(bloc.judges)} vote more alike than agreement with the rest explains."
        for bloc in agreement.blocs[:_MOST_NOTES]
    ]
    notes += [
        f"No order fits these: {' beats '.join([*cycle.models, cycle.models[0]])}."
        for cycle in agreement.cycles[:_MOST_NOTES]
    ]
    return notes
