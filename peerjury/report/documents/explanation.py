"""An explanation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from peerjury.projections.explanation import Answered, ExplainedBallot, Explanation
from peerjury.projections.ranking.findings import counted
from peerjury.projections.truth.disagreements import AsJudge, Disagreement
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.topics.standings import standings_section
from peerjury.report.wording import (
    excerpt,
    first_of,
    number,
    with_trial,
)

_AT_EACH_END = 5
_BALLOTS_SHOWN = 20
_JUDGES_SHOWN = 30


def explanation_parts(explanation: Explanation, *, whole: bool = False) -> list[Part]:
    """Show a model's worst and best questions, or with `whole`, all of them with nothing cut."""
    parts: list[Part] = [Paragraph(text, warning=True) for text in explanation.warnings]
    if explanation.standing:
        parts.append(standings_section([explanation.standing], explanation.ranked_by))
    parts += _audit_parts(explanation) + _judge_parts(explanation.ballots)
    questions = explanation.questions
    if not whole and len(questions) > 2 * _AT_EACH_END:
        judged = [q for q in questions if (q.mean_score, q.win_rate) != (None, None)] or questions
        shown = judged[:_AT_EACH_END] + judged[_AT_EACH_END:][-_AT_EACH_END:]
        parts.append(
            Paragraph(
                f"Below are its worst and best of {len(questions):,} questions. "
                "Use --question ID for another, or --all."
            )
        )
        questions = shown
    cast = defaultdict(list)
    for ballot in explanation.ballots:
        cast[ballot.question, ballot.trial].append(ballot)
    verdicts = {(verdict.question, verdict.trial): verdict for verdict in explanation.verdicts}
    for question in questions:
        parts += _question_parts(question, cast[question.question, question.trial], whole)
        if verdict := verdicts.get((question.question or "", question.trial)):
            review = "; ".join(verdict.review_reasons) if verdict.waits else ""
            said = f"Verdict: {number(verdict.score)}."
            if decision := verdict.decision:
                why = f": {excerpt(decision.reason, 240)}" if decision.reason else "."
                said = f"Verdict: {number(verdict.score)}, as {decision.by} decided{why}"
            parts.append(Paragraph(f"{said} It requires review: {review}." if review else said))
    failures = [
        f"Event {each.seq}: {each.model} failed at the step {each.step}"
        f"{f' of question {each.question}' if each.question else ''}: {excerpt(each.message, 300)}"
        for each in explanation.failures
    ]
    if failures:
        parts += [Heading("Failures"), Bullets(failures if whole else _cut(failures))]
    as_judge = explanation.as_judge
    if as_judge and (as_judge.compared or not explanation.standing):
        parts += _against_people(explanation.model, as_judge, whole)
    return parts


def _against_people(judge: str, judged: AsJudge, whole: bool) -> Iterator[Part]:
    yield Heading(f"Where {judge} and people disagree")
    if not judged.compared:
        yield Paragraph(f"People have labelled nothing that {judge} judged. Use `peerjury label`.")
        return
    every = judged.disagreements
    shown = every if whole else every[: 2 * _AT_EACH_END]
    said = f"They disagree in {judged.disagreed:,} of {counted(judged.compared, 'case')}."
    if len(shown) < len(every):
        said += f" Below are the worst {len(shown)}. Use --question ID for another, or --all."
    yield Paragraph(said)
    for case in shown:
        yield from _disagreement_parts(judge, case, whole)


def _disagreement_parts(judge: str, case: Disagreement, whole: bool) -> Iterator[Part]:
    def opinion(value: float) -> str:
        if len(case.models) == 1:
            return f"gave {value:.3g}"
        return f"preferred {case.models[value < 0]}" if value else "saw a tie"

    def line(lead: str, text: str | None) -> str:
        return f"{lead}: {text if whole else excerpt(text, 240)}" if text else lead

    title = with_trial(f"Question {case.question}", case.trial)
    sides = f"{judge} {opinion(case.judge)}, people {opinion(case.people)}"
    yield Heading(f"{title}, {' against '.join(case.models)}: {sides}")
    lines = [line("Asked", case.text)] if case.text else []
    answers = zip(case.models, case.answers, strict=True)
    lines += [line(f"{model} answered", answer) for model, answer in answers if answer]
    for each in (*case.judge_said, *case.people_said):
        what = f"gave {each.value:.3g} to {each.model}" if each.model else opinion(each.value)
        lines.append(line(f"Event {each.seq}, {each.by or 'a person'} {what}", each.reason))
    yield Bullets(lines)


def _cut(items: list[str]) -> list[str]:
    return first_of(items, _BALLOTS_SHOWN, "--all")


def _judge_parts(ballots: Sequence[ExplainedBallot]) -> list[Part]:
    by_judge = defaultdict(list)
    for ballot in (ballot for ballot in ballots if ballot.weight):
        by_judge[ballot.judge or "(unknown)"].append(ballot)
    rows = []
    for judge, cast in sorted(by_judge.items(), key=lambda item: (-len(item[1]), item[0])):
        scores = [each.score for each in cast if each.score is not None and not each.left_out]
        record = (sum(getattr(each, key) for each in cast) for key in ("wins", "losses", "ties"))
        mean = fmean(scores) if scores else None
        rows.append([judge, f"{len(cast):,}", number(mean), "-".join(map(str, record))])
    why = Counter(ballot.left_out for ballot in ballots if _uncounted(ballot))
    reasons = ", ".join(f"{count:,} ({reason})" for reason, count in sorted(why.items()))
    notes = [f"Not counted: {reasons}."] if why else []
    if (rest := len(rows) - _JUDGES_SHOWN) > 0:
        notes.append(f"{counted(rest, 'more judge')} cast fewer ballots.")
    table = Table(["Judge", "Ballots", "Mean", "W-L-T"], rows[:_JUDGES_SHOWN], " ".join(notes))
    return [Heading("By judge"), table] if rows else []


def _question_parts(
    question: Answered, ballots: Sequence[ExplainedBallot], whole: bool
) -> list[Part]:
    def cut(text: str) -> str:
        return text if whole else excerpt(text, 240)

    figures = [f"mean {question.mean_score:.2f}"] if question.mean_score is not None else []
    figures += [f"win rate {question.win_rate:.0%}"] if question.win_rate is not None else []
    title = (
        "Battles without a question"
        if question.question is None
        else with_trial(f"Question {question.question}", question.trial)
    )
    parts: list[Part] = [Heading(f"{title}: {', '.join(figures) or 'nothing counts'}")]
    lines = [f"Event {question.question_seq}, asked: {cut(question.text)}"] if question.text else []
    if question.answer:
        lines.append(f"Event {question.answer_seq}, answered: {cut(question.answer)}")
    said = [
        f"Event {ballot.seq}, {_said(ballot)}{f': {cut(ballot.reason)}' if ballot.reason else ''}"
        for ballot in ballots
        if whole or ballot.mode == "blind"
    ]
    lines += said if whole else _cut(said)
    return [*parts, Bullets(lines)]


def _uncounted(ballot: ExplainedBallot) -> bool:
    """People and arbiters are outside the panel's figures, but what they say may stand."""
    return bool(ballot.left_out) and ballot.role in ("peer", "juror")


def _said(ballot: ExplainedBallot) -> str:
    judge = ballot.judge or "an unknown judge"
    if ballot.opponent:
        result = "a win" if ballot.wins else "a loss" if ballot.losses else "a tie"
        said = f"{judge} gave {result} against {ballot.opponent}"
    else:
        said = judge if ballot.score is None else f"{judge} gave {ballot.score:g}"
    standing = f"not counted: {ballot.left_out}" if _uncounted(ballot) else ballot.left_out
    asides = [*ballot.flags, *([standing] if standing else [])]
    return f"{said} ({', '.join(asides)})" if asides else said


def _audit_parts(explanation: Explanation) -> list[Part]:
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
            "yes" if claim.counted else f"no: {', '.join(claim.flags) or 'no value'}",
            str(claim.seq),
        ]
        for cell in explanation.matrix
        for claim in cell.claims
    ]
    parts: list[Part] = [
        Heading(f"{placing.name}: rank {number(placing.rank, 'd')}"),
        Paragraph(f"Its total is {number(placing.score, '.1f')}. By factor: {factors}."),
        Table(["Metric", "Consensus", "Evaluator", "Claimed", "Counted", "Event"], rows),
    ]
    flags = [
        f"{f'Event {flag.seq}, ' if flag.seq else ''}{flag.evaluator}, {flag.kind}: {flag.evidence}"
        for flag in explanation.flags
    ]
    return [*parts, Heading("Flags"), Bullets(flags)] if flags else parts
