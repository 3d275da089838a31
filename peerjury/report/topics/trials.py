"""pass@k and pass^k, and the questions whose trials or judges differ."""

from collections.abc import Iterator, Sequence

from peerjury.projections.extras import trials as found
from peerjury.report.cells import Bounded, Cell, Link, behind
from peerjury.report.model import Heading, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import sentences

_SHOWN_K = (1, 2, 3, 4, 5, 8, 10, 20, 50)


@topic
def trials(sources: Sources) -> Iterator[Section]:
    report = sources.report
    if (summary := report.extra(found.consistency)) is None:
        return
    if summary.pass_score is None:
        low, high = report.scale
        lead = (
            f"For pass@k and pass^k, set the rule pass_score to a score from {low:g} to {high:g}."
        )
        yield Section("trials", "Trials", lead, [])
        return
    rates = report.extra(found.trials)
    most = {each.model: each.k for each in rates}
    rows: list[list[Cell]] = [
        [each.model, str(each.k), Bounded(each.pass_any, ".0%"), Bounded(each.pass_all, ".0%")]
        for each in rates
        if each.k in (*_SHOWN_K, most[each.model])
    ]
    missing = ", ".join(f"{model} {count:,}" for model, count in summary.missing.items())
    note = sentences(
        "pass@k is the chance that at least one of k trials passes, and pass^k that all do.",
        missing and f"Trials with no result count as not passed: {missing}.",
    )
    parts: list[Part] = [
        Table(["Model", "k", "pass@k [95%]", "pass^k [95%]"], rows, note, printed=40),
        *_listed(
            "Flaky questions", "The model passed some trials and failed others.", summary.flaky
        ),
        *_listed(
            "Questions on which judges disagree",
            "Some judges passed a trial that others did not.",
            summary.judges_disagree,
        ),
    ]
    lead = (
        "Each question was tried several times. "
        f"A trial passes at a score of {summary.pass_score:g}."
    )
    yield Section("trials", "Trials", lead, parts)


def _listed(title: str, note: str, questions: Sequence[found.QuestionTrials]) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [
            Link(each.question, behind(question=each.question, model=each.model)),
            each.model,
            f"{each.passed} of {each.trials}",
        ]
        for each in questions[:200]
    ]
    if rows:
        yield Heading(f"{title} ({len(questions):,})")
        yield Table(["Id", "Model", "Trials passed"], rows, note, printed=5, shown=10)
