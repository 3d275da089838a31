"""A language model as a judge, with one class for each form of ballot."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile, zip_longest
from typing import Any, NamedTuple

from peerjury.actors.calls import Message, Prompt
from peerjury.actors.judges.judge import Ballot, Decision, DisputeBallot, Judge, NamedBallot, Score
from peerjury.actors.judges.reading.ballots import read_marks, why_unscored
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.judges.reading.marks import ScoreReading
from peerjury.actors.judges.reading.pairs import read_pair
from peerjury.actors.judges.reading.shapes import PAIR_SCHEMA, ballot_schema, labels
from peerjury.actors.templates import fill
from peerjury.events.messages.types import Attachment, Part
from peerjury.events.plan.judging import JudgedSection, spelling
from peerjury.events.plan.jury import JurySpec, category_name
from peerjury.events.schema import Criterion


class ShownAnswer(NamedTuple):
    """An entry of a template's `answers`. Only a named ballot gives it an author."""

    label: str
    text: str
    author: str | None = None


@dataclass(frozen=True)
class ModelJudge(Judge):
    """Fills a template with a ballot and with the plan's rubric, criteria and scale."""

    template: str
    spec: JudgedSection
    date: str = ""

    def prompt(self, ballot: Ballot) -> Prompt:
        text, schema = self._text(ballot), self._schema(labels(len(ballot.answers)))
        return Prompt(with_attachments(text, ballot.attachments), schema)

    def prefix_ends(self, ballot: Ballot) -> tuple[int, int]:
        # Each part ends where the prompt first differs from one without the later parts.
        text = self._text(ballot)
        no_question, no_answers = self._text(Ballot()), self._text(replace(ballot, answers=()))
        return _shared_lines(text, no_question), _shared_lines(text, no_answers)

    @abstractmethod
    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the JSON schema of the reply, for answers with these labels."""

    def _text(self, ballot: Ballot) -> str:
        low, high = (f"{end:g}" for end in self.spec.scale)
        common = {
            "rubric": self.spec.rubric,
            "own_rubric": ballot.own_rubric,
            "criteria": [*self.spec.criteria.items()],
            "low": low,
            "high": high,
            "date": self.date,
            "question": ballot.question,
            "reference": ballot.reference,
        }
        return fill(self.template, ballot.row, **common | self._values(ballot))

    def _values(self, ballot: Ballot) -> dict[str, object]:
        """Return the template variables that depend on the form of ballot."""
        names = labels(len(ballot.answers))
        authors = ballot.authors[: len(names)] if isinstance(ballot, NamedBallot) else ()
        return {
            "answers": [ShownAnswer(*each) for each in zip_longest(names, ballot.answers, authors)],
            "labels": names,
            "evidence": ballot.evidence,
            "flags": self.spec.flags,
        }


class PairJudge(ModelJudge):
    """Says which of two answers is better."""

    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        return PAIR_SCHEMA

    def read(self, ballot: Ballot, reply: str) -> Decision:
        choice = read_pair(reply, [*ballot.answers, ballot.question])
        return Decision([Score(), Score()], choice.winner, choice.reason)


class ScoreJudge(ModelJudge):
    """Scores each of one or more answers."""

    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        return ballot_schema(names, self.spec.scale, self.spec.flags, criteria=self.spec.criteria)

    def read(self, ballot: Ballot, reply: str) -> Decision:
        return Decision(self._scores(reply, len(ballot.answers), ballot.answers))

    def _scores(self, reply: str, count: int, untrusted: Sequence[str]) -> list[Score]:
        """Read `count` scores, without any that was copied from an `untrusted` text.

        At least one answer must have a verdict. One that the judge passed over gets no score.
        """
        names, scale = labels(count), self.spec.scale
        said = read_marks(reply, names, scale=scale, answers=untrusted)
        if not any(reading.is_verdict for reading in said.values()):
            raise why_unscored(reply, names, scale, untrusted)
        return [
            Score(r.score, r.rejected, r.reason, r.flags, criteria_of(r, self.spec.criteria))
            for r in (said.get(name, ScoreReading()) for name in names)
        ]


@dataclass(frozen=True)
class JurorJudge(ScoreJudge):
    """Scores one answer, and names its failure categories."""

    spec: JurySpec

    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        spec, key = self.spec, "failure_categories"
        return ballot_schema(
            names, spec.scale, [*spec.taxonomy], flags_key=key, criteria=spec.criteria
        )

    def _values(self, ballot: Ballot) -> dict[str, object]:
        return {
            "question": ballot.question or None,
            "answer": "".join(ballot.answers),
            "category": ballot.category,
            "categories": self.spec.taxonomy,
        }

    def read(self, ballot: Ballot, reply: str) -> Decision:
        (score,) = self._scores(reply, 1, [*ballot.answers, ballot.request])
        cited = tuple(dict.fromkeys(map(category_name, score.flags)))
        return Decision([score._replace(flags=cited)])


class ArbiterJudge(ScoreJudge):
    """Scores the answers of a dispute. A ruling that leaves one out is unreadable."""

    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        return ballot_schema(names, self.spec.scale, criteria=self.spec.criteria)

    def _values(self, ballot: Ballot) -> dict[str, object]:
        assert isinstance(ballot, DisputeBallot)
        return super()._values(ballot) | {
            "rubric": ballot.rubric,
            "question": ballot.question or None,
            "opinions": ballot.opinions,
            "rulings": ballot.rulings,
            "chair": ballot.chair,
            "side": ballot.side,
            "arguments": ballot.arguments,
        }

    def read(self, ballot: Ballot, reply: str) -> Decision:
        count = len(ballot.answers)
        scores = self._scores(reply, count, [text for text in ballot.answers if text])
        if any(each.score is None for each in scores):
            raise Unreadable(f"The reply lacks a valid score for {' or '.join(labels(count))}.")
        return Decision([each._replace(flags=()) for each in scores])


def with_attachments(text: str, attachments: Sequence[Attachment]) -> list[Message]:
    """Put attachments before a text, each under the note by which the text refers to it."""
    parts = [part for each in attachments for part in (Part(text=each.note), Part(attachment=each))]
    return [Message("user", text, (*parts, Part(text=text)) if parts else ())]


def criteria_of(reading: ScoreReading, names: Iterable[str]) -> tuple[Criterion, ...]:
    """Return the criteria that were asked for and validly scored. No other gets a value."""
    if not reading.is_verdict or not reading.criteria:
        return ()
    given = dict(reading.criteria)
    return tuple(
        Criterion(name=name, value=given[key]) for name in names if (key := spelling(name)) in given
    )


def _shared_lines(text: str, other: str) -> int:
    """Return the length of the lines that both texts start with, without trailing blank ones."""
    pairs = zip(text.split("\n"), other.split("\n"), strict=False)
    shared = "\n".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return len(shared.rstrip("\n"))
