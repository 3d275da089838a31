"""Why an adaptive run stopped."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from peerjury.report.model import Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import dollars

if TYPE_CHECKING:
    from peerjury.projections.ranking.stopping import Stopping


@topic
def goal(sources: Sources) -> Iterator[Section]:
    if stopping := sources.report.stopping:
        lead = "This run had a goal, and may stop as soon as the data meets it."
        yield Section("stopping", "Why the run stopped", lead, stopping_parts(stopping), "Stopping")


def stopping_parts(stopping: "Stopping") -> Iterator[Part]:
    yield _outcome(stopping)
    if (stopping.retired or stopping.met) and stopping.fixed_calls:
        yield Paragraph(_saving(stopping, stopping.fixed_calls))
    rows = [
        (each.model, _place(stopping, each.model), str(each.after_questions))
        for each in reversed(stopping.retired)
    ]
    if rows:
        note = "A model answers no more once its place is settled, so it has fewer questions."
        yield Table(("Model", "Settled as", "After questions"), rows, note)
    valid = "the gate's verdict" if stopping.gate else "the goal's result"
    yield Paragraph(
        f"Only {valid} allows for looking several times. This report's intervals do not, and may "
        "cover less than 95% of the time: a run tends to stop when a gap looks larger than it is."
    )


def _outcome(stopping: "Stopping") -> Paragraph:
    if stopping.met:
        return Paragraph(f"The goal was met. {stopping.conclusion}")
    if stopping.conclusion:
        return Paragraph(stopping.conclusion, warning=True)
    if stopping.gate:
        purpose = "decide the gate"
    elif stopping.margin:
        purpose = f"order every gap over {stopping.margin:g} points"
    else:
        purpose = "find the winner" if stopping.top == 1 else f"find the top {stopping.top}"
    used, planned = stopping.questions_used, stopping.questions_planned
    remedy = "Add questions" if used >= planned else "Run the plan again"
    return Paragraph(
        f"The goal, to {purpose} with {stopping.confidence * 100:g}% confidence, is not met after "
        f"{used} of {planned} questions. {remedy} to go on.",
        warning=True,
    )


def _saving(stopping: "Stopping", fixed_calls: int) -> str:
    text = (
        f"It used {stopping.questions_used} of {stopping.questions_planned} questions and "
        f"{stopping.calls:,} calls. The same plan without a goal would take about {fixed_calls:,}"
    )
    if stopping.calls >= fixed_calls:
        return f"{text}, so nothing was saved."
    text += f", so it saved {1 - stopping.calls / fixed_calls:.0%} of the calls"
    if stopping.usd is not None and stopping.fixed_usd and stopping.fixed_usd > stopping.usd:
        text += f" and about {dollars(stopping.fixed_usd - stopping.usd)}"
    return f"{text}."


def _place(stopping: "Stopping", model: str) -> str:
    if stopping.top is None:
        return "placed"
    if stopping.top == 1:
        return "the winner" if model in stopping.leaders else "not the winner"
    return f"{'in' if model in stopping.leaders else 'outside'} the top {stopping.top}"
