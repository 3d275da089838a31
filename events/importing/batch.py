"""The files of one import, checked against each other and the run, then given out as records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.events.importing import ballots, columns
from peerjury.events.importing.answers import answer_records, claim_records
from peerjury.events.importing.ballots import Scale, ScoredBallots, read_scale
from peerjury.events.importing.files import Doubt
from peerjury.events.importing.inputs import Input
from peerjury.events.importing.known import Known
from peerjury.events.importing.opening import Opening
from peerjury.events.importing.peerrank import Phase
from peerjury.events.rows import EXPORT_MARK, Sheet, listed
from peerjury.events.schema import Record, Role


@dataclass
class _Part:
    """Files whose events are written together, after a `TableImported` for each."""

    headings: list[Record]
    questions: list[str]
    records: Iterable[Record]
    scores: list[pa.Table]


class Batch:
    """Every check is made by `add` and `gather`, so that `records` cannot fail."""

    def __init__(
        self, known: Known, opening: Opening, scale: Scale | None, role: Role | None, doubt: Doubt
    ) -> None:
        self._known, self._opening, self._doubt = known, opening, doubt
        self._scale, self._role = scale, role
        self._parts: list[_Part] = []
        self._scored: dict[Scale, _Part] = {}
        self._ballots: list[ScoredBallots] = []
        self._names: dict[str, None] = {}
        self.labs: dict[str, str] = {}
        self.scales: dict[str, dict[Scale, str]] = defaultdict(dict)
        """For each role, the scales of its scores, each with a file that uses it."""

    def add(self, given: Input) -> None:
        source, content = given.source, given.content
        heading: Record = {
            "type": "TableImported",
            "name": storable(source.path.name),
        }
        heading |= {"sha256": source.sha256, "kind": given.kind}
        if self._role:
            heading["role"] = self._role
        if isinstance(content, Phase):
            self._add_phase(heading, content)
            return
        heading["rows"] = len(content)
        if columns.truths(content, "simulated").true_count:
            heading["simulated"] = True
        asked = [] if given.kind in ("claims", "events") else self._known.questions.gather(content)
        if given.kind == "scores":
            self._note_models(content, "model", "judge")
            # A table of scores may carry the answers too, once on each judge's row.
            said = self._answers(content, blanks=False) if "answer" in content else []
            self._add_scores(heading, content, asked, said)
            return
        events: Iterable[Record] = [
            record
            for record in given.events
            if record["type"] != "RunStarted"
            and (
                record["type"] != "ExperimentStarted"
                or record["experiment"] not in self._known.experiments
            )
        ]
        if given.kind == "battles":
            self._note_models(content, "model_a", "model_b", "judge")
            events = ballots.battle_records(content, self._roles(content), self._doubt)
        elif given.kind == "answers":
            self._note_models(content, "model")
            events = self._answers(content, blanks=True)
        elif given.kind == "claims":
            events = claim_records(content, self._known.answered, self._role, self._doubt)
        self._parts.append(_Part([heading], asked, events, []))

    def _answers(self, sheet: Sheet, *, blanks: bool) -> list[Record]:
        if not blanks:
            sheet = sheet.only(sheet.column("answer").is_valid())
        found = []
        for record in answer_records(sheet, self._known.answered):
            if record["text"].strip() or EXPORT_MARK in sheet:
                found.append(record)
            else:
                found += self._known.fail_answer(
                    record["question"], record["model"], "The answer is blank."
                )
        return found

    def _add_phase(self, heading: Record, phase: Phase) -> None:
        asked = phase.questions(self._known, self._doubt)
        if phase.number < 3:
            records = phase.answers(self._known) if phase.number == 2 else []
            self._parts.append(_Part([heading], asked, records, []))
            return
        if not self._known.answered:
            self._doubt(
                f"{phase.path} came without its phase 2 file, which tells which answers failed.",
                "Any scores that PeerRank gave to error messages are counted.",
            )
        sheet, lost = phase.scores(self._known, self._role or self._opening.role, self._doubt)
        self._add_scores(heading, sheet, asked, lost, self._scale or (1.0, 10.0))

    def _add_scores(
        self,
        heading: Record,
        sheet: Sheet,
        asked: list[str],
        others: list[Record],
        usual: Scale | None = None,
    ) -> None:
        by_scale = {usual or self._scale or self._opening.scale: sheet}
        if EXPORT_MARK in sheet and "scale" in sheet and not self._scale:
            stated = sheet.names("scale", required=True)
            by_scale = {}
            for text in stated.dictionary.to_pylist():
                rows = pc.equal(stated, text)
                try:
                    scale = read_scale(text)
                except BadInput as error:
                    raise sheet.fault(listed(stated).index(text), str(error)) from None
                if scale in by_scale:
                    raise BadInput(f"{sheet.path} spells the scale {text} in two ways. Use one.")
                by_scale[scale] = sheet.only(rows)
        for scale, rows in by_scale.items():
            roles = self._roles(rows)
            for role in roles.unique().to_pylist():
                self.scales[role].setdefault(scale, str(sheet.path))
            # A judge's ballot may be spread over files, such as one file for each model.
            if scale not in self._scored:
                self._scored[scale] = _Part([], [], [], [])
                self._parts.append(self._scored[scale])
            part = self._scored[scale]
            part.headings.append({**heading, "scale": scale})
            part.questions += asked
            part.records, others = chain(part.records, others), []
            if len(rows):
                part.scores.append(ballots.score_columns(rows, scale, roles, self._doubt))

    def _roles(self, sheet: Sheet) -> pa.Array:
        stated = columns.roles(sheet)
        if self._role and set(stated.dictionary.to_pylist()) - {self._role}:
            self._doubt(
                f"{sheet.path} has a role column that differs from --role.",
                f"Every row has the role {self._role}.",
            )
            stated = replace(sheet, cells=sheet.cells.select([])).names("role")
        return columns.filled(stated, self._role or self._opening.role)

    def _note_models(self, sheet: Sheet, *names: str) -> None:
        for name in names:
            models = sheet.names(name)
            if EXPORT_MARK not in sheet:
                self._names.update(dict.fromkeys(models.dictionary.to_pylist()))
            if f"{name}_lab" in sheet:
                pairs = pa.table({"model": models, "lab": sheet.names(f"{name}_lab")}).drop_null()
                for pair in (
                    pairs.group_by(["model", "lab"], use_threads=False).aggregate([]).to_pylist()
                ):
                    self.labs.setdefault(pair["model"], pair["lab"])

    def gather(self) -> None:
        """Group the scores into ballots, once every file has been added."""
        for part in self._parts:
            if part.scores:
                self._ballots.append(ScoredBallots(part.scores, self._known.judged))
                part.records, part.scores = chain(part.records, self._ballots[-1]), []
        spelled: dict[str, str] = {}
        for name in self._names:
            if (other := spelled.setdefault(name.casefold(), name)) != name:
                self._doubt(
                    f"{other!r} and {name!r} differ only in case. If one, spell them alike.",
                    "They count as two.",
                )
                break

    def records(self) -> Iterator[Record]:
        for part in self._parts:
            yield from part.headings
            yield from self._known.questions.records(part.questions)
            yield from part.records
        if repeated := sum(scored.repeated for scored in self._ballots):
            self._doubt(
                f"{repeated:,} rows score an answer that the same judge has already scored. "
                "Remove them and import into a new run if they are copies.",
                "They are kept, as repeats of that ballot, and each one counts.",
            )
