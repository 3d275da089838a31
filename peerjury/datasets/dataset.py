"""What a file, a data frame or an earlier run holds, in the form that the log stores it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from peerjury.datasets.labels import RunLabels
from peerjury.events.base import digest
from peerjury.events.fingerprints import Files
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerId, Event, Origin, Record, from_record


class LeftOut(Enum):
    """Why a row is not used. The value completes "The row ..."."""

    DUPLICATE = "repeats an earlier row, or one that the run has"
    SELF_BATTLE = "has a model battle itself"
    UNLABELLED = "has no label"
    ANSWERED_ELSEWHERE = "is a failure where another row has the answer"
    UNFINISHED = "is a failed call that its own run will try again"
    OTHER_KIND = "holds scores or answers that the plan does not read from this file"
    BEYOND_TOTAL = "is past total_questions"
    NOT_SAMPLED = "is outside the sample"
    NO_MODEL_CALL = "is a trace with no call to a model"
    NO_CONTENT = (
        "is a trace whose prompt or reply was not recorded. Turn on content capture in the "
        "instrumentation"
    )
    UNKNOWN_TRACE = (
        "is a trace whose messages were cut short or have an unknown shape. Record them whole, "
        "as roles and contents"
    )


@dataclass(frozen=True)
class Provenance:
    """Where an answer comes from, and what is known of how its author was set up."""

    origin: Origin
    settings: dict[str, Any] = field(default_factory=dict)
    spec: ModelSpec | None = None
    """The author's entry in the plan of that time."""
    files: Files | None = None
    """The files that the author used, if it is a function without a version."""
    output_tokens: int | None = None
    """Of the longest turn, if a run made the calls."""


@dataclass
class RunHistory:
    """What only a run can say of its questions and answers."""

    plan: Plan = field(default_factory=Plan)
    asked: set[str] = field(default_factory=set)
    """The questions that a tournament asked, and so stored whole."""
    evidence: dict[str, Record] = field(default_factory=dict)
    substituted: dict[str, str] = field(default_factory=dict)
    """What a provider served in place of each model that it substituted."""
    in_format_1: bool = False
    """The tournament began before imported answers were judged."""
    labels: RunLabels = field(default_factory=RunLabels)


@dataclass
class Dataset:
    """Checked records of the log's event types. Every row is in one, or counted in `left_out`.

    They stay plain records, since an import of a million rows cannot afford an object for each.
    """

    name: str
    questions: dict[str, Record] = field(default_factory=dict)
    """The fields of a `QuestionAsked`, by the question's id."""
    answers: list[Record] = field(default_factory=list)
    """Each an `AnswerGiven`, or a `WorkFailed` for an answer that was not given."""
    ballots: Iterable[Record] = ()
    """Made from columns only as they are written, so they can be read once."""
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    metadata: list[str] = field(default_factory=list)
    """The columns that were kept as the questions' metadata."""
    provenance: dict[AnswerId, Provenance] = field(default_factory=dict)
    history: RunHistory = field(default_factory=RunHistory)

    def add(self, other: "Dataset") -> None:
        """Take in another table of the same file."""
        self.questions |= other.questions
        self.answers += other.answers
        self.left_out += other.left_out
        self.metadata += other.metadata

    def events(self) -> list[Event]:
        """Return the questions and then the answers, each with a work id that names its row."""
        records = [
            {**fields, "type": "QuestionAsked", "question": question, "index": index}
            for index, (question, fields) in enumerate(self.questions.items())
        ]
        return [from_record(r | {"work_id": row_work_id(r)}) for r in (*records, *self.answers)]

    def notices(self) -> Iterator[str]:
        """Tell the user which columns were kept, and which rows were not."""
        return row_notices(self.name, self.metadata, self.left_out)


def row_notices(name: str, metadata: list[str], left_out: Mapping[LeftOut, int]) -> Iterator[str]:
    if metadata:
        columns = ", ".join(repr(column[:40]) for column in metadata)
        yield f"{name}: kept as metadata: {columns}."
    for reason, count in left_out.items():
        if count:
            rows = "1 row is left out. It" if count == 1 else f"{count:,} rows are left out. Each"
            yield f"{name}: {rows} {reason.value}."


def answer_id(record: Record) -> AnswerId:
    return AnswerId(record["question"], record["model"], record.get("trial", 0))


def row_work_id(record: Record) -> str:
    """Return the work id of a question or an answer that a plan's table gave."""
    if record["type"] == "QuestionAsked":
        return digest("given question", record["question"])
    question, model, trial = answer_id(record)
    return digest("given answer", question, model, *([trial] if trial else []))
