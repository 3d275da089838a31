"""What a run already holds, as far as an import must know it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from peerjury.datasets.importing.ballots import Judged, ballot_key
from peerjury.datasets.importing.reimports import EarlierRows
from peerjury.datasets.importing.sheets import Samples
from peerjury.datasets.importing.spellings import Spellings
from peerjury.datasets.importing.unread import UnreadBallots
from peerjury.datasets.readers.answers import answer_key
from peerjury.datasets.readers.datasets import Known
from peerjury.datasets.tables.cells import CRITERION
from peerjury.events.codec import stored_plan
from peerjury.events.errors import BadInput
from peerjury.events.log import Position
from peerjury.events.packed import unpacked
from peerjury.events.schema import Record
from peerjury.events.state import RunState
from peerjury.events.store import EventStore
from peerjury.projections.tables import Tables

RANKING_ROLES = ("peer", "juror")
MOST_NAMES = {"models": 2000, "judges": 10_000, "categories": 2000, "criteria": 2000}
"""A report's time and memory grow with each. An arena's voters give no scores, and do not count."""


@dataclass
class ImportState(RunState):
    """Empty for a new run, whose kind is None."""

    known: Known
    ran: bool = False
    """Its plan was carried out here, so calls that were paid for depend on it."""
    scored: bool = False
    """It has scores that count in the standings."""
    files: dict[tuple[str, str | None], set[str | None]] = field(default_factory=dict)
    """By each imported file's hash and mapping, the role that all of its rows had, or None."""
    experiments: set[str] = field(default_factory=set)
    unanswered: set[tuple[str, str, int]] = field(default_factory=set)
    judged: Judged = field(default_factory=dict)
    earlier: EarlierRows = field(default_factory=EarlierRows)
    names: dict[str, set[str]] = field(default_factory=lambda: {kind: set() for kind in MOST_NAMES})
    samples: Samples = field(default_factory=Samples)
    model_names: Spellings = field(default_factory=lambda: Spellings("names"))
    category_names: Spellings = field(default_factory=lambda: Spellings("categories"))
    question_ids: Spellings = field(default_factory=lambda: Spellings("questions"))
    unread: UnreadBallots | None = None

    def recall(self, store: EventStore, tables: Tables, end: Position) -> None:
        """Take in a log that is sound up to `end`, apart from the details of most scores."""
        self.unread = UnreadBallots(store, tables, end)
        self._take_all(self.unread.others())
        self._recall_models(self.unread.distinct("model"))
        self.names["judges"].update(judge or "" for judge in self.unread.distinct("judge"))
        self.names["criteria"].update(CRITERION + name for name in self.unread.criteria())
        self.scored |= not set(self.unread.distinct("role")).isdisjoint(RANKING_ROLES)
        stored_plan(self.header)  # Nothing is added to a run that cannot be reported.

    def recall_scores(self, questions: Iterable[str | None]) -> None:
        """Complete `judged` and `earlier` for these questions."""
        for ballot in self.unread.on(questions) if self.unread else ():
            self._recall_ballot(ballot)

    def _take_all(self, records: Iterable[Record]) -> None:
        for record in records:
            self.take(record)
            match record["type"]:
                case "JudgmentCast":
                    self._recall_ballot(record)
                    self.samples.recall(record)
                case "Battles":
                    self._recall_models(dict.fromkeys((*record["model_a"], *record["model_b"])))
                    self.earlier.recall(record)
                    self.samples.recall(record)
                case "Questions":
                    self._take_all(unpacked(record))
                case "SampleDrawn" | "LabelWithdrawn":
                    self.samples.recall(record)
                case "QuestionAsked":
                    self.known.questions.recall(record)
                    self.question_ids.recall(record["question"])
                    self.category_names.recall(record.get("category", ""))
                    self.names["categories"].update(filter(None, [record.get("category")]))
                case "AnswerGiven":
                    self.known.answered[answer_key(record)] = record
                    self.names["models"].add(record["model"])
                case "WorkFailed" if record["step"] == "answer" and "question" in record:
                    self.new_failure(record)
                case "TableImported":
                    self.earlier.recall(record)
                    read = record["sha256"], record.get("mapping")
                    self.files.setdefault(read, set()).add(record.get("role"))
                case "ExperimentStarted":
                    self.experiments.add(record["experiment"])
                case "CallRecorded" if "experiment" not in record:
                    self.ran = True
                case "RunStarted" | "RunResumed":
                    self.ran = self.ran or bool(record["templates"])

    def count(self, kind: str, names: Iterable[str], path: Path) -> None:
        """Note some names, and refuse a file that takes their kind past its limit."""
        known = self.names[kind]
        before = len(known)
        known.update(names)
        if len(known) > max(before, MOST_NAMES[kind]):
            raise BadInput(
                f"{path} would give the run {len(known):,} {kind}, and the limit is "
                f"{MOST_NAMES[kind]:,}. Check that the column holds their names and not an id "
                "for each row, or split the table over several runs."
            )

    def has_file(self, read: tuple[str, str | None], role: str | None) -> bool:
        """Only another mapping, or another role in so many words, imports a file again."""
        return read in self.files and (role is None or bool(self.files[read] & {role, None}))

    def _recall_models(self, models: Iterable[str]) -> None:
        for model in models:
            self.model_names.recall(model)
            self.names["models"].add(model)

    def _recall_ballot(self, ballot: Record) -> None:
        models = [sys.intern(mark["model"]) for mark in ballot["marks"]]
        self._recall_models(models)
        self.earlier.recall(ballot)
        if "winner" not in ballot:
            self.names["judges"].add(ballot.get("judge", ""))
            named = (each for mark in ballot["marks"] for each in mark.get("criteria", ()))
            self.names["criteria"].update(CRITERION + each["name"] for each in named)
            self.scored = self.scored or ballot["role"] in RANKING_ROLES
            key = ballot_key(ballot)
            self.judged[key] = (*self.judged.get(key, ()), *models)

    def new_failure(self, failure: Record) -> list[Record]:
        """Return the record of a failed answer, unless the run knows of it."""
        key = failure["question"], failure["model"], failure.get("trial", 0)
        if key in self.unanswered:
            return []
        self.unanswered.add(key)
        return [failure]
