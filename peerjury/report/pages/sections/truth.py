"""The panel against reference answers and against people."""

from peerjury.projections.truth.report import Truth
from peerjury.report.pages.parts import Part, Point, Scatter, Section, behind
from peerjury.report.render.blocks import interval
from peerjury.report.render.truth import truth_blocks


def truth_section(truth: Truth | None) -> Section:
    parts: list[Part] = [*truth_blocks(truth)]
    points = [
        Point(
            row.model,
            100 * row.accuracy.value,
            row.peer_score,
            f"{row.model}\nAccuracy {interval(row.accuracy, '.1%')}\nScore {row.peer_score:.2f}",
            behind(model=row.model),
        )
        for row in (truth.references.models if truth and truth.references else ())
        if row.accuracy.value is not None and row.peer_score is not None
    ]
    if len(points) > 2:
        parts.insert(1, Scatter("Peer score against accuracy", "Correct, %", "Peer score", points))
    lead = "Whether the judges are right, where something else can tell."
    return Section("truth", "Ground truth", lead, parts)
