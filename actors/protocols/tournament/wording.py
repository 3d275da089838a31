"""The prompts for answers and ballots, and the reading of their replies."""

from dataclasses import replace

from peerjury.actors.calls import FUNCTION, Prompt
from peerjury.actors.judges.judge import Ballot
from peerjury.actors.protocols.answering import as_written, templated, with_row
from peerjury.actors.protocols.ballots import Entry, ballot_on, judges_of, judgment
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.steps import evidence_text
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.round import Round
from peerjury.actors.protocols.work import Setup, Work
from peerjury.events.conversation import exchange
from peerjury.events.schema import AnswerGiven, JudgmentCast, QuestionAsked, TurnAnswered

_QUERY_CHARACTERS = 400  # The most that Tavily takes.


class Wording:
    """Builds a round's prompts, and turns their replies into events."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._models = {model.name: model for model in setup.plan.models}
        self._spec = spec_of(setup.plan)
        self._judges = judges_of(setup)

    def query(self, round: Round) -> Prompt:
        asked = round.asked
        text = asked.messages[-1].text if asked.messages else " ".join(asked.turns)
        return Prompt(" ".join((text or asked.text or "").split())[:_QUERY_CHARACTERS])

    def answer(self, round: Round, author: str) -> Prompt:
        asked, system, date = round.asked, self._models[author].system, self._setup.date
        evidence = evidence_text(round.question.sources)
        is_function = self._models[author].provider == FUNCTION
        if dialogue := round.dialogue(author):
            asked = dialogue.for_contestant()
        if asked.messages or asked.turns or asked.tools or self._spec.as_written or is_function:
            earlier = [reply.text for reply in round.earlier(author)]
            prompt = as_written(asked, system, earlier, evidence=evidence, date=date)
            if not is_function:
                return prompt
            prompt = with_row(prompt, asked)
            trial = {"trial": round.trial} if self._spec.trials > 1 else {}
            return replace(prompt, row={**(prompt.row or {}), **trial})
        template = self._setup.templates["answer"]
        return templated(asked, system, template, evidence=evidence, date=date)

    def reply(self, round: Round, given: AnswerGiven) -> AnswerGiven | TurnAnswered:
        """Make a turn of a reply, or if it is the last, the whole answer."""
        if dialogue := round.dialogue(given.model):
            return dialogue.after_contestant(given, self._spec.max_turns)
        if turn := round.next_turn(given.model):
            # A turn is kept as text, so any tool calls in it are written out.
            said = given.model_copy(update={"context": None})
            text = exchange(QuestionAsked(question=given.question), said).answer
            fields = given.model_dump(exclude={"type", "messages", "tools"})
            return TurnAnswered.model_validate(
                fields | {"turn": turn, "text": text}, extra="ignore"
            )
        if not (earlier := round.earlier(given.model)):
            return given
        cut = given.truncated or any(reply.truncated for reply in earlier)
        texts = tuple(reply.text for reply in earlier)
        contexts = dict.fromkeys([*(reply.context for reply in earlier), given.context])
        context = "\n\n".join(filter(None, contexts)) or None
        return given.model_copy(update={"earlier": texts, "truncated": cut, "context": context})

    def ballot_prompt(self, round: Round, work: Work) -> Prompt:
        return self._judges[work.model].prompt(self._ballot(round, work))

    def prefix_ends(self, round: Round, work: Work) -> tuple[int, int]:
        return self._judges[work.model].prefix_ends(self._ballot(round, work))

    def judgment(self, round: Round, work: Work, reply: str) -> JudgmentCast:
        ballot, assigned = self._ballot(round, work), round.assigned[work.id]
        entries = (
            Entry(
                author,
                round.trial,
                position=None if assigned.alone else place + 1,
                masked=ballot.answers[place] != round.answers[author],
                anchor=author not in work.subjects,
            )
            for place, author in enumerate(assigned.authors)
        )
        return judgment(work, entries, self._judges[work.model].read(ballot, reply))

    def _ballot(self, round: Round, work: Work) -> Ballot:
        authors, named = round.assigned[work.id].authors, work.mode == "named"
        for author in () if named else authors:
            if author not in round.masked:
                round.masked[author] = self._masked(round.answers[author], author)
        texts = [(round.answers if named else round.masked)[author] for author in authors]
        attached = (each for author in authors for each in round.attached.get(author, ()))
        shown = authors if named else ()
        ballot = ballot_on(self._setup.plan, round.asked, texts, shown, attached)
        return replace(
            ballot,
            question=self._masked(ballot.question, round.asked.asker or ""),
            evidence=evidence_text(round.question.sources) if self._spec.show_evidence else "",
        )

    def _masked(self, text: str, author: str) -> str:
        return mask(text, self._models.get(author), self._setup.masking)
