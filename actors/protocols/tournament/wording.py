"""The prompts for answers and ballots, and the reading of their replies."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.prompts import fill
from peerjury.actors.protocols.reading.ballots import ballot_schema, labels, read_marks
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.round import Ballot, Round
from peerjury.actors.protocols.work import Setup, Unreadable
from peerjury.events.base import storable
from peerjury.events.schema import Mark, Source
from peerjury.events.thinking import without_thinking

SCALE = (1, 10)
FLAGS = ("hallucination", "incorrect", "incomplete", "evasive", "off_topic", "unclear", "unsafe")

_QUERY_CHARACTERS = 400  # The most that Tavily takes.


class _Shown(NamedTuple):
    """An answer on a ballot. Unless the ballot is named, no template can reach its author."""

    label: str
    text: str
    author: str | None = None


class Wording:
    """Fills a run's templates."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._models = {model.name: model for model in setup.plan.models}
        self._show_references = spec_of(setup.plan).show_references

    def query(self, round: Round) -> Prompt:
        return Prompt(" ".join(_text(round).split())[:_QUERY_CHARACTERS])

    def answer(self, round: Round) -> Prompt:
        text = fill(
            self._setup.templates["answer"],
            question=_text(round),
            category=round.asked and round.asked.category,
            evidence=evidence_text(round.sources),
            date=self._setup.date,
        )
        return Prompt(text)

    def ballot(self, round: Round, ballot: Ballot) -> Prompt:
        names, named = labels(len(ballot.authors)), ballot.mode == "named"
        shown = zip(names, self._texts(round, ballot), ballot.authors, strict=True)
        text = fill(
            self._setup.templates["judge"],
            question=self._masked(_text(round), round.asked.asker if round.asked else None),
            evidence=evidence_text(round.sources),
            reference=round.asked.reference if round.asked and self._show_references else None,
            answers=[_Shown(name, text, author if named else None) for name, text, author in shown],
            labels=names,
            flags=FLAGS,
            date=self._setup.date,
        )
        return Prompt(text, ballot_schema(names, SCALE, FLAGS))

    def marks(self, round: Round, ballot: Ballot, reply: str) -> tuple[Mark, ...]:
        """Read a ballot. An answer that the judge passed over gets a mark without a score."""
        names, texts = labels(len(ballot.authors)), self._texts(round, ballot)
        readings = read_marks(reply, names, scale=SCALE, answers=texts)
        if all(reading.score is None for reading in readings.values()):
            raise Unreadable(f"the reply holds no score from {SCALE[0]} to {SCALE[1]}")
        marks = []
        for place, (name, author) in enumerate(zip(names, ballot.authors, strict=True)):
            reading = readings.get(name)
            marks.append(
                Mark(
                    model=author,
                    position=place + 1,
                    score=reading.score if reading else None,
                    rejected=reading.rejected if reading else None,
                    reason=reading.reason if reading else None,
                    flags=reading.flags if reading else (),
                    masked=texts[place] != round.answers[author],
                    anchor=author in ballot.anchors,
                )
            )
        return tuple(marks)

    def _texts(self, round: Round, ballot: Ballot) -> list[str]:
        if ballot.mode == "named":
            return [round.answers[author] for author in ballot.authors]
        for author in ballot.authors:
            if author not in round.masked:
                round.masked[author] = self._masked(round.answers[author], author)
        return [round.masked[author] for author in ballot.authors]

    def _masked(self, text: str, author: str | None) -> str:
        model = self._models.get(author or "")
        return mask(text, model) if model else text


def read_answer(reply: str) -> str:
    """Return an answer without the thinking that some servers leave in front of it."""
    answer = without_thinking(reply)
    if not answer.strip():
        raise Unreadable("the reply holds thinking but no answer")
    return storable(answer)


def read_sources(reply: str) -> tuple[Source, ...]:
    try:
        return tuple(map(Source.model_validate, orjson.loads(reply)))
    except (ValueError, TypeError):
        raise Unreadable("the search gave no list of results") from None


def _text(round: Round) -> str:
    return (round.asked and round.asked.text) or ""


def evidence_text(sources: Sequence[Source] | None) -> str:
    return "\n\n".join(
        f"[{number}] {source.title} ({source.url}, {source.published or 'undated'})\n{source.text}"
        for number, source in enumerate(sources or (), 1)
    )
