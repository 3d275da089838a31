"""A jury's verdicts, with the queue for people first."""

from collections.abc import Iterator, Sequence

from peerjury.projections.jury.cases import answer_texts
from peerjury.projections.jury.verdicts import JurySummary, Verdict, most_disputed
from peerjury.projections.ranking.questions import question_texts
from peerjury.projections.tables import Tables
from peerjury.report.cells import Badge, Bounded, Cell, Link, behind
from peerjury.report.charts import Case, Point, Scatter
from peerjury.report.model import Detail, Fold, Heading, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, number

_MOST_CASES = 30
_MOST_ROWS = 1_000


@topic
def verdicts(sources: Sources) -> Iterator[Section]:
    every, summary = sources.report.verdicts, sources.report.jury
    if summary is None:
        return
    queue = most_disputed(every)
    rest = [each for each in every if not each.requires_review]
    rest.sort(key=lambda each: (each.decision is None, each.score or 0))
    listed = [*queue, *rest][:_MOST_ROWS]
    parts = [
        tally(summary),
        OnPage(_cases(sources.tables, "Waiting for review, most disputed first", queue)),
        OnPage(_cases(sources.tables, "Settled", rest)),
        OnPage(_spread(listed, summary)),
        Fold("Every verdict as a table", [_table(listed, len(every))], printed=True),
        *jurors(summary),
    ]
    lead = (
        "Where the jurors diverge, an item waits for a person. Open one for the jurors' reasons "
        "and their theories of what went wrong."
    )
    yield Section("verdicts", "Verdicts", lead, parts)


def short_score(score: float | None) -> str:
    return MISSING if score is None else f"{round(score, 2):g}"


def status(verdict: Verdict) -> Badge:
    if verdict.settled_by == "fallback":
        return Badge(f"replaced by {verdict.fallback}'s answer")
    if verdict.settled_by:
        return Badge(f"settled by {verdict.settled_by}", "good")
    return Badge("needs review", "bad")


def tally(summary: JurySummary) -> Paragraph:
    low, high = summary.scale
    return Paragraph(
        f"Items: {summary.items:,}. Requiring review: {summary.requires_review:,}. "
        f"Decided by people: {summary.decided:,}. Unjudged: {summary.unjudged:,}. "
        f"Mean score: {short_score(summary.mean_score)}, on a scale of {low:g} to {high:g}."
    )


def _cases(tables: Tables | None, title: str, verdicts: Sequence[Verdict]) -> Iterator[Part]:
    # Imported here, as only a page shows texts and the protocols are slow to load.
    from peerjury.actors.protocols.jury.traces import as_transcript

    if tables is None or not (shown := verdicts[:_MOST_CASES]):
        return
    questions = question_texts(tables, [each.question for each in shown])
    answers = answer_texts(tables, {(each.question, each.model) for each in shown})
    yield Heading(title)
    for each in shown:
        answer = answers.get((each.question, each.model))
        yield Case(
            each, status(each), questions.get(each.question), answer and as_transcript(answer)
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


def _table(verdicts: Sequence[Verdict], total: int) -> Table:
    rows: list[list[Cell]] = [
        [
            Link(each.question, behind(question=each.question, model=each.model)),
            each.model,
            short_score(each.score),
            number(each.score_variance),
            number(each.reasoning_consensus),
            ", ".join(each.divergent_categories),
            status(each),
            "" if each.settled_by else _why(each),
        ]
        for each in verdicts
    ]
    columns = ["Item", "Model", "Score", "Variance", "Consensus", Detail("Divergent on")]
    waiting = any(each.requires_review for each in verdicts)
    note = "`peerjury review` shows the queue with the jurors' reasons." if waiting else ""
    more = total - len(rows)
    return Table([*columns, "Status", "Why"], rows, note, more, printed=20, shown=30).filled()


def _why(verdict: Verdict) -> str:
    ruled = "".join(f" (arbiter {each.by}: {each.score:g})" for each in verdict.rulings)
    return "; ".join(verdict.review_reasons) + ruled


def jurors(summary: JurySummary) -> list[Part]:
    if not summary.jurors:
        return []
    columns = ["Juror", "Judged", "No score", "Mean", "Compared", "Minus people", "Distance"]
    rows: list[list[Cell]] = [
        [
            each.juror,
            f"{each.judged:,}",
            f"{each.failed:,}",
            number(each.mean_score, ".1f"),
            f"{each.compared:,}",
            Bounded(each.mean_error, "+.1f"),
            Bounded(each.mean_absolute_error, ".1f"),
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
