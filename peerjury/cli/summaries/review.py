"""A jury's review queue and its gate."""

from collections.abc import Iterator, Sequence

from peerjury.app.reviewing import Gate, Item, Review
from peerjury.projections.jury.verdicts import Verdict
from peerjury.report.cases import status
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.topics.verdicts import jurors, short_score, tally
from peerjury.report.wording import with_trial


def review_parts(review: Review, limit: int) -> list[Part]:
    parts: list[Part] = [Heading("Review queue")]
    if review.simulated:
        parts.append(Paragraph("Simulated: this says nothing of real models.", warning=True))
    parts.append(tally(review.summary))
    parts += (Paragraph(note, warning=True) for note in review.summary.notes)
    for verdict in review.queue[:limit]:
        parts += verdict_parts(verdict)
    if (more := len(review.queue) - limit) > 0:
        parts.append(Paragraph(f"And {more:,} more. Raise --limit to see them."))
    if review.queue:
        parts.append(
            Paragraph("Decide one with: peerjury review RUN --question ID --model NAME --score N")
        )
    return [*parts, *jurors(review.summary), *(_gate(review.gate) if review.gate else ())]


def verdict_parts(verdict: Verdict) -> list[Part]:
    said = [
        f"{each.juror}: {each.score:g}{_cited(each.failure_categories)}. {each.reason or ''}"
        for each in verdict.opinions
    ]
    said += (f"{each.juror}: no score. {each.why}" for each in verdict.absent)
    rulings = [("Arbiter", each) for each in verdict.rulings]
    if verdict.decision:
        rulings.append(("Decided by", verdict.decision))
    for title, each in rulings:
        said.append(f"{title} {each.by}: {each.score:g}. {each.reason or ''}".strip())
    standing = status(verdict).text
    account = f"Score {short_score(verdict.score)}. {standing[0].upper()}{standing[1:]}."
    if verdict.review_reasons and not verdict.pending:
        account += f" Flagged because {'; '.join(verdict.review_reasons)}."
    if len(verdict.theories) > 1:
        held = "; ".join(
            " and ".join(each.jurors) + _cited(each.failure_categories) for each in verdict.theories
        )
        account += f" There are {len(verdict.theories)} theories of failure: {held}."
    return [
        Heading(f"{verdict.question}, by {with_trial(verdict.model, verdict.trial)}"),
        Paragraph(account),
        Bullets(said),
    ]


def _cited(categories: Sequence[str]) -> str:
    return f" ({', '.join(categories)})" if categories else ""


def _gate(gate: Gate) -> Iterator[Part]:
    yield Heading("Gate")
    yield Paragraph(gate_line(gate), warning=not gate.passed)
    rows = [
        [s.question, with_trial(s.model, s.trial), short_score(s.score), s.why]
        for s in gate.shortfalls
    ]
    yield Table(["Question", "Model", "Score", "Why"], rows)


def gate_line(gate: Gate) -> str:
    if gate.passed:
        return f"Passed: every item scores at least {gate.min_score:g}."
    if not gate.shortfalls:
        return "Failed: the run has no items."
    return f"Failed: {len(gate.shortfalls):,} item(s) are unjudged or under {gate.min_score:g}."


def item_parts(item: Item, *, texts: bool) -> list[Part]:
    parts = verdict_parts(item.verdict)
    shown = (
        ("Question", item.question_text),
        ("Answer", item.answer),
        (f"The answer of {item.verdict.fallback}", item.verdict.fallback_answer),
    )
    for title, text in shown if texts else ():
        if text:
            parts += [Heading(title), Paragraph(text)]
    return parts
