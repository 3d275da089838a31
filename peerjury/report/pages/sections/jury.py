"""A jury's verdicts, with the queue for people first."""

from collections.abc import Iterator, Sequence

from peerjury.actors.protocols.jury.traces import as_transcript
from peerjury.projections.jury.cases import answer_texts
from peerjury.projections.jury.verdicts import JurySummary, Verdict, most_disputed
from peerjury.projections.ranking.questions import question_texts
from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.report.pages.parts import (
    Badge,
    Case,
    Cell,
    Fold,
    Grid,
    Link,
    Part,
    Point,
    Scatter,
    Section,
    behind,
    chapters,
    filled,
    left_out,
)
from peerjury.report.render.blocks import Heading, Paragraph, number
from peerjury.report.render.jury import jury_blocks

_MOST_CASES = 30
_MOST_ROWS = 1_000


def verdict_section(tables: Tables, report: Report) -> Section | None:
    if not (report.jury and report.verdicts):
        return None
    queue = most_disputed(report.verdicts)
    rest = [each for each in report.verdicts if not each.requires_review]
    rest.sort(key=lambda each: (each.decision is None, each.score or 0))
    listed = [*queue, *rest][:_MOST_ROWS]
    parts: list[Part] = [
        *_cases(tables, "Waiting for review, most disputed first", queue),
        *_cases(tables, "Settled", rest),
        *_spread(listed, report.jury),
        Fold("Every verdict as a table", [_table(listed, len(report.verdicts))]),
        *chapters(jury_blocks(report.verdicts, report.jury)).get("Jurors", ()),
    ]
    low, high = report.jury.scale
    lead = (
        f"Each item is scored from {low:g} to {high:g}. Where the jurors diverge, it waits for a "
        "person. Open one for the jurors' reasons and their theories of what went wrong."
    )
    return Section("verdicts", "Verdicts", lead, parts)


def _status(verdict: Verdict) -> Badge:
    if verdict.requires_review:
        return Badge("needs review", "bad")
    if verdict.settled_by == "fallback":
        return Badge(f"replaced by {verdict.fallback}")
    return Badge(f"settled by {verdict.settled_by}", "good")


def _cases(tables: Tables, title: str, verdicts: Sequence[Verdict]) -> Iterator[Part]:
    if not (shown := verdicts[:_MOST_CASES]):
        return
    questions = question_texts(tables, [each.question for each in shown])
    answers = answer_texts(tables, {(each.question, each.model) for each in shown})
    yield Heading(title)
    for each in shown:
        answer = answers.get((each.question, each.model))
        yield Case(
            each, _status(each), questions.get(each.question), answer and as_transcript(answer)
        )
    if more := len(verdicts) - len(shown):
        yield Paragraph(f"And {more:,} more, in the table below.")


def _spread(verdicts: Sequence[Verdict], summary: JurySummary) -> Iterator[Scatter]:
    points = [
        Point(
            each.question,
            each.jury_score,
            each.score_variance,
            f"{each.question}, by {each.model}\n"
            f"Score {each.jury_score:.1f}, variance {each.score_variance:.1f}",
            behind(question=each.question, model=each.model),
            strong=each.requires_review,
        )
        for each in verdicts
        if each.jury_score is not None and each.score_variance is not None
    ]
    if len({round(each.y, 6) for each in points}) > 2:
        note = "Filled points need review. The dashed line is the limit on variance."
        axes = "The jury's score", "Variance among jurors"
        yield Scatter(
            "Disagreement against score", *axes, points, note, limit=summary.variance_limit
        )


def _table(verdicts: Sequence[Verdict], total: int) -> Grid:
    rows: list[list[Cell]] = [
        [
            Link(each.question, behind(question=each.question, model=each.model)),
            each.model,
            number(each.score, ".1f"),
            number(each.score_variance, ".1f"),
            number(each.reasoning_consensus),
            ", ".join(each.divergent_categories),
            _status(each),
        ]
        for each in verdicts
    ]
    columns = ["Item", "Model", "Score", "Variance", "Consensus", "Divergent on", "Status"]
    return filled(Grid(columns, rows, left_out(total - len(rows), "verdicts"), shown=30))
