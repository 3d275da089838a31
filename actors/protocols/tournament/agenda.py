"""The planned order of the questions, and who is to write each."""

from collections import Counter
from dataclasses import dataclass, field

from peerjury.actors.protocols.tournament.design import spec_of, split
from peerjury.events.plan.plan import Plan

_BATCH = 5
"""Small batches are written in parallel, so that answering starts at once."""


@dataclass
class QuestionBatch:
    """Questions that one call asks for."""

    asker: str
    number: int
    """Its place among its asker's batches."""
    categories: dict[str, str]
    """The category wanted for each question id."""
    written: dict[str, str] = field(default_factory=dict)
    """The texts so far, kept only until the batch is whole."""
    missing: list[str] = field(default_factory=list)

    def take(self, question: str, text: str) -> None:
        self.missing.remove(question)
        self.written[question] = text
        if not self.missing:
            self.written.clear()


class Agenda:
    """Question ids in planned order. A later plan only ever adds to the end."""

    def __init__(self) -> None:
        self.questions: list[str] = []
        self.index: dict[str, int] = {}
        self.batches: list[QuestionBatch] = []
        self.batch_of: dict[str, QuestionBatch] = {}
        self._slots: Counter[str] = Counter()

    def add(self, question: str) -> None:
        self.index[question] = len(self.questions)
        self.questions.append(question)

    def cover(self, plan: Plan) -> None:
        """Add the questions that a plan wants beyond those planned, askers taking turns."""
        spec, retired = spec_of(plan), plan.retired
        askers = [] if spec.has_questions else [model.name for model in plan.with_role("ask")]
        wanted: dict[str, dict[str, str]] = {asker: {} for asker in askers}
        # The places of an asker that never replied and was then removed do not count.
        planned = sum(self._slots[asker] for asker in askers)
        for slot in range(spec.questions_per_model or spec.total_questions or 0):
            for rank, asker in enumerate(askers):
                is_next = self._slots[asker] == slot and asker not in retired
                if is_next and planned != spec.total_questions:
                    planned += 1
                    self._slots[asker] += 1
                    self.add(question := f"q{len(self.questions) + 1:03d}")
                    wanted[asker][question] = spec.categories[(slot + rank) % len(spec.categories)]
        for asker, categories in wanted.items():
            earlier = sum(batch.asker == asker for batch in self.batches)
            for number, part in enumerate(split(list(categories), _BATCH), earlier):
                own = {question: categories[question] for question in part}
                self.batches.append(QuestionBatch(asker, number, own, missing=list(part)))
                self.batch_of |= dict.fromkeys(part, self.batches[-1])
