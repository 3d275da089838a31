"""The panel against reference answers and against people."""

from collections.abc import Iterator

from peerjury.projections.truth.best_panel import BestPanel, figure_spec
from peerjury.projections.truth.fidelity import Fidelity
from peerjury.projections.truth.report import People, References, Truth
from peerjury.report.cells import Bounded, Cell, behind
from peerjury.report.charts import Point, Scatter
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import dollars, interval, number

_MOST_JUDGES = 12
MEASURES = {
    "right_over_wrong": ("Right over wrong", "How often a right answer was put above a wrong one"),
    "same_verdict": ("Same verdict", "How often the win, tie or loss was the one that people gave"),
    "correlation": ("Correlation", "With people's mean score"),
}


@topic
def ground_truth(sources: Sources) -> Iterator[Section]:
    lead = "Whether the judges are right, where something else can tell."
    yield Section("truth", "Ground truth", lead, truth_parts(sources.report.truth))


def truth_parts(truth: Truth | None) -> list[Part]:
    return [
        *(_best_panel(truth.best_panel) if truth and truth.best_panel else ()),
        *(_references(truth.references) if truth and truth.references else ()),
        *(_people(truth.people) if truth and truth.people else ()),
    ]


def _best_panel(best: BestPanel) -> Iterator[Part]:
    if not best.left_out:
        return
    spec, every = figure_spec(best.measure), f"All {len(best.judges) + len(best.left_out)} judges"
    rows: list[list[Cell]] = [
        [", ".join(best.judges), Bounded(best.agreement, spec), dollars(best.usd_per_answer)],
        [every, Bounded(best.whole_agreement, spec), dollars(best.whole_usd_per_answer)],
    ]
    note = (
        f"Against {best.chosen_by}, on {best.questions:,} questions. Each was measured with judges "
        "that were chosen on other questions."
    )
    yield Heading("Fewer judges")
    yield Table(["Judges", MEASURES[best.measure][0], "Cost an answer"], rows, note)


def _references(references: References) -> Iterator[Part]:
    yield Heading("Against the reference answers")
    yield from _chart(references)
    rows: list[list[Cell]] = [
        [
            row.model,
            Bounded(row.accuracy, ".1%"),
            f"{row.correct:,} of {row.answered + row.failed:,}",
            f"{row.ungraded:,}",
            number(row.peer_score),
        ]
        for row in references.models
    ]
    unclear = any(row.ungraded for row in references.models)
    note = (
        "An ungraded answer has no clear final statement, and earns no credit." if unclear else ""
    )
    if any(row.failed for row in references.models):
        note = f"{note} A model's own failures count as wrong answers.".strip()
    columns = ["Model", "Accuracy", "Correct", "Ungraded", "Peer score"]
    yield Table(columns, rows, note) if rows else Paragraph("No answer could be graded.")
    if formulas := references.unread_formulas:
        advice = (
            "They earn no credit, and a question whose reference is a formula is left out. "
            "Run pip install 'peerjury[math]', and report again."
        )
        yield Paragraph(
            f"Answers ungraded for their formulas: {formulas:,}. {advice}", warning=True
        )
    if left_out := references.ungradable_questions:
        reason = "as no number, formula, choice or short text"
        yield Paragraph(f"References left out, {reason}: {left_out:,}.", warning=True)
    if references.correlation.low is not None:
        pearson, ranks = interval(references.correlation), number(references.rank_correlation)
        yield Paragraph(f"Peer score against accuracy: r = {pearson}; by rank, {ranks}.")
    yield from _fidelity(references.judging)


def _chart(references: References) -> Iterator[Scatter]:
    points = [
        Point(
            row.model,
            100 * row.accuracy.value,
            row.peer_score,
            f"{row.model}\nAccuracy {interval(row.accuracy, '.1%')}\nScore {row.peer_score:.2f}",
            behind(model=row.model),
        )
        for row in references.models
        if row.accuracy.value is not None and row.peer_score is not None
    ]
    if len(points) > 2:
        yield Scatter("Peer score against accuracy", "Correct, %", "Peer score", points)


def _people(people: People) -> list[Part]:
    unmatched = (
        f"People gave {people.judgments:,} judgments, but none on answers that the panel judged "
        "blind. They are matched by question and model."
    )
    parts = [*_fidelity(people.verdicts, people.decided), *_fidelity(people.scores)]
    return [Heading("Against people"), *(parts or [Paragraph(unmatched)])]


def _fidelity(fidelity: Fidelity | None, decided: Fidelity | None = None) -> Iterator[Part]:
    if fidelity is None:
        return
    column, meaning = MEASURES[fidelity.measure]
    spec = ".3f" if fidelity.measure == "correlation" else ".1%"
    judges = sorted(fidelity.judges, key=lambda row: -(row.agreement.value or 0))
    beside: dict[str | None, Cell] = {}
    if decided and decided.cases < fidelity.cases:
        beside = {row.judge: Bounded(row.agreement, spec) for row in decided.judges}
        beside[None] = Bounded(decided.jury, spec)
        meaning += (
            f". Decided: how often the side was theirs, a tie as half, on the {decided.cases:,} "
            "that they did not tie"
        )
    rows: list[list[Cell]] = [
        ["The jury", Bounded(fidelity.jury, spec), beside.get(None, ""), f"{fidelity.cases:,}", ""]
    ]
    rows += (
        [
            row.judge,
            Bounded(row.agreement, spec),
            beside.get(row.judge, ""),
            f"{row.cases:,}",
            number(row.fitted_weight),
        ]
        for row in judges[:_MOST_JUDGES]
    )
    columns = ["Judge", column, "Decided", "Cases", "Fitted weight"]
    yield Table(columns, rows, f"{meaning}.", len(judges[_MOST_JUDGES:])).filled()
    notes = []
    if fidelity.effective_judges is not None:
        worth = f"{fidelity.effective_judges:.1f}"
        notes.append(f"Here these {len(judges)} judges err like {worth} independent ones.")
    trials = {
        "With fitted weights, on held-out questions": fidelity.fitted,
        "With each judge's two orders averaged": fidelity.without_position,
    }
    notes += [
        f"{name}: {trial.agreement.value:{spec}}, a change of {interval(trial.gain, '+' + spec)}."
        for name, trial in trials.items()
        if trial and trial.agreement.value is not None
    ]
    yield Bullets(notes)
