"""Live traffic: each question has a protocol of its own, which is dropped when its work is done."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work
from peerjury.events.schema import Event


@dataclass
class _OpenQuestion:
    protocol: EvaluationProtocol
    priority: int
    unsettled: set[str] = field(default_factory=set)


class ByQuestion(EvaluationProtocol):
    """Hands each event and each piece of work to the protocol of its question."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._open: dict[str, _OpenQuestion] = {}
        self._changed: dict[str, None] = {}
        self._finished: list[str] = []
        self._order = count()

    def add(self, question: str, protocol: EvaluationProtocol) -> None:
        """Take on a question that is not open. Its work comes after that of earlier ones."""
        self._open[question] = _OpenQuestion(protocol, next(self._order))
        self._changed[question] = None

    def take_finished(self) -> list[str]:
        finished, self._finished = self._finished, []
        return finished

    def drop_unfinished(self) -> list[str]:
        dropped, self._open, self._changed = list(self._open), {}, {}
        return dropped

    def fold(self, event: Event) -> None:
        question = getattr(event, "question", None) or ""
        if found := self._open.get(question):
            found.protocol.fold(event)
            found.unsettled.discard(getattr(event, "work_id", ""))
            self._changed[question] = None

    def pending(self) -> Iterable[Work]:
        changed, self._changed, due = self._changed, {}, []
        for question in changed:
            found = self._open[question]
            for work in found.protocol.pending():
                found.unsettled.add(work.id)
                due.append(replace(work, priority=found.priority))
            if not found.unsettled:
                del self._open[question]
                self._finished.append(question)
        return due

    def _of(self, work: Work) -> EvaluationProtocol:
        return self._open[work.question or ""].protocol

    def prompt(self, work: Work) -> Prompt:
        return self._of(work).prompt(work)

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        return self._of(work).read(work, reply)

    def reused_prefixes(self, work: Work) -> tuple[int, int]:
        return self._of(work).reused_prefixes(work)

    def forecast(self) -> Sequence[Forecast]:
        return ()
