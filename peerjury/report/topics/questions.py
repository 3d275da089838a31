"""The hardest and the most disputed questions, and who asks hard ones."""

from collections.abc import Iterator, Sequence

from peerjury.projections.ranking.questions import Question
from peerjury.report.cells import Bounded, Cell, Link, Span, behind
from peerjury.report.model import Detail, Heading, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import excerpt, number


@topic
def questions(sources: Sources) -> Iterator[Section]:
    report, found = sources.report, sources.report.questions
    # A jury over one model's outputs has listed them already, by its own weighted scores.
    if report.jury and len(report.standings) == 1:
        return
    parts = [*_listed("Hardest", found.hardest), *_listed("Most disputed", found.most_disputed)]
    if len(found.askers) > 1:
        rows: list[list[Cell]] = [
            [
                Link(each.asker, behind(asker=each.asker)),
                f"{each.questions:,}",
                Bounded(each.mean_score),
                Span.of(each.mean_score),
            ]
            for each in found.askers
        ]
        columns = ["Asker", "Questions", "Mean score on them [95%]", Detail("95% interval")]
        parts += [Heading("Askers, hardest first"), Table(columns, rows, shown=12)]
    among = "the judges of one answer, net of their leniency"
    if not report.coverage.scores:
        among = "the verdicts on one pair of answers, where a win is 1 and a loss 0"
    lead = (
        f"Dispute is the standard deviation among {among}. These questions are picked for being "
        "extreme, so they overstate it."
    )
    yield Section("questions", "Questions", lead, parts)


def _listed(title: str, questions: Sequence[Question]) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [
            Link(each.question, behind(question=each.question)),
            excerpt(each.text or "", 140),
            each.category or "",
            each.asker or "",
            number(each.mean_score),
            number(each.dispute),
            f"{each.judgments:,}",
        ]
        for each in questions
    ]
    columns = ["Id", "Question", "Category", Detail("Asker"), "Mean", "Dispute"]
    if len(rows) > 1:
        yield Heading(f"{title} questions")
        yield Table([*columns, Detail("Judgments")], rows, printed=3, shown=5).filled()
