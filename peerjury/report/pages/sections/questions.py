"""The hardest and the most disputed questions, and who asks hard ones."""

from collections.abc import Iterator, Sequence

from peerjury.projections.ranking.questions import Question, QuestionReport
from peerjury.report.pages.parts import (
    Cell,
    Grid,
    Link,
    Part,
    Section,
    Span,
    behind,
    bounded,
    filled,
)
from peerjury.report.render.blocks import Heading, excerpt, number


def question_section(questions: QuestionReport) -> Section:
    parts = [
        *_listed("Hardest", questions.hardest),
        *_listed("Most disputed", questions.most_disputed),
    ]
    if len(questions.askers) > 1:
        rows: list[list[Cell]] = [
            [
                Link(each.asker, behind(asker=each.asker)),
                bounded(each.mean_score),
                Span.of(each.mean_score),
                f"{each.questions:,}",
            ]
            for each in questions.askers
        ]
        columns = ["Asker", "Mean score", "95% interval", "Questions"]
        parts += [Heading("Askers, hardest first"), Grid(columns, rows)]
    lead = (
        "Dispute is the standard deviation among the judges of one answer. These are picked for "
        "being extreme, so they overstate it."
    )
    return Section("questions", "Questions", lead, parts)


def _listed(title: str, questions: Sequence[Question]) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [
            Link(excerpt(each.text or each.question, 140), behind(question=each.question)),
            each.category or "",
            each.asker or "",
            number(each.mean_score),
            number(each.dispute),
            f"{each.judgments:,}",
        ]
        for each in questions
    ]
    if len(rows) > 1:
        columns = ["Question", "Category", "Asker", "Mean", "Dispute", "Judgments"]
        yield from (Heading(title), filled(Grid(columns, rows, shown=5)))
