"""The questions and rounds that may still have work. Finished ones are dropped with their texts."""

from collections.abc import Sequence

from peerjury.actors.protocols.spill_file import SpilledTexts, SpillFile
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.tournament.round import OpenQuestion, PairRound, Round, RoundEvent
from peerjury.actors.protocols.work import Work
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import EvidenceGathered, JudgmentCast


class Rounds:
    """Each question has a round for every trial that the run asks for or was given."""

    def __init__(self, plan: Plan) -> None:
        self._spec = spec_of(plan)
        self._asked = {model.name for model in plan.models if self._spec.is_asked(model)}
        self._spill_file = SpillFile() if any(model.batch for model in plan.models) else None
        self.questions: dict[str, OpenQuestion] = {}
        self._trials: dict[str, dict[int, Round | None]] = {}
        """By question and trial. A finished round leaves None, so that it is not opened again."""

    def question(self, name: str, index: int) -> OpenQuestion:
        if name not in self.questions:
            self.questions[name], self._trials[name] = OpenQuestion(name, index), {}
        return self.questions[name]

    def start(self, name: str, index: int, entrants: Sequence[str]) -> None:
        """Have a question's entrants answer it, once for each trial."""
        self.question(name, index).entrants = entrants
        for trial in range(self._spec.trials):
            if round := self._round(name, trial):
                round.expected = [author for author in entrants if author in self._asked]

    def _round(self, name: str, trial: int) -> Round | None:
        trials = self._trials.get(name)
        if trials is None:
            return None
        if trial not in trials:
            kind = PairRound if self._spec.ballot == "pairwise" else Round
            round = trials[trial] = kind(self.questions[name], trial)
            if spill := self._spill_file:
                round.answers, round.masked = SpilledTexts(spill), SpilledTexts(spill)
        return trials[trial]

    def of(self, event: RoundEvent) -> Round | None:
        """Return the round that an event belongs to, unless it is finished or not planned."""
        if isinstance(event, JudgmentCast):
            trial = event.marks[0].trial if event.marks else 0
        else:
            trial = 0 if isinstance(event, EvidenceGathered) else event.trial
        return self._round(event.question or "", trial)

    def working_on(self, work: Work) -> Round:
        round = self._trials[work.question or ""][work.trial]
        assert round is not None
        return round

    def open_in(self, name: str) -> list[Round]:
        """Return a question's unfinished rounds, by trial."""
        return [round for _, round in sorted(self._trials[name].items()) if round]

    def finish(self, round: Round) -> None:
        self._trials[round.question.id][round.trial] = None

    def close(self, name: str) -> None:
        del self.questions[name], self._trials[name]
