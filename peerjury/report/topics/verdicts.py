"""A jury's verdicts, with the queue for people first."""

from collections.abc import Iterator, Sequence

from peerjury.projections.jury.verdicts import JurySummary, Verdict
from peerjury.report.cases import (
    CASES_AT_ONCE,
    GROUPS,
    cases,
    grouped,
    item_address,
    items_address,
    status,
)
from peerjury.report.cells import Bounded, Cell, Link, behind
from peerjury.report.charts import PageLink, Point, Scatter
from peerjury.report.model import Detail, Fold, Heading, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, number, with_trial

_MOST_ROWS = 1_000


@topic
def verdicts(sources: Sources) -> Iterator[Section]:
    every, summary = sources.report.verdicts, sources.report.jury
    if summary is None:
        return
    groups = grouped(every)
    listed = [each for group in groups.values() for each in group][:_MOST_ROWS]
    finder = [PageLink("Find any item", items_address(sources.address))] if sources.address else []
    parts: list[Part] = [
        *([] if sources.tables else [tally(summary)]),  # A page's tiles have these figures.
        *finder,
        *(OnPage(_cases(sources, name, group)) for name, group in groups.items()),
        OnPage(_spread(listed, summary)),
        Fold(
            "Every verdict as a table", [_table(listed, len(every), sources.address)], printed=True
        ),
        *jurors(summary),
    ]
    lead = (
        "Where the jurors diverge, an item waits for a person. Open one for the jurors' reasons "
        "and their theories of what went wrong."
    )
    yield Section("verdicts", "Verdicts", lead, parts)


def short_score(score: float | None) -> str:
    return MISSING if score is None else f"{round(score, 2):g}"


def tally(summary: JurySummary) -> Paragraph:
    low, high = summary.scale
    pending = f"Waiting for the jury: {summary.pending:,}. " if summary.pending else ""
    return Paragraph(
        f"Items: {summary.items:,}. Requiring review: {summary.waiting:,}. {pending}"
        f"Decided by people: {summary.decided:,}. Unjudged: {summary.unjudged:,}. "
        f"Mean score: {number(summary.mean_score, '.1f')}, on a scale of {low:g} to {high:g}."
    )


def _cases(sources: Sources, group: str, verdicts: Sequence[Verdict]) -> Iterator[Part]:
    if sources.tables is None or not verdicts:
        return
    yield Heading(GROUPS[group])
    yield from cases(sources.tables, verdicts[:CASES_AT_ONCE], sources.address)
    if (more := len(verdicts) - CASES_AT_ONCE) <= 0:
        return
    if sources.address:
        yield PageLink(f"And {more:,} more", items_address(sources.address, group=group, page="2"))
    else:
        yield Paragraph(f"And {more:,} more, each of which `peerjury serve` can open.")


def _spread(verdicts: Sequence[Verdict], summary: JurySummary) -> Iterator[Scatter]:
    points = [
        Point(
            each.question,
            each.jury_score,
            each.score_variance,
            f"{each.question}, by {with_trial(each.model, each.trial)}\n"
            f"Score {each.jury_score:.1f}, variance {each.score_variance:.1f}",
            behind(question=each.question, model=each.model),
            strong=each.waits,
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


def _table(verdicts: Sequence[Verdict], total: int, address: str | None) -> Table:
    def link(verdict: Verdict) -> Link:
        item = {"question": verdict.question, "model": verdict.model}
        return Link(verdict.question, item_address(address, verdict) if address else behind(**item))

    rows: list[list[Cell]] = [
        [
            link(each),
            with_trial(each.model, each.trial),
            short_score(each.score),
            number(each.score_variance),
            number(each.reasoning_consensus),
            ", ".join(each.divergent_categories),
            status(each),
            _why(each) if each.waits else "",
        ]
        for each in verdicts
    ]
    columns = ["Item", "Model", "Score", "Variance", "Consensus", Detail("Divergent on")]
    waiting = any(each.waits for each in verdicts)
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
