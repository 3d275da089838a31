"""An explanation as blocks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from peerjury.projections.explanation import Answered, ExplainedBallot, Explanation
from peerjury.projections.ranking.findings import counted
from peerjury.report.render.blocks import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    excerpt,
    first_of,
    number,
)
from peerjury.report.render.standings import standings_blocks

_AT_EACH_END = 5
_BALLOTS_SHOWN = 20
_JUDGES_SHOWN = 30


def explanation_blocks(explanation: Explanation, *, whole: bool = False) -> list[Block]:
    """Show a model's worst and best questions, or with `whole`, all of them with nothing cut."""
    blocks: list[Block] = [Paragraph(text, warning=True) for text in explanation.warnings]
    if explanation.standing:
        blocks += standings_blocks([explanation.standing], explanation.ranked_by)
    blocks += _audit_blocks(explanation) + _judge_blocks(explanation.ballots)
    questions = explanation.questions
    if not whole and len(questions) > 2 * _AT_EACH_END:
        judged = [q for q in questions if (q.mean_score, q.win_rate) != (None, None)] or questions
        shown = judged[:_AT_EACH_END] + judged[_AT_EACH_END:][-_AT_EACH_END:]
        blocks.append(
            Paragraph(
                f"Below are its worst and best of {len(questions):,} questions. "
                "Use --question ID for another, or --all."
            )
        )
        questions = shown
    cast = defaultdict(list)
    for ballot in explanation.ballots:
        cast[ballot.question].append(ballot)
    verdicts = {verdict.question: verdict for verdict in explanation.verdicts}
    for question in questions:
        blocks += _question_blocks(question, cast[question.question], whole)
        if verdict := verdicts.get(question.question or ""):
            review = "; ".join(verdict.review_reasons) if verdict.requires_review else ""
            said = f"Verdict: {number(verdict.score)}."
            blocks.append(Paragraph(f"{said} It requires review: {review}." if review else said))
    failures = [
        f"Event {each.seq}: {each.model} failed at the step {each.step}"
        f"{f' of question {each.question}' if each.question else ''}: {excerpt(each.message, 300)}"
        for each in explanation.failures
    ]
    if failures:
        blocks += [Heading("Failures"), Bullets(failures if whole else _cut(failures))]
    return blocks


def _cut(items: list[str]) -> list[str]:
    return first_of(items, _BALLOTS_SHOWN, "--all")


def _judge_blocks(ballots: Sequence[ExplainedBallot]) -> list[Block]:
    by_judge = defaultdict(list)
    for ballot in (ballot for ballot in ballots if ballot.weight):
        by_judge[ballot.judge or "(unknown)"].append(ballot)
    rows = []
    for judge, cast in sorted(by_judge.items(), key=lambda item: (-len(item[1]), item[0])):
        scores = [each.score for each in cast if each.score is not None and not each.left_out]
        record = (sum(getattr(each, key) for each in cast) for key in ("wins", "losses", "ties"))
        mean = fmean(scores) if scores else None
        rows.append([judge, f"{len(cast):,}", number(mean), "-".join(map(str, record))])
    why = Counter(ballot.left_out for ballot in ballots if ballot.left_out)
    notes = [f"Not counted: {', '.join(f'{n:,} ({r})' for r, n in sorted(why.items()))}."] * bool(
        why
    )
    if (rest := len(rows) - _JUDGES_SHOWN) > 0:
        notes.append(f"{counted(rest, 'more judge')} cast fewer ballots.")
    table = Table(
        ["Judge", "Ballots", "Mean", "W-L-T"], rows[:_JUDGES_SHOWN], " ".join(notes) or None
    )
    return [Heading("By judge"), table] if rows else []


def _question_blocks(
    question: Answered, ballots: Sequence[ExplainedBallot], whole: bool
) -> list[Block]:
    def cut(text: str) -> str:
        return text if whole else excerpt(text, 240)

    figures = [f"mean {question.mean_score:.2f}"] if question.mean_score is not None else []
    figures += [f"win rate {question.win_rate:.0%}"] if question.win_rate is not None else []
    title = (
        "Battles without a question"
        if question.question is None
        else f"Question {question.question}"
    )
    blocks: list[Block] = [Heading(f"{title}: {', '.join(figures) or 'nothing counts'}")]
    lines = [f"Event {question.question_seq}, asked: {cut(question.text)}"] if question.text else []
    if question.answer:
        lines.append(f"Event {question.answer_seq}, answered: {cut(question.answer)}")
    said = [
        f"Event {ballot.seq}, {_said(ballot)}{f': {cut(ballot.reason)}' if ballot.reason else ''}"
        for ballot in ballots
        if whole or ballot.mode == "blind"
    ]
    lines += said if whole else _cut(said)
    return [*blocks, Bullets(lines)] if lines else blocks


def _said(ballot: ExplainedBallot) -> str:
    judge = ballot.judge or "an unknown judge"
    if ballot.opponent:
        result = "a win" if ballot.wins else "a loss" if ballot.losses else "a tie"
        said = f"{judge} gave {result} against {ballot.opponent}"
    else:
        said = judge if ballot.score is None else f"{judge} gave {ballot.score:g}"
    asides = [*ballot.flags, *([f"not counted: {ballot.left_out}"] if ballot.left_out else [])]
    return f"{said} ({', '.join(asides)})" if asides else said


def _audit_blocks(explanation: Explanation) -> list[Block]:
    if not (placing := explanation.placing):
        return []
    factors = ", ".join(
        f"{name} {number(points, '.1f')}" for name, points in placing.factors.items()
    )
    rows = [
        [
            cell.metric,
            number(cell.value, ",.10g"),
            claim.evaluator,
            excerpt(claim.typed or "", 24),
            "yes" if claim.counted else "no",
            str(claim.seq),
        ]
        for cell in explanation.matrix
        for claim in cell.claims
    ]
    blocks: list[Block] = [
        Heading(f"{placing.name}: rank {number(placing.rank, 'd')}"),
        Paragraph(f"Its total is {number(placing.score, '.1f')}. By factor: {factors}."),
        Table(["Metric", "Consensus", "Evaluator", "Claimed", "Counted", "Event"], rows),
    ]
    flags = [
        f"{f'Event {flag.seq}, ' if flag.seq else ''}{flag.evaluator}, {flag.kind}: {flag.evidence}"
        for flag in explanation.flags
    ]
    return [*blocks, Heading("Flags"), Bullets(flags)] if flags else blocks
