"""The panel against reference answers and against people."""

from peerjury.projections.truth.fidelity import Fidelity
from peerjury.projections.truth.report import People, References, Truth
from peerjury.report.render.blocks import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    interval,
    number,
)

_MOST_JUDGES = 12
_MEASURES = {
    "right_over_wrong": ("Right over wrong", "How often a right answer was put above a wrong one"),
    "same_verdict": ("Same verdict", "How often the win, tie or loss was the one that people gave"),
    "correlation": ("Correlation", "With people's mean score"),
}


def truth_blocks(truth: Truth | None) -> list[Block]:
    if truth is None:
        return []
    return [
        *(_references(truth.references) if truth.references else []),
        *(_people(truth.people) if truth.people else []),
    ]


def _references(references: References) -> list[Block]:
    blocks: list[Block] = [Heading("Against the reference answers")]
    rows = [
        [
            row.model,
            interval(row.accuracy, ".1%"),
            f"{row.correct:,} of {row.answered:,}",
            f"{row.ungraded:,}",
            number(row.peer_score),
        ]
        for row in references.models
    ]
    if rows:
        unclear = any(row.ungraded for row in references.models)
        note = "An ungraded answer has no clear final statement, and earns no credit." * unclear
        columns = ["Model", "Accuracy", "Correct", "Ungraded", "Peer score"]
        blocks.append(Table(columns, rows, note or None))
    else:
        blocks.append(Paragraph("No answer could be graded."))
    if left_out := references.ungradable_questions:
        reason = "as no number, choice or short text"
        blocks.append(Paragraph(f"References left out, {reason}: {left_out:,}.", warning=True))
    if references.correlation.value is not None:
        pearson, ranks = interval(references.correlation), number(references.rank_correlation)
        blocks.append(Paragraph(f"Peer score against accuracy: r = {pearson}; by rank, {ranks}."))
    return blocks + _fidelity(references.judging)


def _people(people: People) -> list[Block]:
    unmatched = (
        f"People gave {people.judgments:,} judgments, but none on answers that the panel judged "
        "blind. They are matched by question and model."
    )
    blocks = [*_fidelity(people.verdicts), *_fidelity(people.scores)]
    return [Heading("Against people"), *(blocks or [Paragraph(unmatched)])]


def _fidelity(fidelity: Fidelity | None) -> list[Block]:
    if fidelity is None:
        return []
    column, meaning = _MEASURES[fidelity.measure]
    judges = sorted(fidelity.judges, key=lambda row: -(row.agreement.value or 0))
    rows = [["The jury", interval(fidelity.jury, ".3f"), f"{fidelity.cases:,}", ""]] + [
        [row.judge, interval(row.agreement, ".3f"), f"{row.cases:,}", number(row.fitted_weight)]
        for row in judges[:_MOST_JUDGES]
    ]
    more = len(judges) - _MOST_JUDGES
    note = f"{meaning}." + f" {more} more judges are in the JSON report." * (more > 0)
    notes = []
    if fidelity.effective_judges is not None:
        worth = f"{fidelity.effective_judges:.1f}"
        notes.append(f"Here these {len(judges)} judges err like {worth} independent ones.")
    trials = {
        "With fitted weights, on held-out questions": fidelity.fitted,
        "With each judge's two orders averaged": fidelity.without_position,
    }
    notes += [
        f"{name}: {trial.agreement.value:.3f}, a change of {interval(trial.gain, '+.3f')}."
        for name, trial in trials.items()
        if trial and trial.agreement.value is not None
    ]
    table = Table(["Judge", column, "Cases", "Fitted weight"], rows, note)
    return [table, Bullets(notes)] if notes else [table]
