"""The files of one import, checked against each other and the run, then given out as records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.datasets.dataset import Dataset, LeftOut, answer_id
from peerjury.datasets.importing import ballots
from peerjury.datasets.importing.ballots import Scale, ScoredBallots
from peerjury.datasets.importing.battles import battle_records
from peerjury.datasets.importing.exported import event_records
from peerjury.datasets.importing.header import ImportHeader
from peerjury.datasets.importing.state import ImportState
from peerjury.datasets.readers import arrays
from peerjury.datasets.readers.answers import (
    REPEAT_AS_TRIAL,
    answer_records,
    claim_records,
    failed_answer,
    unscored_failures,
)
from peerjury.datasets.readers.datasets import table_dataset
from peerjury.datasets.readers.inputs import Input
from peerjury.datasets.tables.cells import CRITERION
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable
from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.events.schema import DEFAULT_SCALES, Record, Role

_COUNTED = {"model": "models", "model_a": "models", "model_b": "models", "category": "categories"}


@dataclass
class _Group:
    """Files whose events are written together, after a `TableImported` for each."""

    headings: list[Record]
    questions: list[str]
    records: Iterable[Record]
    scores: list[pa.Table] = field(default_factory=list)


class Batch:
    """Every check is made by `add` and `gather`, so that `records` cannot fail."""

    def __init__(
        self,
        state: ImportState,
        header: ImportHeader,
        scale: Scale | None,
        role: Role | None,
        warn: WarningHandler,
    ) -> None:
        self.state, self._header, self.warn = state, header, warn
        self.scale, self._role = scale, role
        self._guessed: Scale | None = None
        self._groups: list[_Group] = []
        self._scored: dict[Scale, _Group] = {}
        self._ballots: list[ScoredBallots] = []
        self.labs: dict[str, str] = {}
        self.scales: dict[str, dict[Scale, str]] = defaultdict(dict)
        """For each role, the scales of its scores, each with a file that uses it."""

    def add(self, file: Input) -> Dataset:
        """Check a file against the run and the files before it, and return what it adds."""
        source, table = file.source, file.content
        name = storable(source.path.name)
        heading: Record = {"type": "TableImported", "name": name, "sha256": source.sha256}
        heading["kind"] = file.kind
        if mapping := source.mapping.spelled:
            heading["mapping"] = mapping
        if not isinstance(table, InputTable):
            table.add_to(self, {**heading, "role": self._role or self._header.role})
            return Dataset(name)
        heading["rows"] = len(table)
        if arrays.truths(table, "simulated").true_count:
            heading["simulated"] = True
        if file.kind in ("events", "labels", "claims"):
            return Dataset(name, left_out=self._add_without_questions(heading, table, file.kind))
        known, copies = self.state.known, self.state.earlier.copies
        table = known.questions.numbered(table, file.kind, lambda text: self.warn(text, ""))
        dataset = table_dataset(table, file.kind, known, hashed_ids=file.hashed_ids)
        self._note_names(table)
        if file.kind == "scores":
            self._add_score_table(heading, table, file.scale, dataset)
        else:
            if file.kind == "battles":
                heading = self._read_battles(heading, table, dataset)
            self._fail_blank_answers(dataset, exported=EXPORT_MARK in table)
            self.add_records(heading, [*dataset.questions], chain(dataset.answers, dataset.ballots))
        dataset.left_out[LeftOut.DUPLICATE] += self.state.earlier.copies - copies
        return dataset

    def _add_score_table(
        self, heading: Record, table: InputTable, own_scale: Scale | None, dataset: Dataset
    ) -> None:
        usual = self.scale or own_scale or self._guessed or self._header.scale
        if not self.scale and EXPORT_MARK not in table:
            ballots.check_assumed(table, usual)
        if self._repeats_are_trials(table, usual):
            table = table.aliased(REPEAT_AS_TRIAL)
        parts = {usual: table} if self.scale else ballots.by_scale(table, usual)
        dataset.answers = self._scored_answers(table)
        for failure in unscored_failures(table, usual[0]):
            dataset.answers += self.state.new_failure(failure)
        self.add_scores(heading, parts, [*dataset.questions], dataset.answers)

    def _read_battles(self, heading: Record, table: InputTable, dataset: Dataset) -> Record:
        roles = self._roles(table)
        dataset.ballots = battle_records(table, roles, self.state.earlier, self.warn)
        alone = pc.equal(table.names("model_a"), table.names("model_b"))
        dataset.left_out[LeftOut.SELF_BATTLE] = alone.true_count
        return _with_role(heading, roles)

    def _add_without_questions(
        self, heading: Record, table: InputTable, kind: str
    ) -> Counter[LeftOut]:
        """Add an export's events, a sheet of labels or an audit's claims."""
        left_out: Counter[LeftOut] = Counter()
        if kind == "events":
            records = self._new_events(event_records(table))
        elif kind == "claims":
            records = claim_records(table, self.state.known.answered, self._role, self.warn)
        else:
            if self._role not in (None, "person"):
                raise BadInput(f"{table.path} is a sheet of people's labels. Give --role person.")
            scale = self.scale or self._header.scale
            heading = {**heading, "role": "person", "scale": scale}
            records, left_out[LeftOut.UNLABELLED] = self.state.samples.labels(
                table, scale, self.warn
            )
        used = sum(len(each.get("claims", ())) or 1 for each in records)
        left_out[LeftOut.DUPLICATE] = len(table) - used - left_out.total()
        self.add_records(heading, [], records)
        return left_out

    def guess_scale(self, files: Sequence[Input]) -> None:
        """Tell a new scale from all of the scores together, since each model may have a file.

        Marks out of ten, read on a jury's own scale of 100, would hide every dispute.
        """
        usual = self._header.scale
        plain = [file.content for file in files if file.kind == "scores" and not file.scale]
        tables = [t for t in plain if isinstance(t, InputTable) and EXPORT_MARK not in t]
        if self.scale or not (found := ballots.score_range(tables)):
            return
        low, high = found
        settled = self.state.scored or self.state.ran or usual != DEFAULT_SCALES[self._header.kind]
        if low >= 0 and high <= 1 and (low < usual[0] or not settled):
            self._guessed = 0.0, 1.0
        # On 1:10, the gate's margin would be over twice as wide as was meant.
        elif 1 <= low < high <= 5 and not settled and sum(map(len, tables)) >= 100:
            self._guessed = 1.0, 5.0
        # A plain 0 may stand for a failed judgment, but 0.5 is surely a score.
        elif high <= 10 and not settled and (self._header.kind == "jury" or 0 < low < usual[0]):
            self._guessed = (0.0 if low < 1 else 1.0), 10.0
        else:
            return
        self.warn(
            f"{tables[0].path} has no score above {self._guessed[1]:g}. If it is out of "
            "more, give its --scale, such as 0:100.",
            f"It is read on the scale {ballots.spell(self._guessed)}.",
        )

    def _new_events(self, events: Iterable[Record]) -> list[Record]:
        """Leave out an export's start, which the run has its own of, and experiments it has."""
        return [
            event
            for event in events
            if event["type"] != "RunStarted"
            and (
                event["type"] != "ExperimentStarted"
                or event["experiment"] not in self.state.experiments
            )
        ]

    def _fail_blank_answers(self, dataset: Dataset, *, exported: bool) -> None:
        """Make a failure of each blank answer, and leave out the failures that the run has."""
        found = []
        for record in dataset.answers:
            if record["type"] == "WorkFailed":
                found += self.state.new_failure(record)
            elif record["text"].strip() or exported:
                found.append(record)
            else:
                question, model, trial = answer_id(record)
                found += self.state.new_failure(failed_answer(question, model, trial=trial))
        dataset.left_out[LeftOut.DUPLICATE] += len(dataset.answers) - len(found)
        dataset.answers = found

    def _scored_answers(self, table: InputTable) -> list[Record]:
        """A table of scores may carry each answer too, on every judge's row."""
        if "answer" not in table:
            return []
        said = table.only(table.column("answer").is_valid())
        cells = said.cells.select(
            ["question", "model", "answer", *filter(said.__contains__, ["trial"])]
        )
        answered = dict(self.state.known.answered)
        try:
            answers = answer_records(replace(said, cells=cells, shortest=None), answered)
        except BadInput as error:
            self.warn(str(error), "The column 'answer' is left out; the scores are kept.")
            return []
        self.state.known.answered = answered
        return answers

    def _repeats_are_trials(self, table: InputTable, scale: Scale) -> bool:
        """In a table of scores, `repeat` numbers a judge's ballots unless the answers differ.

        They differ if the table says so, if one of them failed, or if the run has those trials.
        """
        if "trial" in table or "repeat" not in table:
            return False
        if unscored_failures(table.aliased(REPEAT_AS_TRIAL), scale[0]):
            return True
        pairs = {name: table.names(name) for name in ("question", "model")}
        if "answer" in table:
            said = pa.table(pairs | {"answer": table.column("answer")}).drop_null()
            if len(said.group_by([*pairs]).aggregate([])) < len(
                said.group_by([*pairs, "answer"]).aggregate([])
            ):
                return True
        known = {(key[0], key[1], key[-1]) for key in self.state.known.answered if key[-1]}
        known |= self.state.unanswered
        rows = (
            arrays.records(pairs | {"repeat": table.amounts("repeat", whole=True)}) if known else ()
        )
        return any(tuple(map(row.get, [*pairs, "repeat"])) in known for row in rows)

    def add_records(self, heading: Record, asked: list[str], records: Iterable[Record]) -> None:
        self._groups.append(_Group([heading], asked, records))

    def add_scores(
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
                self._scored[scale] = _Group([], [], [])
                self._groups.append(self._scored[scale])
            part = self._scored[scale]
            part.headings.append({**_with_role(heading, roles), "scale": scale})
            part.questions += asked
            part.records, others = chain(part.records, others), []
            if len(rows):
                scores = ballots.score_columns(rows, scale, roles, self.warn)
                named = (name for name in scores.column_names if name.startswith(CRITERION))
                self.state.count("criteria", named, rows.path)
                self.state.count("judges", rows.names("judge").dictionary.to_pylist(), rows.path)
                self.state.recall_scores(pc.unique(rows.names("question")).to_pylist())
                scores = self.state.earlier.new_scores(rows.path, scores, self.warn)
                part.scores += [scores] if len(scores) else []

    def _roles(self, table: InputTable) -> pa.Array:
        stated = arrays.roles(table)
        if self._role and set(stated.dictionary.to_pylist()) - {self._role}:
            self.warn(
                f"{table.path} has a role column that differs from --role.",
                f"Every row has the role {self._role}.",
            )
            stated = stated.take(pa.nulls(len(table), pa.int32()))
        return arrays.filled(stated, self._role or self._header.role)

    def _note_names(self, table: InputTable) -> None:
        """Point out near spellings, and collect the labs that columns such as `model_lab` give."""
        state = self.state
        kinds = dict.fromkeys(("model", "model_a", "model_b", "judge"), state.model_names)
        kinds |= {"category": state.category_names, "question": state.question_ids}
        for column, spellings in kinds.items():
            names = table.names(column)
            if column in _COUNTED:
                state.count(_COUNTED[column], names.dictionary.to_pylist(), table.path)
            if EXPORT_MARK not in table:
                spellings.check(names.dictionary.to_pylist(), self.warn)
            if f"{column}_lab" in table and spellings is state.model_names:
                pairs = pa.table({"name": names, "lab": table.names(f"{column}_lab")}).drop_null()
                distinct = pairs.group_by(["name", "lab"], use_threads=False).aggregate([])
                for pair in distinct.to_pylist():
                    self.labs.setdefault(pair["name"], pair["lab"])

    def gather(self) -> None:
        """Group the scores into ballots, once every file has been added."""
        for part in self._groups:
            if part.scores:
                self._ballots.append(ScoredBallots(part.scores, self.state.judged))
                part.records, part.scores = chain(part.records, self._ballots[-1]), []

    def records(self) -> Iterator[Record]:
        for part in self._groups:
            yield from part.headings
            yield from self.state.known.questions.records(part.questions)
            yield from part.records
        if repeated := sum(scored.repeated for scored in self._ballots):
            self.warn(
                f"A judge scores one answer more than once ({repeated:,} further scores in all). "
                "Remove them and import into a new run if they are copies.",
                "They are kept, as repeats of that ballot, and each one counts.",
            )


def _with_role(heading: Record, roles: pa.Array) -> Record:
    distinct = roles.unique().to_pylist()
    return {**heading, "role": distinct[0]} if len(distinct) == 1 else heading
