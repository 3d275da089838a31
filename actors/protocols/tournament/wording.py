"""The prompts for answers and ballots, and the reading of their replies."""

from collections.abc import Iterator
from typing import NamedTuple

from peerjury.actors.calls import FUNCTION, Prompt
from peerjury.actors.judges.reading.marks import ScoreReading
from peerjury.actors.judges.reading.pairs import read_pair
from peerjury.actors.judges.reading.shapes import PAIR_SCHEMA, ballot_schema, labels
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.answering import as_written, template_values, templated, with_row
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.rubrics import criteria_of, judged_by, unshown
from peerjury.actors.protocols.steps import evidence_text
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.round import Ballot, QuestionRound
from peerjury.actors.protocols.work import Setup
from peerjury.actors.templates import fill
from peerjury.events.conversation import exchange
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, TurnAnswered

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
        self._spec = spec_of(setup.plan)
        self._pairwise = self._spec.ballot == "pairwise"
        self._template = "judge_pair" if self._pairwise else "judge"

    def query(self, round: QuestionRound) -> Prompt:
        asked = round.asked_or_blank
        text = asked.messages[-1].text if asked.messages else " ".join(asked.turns)
        return Prompt(" ".join((text or asked.text or "").split())[:_QUERY_CHARACTERS])

    def answer(self, round: QuestionRound, author: str) -> Prompt:
        asked, system, date = round.asked_or_blank, self._models[author].system, self._setup.date
        evidence = evidence_text(round.sources)
        is_function = self._models[author].provider == FUNCTION
        if asked.messages or asked.turns or self._spec.as_written or is_function:
            earlier = [reply.text for reply in round.earlier(author)]
            prompt = as_written(asked, system, earlier, evidence=evidence, date=date)
            return with_row(prompt, asked) if is_function else prompt
        template = self._setup.templates["answer"]
        return templated(asked, system, template, evidence=evidence, date=date)

    def reply(self, round: QuestionRound, given: AnswerGiven) -> AnswerGiven | TurnAnswered:
        """Make a turn of a reply, or if it is the last, the whole answer."""
        if turn := round.next_turn(given.model):
            return TurnAnswered.model_validate(
                given.model_dump(exclude={"type"}) | {"turn": turn}, extra="ignore"
            )
        if not (earlier := round.earlier(given.model)):
            return given
        cut = given.truncated or any(reply.truncated for reply in earlier)
        texts = tuple(reply.text for reply in earlier)
        return given.model_copy(update={"earlier": texts, "truncated": cut})

    def ballot(self, round: QuestionRound, ballot: Ballot) -> Prompt:
        names, named = labels(len(ballot.authors)), ballot.work.mode == "named"
        shown = zip(names, self._texts(round, ballot), ballot.authors, strict=True)
        asked = round.asked_or_blank
        whole = exchange(asked)
        text = fill(
            self._setup.templates[self._template],
            template_values(asked),
            **judged_by(self._spec, asked),
            question=self._masked(whole.question, asked.asker or ""),
            evidence=evidence_text(round.sources) if self._spec.show_evidence else "",
            reference=whole.reference if self._spec.show_references else None,
            answers=[
                _ShownAnswer(name, text, author if named else None) for name, text, author in shown
            ],
            labels=names,
            flags=self._spec.flags,
            date=self._setup.date,
        )
        if self._pairwise:
            return Prompt(text, PAIR_SCHEMA)
        spec = self._spec
        return Prompt(text, ballot_schema(names, spec.scale, spec.flags, criteria=spec.criteria))

    def judgment(self, round: QuestionRound, ballot: Ballot, reply: str) -> JudgmentCast:
        """Read a ballot. An answer that the judge passed over gets a mark without a score."""
        texts, more = self._texts(round, ballot), {}
        if self._pairwise:
            more = vars(read_pair(reply, [*texts, exchange(round.asked_or_blank).question]))
            said = [ScoreReading()] * 2
        else:
            said = steps.readings(reply, len(texts), self._spec.scale, texts)
        marks = (
            Mark(
                model=author,
                position=None if ballot.alone else place,
                masked=text != round.answers[author],
                anchor=author not in ballot.work.subjects,
                **vars(reading) | {"criteria": criteria_of(reading, self._spec.criteria)},
            )
            for place, (author, text, reading) in enumerate(
                zip(ballot.authors, texts, said, strict=True), 1
            )
        )
        return steps.judgment(ballot.work, marks, **more)

    def notices(self, *, own_rubrics: bool) -> Iterator[str]:
        yield from unshown(self._setup, self._template, own_rubrics=own_rubrics)
        if self._pairwise and "judge" in self._setup.plan.prompts:
            yield "Pairwise ballots use the template 'judge_pair', so your 'judge' goes unused."
        if self._pairwise and "fixed" in self._spec.modes:
            yield "The mode fixed is left out, since every pair is shown in both orders."

    def _masked(self, text: str, author: str) -> str:
        return mask(text, self._models.get(author), self._setup.masking)

    def _texts(self, round: QuestionRound, ballot: Ballot) -> list[str]:
        if ballot.work.mode == "named":
            return [round.answers[author] for author in ballot.authors]
        for author in ballot.authors:
            if author not in round.masked:
                round.masked[author] = self._masked(round.answers[author], author)
        return [round.masked[author] for author in ballot.authors]
