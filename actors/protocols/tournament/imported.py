"""Answers that `peerjury import` put in the log, which a tournament judges in place of its own."""

from collections import defaultdict

from peerjury.events.failures import is_own_failure
from peerjury.events.schema import FORMAT, AnswerGiven, WorkFailed

Imported = AnswerGiven | WorkFailed


class ImportedAnswers:
    """Holds each imported answer or failure until its question is asked."""

    def __init__(self) -> None:
        self.format = FORMAT
        """That of the events now being folded."""
        self._are_judged = True
        self._waiting: defaultdict[str, list[Imported]] = defaultdict(list)

    def counts(self, event: Imported) -> bool:
        """Tell whether it is a contestant's answer, or its own failure to give one."""
        if not self._are_judged or event.role not in (None, "peer") or event.experiment:
            return False
        return isinstance(event, AnswerGiven) or (
            event.step == "answer" and is_own_failure(event.reason)
        )

    def hold(self, event: Imported) -> None:
        self._waiting[event.question or ""].append(event)

    def release(self, question: str) -> list[Imported]:
        """Return what waited for a question that has just been asked."""
        # Under format 1 a run asked for its imported answers again, and its ballots are on those.
        self._are_judged &= self.format > 1
        return self._waiting.pop(question, [])
