"""The warning that secrets were replaced in a run, which is read from their markers."""

from collections import Counter
from collections.abc import Iterator

import pyarrow.compute as pc

from peerjury.events.markers import MARKER, MARKER_START
from peerjury.projections.tables import Tables

_PLACES = (
    ("answers", "text", "model", "answers"),
    ("turns", "text", "model", "answers"),
    ("failures", "message", "model", "errors"),
    ("calls", "message", "model", "errors"),
    ("questions", "text", None, "questions"),
)


def leak_warnings(tables: Tables) -> Iterator[str]:
    found: dict[tuple[str | None, str], tuple[set[str | None], Counter[str]]] = {}
    for table, column, author, kind in _PLACES:
        rows = tables.read(table, [column, "question", *filter(None, [author])])
        # As a pattern, Arrow finds a plain text several times faster.
        marked = rows.filter(pc.match_substring_regex(rows[column], "\\" + MARKER_START))
        for row in marked.to_pylist():
            questions, names = found.setdefault((row.get("model"), kind), (set(), Counter()))
            questions.add(row["question"])
            names.update(MARKER.findall(row[column]))
    for (model, kind), (questions, names) in found.items():
        count = "1 question" if len(questions) == 1 else f"{len(questions):,} questions"
        where = f"the {kind} of {model}, on {count}" if model else f"the text of {count}"
        secrets = ", ".join(name for name, _ in names.most_common(3))
        yield (
            f"A secret leaked into {where} ({secrets}). It was replaced by a marker before it was "
            "logged or judged. Fix the leak, and change the secret if others may have seen it."
        )
