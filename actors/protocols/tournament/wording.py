"""The prompts for answers and ballots, and the reading of their replies."""

from typing import NamedTuple

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.prompts import fill
from peerjury.actors.protocols.reading.ballots import ballot_schema, labels
from peerjury.actors.protocols.steps import evidence_text, readings
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.round import Ballot, QuestionRound
from peerjury.actors.protocols.work import Setup
from peerjury.events.schema import Mark

SCALE = (1, 10)
FLAGS = ("hallucination", "incorrect", "incomplete", "evasive", "off_topic", "unclear", "unsafe")

_QUERY_CHARACTERS = 400  # The most that Tavily takes.


class _ShownAnswer(NamedTuple):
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

    def query(self, round: QuestionRound) -> Prompt:
        return Prompt(" ".join(_text(round).split())[:_QUERY_CHARACTERS])

    def answer(self, round: QuestionRound) -> Prompt:
        text = fill(
            self._setup.templates["answer"],
            question=_text(round),
            category=round.asked and round.asked.category,
            evidence=evidence_text(round.sources),
            date=self._setup.date,
        )
        return Prompt(text)

    def ballot(self, round: QuestionRound, ballot: Ballot) -> Prompt:
        names, named = labels(len(ballot.authors)), ballot.work.mode == "named"
        shown = zip(names, self._texts(round, ballot), ballot.authors, strict=True)
        asker = self._models.get((round.asked and round.asked.asker) or "")
        text = fill(
            self._setup.templates["judge"],
            question=mask(_text(round), asker),
            evidence=evidence_text(round.sources),
            reference=round.asked.reference if round.asked and self._show_references else None,
            answers=[
                _ShownAnswer(name, text, author if named else None) for name, text, author in shown
            ],
            labels=names,
            flags=FLAGS,
            date=self._setup.date,
        )
        return Prompt(text, ballot_schema(names, SCALE, FLAGS))

    def marks(self, round: QuestionRound, ballot: Ballot, reply: str) -> tuple[Mark, ...]:
        """Read a ballot. An answer that the judge passed over gets a mark without a score."""
        texts = self._texts(round, ballot)
        said = zip(ballot.authors, texts, readings(reply, len(texts), SCALE, texts), strict=True)
        return tuple(
            Mark(
                model=author,
                position=place,
                masked=text != round.answers[author],
                anchor=author not in ballot.work.subjects,
                **vars(reading),
            )
            for place, (author, text, reading) in enumerate(said, 1)
        )

    def _texts(self, round: QuestionRound, ballot: Ballot) -> list[str]:
        if ballot.work.mode == "named":
            return [round.answers[author] for author in ballot.authors]
        for author in ballot.authors:
            if author not in round.masked:
                round.masked[author] = mask(round.answers[author], self._models.get(author))
        return [round.masked[author] for author in ballot.authors]


def _text(round: QuestionRound) -> str:
    return (round.asked and round.asked.text) or ""
