"""A jury's items as a reviewer meets them: grouped, and each with the texts that it is about."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.conversation import (
    ANSWER_FIELDS,
    Exchange,
    attached_to,
    attachments_of,
    exchange,
    question_of,
)
from peerjury.events.schema import AnswerId, QuestionAsked, Record
from peerjury.projections.jury.verdicts import Verdict, most_disputed
from peerjury.projections.scores.coded import answer_ids
from peerjury.projections.tables import Tables
from peerjury.report.cells import Badge
from peerjury.report.charts import Case
from peerjury.report.previews import MAX_BYTES_IN_A_LIST, Previews

CASES_AT_ONCE = 30
GROUPS = {
    "waiting": "Waiting for review, most disputed first",
    "decided": "Decided by people, latest first",
    "settled": "Settled, lowest first",
    "pending": "Not judged yet",
}

TEXT_BUDGET = 500_000
"""The characters that one list of cases holds whole."""


def grouped(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    """Sort every verdict into one of the `GROUPS`."""
    decided = [(each.decision.seq, each) for each in verdicts if each.decision]
    settled = (each for each in verdicts if each.settled_by and not each.decision)
    return {
        "waiting": most_disputed(verdicts),
        "decided": [each for _, each in sorted(decided, key=lambda pair: -pair[0])],
        "settled": sorted(settled, key=lambda each: each.score or 0),
        "pending": [each for each in verdicts if each.pending],
    }


def status(verdict: Verdict) -> Badge:
    if verdict.settled_by == "fallback":
        return Badge(f"replaced by {verdict.fallback}'s answer")
    if verdict.settled_by:
        return Badge(f"settled by {verdict.settled_by}", "good")
    return Badge("not judged yet") if verdict.pending else Badge("needs review", "bad")


def items_address(run: str, **wanted: str) -> str:
    """Return the address of a served run's items. `wanted` narrows them down."""
    query = urlencode({name: value for name, value in wanted.items() if value})
    return f"{run}/items{'?' if query else ''}{query}"


def item_address(run: str, verdict: Verdict) -> str:
    trial = str(verdict.trial or "")
    return items_address(run, question=verdict.question, model=verdict.model, trial=trial)


def exchanges(tables: Tables, items: set[AnswerId]) -> dict[AnswerId, Exchange]:
    """Return what was asked and answered in each item, with every turn and tool call."""
    return {item: exchange(*each) for item, each in item_rows(tables, items).items()}


def item_rows(tables: Tables, items: set[AnswerId]) -> dict[AnswerId, tuple[QuestionAsked, Record]]:
    """Return each item's question, and its row of `answers`, which is empty if it has none."""
    about = pc.field("question").isin(pa.array({item.question for item in items}, pa.string()))
    asked = {row["question"]: row for row in tables.read("questions").filter(about).to_pylist()}
    given = tables.read("answers", [*AnswerId._fields, "role", *ANSWER_FIELDS]).filter(about)
    rows = zip(answer_ids(given), given.to_pylist(), strict=True)
    answers = {item: row for item, row in reversed([*rows]) if row["role"] != "arbiter"}
    return {
        item: (question_of(asked.get(item[0], {"question": item[0]})), answers.get(item, {}))
        for item in items
    }


def cases(
    tables: Tables, verdicts: Sequence[Verdict], run: str | None, room: float = TEXT_BUDGET
) -> Iterator[Case]:
    """`run` is the run's address, where it is served."""
    said, left = item_rows(tables, {each.id for each in verdicts}), room
    previews = Previews(tables.store, MAX_BYTES_IN_A_LIST if room == TEXT_BUDGET else room)
    for each in verdicts:
        asked, given = said[each.id]
        question, answer, reference = exchange(asked, given)
        titled = (
            ("The task", question),
            ("The answer", answer),
            ("The reference answer", reference),
            ("The fallback's answer", each.fallback_answer),
        )
        texts = [(title, text) for title, text in titled if text]
        size = sum(len(text) for _, text in texts)
        size += sum(len(one.reason or "") for one in each.opinions)
        size += sum(len(one.reason or "") for one in each.rulings)
        if whole := size <= left:
            left -= size
        href = item_address(run, each) if run else None
        attached = previews(attachments_of(asked, attached_to(given)))
        yield Case(each, status(each), texts, whole, href, attached)
