"""The tournament as a protocol: events in, pending work out."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from peerjury.actors.calls import SEARCH, Prompt, Reply
from peerjury.actors.protocols import rehearsal, steps
from peerjury.actors.protocols.answering import with_tool_names
from peerjury.actors.protocols.function_calls import FunctionCalls
from peerjury.actors.protocols.tournament.asking import QuestionWriter
from peerjury.actors.protocols.tournament.design import Design, Slate, spec_of
from peerjury.actors.protocols.tournament.forecast import forecast
from peerjury.actors.protocols.tournament.history import History
from peerjury.actors.protocols.tournament.imported import Imported, ImportedAnswers
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.actors.protocols.tournament.notices import notices
from peerjury.actors.protocols.tournament.round import Round, RoundEvent
from peerjury.actors.protocols.tournament.rounds import Rounds
from peerjury.actors.protocols.tournament.window import Window
from peerjury.actors.protocols.tournament.wording import Wording
from peerjury.actors.protocols.tournament.workload import Workload, is_searched
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work, work_id
from peerjury.events.codec import stored_plan
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    AnswerGiven,
    Event,
    JudgmentCast,
    QuestionAsked,
    RunResumed,
    RunStarted,
    TurnAnswered,
    WorkFailed,
)
from peerjury.events.trimming import trimmed

if TYPE_CHECKING:
    from peerjury.actors.protocols.tournament.goal import GoalTracker


class Tournament(EvaluationProtocol):
    """Opens questions in planned order, and asks for each one's search, answers and ballots."""

    template_names = ("ask", "answer", "judge", "judge_pair")
    ballot_steps = ("judge",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        plan = setup.plan
        self._design, self._history = Design.of(plan), History(plan)
        self._window, self._rounds = Window(plan), Rounds(plan)
        self._writer, self._wording = QuestionWriter(setup), Wording(setup)
        self._imported, self._workload = ImportedAnswers(), Workload(plan, self._history)
        self._functions = FunctionCalls(plan, "judge")
        self._goal: GoalTracker | None = None
        self._horizon = 0
        if spec_of(plan).goal:
            # NumPy is slow to load, and only a goal needs it.
            from peerjury.actors.protocols.tournament import goal

            self._goal = goal.tracker_for(plan)
            # A goal may rest on Python checks, so they cannot wait for their own stage.
            self._functions = FunctionCalls(plan, "check", "judge")

    @classmethod
    def check(cls, plan: Plan) -> Sequence[str]:
        if plan.tournament and plan.tournament.goal:
            from peerjury.actors.protocols.tournament.goal import check_goal

            check_goal(plan)
        return ()

    def fold(self, event: Event) -> None:
        if self._goal:
            self._goal.see(event)
        if self._functions.fold(event):
            self._fold_function_outcome(event)
        elif isinstance(event, RunStarted | RunResumed):
            self._imported.format = event.format
            if event.plan.get("models"):
                self._history.take(stored_plan(vars(event)), self._workload.asked)
        elif isinstance(event, QuestionAsked):
            if event.work_id and event.text and event.question not in self._workload.asked:
                self._fold_question(event, event.text)
        elif isinstance(event, WorkFailed) and event.step == "ask":
            self._writer.failed.add(event.work_id)
            self._window.touch(self._window.open)
        elif isinstance(event, Imported) and not event.work_id:
            self._fold_import(event)
        elif isinstance(event, RoundEvent) and event.work_id:
            ours = getattr(event, "role", None) in (None, "peer")
            if ours and not getattr(event, "experiment", None):
                self._fold_outcome(event)

    def _fold_question(self, event: QuestionAsked, text: str) -> None:
        question, agenda = event.question, self._history.agenda
        if question not in agenda.index:
            agenda.add(question)
        self._rounds.question(question, agenda.index[question]).asked = event
        self._workload.take_question(event)
        imported = self._imported.release(question)
        if batch := agenda.batch_of.get(question):
            self._history.under_way = True
            batch.take(question, text)
            self._window.touch(batch.categories)
        else:
            for each in imported:
                self._fold_import(each)

    def _fold_function_outcome(self, event: Event) -> None:
        if question := self._rounds.questions.get(getattr(event, "question", "")):
            self._window.touch([question.id])
            if self._goal and isinstance(event, JudgmentCast | WorkFailed):
                self._goal.take(question.index, event)

    def _fold_import(self, event: Imported) -> None:
        if not self._imported.counts(event):
            return
        if event.question not in self._workload.asked:
            self._imported.hold(event)
        elif (round := self._rounds.of(event)) and event.model not in round.answers:
            self._fold_outcome(trimmed(event, round.asked))

    def _fold_outcome(self, event: RoundEvent) -> None:
        if (round := self._rounds.of(event)) is None:
            return
        for place, model in self._history.returned:
            # Its new work must not change the slates that were laid out while it was away.
            round.retired_with[place, model] = round.contribution(place, model)
        round.take(event)
        if isinstance(event, AnswerGiven):
            self._functions.add(event)
        if self._goal:
            self._goal.take(round.question.index, event)
        if isinstance(event, JudgmentCast):
            self._fold_ballot(round, event)
            return
        if isinstance(event, Imported) and (event.origin or not event.work_id):
            self._workload.take_given(round, event.model)
        elif isinstance(event, AnswerGiven | TurnAnswered):
            self._history.under_way = True
            if isinstance(event, AnswerGiven) and event.model in self._design.retired:
                self._workload.take_given(round, event.model)
        self._window.touch([round.question.id])

    def _fold_ballot(self, round: Round, event: JudgmentCast) -> None:
        self._history.under_way, designs = True, self._history.designs
        if round.first_design is None:
            round.first_design = len(designs) - 1, designs[-1].among(round.answers)
            self._workload.first_judged[round.id] = len(designs) - 1
            if not self._goal and round.first_design[1] == self._design and not event.winner:
                round.peer_scores_due = self._design.peer_scores(round.question.index)
        if round.question.id in self._window.open:
            self._window.touch(() if round.out else [round.question.id])
        elif round.has_every_score():
            # While an old log is folded, this frees the answers without laying out the ballots.
            self._rounds.finish(round)

    def pending(self) -> Iterable[Work]:
        self._history.catch_up()
        due: list[Work] = []
        while not self.settled() and (changed := self._admit()):
            for question in sorted(changed, key=self._history.agenda.index.__getitem__):
                due += self._advance(question)
        due += self._functions.pending(self._window.open)
        return () if self.settled() else [*due, *self._written_ahead()]

    def _written_ahead(self) -> Iterator[Work]:
        """Have a goal's next questions written meanwhile, which saves a round of batches."""
        agenda, batched = self._history.agenda, any(m.batch for m in self.setup.plan.models)
        if not self._goal or self._goal.horizon == self._horizon or not batched:
            return
        self._horizon = self._goal.horizon
        for question in agenda.questions[self._horizon : 2 * self._horizon]:
            if (batch := agenda.batch_of.get(question)) and batch.missing:
                yield from self._writer.work_for(batch, agenda, self._window.lead)

    def settled(self) -> str | None:
        return self._goal.conclusion() if self._goal else None

    def _admit(self) -> set[str]:
        """Open the next questions that there is room for, and return all that may have work."""
        agenda, goal = self._history.agenda, self._goal
        limit = goal.horizon if goal else len(agenda.questions)
        for question in self._window.admit(agenda.questions, limit):
            index = agenda.index[question]
            entrants = goal.entrants(index) if goal else self._design.authors
            self._rounds.start(question, index, entrants)
        return self._window.take_changed()

    def _advance(self, name: str) -> Iterator[Work]:
        """Yield a question's new work, and close the question once none is outstanding."""
        question = self._rounds.questions[name]
        if question.asked is None:
            agenda = self._history.agenda
            yield from self._writer.work_for(agenda.batch_of[name], agenda, self._window.lead)
            if self._writer.is_writing(agenda.batch_of[name]):
                return
        elif question.may_search and is_searched(self.setup.plan, question.asked.category):
            first = self._rounds.open_in(name)[0]
            if not first.out:
                yield first.hand_out(Work(work_id("search", SEARCH, name), SEARCH, "search"))
            return
        else:
            for round in self._rounds.open_in(name):
                yield from self._answers_due(round)
                yield from self._ballots_due(round)
                if not round.out:
                    self._rounds.finish(round)
            if self._rounds.open_in(name) or self._functions.awaits(name):
                return
        self._rounds.close(name)
        self._window.open.discard(name)
        if self._goal:
            self._goal.finish(question.index, len(self._history.agenda.questions))

    def _answers_due(self, round: Round) -> Iterator[Work]:
        for author in round.unanswered():
            if round.called.get(author) != (turn := round.next_turn(author)):
                round.called[author] = turn
                yield round.hand_out(self._turn_work(round, author, turn))

    def _turn_work(self, round: Round, author: str, turn: int) -> Work:
        about, lead = (author, round.question.id, *filter(None, [turn])), self._window.lead[author]
        if (dialogue := round.dialogue(author)) and dialogue.is_users_turn:
            (user,) = self.setup.plan.with_role("user")
            key = work_id("user", user.name, *about, trial=round.trial)
            return Work(key, user.name, "user", -lead, subjects=(author,))
        return Work(work_id("answer", *about, trial=round.trial), author, "answer", -lead)

    def _ballots_due(self, round: Round) -> Iterator[Work]:
        design, entrants = self._design, round.question.entrants
        if round.waiting is None:
            # An adaptive design is laid out among those who answered, so it waits for them all.
            if round.unanswered() and (design.adaptive or not round.answers):
                return
            round.waiting = self._slates(round)
        if len(entrants) < len(design.authors):
            # The other modes say nothing of the places that are left to settle.
            design = replace(design, modes=("blind",))
        yield from round.assign(design, self._history.author_order)

    def _slates(self, round: Round) -> list[Slate]:
        designs, entrants = self._history.designs, round.question.entrants
        start, first = round.first_design or (len(designs) - 1, self._design.among(round.answers))
        # A model that a goal has dropped is not judged just because its answer was given.
        given = self._workload.given.get(round.id, ())
        present = {a for a in round.answers if a in entrants or a not in given}
        narrowed, scored = [], []
        for place, design in [(start, first), *enumerate(designs[start:], start)]:
            done = {model: round.contribution(place, model) for model in design.retired}
            narrowed.append(design.among(present - {m for m in done if not done[m].answered}))
            scored.append({model: each.scored for model, each in done.items()})
        return lay_out(narrowed, round.question.index, scored)

    def prompt(self, work: Work) -> Prompt:
        if work.model in self._functions.names:
            return self._functions.prompt(work)
        if work.step == "ask":
            return self._writer.prompt(work)
        round = self._rounds.working_on(work)
        if work.step == "judge":
            return self._wording.ballot_prompt(round, work)
        if work.step == "search":
            return self._wording.query(round)
        if work.step == "user" and (dialogue := round.dialogue(*work.subjects)):
            return dialogue.for_user()
        return self._wording.answer(round, work.model)

    def reused_prefixes(self, work: Work) -> tuple[int, int]:
        round = self._rounds.working_on(work)
        instructions, question = self._wording.prefix_ends(round, work)
        if round.alike[work.model, len(round.assigned[work.id].authors)] > 1:
            return instructions, question
        return instructions if len(self._history.agenda.questions) > 1 else 0, 0

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        if work.model in self._functions.names:
            return self._functions.read(work, reply)
        if work.step == "ask":
            return self._writer.read(work, reply.text, self._history.agenda)
        round = self._rounds.working_on(work)
        if work.step == "search":
            return [steps.evidence(work, self.setup, self._wording.query(round).text, reply)]
        if work.step == "answer":
            given = steps.answer(work, with_tool_names(reply, round.asked))
            return [self._wording.reply(round, given)]
        if work.step == "user" and (dialogue := round.dialogue(*work.subjects)):
            return [dialogue.after_user(steps.answer(work, reply))]
        return [self._wording.judgment(round, work, reply.text)]

    def made_up_reply(self, work: Work) -> str | None:
        if work.step == "ask":
            missing = self._writer.batches[work.id].missing
            return json.dumps([f"{rehearsal.QUESTION} ({question})" for question in missing])
        return {"answer": rehearsal.ANSWER, "user": rehearsal.QUESTION}.get(work.step)

    @classmethod
    def full_design(cls, plan: Plan) -> Plan:
        """Return the same plan with everyone judging everything, to the last question."""
        everything = {"judges_per_answer": "all", "bias_sample": 1.0, "goal": None}
        return plan.model_copy(update={"tournament": spec_of(plan).model_copy(update=everything)})

    def forecast(self) -> Sequence[Forecast]:
        self._history.catch_up()
        batches = [each for each in self._history.agenda.batches if each.asker in self._window.lead]
        rounds = [*self._workload.rounds()]
        answers = sum(len(each.designs[-1].authors) for each in rounds)
        # The checks' own stage counts their calls.
        functions = [each for each in self._functions.forecast(answers) if each.step == "judge"]
        every = [*forecast(self.setup, batches, rounds), *functions]
        return [each for each in every if each.model not in self._design.retired]

    def notices(self) -> Sequence[str]:
        self._history.catch_up()
        return [*notices(self.setup, self._workload)]
