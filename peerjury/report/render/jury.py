"""A jury's verdicts, its review queue and its gate, as blocks."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from peerjury.projections.jury.verdicts import JurySummary, Verdict, most_disputed
from peerjury.report.render.blocks import (
    MISSING,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    interval,
    number,
)

if TYPE_CHECKING:
    from peerjury.app.reviewing import Gate, Item, Review

_REPORTED = 20


def jury_blocks(verdicts: Sequence[Verdict], summary: JurySummary) -> list[Block]:
    """The jury's part of a report: the queue first, then the lowest scores."""
    settled = [verdict for verdict in verdicts if not verdict.requires_review]
    ordered = most_disputed(verdicts) + sorted(settled, key=lambda verdict: verdict.score or 0)
    more = len(ordered) - _REPORTED
    note = f"And {more:,} more, in --format json. " if more > 0 else ""
    if summary.requires_review:
        note += "`peerjury review` shows the queue with the jurors' reasons."
    rows = [
        [
            verdict.question,
            verdict.model,
            _score(verdict.score),
            number(verdict.score_variance),
            number(verdict.reasoning_consensus),
            _standing(verdict),
        ]
        for verdict in ordered[:_REPORTED]
    ]
    columns = ["Question", "Model", "Score", "Variance", "Consensus", "Status"]
    return [
        Heading("Verdicts"),
        *_overview(summary),
        *([Table(columns, rows, note.strip() or None)] if rows else []),
        *_jurors(summary),
    ]


def review_blocks(review: "Review", limit: int) -> list[Block]:
    blocks: list[Block] = [Heading("Review queue")]
    if review.simulated:
        blocks.append(Paragraph("Simulated: this says nothing of real models.", warning=True))
    blocks += _overview(review.summary)
    for verdict in review.queue[:limit]:
        blocks += verdict_blocks(verdict)
    if (more := len(review.queue) - limit) > 0:
        blocks.append(Paragraph(f"And {more:,} more. Raise --limit to see them."))
    if review.queue:
        blocks.append(
            Paragraph("Decide one with: peerjury review RUN --question ID --model NAME --score N")
        )
    return [*blocks, *_jurors(review.summary), *(_gate(review.gate) if review.gate else ())]


def verdict_blocks(verdict: Verdict) -> list[Block]:
    said = [
        f"{each.juror}: {each.score:g}{_cited(each.failure_categories)}. {each.reason or ''}"
        for each in verdict.opinions
    ]
    said += (f"{each.juror}: no score. {each.why}" for each in verdict.absent)
    rulings = [("Arbiter", each) for each in verdict.rulings]
    for title, each in [
        *rulings,
        *([("Decided by", verdict.decision)] if verdict.decision else []),
    ]:
        said.append(f"{title} {each.by}: {each.score:g}. {each.reason or ''}".strip())
    account = f"Score {_score(verdict.score)}. {_standing(verdict, why=False)}."
    if verdict.review_reasons:
        account += f" Flagged because {'; '.join(verdict.review_reasons)}."
    if len(verdict.theories) > 1:
        held = "; ".join(
            " and ".join(each.jurors) + _cited(each.failure_categories) for each in verdict.theories
        )
        account += f" There are {len(verdict.theories)} theories of failure: {held}."
    return [Heading(f"{verdict.question}, by {verdict.model}"), Paragraph(account), Bullets(said)]


def _cited(categories: Sequence[str]) -> str:
    return f" ({', '.join(categories)})" if categories else ""


def _score(score: float | None) -> str:
    return MISSING if score is None else f"{round(score, 2):g}"


def _standing(verdict: Verdict, *, why: bool = True) -> str:
    if verdict.settled_by == "fallback":
        return f"Replaced by {verdict.fallback}'s answer"
    if verdict.settled_by:
        return f"Settled by {'the' if verdict.settled_by != 'person' else 'a'} {verdict.settled_by}"
    ruled = "".join(f" (arbiter {each.by}: {each.score:g})" for each in verdict.rulings)
    return f"Review: {'; '.join(verdict.review_reasons)}{ruled}" if why else "Requires review"


def _overview(summary: JurySummary) -> Iterator[Block]:
    low, high = summary.scale
    yield Paragraph(
        f"Items: {summary.items:,}. Requiring review: {summary.requires_review:,}. "
        f"Decided by people: {summary.decided:,}. Unjudged: {summary.unjudged:,}. "
        f"Mean score: {_score(summary.mean_score)}, on a scale of {low:g} to {high:g}."
    )
    yield from (Paragraph(note, warning=True) for note in summary.notes)


def _jurors(summary: JurySummary) -> list[Block]:
    if not summary.jurors:
        return []
    columns = ["Juror", "Judged", "No score", "Mean", "Compared", "Minus people", "Distance"]
    rows = [
        [
            each.juror,
            f"{each.judged:,}",
            f"{each.failed:,}",
            number(each.mean_score, ".1f"),
            f"{each.compared:,}",
            interval(each.mean_error, "+.1f"),
            interval(each.mean_absolute_error, ".1f"),
        ]
        for each in summary.jurors
    ]
    if not summary.decided:
        return [Heading("Jurors"), Table(columns[:4], [row[:4] for row in rows])]
    note = (
        "The mean difference from people's decisions, signed and absolute. People mostly decide "
        "disputed items, so these are errors on hard cases."
    )
    return [Heading("Jurors"), Table(columns, rows, note)]


def _gate(gate: "Gate") -> Iterator[Block]:
    yield Heading("Gate")
    yield Paragraph(gate_line(gate), warning=not gate.passed)
    if gate.shortfalls:
        rows = [[s.question, s.model, _score(s.score), s.why] for s in gate.shortfalls]
        yield Table(["Question", "Model", "Score", "Why"], rows)


def gate_line(gate: "Gate") -> str:
    if gate.passed:
        return f"Passed: every item scores at least {gate.min_score:g}."
    if not gate.shortfalls:
        return "Failed: the run has no items."
    return f"Failed: {len(gate.shortfalls):,} item(s) are unjudged or under {gate.min_score:g}."


def item_blocks(item: "Item", *, texts: bool) -> list[Block]:
    blocks = verdict_blocks(item.verdict)
    shown = (
        ("Question", item.question_text),
        ("Answer", item.answer),
        (f"The answer of {item.verdict.fallback}", item.verdict.fallback_answer),
    )
    for title, text in shown if texts else ():
        if text:
            blocks += [Heading(title), Paragraph(text)]
    return blocks
