"""The steps that protocols have in common: from a reply to a search, an answer or a ballot."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from peerjury.actors.calls import Reply
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.work import Setup, Work
from peerjury.events.base import storable
from peerjury.events.schema import AnswerGiven, EvidenceGathered, JudgmentCast, Mark, Source
from peerjury.events.thinking import without_thinking
from peerjury.events.trimming import answer_fields


def evidence(work: Work, setup: Setup, query: str, reply: Reply) -> EvidenceGathered:
    assert setup.plan.search is not None
    try:
        sources = tuple(map(Source.model_validate, orjson.loads(reply.text)))
    except (ValueError, TypeError):
        raise Unreadable("the search gave no list of results") from None
    return EvidenceGathered(
        work_id=work.id,
        question=work.question or "",
        service=setup.plan.search.service,
        query=query,
        date=setup.date,
        sources=sources,
    )


def evidence_text(sources: Sequence[Source] | None) -> str:
    return "\n\n".join(
        f"[{number}] {source.title} ({source.url}, {source.published or 'undated'})\n{source.text}"
        for number, source in enumerate(sources or (), 1)
    )


def answer(work: Work, reply: Reply) -> AnswerGiven:
    """Read an answer, without the thinking that some servers leave in front of it."""
    said = answer_fields(reply.chat) if reply.chat else {"text": without_thinking(reply.text)}
    if not (text := said.pop("text")).strip():
        raise Unreadable("the reply holds thinking but no answer")
    cut = reply.finish == "length"
    return answer_event(work, storable(text), truncated=cut, context=reply.context, **said)


def answer_event(work: Work, text: str = "", **more: Any) -> AnswerGiven:
    """An answer that is all claims needs no text, since the raw reply is in the call."""
    question = work.question or ""
    return AnswerGiven(
        work_id=work.id, question=question, model=work.model, trial=work.trial, text=text, **more
    )


def judgment(work: Work, marks: Iterable[Mark], **more: Any) -> JudgmentCast:
    """The ballot that settles a piece of work. `more` adds fields, or overrides the work's."""
    fields = {
        key: getattr(work, key) for key in ("question", "role", "mode", "repeat", "experiment")
    }
    return JudgmentCast(work_id=work.id, judge=work.model, marks=tuple(marks), **fields | more)
