"""What was compared: each contestant's model and system prompt, and the rubric."""

from collections.abc import Iterator

from peerjury.report.cells import Cell, Prose
from peerjury.report.model import Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import clipped, excerpt

_LONGEST = 4000
_BRIEF_PROMPT, _BRIEF_RUBRIC = 80, 180


@topic
def setup(sources: Sources) -> Iterator[Section]:
    found, whole = sources.report.setup, sources.full or sources.tables is not None

    def shown(text: str, brief: int) -> str:
        return clipped(text, _LONGEST) if whole else excerpt(text, brief)

    rows: list[list[Cell]] = [
        [
            each.model,
            each.id,
            each.version or "",
            Prose(shown(each.system, _BRIEF_PROMPT)) if each.system else "",
        ]
        for each in found.contestants
    ]
    columns = ["Name", "Model", "Version", "System prompt"]
    parts: list[Part] = [Table(columns, rows, printed=None if whole else 10).filled()]
    if retired := [each.model for each in found.contestants if each.retired]:
        parts.append(Paragraph(f"Retired, and ranked on earlier answers: {', '.join(retired)}."))
    if found.rubric:
        parts.append(Paragraph(f"Rubric: {shown(found.rubric, _BRIEF_RUBRIC)}"))
    title = "What was compared" if len(rows) > 1 else "What was tested"
    yield Section("setup", title, "", parts, "Setup")
