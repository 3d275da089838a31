"""What the arbiters ruled, and why."""

from collections.abc import Callable, Iterator, Sequence

from peerjury.projections.arbiters.checks import Check
from peerjury.projections.arbiters.reconciliation import BASES, CellRuling, Experiment, Ranked
from peerjury.projections.audit.values import figure
from peerjury.projections.common.grouping import group_by
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Badge, Bounded, Cell, Link, Prose, behind, event
from peerjury.report.model import Bullets, Fold, Heading, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.audit import target_names
from peerjury.report.topics.truth import MEASURES
from peerjury.report.wording import (
    MISSING,
    clipped,
    dollars,
    excerpt,
    first_of,
    interval,
    number,
    with_trial,
)

_MOST_CHANGES = 8
_MOST_RULINGS = 300
_LONGEST_REASON = 2_000

Namer = Callable[[str], str]
"""Gives an audit's target the name that the rest of the report calls it by."""


@topic
def arbiters(sources: Sources) -> Iterator[Section]:
    found = sources.report.reconciliation
    if found and (experiments := found.experiments):
        names = target_names(audit) if (audit := sources.report.audit) else {}

        def name(model: str) -> str:
            return names.get(model, model)

        parts = [part for each in experiments for part in _experiment(each, name)]
        parts += [Heading("Arbitration experiments"), _compared(experiments, name)]
        parts += _checked(found.checks)
        parts.append(OnPage(_rulings(each, name) for each in experiments))
        lead = "Arbiters rule on what the panel disputed. Their totals stand beside the panel's."
        yield Section("arbiters", "Arbiters", lead, parts)


def _compared(experiments: Sequence[Experiment], name: Namer) -> Table:
    rows = [
        [
            each.name,
            each.pattern,
            name(each.blend[0].model) if each.blend else MISSING,
            number(each.agreement, ".0%"),
            f"{each.changes} of {len(each.rulings)}",
            f"{each.calls}" + (f" ({each.failed} failed)" if each.failed else ""),
            dollars(each.usd),
        ]
        for each in experiments
    ]
    note = (
        "Agreement: the share of disputes on which the arbiters lie within the tolerance. Changes: "
        "those on which their blend lies further than that from the panel."
    )
    columns = ["Experiment", "Pattern", "First", "Agreement", "Changes", "Calls", "Cost"]
    return Table(columns, rows, note)


def _checked(checks: Sequence[Check]) -> Iterator[Part]:
    for (against, measure), alike in group_by(checks, lambda c: (c.against, c.measure)).items():
        column, meaning = MEASURES[measure]
        rows: list[list[Cell]] = [
            [
                each.experiment,
                each.arbiter or "The line-up",
                Bounded(each.agreement, ".3f"),
                Bounded(each.gain, "+.3f"),
                f"{each.cases:,}",
            ]
            for each in alike
        ]
        yield Heading(f"Arbiters against {against}")
        columns = ["Experiment", "Arbiter", column, "Gain on the panel", "Cases"]
        yield Table(columns, rows, f"{meaning}, where the arbiters ruled.")
        yield Bullets(list(_right([each for each in alike if each.arbiter is None])))


def _right(blends: Sequence[Check]) -> Iterator[str]:
    for each in blends:
        if each.gain.value is not None:
            yield f"{each.experiment} {_how(each.gain)} the panel."
    best = [each.experiment for each in blends if each.gap_to_best is None]
    for each in blends:
        if (gap := each.gap_to_best) and gap.value is not None:
            yield f"{each.experiment} {_how(gap)} {best[0]}: {interval(gap, '+.3f')}."


def _how(gain: Estimate) -> str:
    if (gain.low or 0) > 0:
        return "was clearly more right than"
    return "was clearly less right than" if (gain.high or 0) < 0 else "cannot be told from"


def _experiment(experiment: Experiment, name: Namer) -> Iterator[Part]:
    spec = ".2f" if all(ranked.score <= 10 for ranked in experiment.blend) else ".1f"
    members = [bench for bench in experiment.arbiters if not bench.chair]
    beside = [("Panel", experiment.panel)] if experiment.panel else []
    beside += [(each.arbiter, each.ranking) for each in members]
    placed = [_placed(ranking, spec) for _, ranking in beside]
    differences = {each.model: each for each in experiment.differences}
    apart = any(ranked.group > 1 for ranked in experiment.blend)
    yield Heading(f"Arbiters: {experiment.name}")
    yield Table(
        ["Rank", "Model", "Blend", *(title for title, _ in beside), "Gap", "Mostly from"],
        [
            [
                f"{ranked.rank} in group {ranked.group}" if apart else str(ranked.rank),
                name(ranked.model),
                f"{ranked.score:{spec}}",
                *(cells.get(ranked.model, MISSING) for cells in placed),
                number(differences[ranked.model].gap, spec),
                differences[ranked.model].factor or MISSING,
            ]
            for ranked in experiment.blend
        ],
        note=(
            f"{BASES[experiment.basis]} Blend joins the arbiters' rulings, and Gap is how far "
            "their totals lie apart. Ranks are in brackets. A missing ruling is not a zero."
        ),
    )
    changes = [_change(ruling, name) for ruling in experiment.rulings if ruling.changed]
    changes = first_of(changes, _MOST_CHANGES, "--format json")
    if findings := [*_findings(experiment, len(members), spec, name), *changes]:
        yield Bullets(findings)
    else:
        yield Paragraph("The arbiter changed nothing.")


def _placed(ranking: Sequence[Ranked], spec: str) -> dict[str, str]:
    return {each.model: f"{each.score:{spec}} ({each.rank})" for each in ranking}


def _findings(experiment: Experiment, members: int, spec: str, name: Namer) -> Iterator[str]:
    if agreed := experiment.agreed_places:
        places = "place" if len(agreed) == 1 else f"{len(agreed)} places"
        yield f"The arbiters agree on the first {places}: {', '.join(map(name, agreed))}."
    elif members > 1:
        yield "The arbiters do not agree on the first place."
    if widest := experiment.widest_gap:
        cause = f", {widest.factor_gap:{spec}} of it from {widest.factor}" if widest.factor else ""
        yield f"The widest gap is on {name(widest.model)}: {widest.gap:{spec}}{cause}."
    if experiment.ruled_by_one:
        yield f"Ruled on by one arbiter only: {', '.join(map(name, experiment.ruled_by_one))}."
    for chair in (bench for bench in experiment.arbiters if bench.chair):
        yield f"The chair, {chair.arbiter}, settled {chair.rulings} on which the others differed."


def _dispute(ruling: CellRuling, name: Namer) -> str:
    against = f" against {ruling.against}" if ruling.against else ""
    return f"{name(ruling.model)}{against}, {with_trial(ruling.matter, ruling.trial)}"


def _change(ruling: CellRuling, name: Namer) -> str:
    panel = ruling.panel or 0
    # The one who moved it says most about why.
    mover = min(
        ruling.opinions, key=lambda o: (abs(o.value - ruling.value) > 1e-9, -abs(o.value - panel))
    )
    return (
        f"Changed {_dispute(ruling, name)}: {figure(panel)} to {figure(ruling.value)}. "
        f"{mover.arbiter} ruled {figure(mover.value)}: "
        f"{excerpt(mover.reason or 'no reason given', 160)}"
    )


def _rulings(experiment: Experiment, name: Namer) -> Fold:
    def evidence(ruling: CellRuling) -> str:
        if experiment.basis == "matrix":
            return behind(question=ruling.model)
        return behind(question=ruling.matter, model=ruling.model, opponent=ruling.against)

    ordered = sorted(experiment.rulings, key=lambda each: (not each.changed, not each.differ))
    rows: list[list[Cell]] = [
        [
            Link(_dispute(ruling, name), evidence(ruling)),
            MISSING if ruling.panel is None else figure(ruling.panel),
            opinion.arbiter,
            figure(opinion.value),
            Badge("changed", "bad") if ruling.changed else Badge("split") if ruling.differ else "",
            Prose(clipped(opinion.reason or "", _LONGEST_REASON)),
            event(opinion.seq),
        ]
        for ruling in ordered[:_MOST_RULINGS]
        for opinion in ruling.opinions
    ]
    columns = ["Dispute", "Panel", "Arbiter", "Ruled", "Outcome", "Reason", "Event"]
    table = Table(columns, rows, more=sum(len(each.opinions) for each in ordered) - len(rows))
    return Fold(f"The rulings of {experiment.name}, with their reasons", [table.filled()])
