"""The files of one import, checked against each other and the run, then given out as records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa

from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.events.schema import DEFAULT_SCALES, Record, Role
from peerjury.inputs.formats.peerrank import Phase
from peerjury.inputs.importing import ballots, columns
from peerjury.inputs.importing.answers import answer_records, claim_records
from peerjury.inputs.importing.ballots import Scale, ScoredBallots
from peerjury.inputs.importing.battles import battle_records
from peerjury.inputs.importing.header import ImportHeader
from peerjury.inputs.importing.inputs import Input
from peerjury.inputs.importing.state import ImportState
from peerjury.inputs.tables.files import WarningHandler
from peerjury.inputs.tables.rows import EXPORT_MARK, InputTable


@dataclass
class _Part:
    """Files whose events are written together, after a `TableImported` for each."""

    headings: list[Record]
    questions: list[str]
    records: Iterable[Record]
    scores: list[pa.Table] = field(default_factory=list)


class Batch:
    """Every check is made by `add` and `gather`, so that `records` cannot fail."""

    def __init__(
        self,
        known: ImportState,
        opening: ImportHeader,
        scale: Scale | None,
        role: Role | None,
        warn: WarningHandler,
    ) -> None:
        self._known, self._opening, self._warn = known, opening, warn
        self._scale, self._role = scale, role
        self._guessed: Scale | None = None
        self._parts: list[_Part] = []
        self._scored: dict[Scale, _Part] = {}
        self._ballots: list[ScoredBallots] = []
        self.labs: dict[str, str] = {}
        self.scales: dict[str, dict[Scale, str]] = defaultdict(dict)
        """For each role, the scales of its scores, each with a file that uses it."""

    def add(self, given: Input) -> None:
        source, content = given.source, given.content
        name = storable(source.path.name)
        heading: Record = {"type": "TableImported", "name": name, "sha256": source.sha256}
        heading["kind"] = given.kind
        if isinstance(content, Phase):
            self._add_phase({**heading, "role": self._role or self._opening.role}, content)
            return
        heading["rows"] = len(content)
        if columns.truths(content, "simulated").true_count:
            heading["simulated"] = True
        if given.kind == "events":
            self._parts.append(_Part([heading], [], self._unmet(given.events)))
            return
        if given.kind == "claims":
            claims = claim_records(content, self._known.answered, self._role, self._warn)
            self._parts.append(_Part([heading], [], claims))
            return
        asked = self._known.questions.gather(content)
        self._note_names(content)
        if given.kind == "scores":
            usual = self._scale or self._usual_scale(content)
            parts = {usual: content} if self._scale else ballots.by_scale(content, usual)
            self._add_scores(heading, parts, asked, self._scored_answers(content))
        elif given.kind == "battles":
            roles = self._roles(content)
            battles = battle_records(content, roles, self._warn)
            battles = self._known.battle_files.checked(name, battles, self._warn)
            self._parts.append(_Part([_with_role(heading, roles)], asked, battles))
        else:
            answers = self._answers(content) if given.kind == "answers" else []
            self._parts.append(_Part([heading], asked, answers))

    def _usual_scale(self, sheet: InputTable) -> Scale:
        """Marks out of ten, read on a jury's own scale of 100, would hide every dispute."""
        settled = self._known.scored or self._known.ran or EXPORT_MARK in sheet or self.scales
        if self._opening.kind == "jury" and not settled and "score" in sheet:
            scores, _ = sheet.numbers("score", out_of=10)
            if (scores <= 10).any() and not (scores > 10).any():
                self._guessed = (0.0 if (scores < 1).any() else 1.0), 10.0
                self._warn(
                    f"{sheet.path} has no score above 10. If it is out of 100, give --scale 0:100.",
                    f"It is read on the scale {ballots.spell(self._guessed)}.",
                )
        return self._guessed or self._opening.scale

    def _unmet(self, events: Iterable[Record]) -> list[Record]:
        """Leave out an export's start, which the run has its own of, and experiments it has."""
        return [
            event
            for event in events
            if event["type"] != "RunStarted"
            and (
                event["type"] != "ExperimentStarted"
                or event["experiment"] not in self._known.experiments
            )
        ]

    def _answers(self, sheet: InputTable) -> list[Record]:
        found = []
        for record in answer_records(sheet, self._known.answered):
            if record["text"].strip() or EXPORT_MARK in sheet:
                found.append(record)
            else:
                found += self._known.fail_answer(record["question"], record["model"])
        return found

    def _scored_answers(self, sheet: InputTable) -> list[Record]:
        """A table of scores may carry each answer too, on every judge's row."""
        if "answer" not in sheet:
            return []
        said = replace(
            sheet, cells=sheet.cells.select(["question", "model", "answer"]), shortest=None
        )
        answered = dict(self._known.answered)
        try:
            answers = answer_records(said.only(said.column("answer").is_valid()), answered)
        except BadInput as error:
            self._warn(str(error), "The column 'answer' is left out; the scores are kept.")
            return []
        self._known.answered = answered
        return answers

    def _add_phase(self, heading: Record, phase: Phase) -> None:
        asked = phase.questions(self._known, self._warn)
        if phase.number < 3:
            records = phase.answers(self._known) if phase.number == 2 else []
            self._parts.append(_Part([heading], asked, records))
            return
        if not self._known.answered:
            self._warn(
                f"{phase.path} came without its phase 2 file, which tells which answers failed.",
                "Any scores that PeerRank gave to error messages are counted.",
            )
        sheet, lost = phase.scores(self._known, self._role or self._opening.role, self._warn)
        self._add_scores(heading, {self._scale or DEFAULT_SCALES["tournament"]: sheet}, asked, lost)

    def _add_scores(
        self,
        heading: Record,
        parts: dict[Scale, InputTable],
        asked: list[str],
        others: list[Record],
    ) -> None:
        for scale, rows in parts.items():
            roles = self._roles(rows)
            for role in roles.unique().to_pylist():
                self.scales[role].setdefault(scale, str(rows.path))
            # A judge's ballot may be spread over files, such as one file for each model.
            if scale not in self._scored:
                self._scored[scale] = _Part([], [], [])
                self._parts.append(self._scored[scale])
            part = self._scored[scale]
            part.headings.append({**_with_role(heading, roles), "scale": scale})
            part.questions += asked
            part.records, others = chain(part.records, others), []
            if len(rows):
                part.scores.append(ballots.score_columns(rows, scale, roles, self._warn))

    def _roles(self, sheet: InputTable) -> pa.Array:
        stated = columns.roles(sheet)
        if self._role and set(stated.dictionary.to_pylist()) - {self._role}:
            self._warn(
                f"{sheet.path} has a role column that differs from --role.",
                f"Every row has the role {self._role}.",
            )
            stated = stated.take(pa.nulls(len(sheet), pa.int32()))
        return columns.filled(stated, self._role or self._opening.role)

    def _note_names(self, sheet: InputTable) -> None:
        """Point out near spellings, and collect the labs that columns such as `model_lab` give."""
        known = self._known
        kinds = dict.fromkeys(("model", "model_a", "model_b", "judge"), known.model_names)
        kinds |= {"category": known.category_names, "question": known.question_ids}
        for column, spellings in kinds.items():
            names = sheet.names(column)
            if EXPORT_MARK not in sheet:
                spellings.check(names.dictionary.to_pylist(), self._warn)
            if f"{column}_lab" in sheet and spellings is known.model_names:
                pairs = pa.table({"name": names, "lab": sheet.names(f"{column}_lab")}).drop_null()
                distinct = pairs.group_by(["name", "lab"], use_threads=False).aggregate([])
                for pair in distinct.to_pylist():
                    self.labs.setdefault(pair["name"], pair["lab"])

    def gather(self) -> None:
        """Group the scores into ballots, once every file has been added."""
        for part in self._parts:
            if part.scores:
                self._ballots.append(ScoredBallots(part.scores, self._known.judged))
                part.records, part.scores = chain(part.records, self._ballots[-1]), []

    def records(self) -> Iterator[Record]:
        for part in self._parts:
            yield from part.headings
            yield from self._known.questions.records(part.questions)
            yield from part.records
        if repeated := sum(scored.repeated for scored in self._ballots):
            self._warn(
                f"A judge scores one answer more than once ({repeated:,} further scores in all). "
                "Remove them and import into a new run if they are copies.",
                "They are kept, as repeats of that ballot, and each one counts.",
            )


def _with_role(heading: Record, roles: pa.Array) -> Record:
    distinct = roles.unique().to_pylist()
    return {**heading, "role": distinct[0]} if len(distinct) == 1 else heading
