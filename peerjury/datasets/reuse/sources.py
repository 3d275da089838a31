"""A data set as a tournament reuses it: typed events, found by their ids."""

from dataclasses import dataclass, field
from typing import Self

from peerjury.datasets.dataset import Dataset, Provenance, RunHistory, answer_id
from peerjury.events.conversation import question_of
from peerjury.events.schema import AnswerGiven, AnswerId, QuestionAsked, WorkFailed, from_record


@dataclass(frozen=True)
class CandidateAnswer(Provenance):
    """A model's answer to a question, or its failure to give one."""

    outcome: AnswerGiven | WorkFailed = field(kw_only=True)


@dataclass(frozen=True)
class AnswerSource:
    name: str = ""
    questions: dict[str, QuestionAsked] = field(default_factory=dict)
    candidates: dict[AnswerId, CandidateAnswer] = field(default_factory=dict)
    history: RunHistory = field(default_factory=RunHistory)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        candidates = {}
        for record in dataset.answers:
            key, outcome = answer_id(record), from_record(record)
            assert isinstance(outcome, AnswerGiven | WorkFailed)
            candidates[key] = CandidateAnswer(**vars(dataset.provenance[key]), outcome=outcome)
        questions = {
            name: question_of(each | {"question": name}) for name, each in dataset.questions.items()
        }
        return cls(dataset.name, questions, candidates, dataset.history)
