"""What a labeller is shown of an item: all that a judge had, and nothing of who wrote it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.actors.protocols.masking import MASK, mask, unlisted_author
from peerjury.actors.protocols.steps import evidence_text
from peerjury.events.conversation import (
    ANSWER_FIELDS,
    attached_to,
    attachments_of,
    exchange,
    question_of,
)
from peerjury.events.messages.types import Attachment
from peerjury.events.schema import AnswerId, Record, SampledItem, Source
from peerjury.events.store import EventStore
from peerjury.projections.scores.coded import answer_ids
from peerjury.projections.tables import Tables, written_answers
from peerjury.report.previews import Preview, Previews

_TRACED_MODEL = re.compile(r'"model"\s*:\s*"(?:[^"\\]|\\.)*"')
_SHORTEST_NAME = 3
"""Masking a model called `a` would spoil "I am a…", and so point at it."""
_AUDIT_RUBRIC = "Are these figures about the model that was named, correct, and well sourced?"


@dataclass(frozen=True)
class BlindItem:
    """The only thing that reaches a page or a sheet. Its id says nothing without the log."""

    id: str
    question: str
    answers: tuple[str, ...]
    rubric: str
    reference: str
    sources: str
    attachments: tuple[Attachment, ...] = ()
    store: EventStore | None = None

    def previews(self) -> list[Preview]:
        """Load its attachments, which are not kept in memory."""
        return Previews(self.store, math.inf)(self.attachments)


def blind_items(tables: Tables, items: Sequence[SampledItem]) -> Iterator[BlindItem]:
    wanted = pc.field("question").isin(pa.array({item.question for item in items}, pa.string()))
    asked = {row["question"]: row for row in tables.read("questions").filter(wanted).to_pylist()}
    found = {row["question"]: row for row in tables.read("evidence").filter(wanted).to_pylist()}
    written = written_answers(tables, [*ANSWER_FIELDS, "claims", "cited"]).filter(wanted)
    answers = dict(zip(answer_ids(written)[::-1], written.to_pylist()[::-1], strict=True))
    specs, judged = {spec.name: spec for spec in tables.plan.models}, tables.plan.judged

    def masked(text: str, name: str | None) -> str:
        if name not in specs and name and len(name.strip()) >= _SHORTEST_NAME:
            specs[name] = unlisted_author(name)
        # Some models start every reply with a space, which would give them away.
        return mask(text, specs.get(name or "")).strip()

    for item in items:
        question = question_of(asked.get(item.question, {"question": item.question}))
        given = [answers[AnswerId(item.question, model, item.trial)] for model in item.models]
        whole = [exchange(question, _shown(answer), hide_thinking=True) for answer in given]
        audit = bool(given[0]["claims"])
        criteria = (f"{name}: {text}" if text else name for name, text in judged.criteria.items())
        rubric = [_AUDIT_RUBRIC] if audit else [judged.rubric, question.rubric, *criteria]
        sources = [Source(**each) for each in found.get(item.question, {}).get("sources", ())]
        yield BlindItem(
            item.id,
            f"Report on {item.question}." if audit else masked(whole[0].question, question.asker),
            tuple(masked(each.answer, by) for each, by in zip(whole, item.models, strict=True)),
            "\n".join(filter(None, rubric)),
            whole[0].reference or "",
            evidence_text(sources),
            attachments_of(question, *map(attached_to, given)),
            tables.store,
        )


def _shown(answer: Record) -> Record:
    """An audit's report is shown as its claims, since its text holds the evaluator's own totals."""
    if answer["claims"]:
        rated = [f"Model rated: {answer['cited']}"] if answer["cited"] else []
        return {"text": "\n".join([*rated, *map(_claim, answer["claims"])])}
    # The old layout of traces shows every key of a message, even its author's name.
    if answer["old_trace"] and not answer["messages"]:  # Its shape is not known.
        return answer | {"text": _TRACED_MODEL.sub(f'"model": "{MASK}"', answer["text"])}
    return answer | {"old_trace": False}


def _claim(claim: Record) -> str:
    notes = filter(None, map(claim.get, ("denominator", "label", "cited", "source", "as_of")))
    return "; ".join([f"{claim['metric']}: {claim['value'] or 'no value'}", *notes])
