"""Questions that differ only in their ids, and so are no independent evidence."""

from bisect import insort
from collections import Counter, defaultdict

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.tables import Tables

_ASKED = (
    *("text", "system", "context", "reference", "rubric", "user_scenario"),
    *("messages", "turns", "tools", "attachments", "metadata"),
)


def copied_questions(tables: Tables) -> tuple[int, int] | None:
    """Return the number of questions and of different ones, if at least half are copies.

    A jury is left out: the same request from two users is two samples of its traffic. So is one
    text for all questions, which is an instruction whose input the log lacks.
    """
    if (key := ("copies", "")) not in tables.derived:
        tables.derived[key] = _asked_alike(tables)
    counts = tables.derived[key]["copies"].to_numpy()
    return (int(counts.sum()), len(counts)) if 0 < 2 * len(counts) <= counts.sum() else None


def _given_answers(tables: Tables) -> dict[str, list[str]] | None:
    """A table's answers may rest on columns that the log lacks, so a copy must repeat them too."""
    if "answer" in tables.read("calls", ["step"])["step"].unique().to_pylist():
        return None
    found: dict[str, list[str]] = defaultdict(list)
    for row in tables.read("answers", ["question", "text"]).to_pylist():
        insort(found[row["question"]], row["text"] or "")
    return found


def _asked_alike(tables: Tables) -> pa.Table:
    """Count the copies of each question. Where the texts rule that out, return no rows."""
    texts, asked = tables.read("questions", ["text"])["text"].drop_null(), {}
    if tables.kind != "jury" and 1 < pc.count_distinct(texts).as_py() <= len(texts) / 2:
        rows = tables.read("questions", ["question", *_ASKED]).filter(pc.field("text").is_valid())
        given = _given_answers(tables)
        for row in rows.to_pylist():
            name = row.pop("question")
            asked[name] = orjson.dumps([row, given if given is None else given.get(name, name)])
    return pa.table({"copies": pa.array(Counter(asked.values()).values(), pa.int64())})
