"""People's standings beside the panel's."""

from collections.abc import Iterator

from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.truth.standings import SPECS, Correction
from peerjury.report.cells import Bounded, Cell, Link, Span, behind
from peerjury.report.model import Bullets, Detail, OptionalColumn, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import places


@topic
def people(sources: Sources) -> Iterator[Section]:
    truth = sources.report.truth
    if not (truth and truth.correction and truth.correction.leads):
        return
    correction, apart = truth.correction, any(row.group > 1 for row in truth.standings)
    rows: list[list[Cell]] = [
        [
            str(row.group) if apart else "",
            str(row.rank),
            Link(row.model, behind(model=row.model)),
            Bounded(row.score, SPECS[correction.measure]),
            places(row.rank_interval),
            str(row.panel_rank or ""),
            Span.of(row.score),
            f"{row.labelled_questions:,}",
        ]
        for row in truth.standings
    ]
    votes = correction.measure == "win_rate"
    figure = "Win rate" if votes else "Score, {:g} to {:g}".format(*correction.scale)
    columns = ["Group", "#", "Model", f"{figure} [95%]", "Places", "Panel's #"]
    columns += [Detail("95% interval"), OptionalColumn("Questions labelled")]
    note = (
        "What people would have given over all the questions. Labels, imported ones too, are taken "
        "as a random sample: if they were picked by hand, these figures do not hold."
    )
    table = Table(columns, rows, note, shown=60, axis="percent" if votes else "plain").filled()
    lead = "The panel's judgments, corrected by people's labels. Lines are 95% intervals."
    if not (judged := any(row.panel_rank for row in truth.standings)):
        what = "the evaluators' reports" if correction.of_evaluators else "the answers"
        lead = f"People's labels of {what}, which no model judged. Lines are 95% intervals."
    parts: list[Part] = [table, Bullets(list(_notes(correction, judged and len(rows) > 1)))]
    yield Section("people", "Standings by people's labels", lead, parts, "People")


def _notes(correction: Correction, compared: bool) -> Iterator[str]:
    for clear, how in ((True, "clearly"), (False, "within chance")):
        found = [each for each in correction.conflicts if each.clear == clear]
        if pairs := [f"{each.model} above {each.panel_prefers}" for each in found]:
            yield f"People reverse the panel, {how}: {listed(pairs, 6)}."
    if not correction.conflicts and compared:
        yield "So far the labels reverse none of the panel's order."
    spec, more = SPECS[correction.measure], correction.further_labels
    if more:
        yield (
            f"Another {counted(more, 'label')} would take a typical interval's width from "
            f"{correction.width:{spec}} to about {correction.further_width:{spec}}."
        )
    else:
        yield "Everything has a label. For narrower intervals, add questions."
    if correction.not_blind:
        left_out = counted(correction.not_blind, "label")
        yield f"Left out, as review decisions or otherwise not blind: {left_out}."
    if correction.unused:
        other = "scores" if correction.measure == "win_rate" else "votes"
        left_out = counted(correction.unused, "label")
        yield f"Left out, as {other} or on what the panel did not judge: {left_out}."
