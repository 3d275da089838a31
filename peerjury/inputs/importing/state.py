"""What a run already holds, as far as an import must know it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from peerjury.events.codec import stored_plan
from peerjury.events.schema import Record
from peerjury.events.state import RunState
from peerjury.inputs.importing.answers import Answered, answer_hash, answer_key
from peerjury.inputs.importing.ballots import Judged, ballot_key
from peerjury.inputs.importing.questions import Questions
from peerjury.inputs.importing.reimports import BattleFiles
from peerjury.inputs.importing.sheets import Samples
from peerjury.inputs.importing.spellings import Spellings

RANKING_ROLES = ("peer", "juror")


@dataclass
class ImportState(RunState):
    """Empty for a new run, whose kind is None."""

    questions: Questions
    ran: bool = False
    """Its plan was carried out here, so calls that were paid for depend on it."""
    scored: bool = False
    """It has scores that count in the standings."""
    files: dict[tuple[str, str | None], set[str | None]] = field(default_factory=dict)
    """By each imported file's hash and mapping, the role that all of its rows had, or None."""
    experiments: set[str] = field(default_factory=set)
    answered: Answered = field(default_factory=dict)
    unanswered: set[tuple[str, str, int]] = field(default_factory=set)
    judged: Judged = field(default_factory=dict)
    battle_files: BattleFiles = field(default_factory=BattleFiles)
    samples: Samples = field(default_factory=Samples)
    model_names: Spellings = field(default_factory=lambda: Spellings("names"))
    category_names: Spellings = field(default_factory=lambda: Spellings("categories"))
    question_ids: Spellings = field(default_factory=lambda: Spellings("questions"))

    def recall(self, records: Iterable[Record]) -> None:
        for record in records:
            self.take(record)
            match record["type"]:
                case "JudgmentCast":
                    self._recall_ballot(record)
                    self.samples.recall(record)
                case "SampleDrawn" | "LabelWithdrawn":
                    self.samples.recall(record)
                case "QuestionAsked":
                    self.questions.recall(record)
                    self.question_ids.recall(record["question"])
                    self.category_names.recall(record.get("category", ""))
                case "AnswerGiven" | "AnswerRepeated":
                    self.answered[answer_key(record)] = answer_hash(record)
                case "WorkFailed" if record["step"] == "answer" and "question" in record:
                    self.unmet(record)
                case "TableImported":
                    self.battle_files.begin(record["name"])
                    read = record["sha256"], record.get("mapping")
                    self.files.setdefault(read, set()).add(record.get("role"))
                case "ExperimentStarted":
                    self.experiments.add(record["experiment"])
                case "CallRecorded" if "experiment" not in record:
                    self.ran = True
                case "RunStarted" | "RunResumed":
                    self.ran = self.ran or bool(record["templates"])
        stored_plan(self.header)  # Nothing is added to a run that cannot be reported.

    def has_file(self, read: tuple[str, str | None], role: str | None) -> bool:
        """Only another mapping, or another role in so many words, imports a file again."""
        return read in self.files and (role is None or bool(self.files[read] & {role, None}))

    def _recall_ballot(self, ballot: Record) -> None:
        models = [sys.intern(mark["model"]) for mark in ballot["marks"]]
        for model in models:
            self.model_names.recall(model)
        if "winner" in ballot:
            self.battle_files.recall(ballot)
        else:
            self.scored = self.scored or ballot["role"] in RANKING_ROLES
            key = ballot_key(ballot)
            self.judged[key] = (*self.judged.get(key, ()), *models)

    def unmet(self, failure: Record) -> list[Record]:
        """Return the record of a failed answer, unless the run knows of it."""
        key = failure["question"], failure["model"], failure.get("repeat", 0)
        if key in self.unanswered:
            return []
        self.unanswered.add(key)
        return [failure]
