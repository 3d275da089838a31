"""The tournament as a protocol: events in, owed work out."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from peerjury.actors.calls import SEARCH, Prompt, Reply
from peerjury.actors.protocols import rehearsal, steps
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.spill_file import SpilledTexts, SpillFile
from peerjury.actors.protocols.tournament.agenda import Agenda, QuestionBatch
from peerjury.actors.protocols.tournament.asking import ask_prompt, plain, read_questions
from peerjury.actors.protocols.tournament.design import Design, spec_of
from peerjury.actors.protocols.tournament.forecast import (
    QUESTION_TOKENS,
    QuestionForecast,
    forecast,
    is_connected,
)
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.actors.protocols.tournament.round import Ballot, PairRound, QuestionRound
from peerjury.actors.protocols.tournament.wording import Wording
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work
from peerjury.events.base import digest
from peerjury.events.codec import stored_plan
from peerjury.events.conversation import exchange
from peerjury.events.failures import counts_against, is_own_failure
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    FORMAT,
    AnswerGiven,
    Event,
    EvidenceGathered,
    JudgmentCast,
    QuestionAsked,
    RunResumed,
    RunStarted,
    TurnAnswered,
    WorkFailed,
)
from peerjury.events.trimming import trimmed

if TYPE_CHECKING:
    from peerjury.projections.ranking.race import Race

_OfRound = EvidenceGathered | TurnAnswered | AnswerGiven | JudgmentCast | WorkFailed

_WINDOW = 512
"""Open questions: enough that a slow model leaves nobody idle."""


class Tournament(EvaluationProtocol):
    """Opens questions in planned order, and owes each its search, answers and ballots."""

    template_names = ("ask", "answer", "judge", "judge_pair")
    ballot_steps = ("judge",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        plan = setup.plan
        self._design, self._wording = Design.of(plan), Wording(setup)
        self._race: Race | None = None
        if goal := spec_of(plan).goal:
            # NumPy is slow to load, and only a goal needs it.
            from peerjury.projections.ranking import race

            self._race = race.Race.of(plan)
        # Answers run ahead of ballots so that no model waits at the end, unless money is short:
        # then it goes into finishing questions, so that a stopped run is still usable.
        thrifty = plan.budget_usd is not None or goal is not None
        self._lead = {model.name: 0 if thrifty else 2 * model.concurrency for model in plan.models}
        widest = max((model.concurrency for model in plan.models), default=1)
        self._window = 2 * widest + 2 if plan.budget_usd else max(_WINDOW, 4 * widest)
        self._spill_file = SpillFile() if any(model.batch for model in plan.models) else None
        if self._spill_file:
            self._window = sys.maxsize  # Each window would cost its own rounds of batches.

        self._rounds: dict[str, QuestionRound] = {}
        self._finished: set[str] = set()
        self._open: set[str] = set()
        self._dirty: set[str] = set()
        self._admitted = 0
        self._due: list[Work] = []
        self._ballots: dict[str, Ballot] = {}
        self._batches: dict[str, QuestionBatch] = {}
        self._failed_asks: set[str | None] = set()
        self._unseen: dict[int, tuple[list[tuple[str, str, float]], set[str], set[str]]] = {}
        """What was scored and lost on the finished questions that the race has yet to reach."""
        self._founded: dict[str, int] = {}
        self._sketches: dict[str, tuple[int, str | None]] = {}
        """Each question's length in tokens and its category, which outlive its text."""
        self._turns: dict[str, int] = {}
        self._contexts = {model.name: model.context_tokens for model in plan.models}
        self._unasked = frozenset(m.name for m in plan.models if not spec_of(plan).is_asked(m))
        self._given: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
        """By question and author, the tokens of an answer that needs no call; None if it failed."""
        self._imports: defaultdict[str, list[AnswerGiven | WorkFailed]] = defaultdict(list)
        """What `import` added, until its question is put."""
        self._format, self._judges_imports = FORMAT, True
        self._conversations = False
        self._under_way = self._own_rubrics = False
        self._begin(plan)

    def _begin(self, plan: Plan) -> None:
        """Start the history afresh. Until a model has written something, any plan may follow."""
        self._agenda = Agenda()
        for question in self._sketches if spec_of(plan).has_questions else ():
            self._agenda.add(question)
        self._history: list[Design] = []
        self._order: dict[str, int] = {}
        self._adopt(plan)

    def _adopt(self, plan: Plan) -> None:
        """Note a plan of the run. What each one added decides the order and the ballots."""
        design = Design.of(plan)
        if self._history[-1:] != [design]:
            self._history.append(design)
        for author in design.authors:
            self._order.setdefault(author, len(self._order))
        self._agenda.cover(plan)
        self._up_to_date = plan is self.setup.plan

    def _catch_up(self) -> None:
        if not self._up_to_date:
            self._adopt(self.setup.plan)

    def fold(self, event: Event) -> None:
        if isinstance(event, RunStarted | RunResumed):
            self._format = event.format
            if event.plan.get("models"):
                adopt = self._adopt if self._under_way else self._begin
                adopt(stored_plan(vars(event)))
        elif isinstance(event, QuestionAsked):
            if event.work_id and event.text and event.question not in self._sketches:
                self._fold_question(event, event.text)
        elif isinstance(event, WorkFailed) and event.step == "ask":
            self._failed_asks.add(event.work_id)
            self._dirty |= self._open
        elif isinstance(event, AnswerGiven | WorkFailed) and not event.work_id:
            self._fold_import(event)
        elif isinstance(event, _OfRound):
            round = self._rounds.get(event.question or "")
            ours = getattr(event, "role", None) in (None, "peer")
            if round and event.work_id and ours and not getattr(event, "experiment", None):
                round.out.discard(event.work_id)
                round.settled.add(event.work_id)
                self._ballots.pop(event.work_id, None)
                self._fold_outcome(round, event)

    def _fold_import(self, event: AnswerGiven | WorkFailed) -> None:
        if isinstance(event, WorkFailed) and (
            event.step != "answer" or event.repeat or not is_own_failure(event.reason)
        ):
            return
        if self._judges_imports and event.role in (None, "peer") and not event.experiment:
            if (question := event.question or "") not in self._sketches:
                self._imports[question].append(event)
            elif (round := self._rounds.get(question)) and event.model not in round.answers:
                self._fold_outcome(round, trimmed(event, round.asked_or_blank))

    def _fold_question(self, event: QuestionAsked, text: str) -> None:
        question = event.question
        if question not in self._agenda.index:
            self._agenda.add(question)
        self._round(question).asked = event
        self._own_rubrics |= bool(event.rubric)
        self._sketches[question] = approximate_tokens([exchange(event).question]), event.category
        self._conversations |= bool(event.messages or event.turns)
        if event.turns:
            self._turns[question] = len(event.turns)
        if batch := self._agenda.batch_of.get(question):
            self._under_way = True
            batch.take(question, text)
            self._dirty |= self._open & batch.categories.keys()
        # Under format 1 a run bought its imported answers again, and its ballots are on those.
        self._judges_imports &= self._format > 1
        for imported in self._imports.pop(question, ()) if not batch else ():
            self._fold_import(imported)

    def _round(self, question: str) -> QuestionRound:
        if question not in self._rounds:
            kind = PairRound if self._design.pairwise else QuestionRound
            round = self._rounds[question] = kind(question, self._agenda.index[question])
            if self._spill_file:
                round.answers, round.masked = (
                    SpilledTexts(self._spill_file),
                    SpilledTexts(self._spill_file),
                )
        return self._rounds[question]

    def _fold_outcome(self, round: QuestionRound, event: _OfRound) -> None:
        news = True
        if isinstance(event, EvidenceGathered):
            round.sources = event.sources
        elif isinstance(event, TurnAnswered):
            self._under_way = True
            round.turns[event.model][event.turn] = event
        elif isinstance(event, AnswerGiven):
            round.answers[event.model] = text = exchange(round.asked_or_blank, event).answer
            if event.origin or not event.work_id:
                self._given[round.question][event.model] = approximate_tokens([text])
            else:
                self._under_way = True
        elif isinstance(event, JudgmentCast):
            self._fold_ballot(round, event)
            news = not round.out
        elif event.step == "search":
            round.sources = round.sources or ()
        elif event.step == "answer":
            round.failed.add(event.model)
            round.troubled.add(event.model)
            if counts_against(event.reason, event.max_tokens, self._contexts.get(event.model)):
                round.at_fault.add(event.model)
            if event.origin or not event.work_id:
                self._given[round.question].setdefault(event.model, None)
        elif event.step == "judge" and event.mode:
            round.cover(event.model, event.mode, event.repeat, event.subjects)
            round.split(event)
            round.troubled.update(event.subjects if event.mode == "blind" else ())
        if news and round.question in self._open:
            self._dirty.add(round.question)

    def _fold_ballot(self, round: QuestionRound, event: JudgmentCast) -> None:
        judge, self._under_way = event.judge or "", True
        if round.founding is None:
            round.founding = len(self._history) - 1, self._history[-1].among(round.answers)
            self._founded[round.question] = round.founding[0]
            if self._race is None and round.founding[1] == self._design and not event.winner:
                round.peer_scores_due = self._design.peer_scores(round.index)
        round.cover(judge, event.mode, event.repeat, [m.model for m in event.marks if not m.anchor])
        if self._race and event.mode == "blind":
            round.scores += [(judge, m.model, m.score) for m in event.marks if m.score is not None]
            if event.winner:
                first, second = (mark.model for mark in event.marks)
                round.scores += self._race.as_scores(judge, first, second, event.winner)
            else:
                round.troubled.update(m.model for m in event.marks if m.score is None)
        # While an old log is folded, a count tells that a question is whole without laying it out.
        whole = round.peer_scores == round.peer_scores_due and round.alone.keys() <= round.settled
        if whole and round.question not in self._open:
            self._finish(round)

    def _finish(self, round: QuestionRound) -> None:
        del self._rounds[round.question]
        self._finished.add(round.question)
        self._open.discard(round.question)
        if self._race:
            at_fault = round.at_fault - round.answers.keys()
            self._unseen[round.index] = round.scores, at_fault, round.troubled
            while self._race.seen in self._unseen and not self._race.over:
                self._race.observe(*self._unseen.pop(self._race.seen))

    def pending(self) -> Iterable[Work]:
        self._catch_up()
        while not (self._race and self._race.over) and self._admit():
            dirty, self._dirty = self._dirty, set()
            for question in sorted(dirty, key=self._agenda.index.__getitem__):
                self._advance(self._rounds[question])
        due, self._due = self._due, []
        return () if self.settled() else due

    def settled(self) -> str | None:
        return self._race.conclusion() if self._race else None

    def _admit(self) -> bool:
        """Open the next questions that the window allows, and tell whether any needs a look."""
        questions, race = self._agenda.questions, self._race
        limit = min(len(questions), race.horizon) if race else len(questions)
        while self._admitted < limit and len(self._open) < self._window:
            question = questions[self._admitted]
            if question not in self._finished:
                entrants = race.entrants(self._admitted) if race else self._design.authors
                self._round(question).entrants = entrants
                self._round(question).failed |= self._unasked
                self._open.add(question)
                self._dirty.add(question)
            self._admitted += 1
        return bool(self._dirty)

    def _advance(self, round: QuestionRound) -> None:
        if round.asked is None:
            return self._call_for_question(round)
        # Once anyone has answered without evidence, nobody else may see any.
        begun = round.answers or any(round.turns.values())
        if round.sources is None and not begun and self._is_searched(round.asked.category):
            if not round.out:
                self._hand_out(round, SEARCH, "search", round.index)
            return None
        for author in round.unanswered():
            if round.called.get(author) != (turn := round.next_turn(author)):
                round.called[author] = turn
                self._hand_out(round, author, "answer", round.index - self._lead[author], turn)
        self._call_for_ballots(round)
        return None if round.out else self._finish(round)

    def _call_for_question(self, round: QuestionRound) -> None:
        batch = self._agenda.batch_of[round.question]
        # Every usable reply shortens what is missing, so asking again comes to an end.
        work = digest("ask", batch.asker, batch.missing)
        if work in self._failed_asks or batch.asker not in self._lead:
            self._finish(round)
        elif work not in self._batches:
            self._batches[work] = batch
            first = self._agenda.index[batch.missing[0]]
            priority = first - len(self._agenda.questions) - self._lead[batch.asker]
            self._due.append(Work(work, batch.asker, "ask", priority))

    def _hand_out(
        self, round: QuestionRound, model: str, step: str, priority: float, turn: int = 0
    ) -> None:
        key = digest(step, model, round.question, *([turn] if turn else []))
        work = Work(key, model, step, priority, round.question)
        round.out.add(work.id)
        self._due.append(work)

    def _call_for_ballots(self, round: QuestionRound) -> None:
        design = self._design
        if round.waiting is None:
            # An adaptive design is laid out among those who answered, so it waits for them all.
            if round.unanswered() and (design.adaptive or not round.answers):
                return
            start, first = round.founding or (len(self._history) - 1, design.among(round.answers))
            # A model that a goal has retired is not judged for having its answer at hand.
            given = self._given.get(round.question, ())
            present = [a for a in round.answers if a in round.entrants or a not in given]
            designs = [each.among(present) for each in (first, *self._history[start:])]
            round.waiting = lay_out(designs, round.index)
        if len(round.entrants) < len(design.authors):
            # The other modes say nothing of the places that are left to settle.
            design = replace(design, modes=("blind",))
        for ballot in round.due(design, self._order):
            self._ballots[ballot.work.id] = ballot
            round.out.add(ballot.work.id)
            round.alike[ballot.work.model, len(ballot.authors)] += 1
            self._due.append(ballot.work)

    def _is_searched(self, category: str | None) -> bool:
        return self.setup.plan.search is not None and plain(category) == "current events"

    def prompt(self, work: Work) -> Prompt:
        if work.step == "ask":
            return ask_prompt(self.setup, self._batches[work.id])
        round = self._rounds[work.question or ""]
        if work.step == "judge":
            return self._wording.ballot(round, self._ballots[work.id])
        if work.step == "search":
            return self._wording.query(round)
        return self._wording.answer(round, work.model)

    def reuse(self, work: Work) -> tuple[bool, bool]:
        if ("judge_pair" if self._design.pairwise else "judge") in self.setup.plan.prompts:
            return False, False
        kind = work.model, len(self._ballots[work.id].authors)
        again = self._rounds[work.question or ""].alike[kind] > 1
        return again or len(self._agenda.questions) > 1, again

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        if work.step == "ask":
            written = read_questions(self.setup, self._batches[work.id], reply.text)
            return [
                QuestionAsked(
                    work_id=work.id,
                    question=question,
                    text=text,
                    asker=work.model,
                    category=category,
                    index=self._agenda.index[question],
                )
                for question, (text, category) in written.items()
            ]
        round = self._rounds[work.question or ""]
        if work.step == "search":
            return [steps.evidence(work, self.setup, self._wording.query(round).text, reply)]
        if work.step == "answer":
            return [self._wording.reply(round, steps.answer(work, reply))]
        return [self._wording.judgment(round, self._ballots[work.id], reply.text)]

    def made_up_reply(self, work: Work) -> str | None:
        if work.step == "ask":
            missing = self._batches[work.id].missing
            return json.dumps([f"{rehearsal.QUESTION} ({question})" for question in missing])
        return rehearsal.ANSWER if work.step == "answer" else None

    @classmethod
    def full_design(cls, plan: Plan) -> Plan:
        """Return the same plan with everyone judging everything, to the last question."""
        everything = {"judges_per_answer": "all", "bias_sample": 1.0, "goal": None}
        return plan.model_copy(update={"tournament": spec_of(plan).model_copy(update=everything)})

    def _sketch(self, question: str) -> tuple[int, str | None]:
        """Return a question's length in tokens and its category, as written or as planned."""
        return self._sketches.get(question) or (
            QUESTION_TOKENS,
            self._agenda.batch_of[question].categories[question],
        )

    def forecast(self) -> Sequence[Forecast]:
        self._catch_up()
        forecasts_by_question = []
        for question in self._agenda.questions:
            tokens, category = self._sketch(question)
            designs = tuple(self._history[self._founded.get(question, -1) :])
            turns = self._turns.get(question, 1)
            given = dict.fromkeys(self._unasked) | self._given.get(question, {})
            searched = self._is_searched(category) and not any(given.values())
            forecasts_by_question.append(QuestionForecast(designs, tokens, searched, turns, given))
        batches = [batch for batch in self._agenda.batches if batch.asker in self._lead]
        return forecast(self.setup, batches, forecasts_by_question)

    def notices(self) -> Sequence[str]:
        self._catch_up()
        questions, design, notices = self._agenda.questions, self._design, []
        current = sum(plain(self._sketch(each)[1]) == "current events" for each in questions)
        if current and self.setup.plan.search is None:
            notices.append(
                f"Current-events questions ({current} of {len(questions)}) are ungrounded: models "
                "answer and judge them from memory. Add `search:` to the plan to ground them."
            )
        plan = self.setup.plan
        if "answer" in plan.prompts and (self._conversations or spec_of(plan).as_written):
            notices.append(
                "Conversations, and with as_written all questions, are sent without your template "
                "'answer'. Put what they need into a model's `system`."
            )
        notices += self._wording.notices(own_rubrics=self._own_rubrics)
        if questions and not is_connected(design, len(questions)):
            notices.append(
                "Some models never meet on another model's ballot, so they cannot be ranked "
                "against each other. Add judges or questions, or raise ballot_size."
            )
        return notices
