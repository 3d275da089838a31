"""How many questions are worked on at once, and which of them have changed."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.events.plan.plan import Plan

_SIZE = 512
"""Enough open questions that a slow model leaves nobody idle."""


class Window:
    """The open questions. They are opened in planned order, and closed in any."""

    def __init__(self, plan: Plan) -> None:
        # Answers run ahead of ballots so that no model waits at the end, unless money is short:
        # then it goes into finishing questions, so that a stopped run is still usable.
        thrifty = plan.budget_usd is not None or spec_of(plan).goal is not None
        models = [model for model in plan.models if not model.retired]
        self.lead = {model.name: 0 if thrifty else 2 * model.concurrency for model in models}
        """By how many questions each model's answers come before its ballots."""
        widest = max((model.concurrency for model in models), default=1)
        self._size = 2 * widest + 2 if plan.budget_usd else max(_SIZE, 4 * widest)
        if any(model.batch for model in models):
            self._size = sys.maxsize  # Each window would cost its own rounds of batches.
        self.open: set[str] = set()
        self._changed: set[str] = set()
        self._next = 0

    def admit(self, questions: Sequence[str], limit: int) -> Iterator[str]:
        """Open and yield as many of the first `limit` questions as there is room for."""
        while self._next < min(limit, len(questions)) and len(self.open) < self._size:
            question = questions[self._next]
            self._next += 1
            self.open.add(question)
            self._changed.add(question)
            yield question

    def touch(self, questions: Iterable[str]) -> None:
        """Note that these questions may have new work, if they are open."""
        self._changed |= self.open.intersection(questions)

    def take_changed(self) -> set[str]:
        changed, self._changed = self._changed, set()
        return changed
